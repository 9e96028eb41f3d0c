package accounts

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	aliceAndBob = "accounts: {a: {users: [alice, bob]}}"
	onlyAlice   = "accounts: {a: {users: [alice]}}"
)

func TestChangesOfTheOption(t *testing.T) {
	for _, test := range []struct {
		name, from, to string
		want           []string
	}{
		{"a key that leaves is cleared, resource by resource", "accounts: {a: {GrpTRES: {cpu: 8, node: 2}}}", "accounts: {a: {GrpTRES: {cpu: 8}}}",
			[]string{"change account a (GrpTRES=node=-1)"}},
		{"root and normal lose their keys, and stay", "qos: {normal: {MaxWall: 5}, q: }\naccounts: {root: {QOS: [q], users: [root]}}", "qos: {q: }",
			[]string{"change QOS normal (MaxWall=-1)", "change account root (QOS=normal)"}},
		{"a user's rights go at once", "accounts: {a: {coordinators: [bob], users: {bob: {AdminLevel: Operator}}}}", "accounts: {a: {users: [bob]}}",
			[]string{"change user bob (AdminLevel=-1)", "delete coordinator bob of a"}},
		{"a user gets the new place before the old one closes", "accounts: {a: {users: [bob]}}", "accounts: {b: {users: [bob]}}", []string{
			"add account b under root", "add user bob in b", "change user bob (DefaultAccount=b)",
			"close account a", "close user bob in a", "delete user bob in a", "delete account a",
		}},
		{"the default account goes last", "accounts: {a: {users: [bob]}, b: {users: [bob]}}", "accounts: {a: , b: }",
			[]string{"close user bob in a", "close user bob in b", "delete user bob in b", "delete user bob in a"}},
		{"an account moves out before its parent closes", "accounts: {a: {accounts: {b: }}}", "accounts: {b: }",
			[]string{"move account b under root", "close account a", "delete account a"}},
		{"a parent and its child swap without a cycle", "accounts: {a: {accounts: {b: }}}", "accounts: {b: {accounts: {a: }}}",
			[]string{"move account b under root", "move account a under b"}},
		{"a limit on GPUs keeps nothing out of a cluster that has none", onlyAlice, "accounts: {a: {users: {alice: , bob: {GrpTRES: {gres/gpu: 1, cpu: 2}}}}}",
			[]string{"add user bob in a (GrpTRES=cpu=2)"}},
		{"an empty option changes nothing", aliceAndBob, "", nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t, test.from)
			assert.Equal(t, test.want, s.set(test.to))
			assert.Empty(t, s.last.compared.waiting)
		})
	}
}

