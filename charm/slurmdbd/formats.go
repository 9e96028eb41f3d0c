package slurmdbd

import (
	"fmt"
	"net/netip"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// This file has each format that the charm stores, and the code that reads its versions.

// peerVersion is the version of the peer data that this release writes. Version 1 has no [recordBag], which
// reads as an empty [record]. Version 2 has no source, which reads as the relation.
const peerVersion = 3

// peer is a unit's databag in the peer relation, beside its [recordBag].
type peer struct {
	Version int `juju:"version"`
	// Address is set once the unit's slurmdbd has run.
	Address      string `juju:"address"`
	SlurmVersion string `juju:"slurm-version"`
	// Restored copies the field of the [record] that the unit's slurmdbd has served.
	Restored string `juju:"restored"`
}

// decodePeer reads a databag of any version. It returns the zero value for a unit whose slurmdbd has not run.
func decodePeer(bag juju.Bag) peer {
	address, err := netip.ParseAddr(bag["address"])
	if err != nil {
		return peer{}
	}
	return peer{Address: address.String(), SlurmVersion: bag["slurm-version"], Restored: bag["restored"]}
}

// recordBag is the application's databag in the peer relation, and part of each unit's.
type recordBag struct {
	Version  int    `juju:"version"`
	Database record `juju:"database"`
}

// decodeRecord returns [stored.ErrNewer] for a version that this release does not know.
func decodeRecord(bag juju.Bag) (record, error) {
	var found recordBag
	err := bag.Decode(&found)
	switch {
	case found.Version > peerVersion:
		return record{}, stored.ErrNewer
	case err == nil && found.Database.Name != "" && !validName.MatchString(found.Database.Name):
		return record{}, fmt.Errorf("%.80q is not the name of a database", found.Database.Name)
	}
	if parsed, _ := parseSource(string(found.Database.Source)); err == nil && parsed != found.Database.Source {
		return record{}, fmt.Errorf("%.80q is not the source of a database", found.Database.Source)
	}
	return found.Database, err
}

// unitState is what Juju keeps for this unit.
type unitState struct {
	// Database is the unit's own copy of the record, and the only copy in an application without the peer relation.
	Database record `juju:"v1-database"`
	// SavedDatabase is the [storage.id] of the tables that the last restore backed up before replacing them.
	SavedDatabase string `juju:"v1-saved-relation"`
	// Abandoned is set once an operator has ended the wait for the database.
	Abandoned bool `juju:"v1-abandoned"`
	// Dropped is set once the local databases may go with the unit.
	Dropped bool `juju:"v1-dropped,omitempty"`
	// Changed tells the pass that follows an action that Juju has yet to commit a change of database. That pass clears it.
	Changed bool `juju:"v1-changed,omitempty"`
}

// trials records which parameters slurmdbd has accepted or refused. Only starting it can tell.
type trials struct {
	// Good is the last text with which slurmdbd came up.
	Good string `json:"good"`
	// Refused is a digest of the text, version and database with which it last exited, and Complaint says why.
	Refused   string `json:"refused,omitempty"`
	Complaint string `json:"complaint,omitempty"`
}

var trialsFile = stored.File[trials]{Path: paths.RecordDir + "/slurmdbd-parameters.json", Version: 1}

// acceptedCredentials are the last that a site's server has accepted.
type acceptedCredentials struct {
	Server   source `json:"server"`
	Username string `json:"username"`
	Password string `json:"password"`
}

func (a acceptedCredentials) credentials() mysqlclient.Credentials {
	return mysqlclient.Credentials{Username: a.Username, Password: a.Password}
}

var credentialsFile = stored.File[acceptedCredentials]{Path: paths.RecordDir + "/slurmdbd-credentials.json", Version: 1}

// expendableFile names the local databases that have been copied elsewhere, or that an operator has given up.
var expendableFile = stored.File[[]string]{Path: paths.RecordDir + "/slurmdbd-expendable.json", Version: 1}

// lostFile has the [record.Since] of a local database that had gone from the disk when another was made in its place.
var lostFile = stored.File[int64]{Path: paths.RecordDir + "/slurmdbd-lost.json", Version: 1}
