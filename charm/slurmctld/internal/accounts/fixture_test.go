package accounts

import (
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// site is a cluster whose checks call only the pure rules. Its database takes every change.
type site struct {
	Cluster
	t   *testing.T
	now time.Time

	db           slurmdb.Database
	jobs         []slurm.JobAccount
	reservations []slurm.ReservationAccess
	backlog      fact.Of[int]
	groups       map[string]fact.Of[[]string]
	allocations  Allocations

	record   Record
	progress Progress
	last     *outcome
}

// newSite has the option in its database, and enforces it.
func newSite(t *testing.T, option string) *site {
	s := emptySite(t)
	s.set(option)
	return s
}

func emptySite(t *testing.T) *site {
	return &site{
		Cluster: Cluster{Values: conffile.Values{Accounting: "dbd"}, IsRelated: true, Database: fact.Known("first"), Slurm: &live.Slurm{}},
		t:       t,
		now:     time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC),
		db:      emptyDatabase(),
		backlog: fact.Known(0),
	}
}

func emptyDatabase() slurmdb.Database {
	return slurmdb.Database{TRES: []string{"cpu", "mem", "node"}, Records: map[slurmdb.ID]slurmdb.Record{
		slurmdb.QOSID("normal"): {}, slurmdb.AccountID("root"): {}, user("root", "root"): {},
		slurmdb.UserID("root"): {Values: slurmdb.Values{slurmdb.DefaultAccount: "root"}},
	}}
}

func user(account, name string) slurmdb.ID { return slurmdb.AssociationID(account, name, "") }

// decide makes a check, and leaves the database as it is.
func (s *site) decide() []Change {
	s.now = s.now.Add(closingGrace)
	db := s.db
	db.Records = maps.Clone(db.Records)
	snapshot := Snapshot{Time: s.now, Database: db, Jobs: s.jobs, Reservations: s.reservations, Backlog: s.backlog}
	check := &Check{Record: s.record, InForce: s.record.inForce(s.Option), Groups: Lookups{Members: s.groups}, Snapshot: fact.Known(snapshot)}
	require.NoError(s.t, check.Fault)
	f := Facts{Cluster: s.Cluster, Reading: Reading{Progress: s.progress, IsDue: true, Check: check}, Now: s.now, Allocations: s.allocations}
	s.last = f.check()
	s.record = s.last.record
	s.progress = s.last.progress
	return s.record.Pending
}

// pass makes a check and its changes, loads what slurm.conf needs, and returns the changes in words.
func (s *site) pass() (changes []string) {
	for _, change := range s.decide() {
		require.NoError(s.t, change.inDatabase().Check())
		s.apply(change.inDatabase())
		changes = append(changes, string(change.Verb)+" "+change.object())
	}
	s.Values.Accounts = s.progress.Needs
	if s.last.mayEnforce {
		s.Values.Accounts.Stage = conffile.EnforcementBegun
	}
	return changes
}

func (s *site) apply(change slurmdb.Change) {
	follow(s.db, change)
	if change.Op != slurmdb.Delete || change.ID.Entity != slurmdb.Association {
		return
	}
	for id := range s.db.Records {
		if id.Entity == slurmdb.Association && id.User == change.ID.User {
			return
		}
	}
	delete(s.db.Records, slurmdb.UserID(change.ID.User))
}

// settle returns all changes until three checks in a row have none.
func (s *site) settle() (changes []string) {
	quiet := 0
	for passes := 0; quiet < 3; passes++ {
		require.Less(s.t, passes, 40, "the checks never come to rest: %v", changes)
		made := s.pass()
		changes = append(changes, made...)
		quiet++
		if len(made) > 0 {
			quiet = 0
		}
	}
	return changes
}

func (s *site) set(option string) []string {
	s.Option = option
	return s.settle()
}

func (s *site) byHand(id slurmdb.ID, parent string, values slurmdb.Values) {
	s.apply(slurmdb.Change{Op: slurmdb.Add, ID: id, Parent: parent, Values: values})
}

// submit adds a queued job of one CPU with the QOS normal. Its options are such as "qos=short minutes=10".
func (s *site) submit(name, account, options string) {
	number := uint32(len(s.jobs) + 1)
	keys := keysOf(options)
	minutes, _ := strconv.Atoi(keys.Get("minutes"))
	defaults := keysOf("qos=normal partition=main state=PENDING tres=cpu=1").Merge(keys)
	s.jobs = append(s.jobs, slurm.JobAccount{
		ID: strconv.Itoa(int(number)), Number: number, User: name, Account: account,
		State: slurm.JobState(defaults.Get("state")), Reason: keys.Get("reason"), TRES: defaults.Get("tres"),
		QOS: strings.Split(defaults.Get("qos"), ","), Partitions: strings.Split(defaults.Get("partition"), ","),
		TimeLimit: time.Duration(minutes) * time.Minute,
	})
}

func (s *site) partition(name, keys string) {
	s.Partitions = map[string]slurmconf.Params{name: keysOf(keys)}
}

func (s *site) enforce(value string) {
	s.Values.SlurmConf.Value.Globals = keysOf("AccountingStorageEnforce=" + value)
}

func keysOf(text string) (keys slurmconf.Params) {
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		keys = append(keys, slurmconf.Param{Key: key, Value: value})
	}
	return keys
}

// says returns the last check's problems, and all that waits.
func (s *site) says() string {
	var lines []string
	for _, problem := range s.progress.Findings {
		lines = append(lines, problem.String())
	}
	return strings.Join(append(lines, s.last.compared.waiting...), "\n")
}

func (s *site) events() (causes []string) {
	for _, event := range s.record.Events {
		causes = append(causes, event.Event.Cause)
	}
	return causes
}