func TestWhatKeepsALeavingRecord(t *testing.T) {
	const all = "qos: {q: }\naccounts: {k: {users: [alice]}, a: {users: {bob: [{}, {Partition: gpu}]}}}"
	bob := user("a", "bob")
	account := slurmdb.AccountID("a")
	qos := slurmdb.QOSID("q")
	reserved := func(access slurm.ReservationAccess) func(*site) {
		access.Name = "r"
		return func(s *site) { s.reservations = append(s.reservations, access) }
	}
	for _, test := range []struct {
		name  string
		given func(*site)
		stays slurmdb.ID
		says  string
	}{
		{"a queued job", func(s *site) { s.submit("bob", "a", "") }, bob, "user bob in a is closed, and stays for job 1"},
		{"a finished job, which can be requeued", func(s *site) { s.submit("bob", "a", "state=FAILED") }, bob, "job 1"},
		{"a job that shows no account", func(s *site) { s.submit("bob", "", "") }, bob, "job 1"},
		{"a job of a user whom the directory has dropped", func(s *site) { s.submit("nobody", "a", "state=RUNNING") }, bob, "job 1"},
		{"a job in the association's partition", func(s *site) { s.submit("bob", "a", "partition=main,GPU") }, slurmdb.AssociationID("a", "bob", "gpu"), "job 1"},
		{"a job's second QOS", func(s *site) { s.submit("alice", "k", "qos=normal,q") }, qos, "QOS q is closed, and stays for job 1"},
		{"a reservation's user", reserved(slurm.ReservationAccess{Users: []string{"bob"}}), bob, "stays for reservation r"},
		{"a reservation's account", reserved(slurm.ReservationAccess{Accounts: []string{"a"}}), account, "stays for reservation r"},
		{"a reservation's QOS", reserved(slurm.ReservationAccess{QOS: []string{"q"}}), qos, "stays for reservation r"},
		{"a partition's accounts", func(s *site) { s.partition("p", "DenyAccounts=x,A") }, account, "the DenyAccounts of partition p"},
		{"a partition's list of QOS", func(s *site) { s.partition("p", "AllowQos=q") }, qos, "the AllowQos of partition p"},
		{"a partition's own QOS", func(s *site) { s.partition("p", "QOS=q") }, qos, "QOS q stays open, since partition p has it as its QOS"},
		{"a default made by hand", func(s *site) { s.byHand(user("k", "alice"), "", slurmdb.Values{slurmdb.DefaultQOS: "q"}) }, qos, "stays open, since it is the DefaultQOS of user alice in k"},
		{"a user made by hand", func(s *site) { s.byHand(user("a", "dave"), "", nil) }, account, "stays for user dave in a (made by hand)"},
		{"an account made by hand", func(s *site) { s.byHand(slurmdb.AccountID("sub"), "a", nil) }, account, "stays for account sub (made by hand)"},
		{"records on their way", func(s *site) { s.backlog = fact.Known(1) }, bob, "until slurmctld has delivered its records"},
		{"a backlog that is unknown", func(s *site) { s.backlog = fact.Failed[int](errors.New("no answer")) }, bob, "until slurmctld has delivered"},
		{"another cluster that shares the QOS", func(s *site) { s.db.OtherClusters = []string{"other"} }, qos, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newSite(t, all)
			test.given(s)
			s.set("accounts: {k: {users: [alice]}}")
			assert.True(t, s.db.Has(test.stays))
			assert.Contains(t, s.says(), test.says)
		})
	}
}

func TestDeletionWaitsForAReadingSomeTimeAfterTheClosing(t *testing.T) {
	s := newSite(t, aliceAndBob)
	s.Option = onlyAlice
	assert.Equal(t, []string{"close user bob in a"}, s.pass())
	assert.Empty(t, s.pass(), "this check is the first to see it closed")
	s.now = s.now.Add(-time.Second)
	assert.Empty(t, s.pass(), "slurmctld may not have heard yet")
	assert.Equal(t, []string{"delete user bob in a"}, s.pass())

	s.submit("bob", "a", "reason=InvalidAccount")
	assert.Equal(t, []string{"add user bob in a (GrpSubmitJobs=0 MaxSubmitJobs=0)"}, s.settle(), "a job has slipped in")
}

func TestRecordDescribesAChangeBeforeItIsMade(t *testing.T) {
	s := newSite(t, onlyAlice)
	s.Option = "accounts: {a: {MaxJobs: 1, users: [alice, bob]}}"
	for _, change := range s.decide() {
		s.apply(change.inDatabase())
	}
	// The pass was killed here, and the option has gone back since.
	s.progress = Progress{}
	assert.Equal(t, []string{"change account a (MaxJobs=-1)", "close user bob in a", "delete user bob in a"}, s.set(onlyAlice))
	assert.Len(t, s.record.Entries, 2)
}

func TestOlderCopyOfTheDatabaseLosesWhatWasDeletedSince(t *testing.T) {
	s := newSite(t, aliceAndBob)
	s.set(onlyAlice)
	s.byHand(user("a", "bob"), "", nil)
	assert.Empty(t, s.settle(), "in the same database, he was made by hand")
	assert.Empty(t, s.Values.Accounts.Reloaded)

	s.Database = fact.Known("restored")
	assert.Equal(t, []string{"close user bob in a", "delete user bob in a"}, s.settle())
	assert.NotEmpty(t, s.Values.Accounts.Reloaded)
}

