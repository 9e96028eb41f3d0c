package backup

import (
	"encoding/json"

	"github.com/muster-hpc/muster/internal/stored"
)

// Version is the version of the manifest that this release writes. Version 2 added the model and the rest of [Controller].
const Version = 2

// DefaultDatabase is Slurm's default name for the accounting database.
const DefaultDatabase = "slurm_acct_db"

// decodeManifest reads a manifest of any released version. It returns [stored.ErrNewer] for a later one, whose shape may differ.
func decodeManifest(text []byte) (Manifest, error) {
	var manifest Manifest
	err := json.Unmarshal(text, &manifest)
	if err != nil {
		// Decoding may have stopped before the version.
		var head struct {
			Version int `json:"version"`
		}
		_ = json.Unmarshal(text, &head)
		manifest.Version = head.Version
	}
	switch {
	case manifest.Version > Version:
		return Manifest{}, stored.ErrNewer
	case err != nil:
		return Manifest{}, err
	}
	return migrate(manifest), nil
}

// migrate fills in what earlier versions left unsaid. The manifest keeps its Version.
func migrate(manifest Manifest) Manifest {
	// Up to version 2, a manifest may be from a charm that used only the default database, and did not name it.
	if manifest.Version <= 2 && manifest.Daemon == "slurmdbd" && manifest.Database == "" {
		manifest.Database = DefaultDatabase
	}
	return manifest
}
