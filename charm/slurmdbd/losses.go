package slurmdbd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/internal/words"
)

// losses is what the database has and a backup lacks.
type losses struct {
	// Records is the sum of the changed jobs and of AccountChanges.
	Records        int    `juju:"records-lost"`
	AccountChanges int    `juju:"account-changes-lost"`
	Running        string `juju:"running-jobs-lost"`
}

// describe completes "this would", or returns "".
func (l losses) describe() string {
	var parts []string
	if l.AccountChanges > 0 {
		parts = append(parts, words.Count(l.AccountChanges, "change")+" to accounts, users or limits")
	}
	if l.Records > l.AccountChanges {
		parts = append(parts, "what the database has learnt of "+words.Count(l.Records-l.AccountChanges, "job"))
	}
	if len(parts) == 0 {
		return ""
	}
	return "lose " + strings.Join(parts, ", and ")
}

// list names what was counted, such as "3 jobs and 1 change to accounts, users or limits".
func (l losses) list() string {
	var parts []string
	if l.Records > l.AccountChanges {
		parts = append(parts, words.Count(l.Records-l.AccountChanges, "job"))
	}
	if l.AccountChanges > 0 {
		parts = append(parts, words.Count(l.AccountChanges, "change")+" to accounts, users or limits")
	}
	return strings.Join(parts, " and ")
}

// weighRestore checks that the backup fits, and counts what it lacks.
func (p pass) weighRestore(ctx context.Context, db database, manifest backup.Manifest) (lost losses, err error) {
	var clusters []string
	if !p.isHalfRestored() {
		clusters, err = db.clusters(ctx)
		if err != nil {
			return lost, fmt.Errorf("cannot read the database: %w", err)
		}
	}
	if err := manifest.Fits(daemonName, p.version, clusters); err != nil {
		return lost, fmt.Errorf("cannot restore this backup: %w", err)
	}
	since := manifest.Created
	// The backup of another database has nothing of this one, however late it was made. A change may have brought older records here too.
	if !isBackupOf(manifest, p.unit.ModelUUID(), db.location) || manifest.Created.UnixMilli() <= p.shared.Since {
		since = time.Unix(0, 0)
	}
	lost, err = db.recordsSince(ctx, clusters, since)
	if err != nil {
		return lost, fmt.Errorf("cannot read the database: %w", err)
	}
	return lost, nil
}

// isBackupOf reports whether a backup is of that model's database. A backup that names no model may be of any.
func isBackupOf(manifest backup.Manifest, model string, database location) bool {
	return cmp.Or(manifest.Model, model) == model && manifest.Database == database.name && source(manifest.Server) == database.source
}

// contents counts all that would go with the database. What slurmdbd and slurmctld write by themselves does not count.
func (db database) contents(ctx context.Context) (losses, error) {
	clusters, err := db.clusters(ctx)
	if err != nil {
		return losses{}, err
	}
	return db.recordsSince(ctx, clusters, time.Unix(0, 0))
}

// recordsSince counts what has changed since a time.
func (db database) recordsSince(ctx context.Context, clusters []string, since time.Time) (lost losses, err error) {
	if len(clusters) == 0 {
		return lost, nil
	}
	lost.AccountChanges, err = db.accountChangesSince(ctx, clusters, since)
	if err != nil {
		return lost, err
	}
	lost.Records = lost.AccountChanges
	for _, cluster := range clusters {
		records, running, err := db.changedSince(ctx, cluster, since)
		if err != nil {
			return lost, err
		}
		lost.Records += records
		lost.Running = strings.TrimSpace(lost.Running + " " + strings.Join(running, " "))
	}
	return lost, nil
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

// accountChangesSince counts the changes to accounts, users and limits since a time. It takes the greater of two counts:
// only slurmdbd's log of transactions shows a deleted row, and only the rows show a change that PurgeTXNAfter has taken from the log.
func (db database) accountChangesSince(ctx context.Context, clusters []string, since time.Time) (int, error) {
	// slurmdbd adds a cluster, its root associations and its TRES by itself, and so too the account root and the QOS normal.
	const (
		addAssociations = 1404
		addClusters     = 1405
		addTRES         = 1485
	)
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