func TestLoanOfAQOS(t *testing.T) {
	s := newSite(t, "qos: {q: , r: }\naccounts: {a: {QOS: [q, r], users: [alice]}}")
	s.byHand(user("a", "dave"), "", slurmdb.Values{slurmdb.QOSLevel: "+normal"})
	s.submit("alice", "a", "qos=q")
	s.submit("dave", "a", "qos=q state=RUNNING")
	assert.Equal(t, []string{
		"lend a QOS to user alice in a (DefaultQOS=r QOS=q,r)", "lend a QOS to user dave in a (QOS=normal,q,r)", "change account a (QOS=r)",
	}, s.set("qos: {q: , r: }\naccounts: {a: {QOS: [r], users: [alice]}}"))

	s.jobs = nil
	assert.Equal(t, []string{"change user alice in a (DefaultQOS=-1 QOS=-1)", "change user dave in a (QOS=+normal)"}, s.settle())
	assert.NotContains(t, s.record.Entries, user("a", "dave"))
}

func TestSecondLoanDoesNotBringBackAKeyThatHasLeft(t *testing.T) {
	s := newSite(t, "qos: {q: }\naccounts: {a: {QOS: [normal, q], users: {alice: {QOS: +q}}}}")
	s.submit("alice", "a", "qos=normal")
	s.set("qos: {q: }\naccounts: {a: {QOS: [q], users: [alice]}}")
	s.jobs = nil
	s.pass()
	s.submit("alice", "a", "qos=q")
	s.set("qos: {q: }\n" + onlyAlice)
	s.jobs = nil
	s.settle()
	assert.Empty(t, s.db.Records[user("a", "alice")].Values)
}

func TestMoveWaitsForAJobThatItWouldStrand(t *testing.T) {
	const tree = "accounts: {old: {%s}, new: {MaxWall: 60, %s}}"
	const child = "accounts: {a: {users: [alice]}}"
	for says, given := range map[string]func(*site){
		"account new has MaxWall=01:00:00": func(s *site) { s.submit("alice", "a", "minutes=61") },
		"partition main does not admit account a": func(s *site) {
			s.partition("main", "AllowAccounts=old")
			s.submit("alice", "a", "")
		},
		"it may need reservation r": func(s *site) {
			s.reservations = []slurm.ReservationAccess{{Name: "r", Accounts: []string{"old"}}}
			s.submit("alice", "a", "")
		},
	} {
		s := newSite(t, fmt.Sprintf(tree, child, ""))
		given(s)
		assert.Empty(t, s.set(fmt.Sprintf(tree, "", child)))
		assert.Contains(t, s.says(), "account a stays under old, since job 1 could not start under new: "+says)

		s.jobs[0].State = slurm.Running
		assert.Equal(t, []string{"move account a under new"}, s.settle())
	}
}

