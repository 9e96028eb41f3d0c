// Package mariadb runs a MariaDB server that serves only this machine's slurmdbd.
//
// The server is the distribution's program under a service, a user, a settings file and a folder of its own, so it shares
// nothing with a MariaDB that the site runs on the machine. It has no port and no password: MariaDB asks the kernel which
// user has opened its socket, and admits only root and slurm.
package mariadb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/host/users"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	// Service names the systemd service and the user that it runs as.
	Service = "muster-mariadb"
	// Socket is the only way to the server.
	Socket = "/run/" + Service + "/mariadb.sock"
	// DataDir has a folder for each database.
	DataDir = "/var/lib/" + Service + "/data"
	// Client is the user as which slurmdbd runs and connects.
	Client = "slurm"

	settingsPath = paths.MusterConfDir + "/mariadb.cnf"
	setupTimeout = 10 * time.Minute
)

// startPoll limits the wait for a start. The recovery after a power cut can take longer, and a later pass then finds it done.
var startPoll = host.Poll{Interval: 250 * time.Millisecond, Timeout: 30 * time.Second}

// IsSystemDatabase reports whether a name is that of a database in which a server keeps its own tables.
func IsSystemDatabase(name string) bool {
	return slices.Contains([]string{"mysql", "sys", "performance_schema", "information_schema"}, strings.ToLower(name))
}

// Server is the machine's server, whether or not it has been set up.
type Server struct{ Host host.Host }

func (s Server) service() systemd.Service {
	return systemd.Service{Host: s.Host, Name: Service, Background: true}
}

// Databases lists the databases on the disk. The server need not run.
func (s Server) Databases() ([]string, error) {
	entries, err := afero.ReadDir(s.Host.FS, DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the local databases: %w", err)
	}
	var names []string
	for _, entry := range entries {
		// MariaDB escapes other characters in a folder's name, and its own scratch folders have them.
		if entry.IsDir() && !IsSystemDatabase(entry.Name()) && !strings.ContainsAny(entry.Name(), ".#@+") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// Install installs the server's program and its clients. It leaves out mariadb-server, which would add a service that
// listens at a port and takes over /var/lib/mysql. MySQL's clients may have to make way, since MariaDB's have their names.
func Install(ctx context.Context, h host.Host) error {
	isMySQLClient := func(name string) bool { return strings.HasPrefix(strings.TrimPrefix(name, "default-"), "mysql-client") }
	err := apt.EnsureReplacing(ctx, h, isMySQLClient, "mariadb-server-core", "mariadb-client")
	if errors.Is(err, apt.ErrBusy) {
		return juju.Waiting("%v", err)
	}
	return err
}

// Create starts the server with a database of this name, which must be letters, digits and underscores. It keeps
// every database that is there already.
func (s Server) Create(ctx context.Context, name string) error {
	if err := s.initialize(ctx); err != nil {
		return fmt.Errorf("cannot set MariaDB up: %w", err)
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	// In a grant, an underscore stands for any character. The database comes last, so its folder shows that all was done.
	statements := fmt.Sprintf("CREATE USER IF NOT EXISTS %[1]s@localhost IDENTIFIED VIA unix_socket;\n"+
		"GRANT ALL ON `%[2]s`.* TO %[1]s@localhost;\nCREATE DATABASE IF NOT EXISTS `%[3]s`;\n", Client, strings.ReplaceAll(name, "_", `\_`), name)
	create := host.Command{Name: "mariadb", Args: []string{"--no-defaults", "--socket=" + Socket}, Stdin: []byte(statements), Timeout: setupTimeout}
	if _, err := s.Host.Run(ctx, create); err != nil {
		return fmt.Errorf("cannot create the local database: %w", err)
	}
	return machine.SyncAll(ctx, s.Host, DataDir)
}

// initialize makes the server's own tables. [DataDir] appears only once they are whole.
func (s Server) initialize(ctx context.Context) error {
	const partial = DataDir + ".partial"
	if _, err := s.Host.FS.Stat(DataDir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	owner, err := users.Ensure(ctx, s.Host, users.User{Name: Service})
	if err != nil {
		return err
	}
	if err := s.makeEmptyFolder(partial, owner); err != nil {
		return err
	}
	// As root, the program would give files of the site's own MariaDB to this user.
	_, err = s.Host.Run(ctx, host.Command{Name: "runuser", Timeout: setupTimeout, Args: []string{
		"-u", Service, "--", "mariadb-install-db", "--no-defaults", "--datadir=" + partial,
		"--skip-test-db", "--skip-name-resolve", "--auth-root-socket-user=root", "--innodb-log-file-size=4M",
	}})
	if err != nil {
		return err
	}
	if err := machine.SyncAll(ctx, s.Host, partial); err != nil {
		return err
	}
	return s.Host.FS.Rename(partial, DataDir)
}

func (s Server) makeEmptyFolder(dir string, owner host.Owner) error {
	if err := s.Host.FS.RemoveAll(dir); err != nil {
		return err
	}
	if err := s.Host.FS.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := s.Host.FS.Chmod(dir, 0o700); err != nil {
		return err
	}
	return s.Host.FS.Chown(dir, owner.UID, owner.GID)
}

// Start is [Server.Ensure], but leaves a server that runs as it is.
func (s Server) Start(ctx context.Context) error {
	if s.service().Managed() {
		if state, err := s.service().State(ctx); err != nil || state.Running() {
			return err
		}
	}
	return s.Ensure(ctx)
}

// Ensure runs the server, now and at each boot, with the settings for the machine's memory. It returns nil once the
// server takes connections.
func (s Server) Ensure(ctx context.Context) error {
	memory, err := totalMemory(s.Host)
	if err != nil {
		return err
	}
	state, err := s.service().Ensure(ctx, spec(memory))
	if err != nil || state.Running() {
		return err
	}
	isUp, err := startPoll.Until(ctx, s.Host.Clock, func() (bool, error) {
		state, err := s.service().State(ctx)
		return state.Running(), err
	})
	if err != nil || isUp {
		return err
	}
	if complaint := firstError(s.service().Journal(ctx)); complaint != "" {
		return juju.Waiting("%s is not up yet; it last said %q", Service, complaint)
	}
	return juju.Waiting("%s is starting", Service)
}

// firstError returns the first error of the journal's last start. Those after it only say that the server gives up.
func firstError(journal string) string {
	lastStart := max(strings.LastIndex(journal, "Starting MariaDB"), 0)
	_, rest, _ := strings.Cut(journal[lastStart:], "[ERROR] ")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// Retire stops the server for good. Its databases stay on the disk.
func (s Server) Retire(ctx context.Context) error { return s.service().Remove(ctx) }
