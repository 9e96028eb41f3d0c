package slurmdbd

import (
	"context"
	"fmt"
	"io"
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
	dumpTimeout  = 24 * time.Hour
	queryTimeout = 10 * time.Minute
)

// database runs MySQL's or MariaDB's own clients on the accounting database.
type database struct {
	host host.Host
	storage
}

// connect installs the clients if the machine has none.
func (p pass) connect(ctx context.Context, store storage) (database, error) {
	db := database{host: p.unit.Host(), storage: store}
	if machine.Exists(db.host, "/usr/bin/mysqldump") {
		return db, nil
	}
	return db, apt.Ensure(ctx, p.unit.HostWithProxy(), "default-mysql-client")
}

// options returns the clients' option file. MySQL's and MariaDB's each ignore the "loose" lines that only the
// other knows. Like slurmdbd, the clients do not verify the server's certificate.
func (db database) options() string {
	server := fmt.Sprintf("host=%s\nport=%d\nprotocol=tcp", db.Host, db.Port)
	if db.Socket != "" {
		server = "socket=" + db.Socket
	}
	quote := func(text string) string { return `"` + strings.ReplaceAll(text, `\`, `\\`) + `"` }
	return fmt.Sprintf("[client]\n%s\nuser=%s\npassword=%s\nmax-allowed-packet=1G\nloose-skip-ssl-verify-server-cert\n"+
		"[mysqldump]\nloose-set-gtid-purged=OFF\nloose-column-statistics=0\n", server, quote(db.Username), quote(db.Password))
}

func (db database) run(ctx context.Context, cmd host.Command) ([]byte, error) {
	if _, err := db.host.WriteFile(host.File{Path: optionsPath, Data: []byte(db.options()), Mode: 0o600}); err != nil {
		return nil, err
	}
	defer func() { _, _ = db.host.RemoveFile(optionsPath) }()
	cmd.Args = slices.Concat([]string{"--defaults-file=" + optionsPath}, cmd.Args, []string{db.name})
	return db.host.Run(ctx, cmd)
}

// query returns the words of the answer.
func (db database) query(ctx context.Context, sql string) ([]string, error) {
	out, err := db.run(ctx, host.Command{Name: "mysql", Args: []string{"--batch", "--skip-column-names"}, Stdin: []byte(sql), Timeout: queryTimeout})
	return strings.Fields(string(out)), err
}

func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// clusters lists the clusters. There are none in a database that slurmdbd has not set up.
func (db database) clusters(ctx context.Context) ([]string, error) {
	if tables, err := db.query(ctx, "SHOW TABLES"); !slices.Contains(tables, "cluster_table") {
		return nil, err
	}
	return db.query(ctx, "SELECT name FROM cluster_table WHERE deleted = 0 ORDER BY name")
}

// dump writes the database as it is at one moment. slurmdbd makes its stored procedures itself.
func (db database) dump(ctx context.Context, path string) error {
	_, err := db.run(ctx, host.Command{Name: "mysqldump", Args: []string{"--single-transaction", "--no-tablespaces", "--result-file=" + path}, Timeout: dumpTimeout})
	return err
}

// load replaces every table with those of a dump. --binary-mode keeps the dump from giving commands to the client.
func (db database) load(ctx context.Context, dump io.Reader) error {
	tables, err := db.query(ctx, "SHOW TABLES")
	if err != nil {
		return err
	}
	var drops strings.Builder
	for _, table := range tables {
		drops.WriteString("DROP TABLE " + identifier(table) + ";\n")
	}
	_, err = db.run(ctx, host.Command{Name: "mysql", Args: []string{"--binary-mode"}, Input: io.MultiReader(strings.NewReader(drops.String()), dump), Timeout: dumpTimeout})
	return err
}