func TestEnforcementBeginsOnlyIfItHarmsNoJob(t *testing.T) {
	const option = `
qos: {q: {MaxWall: 600, MinTRES: cpu=2}, part: {MaxWall: 5}}
accounts:
  top:
    GrpTRES: mem=4G
    accounts:
      a: {QOS: [normal, q], MaxWall: 60, users: [alice]}
      budget: {allocation: {cpu-hours: 1, renew: never}, users: [alice]}
      capped: {GrpTRESMins: cpu=100, users: [alice]}`
	for _, test := range []struct{ job, account, options, partition, says string }{
		{"alice", "a", "minutes=60", "", ""},
		{"alice", "", "", "", ""},
		{"dave", "", "state=RUNNING", "", "strand job 1 (dave is in no account)"},
		{"dave", "", "state=COMPLETED", "", ""},
		{"dave", "", "", "", "strand job 1 (dave is in no account)"},
		{"alice", "typo\x1b", "", "", `(alice is not in account "typo\x1b")`},
		{"alice", "a", "qos=part", "", `user alice in a may not use QOS "part"`},
		{"alice", "a", "qos=part,normal", "", ""},
		{"alice", "a", "minutes=61", "", "account a has MaxWall=01:00:00"},
		{"alice", "a", "minutes=120", "MaxTime=2:00:00", ""},
		{"alice", "a", "minutes=61 qos=q tres=cpu=2", "", ""},
		{"alice", "a", "minutes=61 qos=q tres=cpu=2", "QOS=part", "QOS part has MaxWall=00:05:00"},
		{"alice", "a", "qos=q", "", "QOS q has MinTRESPerJob=cpu=2"},
		{"alice", "a", "tres=cpu=1,mem=4.50G", "", "account top has GrpTRES=mem=4G"},
		{"alice", "budget", "", "", ""},
		{"alice", "budget", "minutes=60", "", ""},
		{"alice", "budget", "minutes=61", "", "more than the whole allocation of budget"},
		{"alice", "capped", "", "", "account capped has GrpTRESMins=cpu=100"},
		{"alice", "a", "", "QOS=nosuch", "partition main has the QOS nosuch, which the database lacks"},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			s := emptySite(t)
			s.allocations.Limits = map[string]slurmdb.Values{"budget": {slurmdb.GrpTRESMins.For("cpu"): "0"}}
			s.partition("main", test.partition)
			s.submit(test.job, test.account, test.options)
			s.Option = option
			s.pass()
			assert.False(t, s.Values.Enforcement().Associations, "the tree has yet to be seen in the database")
			s.settle()
			assert.Equal(t, test.says == "", s.Values.Enforcement().Associations, s.says())
			assert.Contains(t, s.says(), test.says)
		})
	}
}

func TestEnforcementLocksNobodyOutByAccident(t *testing.T) {
	assert.Contains(t, newSite(t, "accounts: {a: }").says(), "nothing is enforced yet, since no user is in an account")
	assert.Contains(t, newSite(t, "accounts: {a: {users: [alice], groups: [unread]}}").says(), "a group that has not been resolved")

	s := emptySite(t)
	s.enforce("limits")
	s.byHand(slurmdb.AccountID("a"), "root", slurmdb.Values{"GrpWall": "01:00:00"})
	s.Values.Accounts.Stage = conffile.EnforcementWaits
	s.submit("alice", "a", "state=RUNNING")
	s.set(onlyAlice)
	assert.Contains(t, s.says(), "that could kill job 1 (account a has GrpWall=01:00:00)")
}

func TestAllocationsLimit(t *testing.T) {
	const option = "accounts: {k: {users: [alice]}, a: {allocation: {cpu-hours: 1.5, renew: monthly}, users: [bob]}}"
	limit := func(s *site, minutes string) {
		s.allocations.Limits = map[string]slurmdb.Values{"a": {slurmdb.GrpTRESMins.For("cpu"): minutes}}
	}
	s := emptySite(t)
	s.enforce("limits")
	s.set("accounts: {k: {users: [alice]}, a: {users: [bob]}}")
	limit(s, "90")
	s.Option = option
	assert.Empty(t, s.pass(), "slurmctld has yet to run with safe")
	s.settle()
	assert.Equal(t, "limits,safe", s.Values.EnforceValue())
	told := s.events()
	assert.Contains(t, told, "changed account a (GrpTRESMins=cpu=90): its allocation is cpu-hours 1.5, renew monthly (line 1)")

	limit(s, "0")
	s.decide()
	assert.Equal(t, []string{"adjust account a (GrpTRESMins=cpu=0)"}, s.settle(), "a kill makes no change by hand of it")
	s.allocations.Limits = nil
	assert.Empty(t, s.settle(), "what is unknown stays")
	assert.Equal(t, told, s.events())

	s.submit("bob", "a", "")
	s.Option = "accounts: {k: {users: [alice]}}"
	assert.Equal(t, []string{"close account a", "close user bob in a"}, s.pass())
	assert.Equal(t, []string{"change account a (GrpTRESMins=cpu=-1)"}, s.pass(), "nothing would renew it for the queued job")
	assert.Equal(t, "limits,safe", s.Values.EnforceValue())
	s.settle()
	assert.Equal(t, "limits", s.Values.EnforceValue())
}

