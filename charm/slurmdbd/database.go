package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

const (
	// optionsPath keeps the password out of the clients' arguments.
	optionsPath = stored.BootDir + "/database.cnf"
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
func (a accountant) connect(ctx context.Context, store storage) (database, error) {
	db := database{host: a.unit.Host(), storage: store}
	if machine.Exists(db.host, "/usr/bin/mysqldump") {
		return db, nil
	}
	return db, apt.Ensure(ctx, a.unit.HostWithProxy(), "default-mysql-client")
}

// options has each client ignore the "loose" lines that only the other knows. Like slurmdbd, it does not
// verify the server's certificate.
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

// clusters finds none in a database that slurmdbd has not set up.
func (db database) clusters(ctx context.Context) ([]string, error) {
	if tables, err := db.query(ctx, "SHOW TABLES"); !slices.Contains(tables, "cluster_table") {
		return nil, err
	}
	return db.query(ctx, "SELECT name FROM cluster_table WHERE deleted = 0 ORDER BY name")
}

// changedSince counts a cluster's records of jobs that have changed since a time, and names the jobs that
// have started since and still run.
func (db database) changedSince(ctx context.Context, cluster string, since time.Time) (records int, running []string, err error) {
	answer, err := db.query(ctx, fmt.Sprintf("SELECT COUNT(*) FROM %[1]s WHERE mod_time >= %[2]d; "+
		"SELECT id_job FROM %[1]s WHERE time_start >= %[2]d AND time_end = 0 ORDER BY id_job", identifier(cluster+"_job_table"), since.Unix()))
	if err != nil || len(answer) == 0 {
		return 0, nil, cmp.Or(err, errors.New("the database has not counted its records"))
	}
	records, err = strconv.Atoi(answer[0])
	return records, answer[1:], err
}

// accountChangesSince counts the changes to accounts, users and limits since a time. slurmdbd's log of transactions
// alone shows a row that has been deleted, and the rows alone show a change that PurgeTXNAfter has taken from the log.
func (db database) accountChangesSince(ctx context.Context, clusters []string, since time.Time) (int, error) {
	// slurmdbd adds a cluster, its root associations and its TRES by itself, and so too the account root and the QOS normal.
	const addAssociations, addClusters, addTRES = 1404, 1405, 1485
	// Each start or reconfigure of slurmctld logs its address as a change of the cluster.
	const modifyClusters = 1430
	logged := fmt.Sprintf("(SELECT COUNT(*) FROM txn_table WHERE timestamp >= %d AND action NOT IN (%d, %d, %d) AND NOT (action = %d AND info LIKE '%%control_host=%%'))",
		since.Unix(), addAssociations, addClusters, addTRES, modifyClusters)
	count := func(table, condition string) string {
		return fmt.Sprintf("(SELECT COUNT(*) FROM %s WHERE mod_time >= %d AND %s)", identifier(table), since.Unix(), condition)
	}
	rows := []string{count("acct_table", "name <> 'root'"), count("user_table", "name <> 'root'"), count("qos_table", "name <> 'normal'"), count("acct_coord_table", "TRUE")}
	for _, cluster := range clusters {
		rows = append(rows, count(cluster+"_assoc_table", "(acct <> 'root' OR `user` NOT IN ('', 'root'))"))
	}
	answer, err := db.query(ctx, "SELECT GREATEST("+logged+", "+strings.Join(rows, " + ")+")")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.Join(answer, " "))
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
