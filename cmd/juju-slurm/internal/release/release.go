// Package release reads the charms in a folder that `make release` or `make pack` has written.
package release

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/internal/version"
)

// Charm is one archive.
type Charm struct {
	Name, Path string
	// Number orders the releases. Version is the name of the release, and empty after `make pack`.
	Number  int
	Version string
	Archive []byte
	// Digest is the archive's SHA-256.
	Digest string

	platforms []platform
}

type platform struct{ base, architecture string }

// Folder holds the charms of one release.
type Folder struct {
	Path string
	// Checksums is the SHA256SUMS that the charms match, or empty if there is none.
	Checksums string

	charms []Charm
}

// Open reads Muster's charms in a folder, and in its amd64 and arm64.
func Open(path string) (*Folder, error) {
	files, err := charmFiles(path)
	if err != nil {
		return nil, err
	}
	sums, err := findChecksums(path)
	if err != nil {
		return nil, err
	}
	folder := &Folder{Path: path, Checksums: sums.path}
	for _, file := range files {
		charm, err := readCharm(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read the charm %s: %w", file, err)
		}
		if !strings.HasPrefix(charm.Name, "muster-") {
			continue
		}
		if err := sums.check(charm); err != nil {
			return nil, err
		}
		folder.charms = append(folder.charms, charm)
	}
	return folder, folder.checkOneRelease()
}

func charmFiles(path string) ([]string, error) {
	var files []string
	for _, below := range []string{"", "amd64", "arm64"} {
		dir := filepath.Join(path, below)
		entries, err := os.ReadDir(dir)
		if err != nil && (below == "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("cannot read the release's folder: %w", err)
		}
		for _, entry := range entries {
			// macOS leaves files such as ._slurmd.charm beside the ones that it copies.
			if filepath.Ext(entry.Name()) == ".charm" && !strings.HasPrefix(entry.Name(), ".") {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files, nil
}

func readCharm(path string) (Charm, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Charm{}, err
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return Charm{}, err
	}
	var metadata struct {
		Name string
		Tags []string
	}
	var manifest struct {
		Bases []struct {
			Name, Channel string
			Architectures []string
		}
	}
	var actions map[string]struct{}
	err = errors.Join(readYAML(archive, "metadata.yaml", &metadata), readYAML(archive, "manifest.yaml", &manifest), readYAML(archive, "actions.yaml", &actions))
	if err != nil {
		return Charm{}, err
	}
	named, _ := fs.ReadFile(archive, "version") // Only a release has it.
	_, upgradesSlurm := actions["upgrade-slurm"]
	charm := Charm{
		Name: metadata.Name, Path: path, Number: version.Number(metadata.Tags, upgradesSlurm), Version: strings.TrimSpace(string(named)),
		Archive: data, Digest: fmt.Sprintf("%x", sha256.Sum256(data)),
	}
	for _, base := range manifest.Bases {
		track, _, _ := strings.Cut(base.Channel, "/")
		for _, architecture := range base.Architectures {
			charm.platforms = append(charm.platforms, platform{base.Name + "@" + track, architecture})
		}
	}
	return charm, nil
}

// readYAML takes a missing file for an empty one.
func readYAML[T any](archive fs.FS, name string, into *T) error {
	data, err := fs.ReadFile(archive, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return yaml.Unmarshal(data, into)
}

func (f *Folder) checkOneRelease() error {
	if len(f.charms) == 0 {
		return fmt.Errorf("%s holds no charm of Muster; name the folder that `make release` or `make pack` has written", f.Path)
	}
	first := f.charms[0]
	for _, charm := range f.charms {
		if charm.Number != first.Number || charm.Version != first.Version {
			return fmt.Errorf("%s and %s are of different releases", first.Path, charm.Path)
		}
	}
	return nil
}

// Find returns the charm of a name for a base, such as ubuntu@24.04, and an architecture.
func (f *Folder) Find(name, base, architecture string) (Charm, error) {
	var found []Charm
	for _, charm := range f.charms {
		if charm.Name == name && slices.Contains(charm.platforms, platform{base, architecture}) {
			found = append(found, charm)
		}
	}
	if len(found) == 0 {
		return Charm{}, fmt.Errorf("%s has no %s for %s on %s", f.Path, name, base, architecture)
	}
	for _, other := range found {
		if other.Digest != found[0].Digest {
			return Charm{}, fmt.Errorf("both %s and %s are %s for %s; remove one", found[0].Path, other.Path, name, architecture)
		}
	}
	return found[0], nil
}
