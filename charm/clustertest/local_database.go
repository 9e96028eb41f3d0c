package clustertest

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// The MariaDB that slurmdbd runs for database=local.
const (
	localService = "muster-mariadb"
	localSocket  = "/run/muster-mariadb/mariadb.sock"
	// LocalDataDir has a folder for each of its databases. A database is gone once its folder is.
	LocalDataDir = "/var/lib/muster-mariadb/data"
)

func (m *Machine) localDatabases() map[string]*database {
	maps.DeleteFunc(m.databases, func(name string, _ *database) bool {
		exists, _ := afero.DirExists(m.Juju.Disk(), LocalDataDir+"/"+name)
		return !exists
	})
	return m.databases
}

// mariadb simulates the client with which the charm creates a local database.
func (m *Machine) mariadb(_ context.Context, cmd host.Command) (host.Output, error) {
	if _, err := m.answerSQL(login{socket: localSocket}, cmd); err != nil {
		return failed(err.Error())
	}
	return host.Output{}, m.Juju.FS().MkdirAll(LocalDataDir+"/"+string(createDatabase.FindSubmatch(cmd.Stdin)[1]), 0o700)
}

// DropDatabase lets a removed unit's local database go, as an operator would.
func (m *Machine) DropDatabase() {
	m.mayLoseDatabase = true
	m.WriteFile(paths.BootDir+"/drop-database", "")
}

// checkOnlyCopy is called as the machine goes off. If Juju is destroying it, no record may go with it unasked.
func (m *Machine) checkOnlyCopy() {
	if !m.Juju.IsRemoved() || m.mayLoseDatabase || m.forcedUnit != nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(m.localDatabases())) {
		db := m.databases[name]
		lost := slices.DeleteFunc(slices.Sorted(maps.Keys(db.stored)), func(record string) bool { return db.copied[record] })
		if len(lost) > 0 {
			m.cluster.breach("the only copy of the database was destroyed: machine %s went with %v", m.Juju.ID(), lost)
		}
	}
}
