package clustertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

// Server is a database server on a machine outside the model.
type Server struct {
	// Password is that of its one user, slurm.
	Password  string
	databases map[string]*database
}

// AddServer adds a server at HOST:PORT, for the option database.
func (a *Accounting) AddServer(address, password string) *Server {
	a.servers[address] = &Server{Password: password, databases: map[string]*database{}}
	return a.servers[address]
}

// AddOtherDatabase adds a database with the tables of some other program.
func (s *Server) AddOtherDatabase(name string, tables ...string) {
	s.databases[name] = newDatabase()
	s.databases[name].otherTables = tables
}

// OtherTables returns those of [Server.AddOtherDatabase] that have not been dropped.
func (s *Server) OtherTables(name string) []string { return s.databases[name].otherTables }

// login is what a client tells a server.
type login struct{ address, socket, user, password, database string }

// The failures, as MariaDB's client words them.
var (
	errCannotConnect   = errors.New("ERROR 2002 (HY000): Can't connect to server")
	errAccessDenied    = errors.New("ERROR 1045 (28000): Access denied for user")
	errUnknownDatabase = errors.New("ERROR 1049 (42000): Unknown database")
)

// connect returns the databases of the server that admits a client on this machine.
func (m *Machine) connect(as login) (map[string]*database, error) {
	a := m.cluster.accounting
	if a == nil || a.DatabaseDown {
		return nil, errCannotConnect
	}
	if as.socket == localSocket && m.System.Running(localService) {
		return m.localDatabases(), nil
	}
	server := a.servers[as.address]
	switch {
	case as.socket != "" || server == nil:
		return nil, errCannotConnect
	case as.user != "slurm" || as.password != server.Password:
		return nil, errAccessDenied
	}
	// A provider makes the database that it is asked for.
	if as.address == providerAddress && server.databases[as.database] == nil {
		server.databases[as.database] = newDatabase()
	}
	return server.databases, nil
}

func (m *Machine) openDatabase(as login) (*database, error) {
	databases, err := m.connect(as)
	if err == nil && databases[as.database] == nil {
		return nil, errUnknownDatabase
	}
	return databases[as.database], err
}

// setting returns the value of a key in a file of KEY=VALUE lines, without its quotes.
func setting(text, key string) string {
	_, rest, _ := strings.Cut("\n"+text, "\n"+key+"=")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.Trim(value, `"`)
}

// slurmdbdLogin returns the login that slurmdbd's files have.
func (m *Machine) slurmdbdLogin() login {
	conf := m.ReadFile(paths.ConfDir + "/slurmdbd.conf")
	return login{
		address: net.JoinHostPort(setting(conf, "StorageHost"), setting(conf, "StoragePort")),
		socket:  setting(m.ReadFile(paths.MusterConfDir+"/slurmdbd.env"), "MYSQL_UNIX_PORT"),
		user:    setting(conf, "StorageUser"), password: setting(conf, "StoragePass"), database: setting(conf, "StorageLoc"),
	}
}

var (
	createDatabase = regexp.MustCompile("CREATE DATABASE IF NOT EXISTS `(\\w+)`")
	changedSince   = regexp.MustCompile(`_job_table. WHERE mod_time >= (\d+)`)
)

// mysql simulates mysql and mysqldump. It knows only the few statements that the charm sends.
func (m *Machine) mysql(_ context.Context, cmd host.Command) (host.Output, error) {
	options := m.ReadFile(strings.TrimPrefix(cmd.Args[0], "--defaults-file="))
	as := login{
		address: net.JoinHostPort(setting(options, "host"), setting(options, "port")), socket: setting(options, "socket"),
		user: setting(options, "user"), password: setting(options, "password"), database: cmd.Args[len(cmd.Args)-1],
	}
	answer, err := m.answerSQL(as, cmd)
	if err != nil {
		return failed(err.Error())
	}
	return host.Output{Stdout: []byte(answer)}, nil
}

func (m *Machine) answerSQL(as login, cmd host.Command) (string, error) {
	if name := createDatabase.FindSubmatch(cmd.Stdin); name != nil {
		databases, err := m.connect(as)
		if err == nil && databases[string(name[1])] == nil {
			databases[string(name[1])] = newDatabase()
		}
		return "", err
	}
	db, err := m.openDatabase(as)
	if err != nil {
		return "", err
	}
	a := m.cluster.accounting
	if db == a.served {
		a.saveAccounts(db)
	}
	switch {
	case cmd.Name == "mysqldump":
		return "", m.writeDump(db, cmd.Args)
	case cmd.Input != nil:
		script, readErr := io.ReadAll(cmd.Input)
		return "", errors.Join(readErr, a.load(db, string(script)))
	}
	return db.answer(string(cmd.Stdin))
}

func (db *database) answer(query string) (string, error) {
	switch since := changedSince.FindStringSubmatch(query); {
	case query == "SHOW TABLES" && db.hasTables:
		return "cluster_table\n" + strings.Join(db.otherTables, "\n"), nil
	case query == "SHOW TABLES":
		return strings.Join(db.otherTables, "\n"), nil
	case strings.Contains(query, " COLLATE "):
		return "", nil
	case since != nil:
		unixTime, err := strconv.ParseInt(since[1], 10, 64)
		return fmt.Sprintln(db.countSince(unixTime)), err
	case strings.Contains(query, "txn_table WHERE timestamp >= 0 "):
		return fmt.Sprintln(db.accountRows), nil
	// The simulated accounts do not know when they changed.
	case strings.Contains(query, "txn_table"), strings.Contains(query, "data_length"):
		return "0\n", nil
	case strings.Contains(query, "FROM cluster_table"):
		return "muster\n", nil
	}
	return "", errors.New("the simulated database does not know " + query)
}

func (m *Machine) writeDump(db *database, args []string) error {
	for _, arg := range args {
		if file, found := strings.CutPrefix(arg, "--result-file="); found {
			return afero.WriteFile(m.Juju.FS(), file, db.dump(), 0o600)
		}
	}
	return errors.New("the simulated mysqldump needs --result-file")
}