func TestChangeThatDoesNotTakeIsNotRepeatedForEver(t *testing.T) {
	s := newSite(t, onlyAlice)
	s.Option = aliceAndBob
	for range maxAttempts {
		s.progress.Tried = len(s.decide())
		require.Equal(t, 1, s.progress.Tried)
	}
	assert.Empty(t, s.decide())
	assert.Empty(t, s.decide())
	assert.Equal(t, "blocked: accounts: line 1: cannot add user bob in a: sacctmgr took the change, and the database does not show it", s.says())
	s.now = s.now.Add(refusalPause)
	assert.Len(t, s.decide(), 1)
}

func TestGroupsMembers(t *testing.T) {
	s := emptySite(t)
	s.groups = map[string]fact.Of[[]string]{"g": fact.Known([]string{"Carol", "alice", "bob", "x';--"})}
	assert.Equal(t, []string{"add account a under root", "add user bob in a", "add user carol in a (MaxJobs=2)", "add user alice in a (MaxJobs=2)"},
		s.set("accounts: {a: {groups: {g: {MaxJobs: 2}}, users: [bob]}}"))
	assert.Contains(t, s.says(), `group g has 1 member that Slurm cannot be given: the user name "x';--"`)
	assert.Contains(t, s.says(), "user Carol may be unable to submit")

	s.groups["new"] = fact.Known([]string{})
	assert.Empty(t, s.set("accounts: {a: {groups: {g: {MaxJobs: 2}, new: }, users: [bob]}}"))
	assert.Equal(t, []string{"close user alice in a", "close user carol in a", "delete user alice in a", "delete user carol in a"},
		s.set("accounts: {a: {groups: [new], users: [bob]}}"), "a group that has long been empty keeps nobody")
}

func TestLargeLoadIsToldInAFewLines(t *testing.T) {
	names := make([]string, 2000)
	for i := range names {
		names[i] = fmt.Sprint("u", i)
	}
	s := emptySite(t)
	s.Option = "accounts: {a: {users: [" + strings.Join(names, ",") + "]}}"
	assert.Len(t, nextBatch(s.decide()[1:]), len(names), "one load is faster than several")
	assert.Len(t, Decision{compared: s.last.compared}.Describe().Changes, 2)
	s.pass()
	s.pass()
	require.Len(t, s.events(), 2)
	assert.Regexp(t, `^added 2000 users \(u0 in a, .{70,100} and 1990 more\): the option names it$`, s.events()[1])

	s.record = Record{}
	s.Option = onlyAlice
	s.decide()
	assert.Regexp(t, `^2000 users \(.{80,140} and 1990 more\)$`, Decision{compared: s.last.compared}.Describe().LeftAlone[0])
}

