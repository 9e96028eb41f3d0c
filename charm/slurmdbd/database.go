package slurmdbd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

const (
	// optionsPath keeps the password out of the clients' arguments.
	optionsPath = paths.BootDir + "/database.cnf"
	// A database of many years takes hours to load.
	dumpTimeout    = 24 * time.Hour
	queryTimeout   = 10 * time.Minute
	connectTimeout = 10 * time.Second
)

// database runs MySQL's or MariaDB's own clients on the accounting database.
type database struct {
	host host.Host
	storage
}

// connect installs the clients if the machine has none. It removes no package for them, since that could be a site's server.
func (p pass) connect(ctx context.Context, store storage) (database, error) {
	db := database{host: p.unit.Host(), storage: store}
	if store.source == fromLocal || db.has(db.program("mysqldump")) {
		return db, nil
	}
	return db, apt.EnsureReplacing(ctx, p.unit.HostWithProxy(), func(string) bool { return false }, "default-mysql-client")
}

func (db database) has(program string) bool { return machine.Exists(db.host, "/usr/bin/"+program) }

// program returns the name of mysql or mysqldump on this machine. Some packages of MariaDB lack those names.
func (db database) program(name string) string {
	renamed := map[string]string{"mysql": "mariadb", "mysqldump": "mariadb-dump"}[name]
	if !db.has(name) && db.has(renamed) {
		return renamed
	}
	return name
}

// options returns the clients' option file. MySQL's and MariaDB's each ignore the "loose" lines that only the
// other knows. Like slurmdbd, the clients do not verify the server's certificate.
func (db database) options() string {
	server := fmt.Sprintf("host=%s\nport=%d\nprotocol=tcp", db.Host, db.Port)
	if db.Socket != "" {
		server = "socket=" + db.Socket
	}
	quote := func(text string) string { return `"` + strings.ReplaceAll(text, `\`, `\\`) + `"` }
	login := fmt.Sprintf("user=%s\npassword=%s", quote(db.Username), quote(db.Password))
	if db.source == fromLocal {
		// The local server admits each user of the machine only under that user's own name.
		login = "user=root"
	}
	return fmt.Sprintf("[client]\n%s\n%s\nmax-allowed-packet=1G\nloose-skip-ssl-verify-server-cert\n[mysql]\nconnect-timeout=%.0f\n"+
		"[mysqldump]\nloose-set-gtid-purged=OFF\nloose-column-statistics=0\n", server, login, connectTimeout.Seconds())
}

// run runs a client on the database.
func (db database) run(ctx context.Context, cmd host.Command) ([]byte, error) {
	cmd.Args = append(slices.Clip(cmd.Args), db.name)
	return db.runOnServer(ctx, cmd)
}

func (db database) runOnServer(ctx context.Context, cmd host.Command) ([]byte, error) {
	if _, err := db.host.WriteFile(host.File{Path: optionsPath, Data: []byte(db.options()), Mode: 0o600}); err != nil {
		return nil, err
	}
	defer func() { _, _ = db.host.RemoveFile(optionsPath) }()
	cmd.Name = db.program(cmd.Name)
	cmd.Args = slices.Concat([]string{"--defaults-file=" + optionsPath}, cmd.Args)
	out, err := db.host.Run(ctx, cmd)
	if exit, ran := errors.AsType[*host.ExitError](err); ran {
		if match := errorLine.FindSubmatch(exit.Stderr); match != nil {
			return out, serverError{number: string(match[1]), line: string(match[0])}
		}
	}
	return out, err
}

var errorLine = regexp.MustCompile(`(?m)^ERROR (\d+)\b.*`)

// serverError is a failure as the client words it, without the client's arguments and warnings.
type serverError struct{ number, line string }

func (e serverError) Error() string { return e.line }

// The numbers of the errors that the charm tells apart. MySQL and MariaDB share them.
const (
	unknownDatabase  = "1049"
	unknownCollation = "1273"
)

func isServerError(err error, number string) bool {
	failure, isOne := errors.AsType[serverError](err)
	return isOne && failure.number == number
}

// exists reports whether the server has the database. It fails unless the server lets the user into a database of that name.
func (db database) exists(ctx context.Context) (bool, error) {
	_, err := db.tables(ctx)
	if isServerError(err, unknownDatabase) {
		return false, nil
	}
	return err == nil, err
}

// create makes the database if the server lacks it.
func (db database) create(ctx context.Context) error {
	if exists, err := db.exists(ctx); exists || err != nil {
		return err
	}
	_, err := db.runOnServer(ctx, host.Command{Name: "mysql", Stdin: []byte("CREATE DATABASE IF NOT EXISTS " + identifier(db.name)), Timeout: queryTimeout})
	return err
}

// query returns the words of the answer.
func (db database) query(ctx context.Context, sql string) ([]string, error) {
	out, err := db.run(ctx, host.Command{Name: "mysql", Args: []string{"--batch", "--skip-column-names"}, Stdin: []byte(sql), Timeout: queryTimeout})
	return strings.Fields(string(out)), err
}

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (db database) tables(ctx context.Context) ([]string, error) { return db.query(ctx, "SHOW TABLES") }

// isOthersTable reports whether slurmdbd cannot have made a table or a view. A site may keep its own in the same database.
func isOthersTable(name string) bool { return !strings.HasSuffix(name, "_table") }

// clusters lists the clusters. There are none in a database that slurmdbd has not set up.
func (db database) clusters(ctx context.Context) ([]string, error) {
	if tables, err := db.tables(ctx); !slices.Contains(tables, "cluster_table") {
		return nil, err
	}
	return db.query(ctx, "SELECT name FROM cluster_table WHERE deleted = 0 ORDER BY name")
}

// dump writes the database as it is at one moment. slurmdbd makes its stored procedures itself.
func (db database) dump(ctx context.Context, path string) error {
	_, err := db.run(ctx, host.Command{Name: "mysqldump", Args: []string{"--single-transaction", "--no-tablespaces", "--result-file=" + path}, Timeout: dumpTimeout})
	return err
}

// load replaces slurmdbd's tables with those of a dump. --binary-mode keeps the dump from giving commands to the client.
func (db database) load(ctx context.Context, dump io.Reader) error {
	tables, err := db.tables(ctx)
	if err != nil {
		return err
	}
	dump = withoutCollations(dump, db.unknownCollations(ctx))
	var drops strings.Builder
	for _, table := range slices.DeleteFunc(tables, isOthersTable) {
		drops.WriteString("DROP TABLE " + identifier(table) + ";\n")
	}
	_, err = db.run(ctx, host.Command{Name: "mysql", Args: []string{"--binary-mode"}, Input: io.MultiReader(strings.NewReader(drops.String()), dump), Timeout: dumpTimeout})
	return err
}
