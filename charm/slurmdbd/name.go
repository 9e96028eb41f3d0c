package slurmdbd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/interfaces/mysqlclient"
	"github.com/muster-hpc/muster/lib/juju"
)

// slurmsName is Slurm's default, and the database of every deployment whose charm recorded no name.
const slurmsName = "slurm_acct_db"

var validName = regexp.MustCompile(`^\w{1,64}$`)

// typedName returns the option database-name.
func (a accountant) typedName() (string, error) {
	name := strings.TrimSpace(strings.TrimPrefix(a.config.DatabaseName, "\ufeff"))
	if name != "" && !validName.MatchString(name) {
		return "", juju.Blocked("database-name: %.70q must be at most 64 letters, digits and underscores", name)
	}
	return name, nil
}

// chooseName has the leader record the database's name, and ask the provider for it if there is one.
func (a accountant) chooseName(ctx context.Context, database *juju.Relation, hosts hosts) error {
	leader, err := a.unit.IsLeader(ctx)
	if !leader {
		return err
	}
	next := a.shared.record
	if next.Name == "" && a.hasRunBefore(hosts) {
		next.Name = slurmsName
	}
	if database == nil {
		return a.shared.set(ctx, next)
	}
	request, err := database.OwnAppData(ctx)
	if err != nil {
		return err
	}
	typed, badName := a.typedName()
	// A provider makes one database for a relation, and ignores a change of the request.
	name := cmp.Or(request["database"], typed, next.Name)
	switch {
	case badName != nil && request["database"] == "", name == "" && !a.unit.KnowsAllRelations():
		return nil
	case name == "":
		name = a.ownName()
		next.Empty = name != slurmsName
	case next.Name != "" && name != next.Name:
		next = record{Serial: next.Serial, Restored: a.timestamp()}
	case next.Provider != "" && next.Provider != database.App:
		next.Restored = a.timestamp()
		// Another server may have tables of its own under a name that is not this application's alone.
		if name == slurmsName || name != a.ownName() {
			next.SlurmVersion = ""
			next.Empty = false
		}
	}
	next.Name = name
	next.Provider = database.App
	return errors.Join(a.shared.set(ctx, next), database.SetAppData(ctx, mysqlclient.NewRequest(name)))
}

// ownName is a name that no other deployment has. An application with no peer relation predates such names.
func (a accountant) ownName() string {
	if a.shared.peers == nil {
		return slurmsName
	}
	// Juju never uses a relation's id again, so an application that is deployed anew gets another name.
	return fmt.Sprintf("slurm_acct_%.6x", sha256.Sum256(fmt.Appendf(nil, "%s %d", a.unit.ModelUUID(), a.shared.peers.ID)))
}

// hasRunBefore reports whether this application's slurmdbd has served a database.
func (a accountant) hasRunBefore(hosts hosts) bool {
	return hosts.primary.Address != "" || a.daemon.Managed() || machine.Exists(a.unit.Host(), trialsFile.Path)
}

// databaseName returns the name that the leader has chosen.
func (a accountant) databaseName() (string, error) {
	switch {
	case a.shared.Name != "":
		return a.shared.Name, nil
	case a.daemon.Managed(), a.shared.peers == nil && a.unit.KnowsAllRelations():
		// The leader still runs an earlier charm, or has no way to tell this unit.
		return slurmsName, nil
	}
	return "", juju.Waiting("waiting for the leader to name the database")
}

// nameProblem returns the status of a database-name that is not in force.
func (a accountant) nameProblem() error {
	typed, err := a.typedName()
	if typed == "" || a.shared.Name == "" || typed == a.shared.Name {
		return err
	}
	return juju.Blocked("database-name: %s stays in use until the database is related anew; do that, or reset the option", a.shared.Name)
}