func TestWhenACheckIsDue(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*site)
		isDue  bool
	}{
		"a minute has passed":       {func(s *site) { s.now = s.now.Add(time.Minute) }, false},
		"another job has come":      {func(s *site) { s.Slurm.Jobs = append(s.Slurm.Jobs, slurm.Job{Number: 2}) }, false},
		"the awaited job has ended": {func(s *site) { s.Slurm.Jobs[0].State = slurm.Completed }, false},
		"its record has gone":       {func(s *site) { s.Slurm.Jobs = nil }, true},
		"a job has lost its QOS":    {func(s *site) { s.Slurm.Jobs[0].Reason = slurm.ReasonInvalidQOS }, true},
		"five minutes have passed":  {func(s *site) { s.now = s.now.Add(checkInterval) }, true},
		"the clock was set back":    {func(s *site) { s.now = s.now.Add(-time.Hour) }, true},
		"the option has changed":    {func(s *site) { s.Option += "\n" }, true},
		"the database is another":   {func(s *site) { s.Database = fact.Known("second") }, true},
		"a partition has changed":   {func(s *site) { s.partition("p", "QOS=q") }, true},
	} {
		s := newSite(t, aliceAndBob)
		s.submit("bob", "a", "")
		s.Slurm.Known = true
		s.Slurm.Jobs = []slurm.Job{{Number: 1, State: slurm.Pending}}
		s.set(onlyAlice)
		test.change(s)
		assert.Equal(t, test.isDue, s.progress.isDue(s.Cluster, s.now), name)
	}
}

// randomOption nests some of four accounts, and gives each some users and perhaps a list of QOS.
func randomOption(dice *rand.Rand) string {
	var qos []string
	lists := []string{"", "QOS: [normal], "}
	for _, name := range []string{"q", "r"} {
		if dice.IntN(3) > 0 {
			qos = append(qos, name+": ")
			lists = append(lists, "QOS: ["+name+"], ", "QOS: +"+name+", ")
		}
	}
	var level []string
	for _, index := range dice.Perm(4)[:1+dice.IntN(4)] {
		var users []string
		for _, number := range dice.Perm(3)[:dice.IntN(4)] {
			users = append(users, fmt.Sprintf("u%d: {%s}", number, lists[dice.IntN(len(lists))]))
		}
		children := level[dice.IntN(len(level)+1):]
		account := fmt.Sprintf("a%d: {%susers: {%s}, accounts: {%s}}", index, lists[dice.IntN(len(lists))], strings.Join(users, ", "), strings.Join(children, ", "))
		level = append(level[:len(level)-len(children)], account)
	}
	return fmt.Sprintf("qos: {%s}\naccounts: {%s}", strings.Join(qos, ", "), strings.Join(level, ", "))
}

func TestRandomEditsStrandNoJobAndLeaveNothingBehind(t *testing.T) {
	for seed := range uint64(50) {
		dice := rand.New(rand.NewPCG(seed, 0))
		s := newSite(t, onlyAlice)
		for range 8 {
			s.Option = randomOption(dice)
			for range 1 + dice.IntN(4) {
				s.pass()
				now := view{Database: s.db}
				for i := range s.jobs {
					require.Empty(t, now.whyStranded(&s.jobs[i], s.Values.Enforcement()), "seed %d", seed)
				}
				for _, id := range s.db.IDs(slurmdb.Account) {
					require.Contains(t, s.db.Lineage(id.Account), "root", "seed %d", seed)
				}
				associations := s.db.IDs(slurmdb.Association)
				id := associations[dice.IntN(len(associations))]
				allowed := now.allowedQOS(id)
				if qos := allowed[dice.IntN(len(allowed))]; s.db.Has(slurmdb.QOSID(qos)) {
					s.submit(id.User, id.Account, "qos="+qos)
				}
			}
		}
		s.jobs = nil
		s.settle()
		fresh := newSite(t, s.Option)
		require.Equal(t, withoutUsers(fresh.db), withoutUsers(s.db), "seed %d", seed)
		require.Len(t, s.record.Entries, len(fresh.record.Entries), "seed %d", seed)
	}
}

// withoutUsers leaves out the users, whose default accounts depend on the order of events.
func withoutUsers(db slurmdb.Database) map[slurmdb.ID]string {
	records := map[slurmdb.ID]string{}
	for id, record := range db.Records {
		if id.Entity != slurmdb.User {
			records[id] = record.Parent + " " + record.Values.String()
		}
	}
	return records
}
