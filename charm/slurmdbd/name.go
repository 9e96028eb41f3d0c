package slurmdbd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmdbd/internal/mariadb"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// defaultName is Slurm's default, and the database of every deployment whose charm recorded no name.
const defaultName = backup.DefaultDatabase

var validName = regexp.MustCompile(`^\w{1,64}$`)

// typedName returns the option database-name.
func (p pass) typedName() (string, error) {
	name := typed.Trim(p.config.DatabaseName)
	if name != "" && !validName.MatchString(name) {
		return "", juju.Blocked("database-name: %.70q must be at most 64 letters, digits and underscores", name)
	}
	if mariadb.IsSystemDatabase(name) {
		return "", juju.Blocked("database-name: the server keeps its own tables in %s; choose another name", name)
	}
	return name, nil
}

// chooseName has the leader record the database's name, and ask the provider for it if there is one.
func (p pass) chooseName(ctx context.Context, database *juju.Relation, hosts hosts) error {
	leader, err := p.unit.IsLeader(ctx)
	if !leader {
		return err
	}
	next := p.shared.record
	if next.Name == "" && p.hasRunBefore(hosts) {
		next.Name = defaultName
	}
	if database == nil {
		return p.shared.set(ctx, next)
	}
	request, err := database.OwnAppData(ctx)
	if err != nil {
		return err
	}
	option, badName := p.typedName()
	// A provider makes one database for a relation, and ignores a change of the request.
	name := cmp.Or(request["database"], option, next.Name)
	switch {
	case badName != nil && request["database"] == "", name == "" && !p.unit.KnowsAllRelations():
		return nil
	case next.Source != fromRelation:
		// The provider's database is not in force, and is only made ready for a change.
		return database.SetAppData(ctx, mysqlclient.NewRequest(name))
	case name == "":
		name = p.ownName()
		next.Empty = name != defaultName
	case next.Name != "" && name != next.Name:
		next = record{Serial: next.Serial, Restored: p.timestamp()}
	case next.Provider != "" && next.Provider != database.App:
		next.Restored = p.timestamp()
		// Another server may have tables of its own under a name that is not this application's alone.
		if name == defaultName || name != p.ownName() {
			next.SlurmVersion = ""
			next.Empty = false
		}
	}
	next.Name = name
	next.Provider = database.App
	recordErr := p.shared.set(ctx, next)
	requestErr := database.SetAppData(ctx, mysqlclient.NewRequest(name))
	return errors.Join(recordErr, requestErr)
}

// ownName is a name that no other deployment has. An application with no peer relation predates such names.
func (p pass) ownName() string {
	if p.shared.peers == nil {
		return defaultName
	}
	// Juju never uses a relation's id again, so an application that is deployed anew gets another name.
	return fmt.Sprintf("slurm_acct_%.6x", sha256.Sum256(fmt.Appendf(nil, "%s %d", p.unit.ModelUUID(), p.shared.peers.ID)))
}

// hasRunBefore reports whether this application's slurmdbd has served a database.
func (p pass) hasRunBefore(hosts hosts) bool {
	return hosts.primary.Address != "" || p.daemon.Managed() || machine.Exists(p.unit.Host(), trialsFile.Path)
}

// databaseName returns the name that the leader has chosen.
func (p pass) databaseName() (string, error) {
	switch {
	case p.shared.Name != "":
		return p.shared.Name, nil
	case p.daemon.Managed(), p.shared.peers == nil && p.unit.KnowsAllRelations():
		// slurmdbd ran here before any name was recorded, or the leader has no peer relation in which to record one.
		return defaultName, nil
	}
	return "", juju.Waiting("waiting for the leader to name the database")
}

// staysWithRelation reports whether a provider's database is both in force and wanted.
func (p pass) staysWithRelation() bool {
	wanted, _ := parseSource(p.config.Database)
	return wanted == fromRelation && p.shared.Source == fromRelation
}

// nameProblem returns the status of a database-name that the provider has not been asked for.
func (p pass) nameProblem() error {
	option, err := p.typedName()
	if option == "" || p.shared.Name == "" || option == p.shared.Name || !p.staysWithRelation() {
		return err
	}
	return juju.Blocked("database-name: %s stays in use until the database is related anew; do that, or reset the option", p.shared.Name)
}
