package accounts

import (
	"fmt"
	"maps"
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

// backUp returns a function that restores the database as it is now.
func (s *site) backUp() (restore func()) {
	records := maps.Clone(s.db.Records)
	return func() {
		s.db.Records = maps.Clone(records)
		s.Database = fact.Known(s.now.String())
	}
}

func TestFileThatWasCutShortLosesNothingForADay(t *testing.T) {
	const cut = "accounts:\n  a: {users: [alice]}\n"
	names := make([]string, manyLeavers)
	for i := range names {
		names[i] = fmt.Sprint("u", i)
	}
	whole := cut + "  z: {users: [alice, " + strings.Join(names, ", ") + "]}\n"
	s := newSite(t, whole)
	s.byHand(user("z", "u1"), "", slurmdb.Values{"MaxJobs": "3"})
	s.byHand(slurmdb.UserID("alice"), "", slurmdb.Values{slurmdb.DefaultAccount: "z"})
	before := fmt.Sprint(s.db.Records)

	s.set(cut)
	s.now = s.now.Add(23 * time.Hour)
	assert.Empty(t, s.settle())
	assert.Contains(t, s.says(), "active: accounts: 27 records have left the option")
	assert.Contains(t, s.set(whole), "change user alice (DefaultAccount=z)")
	assert.Equal(t, before, fmt.Sprint(s.db.Records))

	s.set(cut)
	s.now = s.now.Add(mistakeGrace)
	s.settle()
	assert.False(t, s.db.Has(slurmdb.AccountID("z")))
}

func TestHistoryHasTheKeysThatADeletionTakes(t *testing.T) {
	s := newSite(t, aliceAndBob)
	s.byHand(user("a", "bob"), "", slurmdb.Values{"MaxJobs": "3"})
	s.set(onlyAlice)
	assert.Contains(t, s.events(), "deleted user bob in a: it is closed, and nothing names it; it had MaxJobs=3 by hand")
}

func TestRestoreBringsBackNoKeyThatMusterHasTakenAway(t *testing.T) {
	const option = "accounts: {a: {users: [alice, bob, carol]}}"
	s := newSite(t, option)
	s.byHand(user("a", "bob"), "", slurmdb.Values{slurmdb.MaxSubmitJobs: "7"})
	s.submit("bob", "a", "")
	s.allocations.Limits = map[string]slurmdb.Values{"a": {slurmdb.GrpTRESMins.For("cpu"): "0"}}
	s.set("accounts: {a: {allocation: {cpu-hours: 1, renew: never}, users: {alice: {AdminLevel: Administrator}, carol: {MaxJobs: 1}}}}")
	restore := s.backUp()
	s.set(option)
	s.byHand(user("a", "carol"), "", slurmdb.Values{"MaxJobs": "2"})
	s.pass()
	s.now = s.now.Add(checkInterval)
	s.pass()

	restore()
	assert.ElementsMatch(t, []string{
		"change account a (GrpTRESMins=cpu=-1)", "change user bob in a (GrpSubmitJobs=-1 MaxSubmitJobs=7)", "change user alice (AdminLevel=-1)",
	}, s.settle(), "carol's key has been the operator's since")
	assert.Contains(t, s.events(), "changed user alice (AdminLevel=-1): "+whyReplaced)
	assert.NotContains(t, s.record.Entries, slurmdb.UserID("alice"))

	restore()
	assert.Len(t, s.settle(), 3, "the same copy again")
}

func TestRestoreUnderAnEmptyOptionDeletesNothing(t *testing.T) {
	s := newSite(t, aliceAndBob)
	restore := s.backUp()
	s.set(onlyAlice)
	s.set("")
	restore()
	assert.Empty(t, s.settle())
	assert.True(t, s.db.Has(user("a", "bob")))
}

func TestRestoreLeavesAUserWhoWasMadeAgainByHand(t *testing.T) {
	s := newSite(t, aliceAndBob)
	s.set(onlyAlice)
	s.byHand(user("a", "bob"), "", nil)
	s.pass()
	s.now = s.now.Add(checkInterval)
	s.pass()
	s.backUp()()
	assert.Empty(t, s.settle())
}

func TestInterruptedChangeOfAListKeepsTheDefaultQOS(t *testing.T) {
	const option = "qos: {q: , r: }\naccounts: {a: {users: {alice: {QOS: %q}}}}"
	alice := user("a", "alice")
	s := newSite(t, fmt.Sprintf(option, "q,r"))
	s.byHand(alice, "", slurmdb.Values{slurmdb.DefaultQOS: "q"})
	s.Option = fmt.Sprintf(option, "+q")
	s.decide()
	// The first of the two commands has run.
	s.byHand(alice, "", slurmdb.Values{slurmdb.QOSLevel: "", slurmdb.DefaultQOS: ""})
	s.decide()
	s.settle()
	assert.Equal(t, slurmdb.Values{slurmdb.QOSLevel: "+q", slurmdb.DefaultQOS: "q"}, s.db.Records[alice].Values)

	s.byHand(alice, "", slurmdb.Values{slurmdb.DefaultQOS: ""})
	assert.Empty(t, s.settle(), "the key is still the operator's")
}

func TestNothingIsEnforcedWhileSlurmWouldDeleteAReservation(t *testing.T) {
	s := newSite(t, onlyAlice)
	restore := s.backUp()
	s.byHand(slurmdb.AccountID("course"), "root", nil)
	s.set("accounts: {a: {users: [alice]}, gone: }")
	s.reservations = []slurm.ReservationAccess{{Name: "r", Accounts: []string{"gone", "course"}}}
	s.set(onlyAlice)

	restore()
	assert.Equal(t, []string{"add account gone under root (GrpSubmitJobs=0)"}, s.pass())
	assert.False(t, s.Values.Enforcement().Associations, "this pass reconfigures")
	s.settle()
	assert.Contains(t, s.says(), `nothing is enforced yet, since Slurm would delete reservation r, whose account "course" the database lacks`)

	s.byHand(slurmdb.AccountID("course"), "root", nil)
	s.settle()
	assert.True(t, s.Values.Enforcement().Associations)
}

func TestAnotherDatabaseIsNotEnforcedBeforeItHasBeenRead(t *testing.T) {
	for identity, want := range map[string]conffile.EnforcementStage{"first": conffile.EnforcementBegun, "empty": conffile.EnforcementWaits} {
		s := newSite(t, onlyAlice)
		s.Database = fact.Known(identity)
		check := &Check{Record: s.record, InForce: s.record.inForce(s.Option), Snapshot: fact.Failed[Snapshot](slurm.ErrNoSuchCluster)}
		f := Facts{Cluster: s.Cluster, Reading: Reading{Progress: s.progress, IsDue: true, Check: check}, Now: s.now}
		assert.Equal(t, want, f.check().progress.Needs.Stage, identity)
	}
}

func TestEnforcementWaitsForAJobOfAUserWhoseCapitalsAreLost(t *testing.T) {
	s := emptySite(t)
	s.submit("alice", "", "")
	s.jobs[0].Spelling = "Alice"
	s.set(onlyAlice)
	assert.Contains(t, s.says(), "that would strand job 1 (the database lacks the capitals of Alice")

	record := s.db.Records[slurmdb.UserID("alice")]
	record.Spelling = "Alice"
	s.db.Records[slurmdb.UserID("alice")] = record
	s.settle()
	assert.True(t, s.Values.Enforcement().Associations)
}

func TestUserKeepsAPartitionWhoseOwnLineHasGone(t *testing.T) {
	onGPU := slurmdb.AssociationID("a", "bob", "gpu")
	s := newSite(t, "accounts: {a: {users: {bob: [{MaxJobs: 9}, {Partition: gpu, MaxWall: 5}]}}}")
	s.submit("bob", "a", "partition=gpu state=RUNNING")
	assert.Empty(t, s.set("accounts: {a: {users: {bob: {MaxJobs: 9}}}}"))
	assert.Contains(t, s.says(), "user bob in a on partition gpu stays open for job 1")

	s.jobs = nil
	s.refuseDeletion(onGPU)
	s.settle()
	assert.Equal(t, slurmdb.Values{"MaxJobs": "9"}, s.db.Records[onGPU].Values)
	assert.Empty(t, s.says())

	s.set(onlyAlice)
	assert.False(t, s.db.Has(onGPU))
}

func TestDefaultAssociationThatSlurmWillNotDeleteBlocksNothing(t *testing.T) {
	s := newSite(t, aliceAndBob)
	s.Option = "accounts: {a: {users: {alice: , bob: {Partition: gpu}}}}"
	s.refuseDeletion(user("a", "bob"))
	assert.Empty(t, s.settle())
	assert.Equal(t, "0", s.db.Records[user("a", "bob")].Values[slurmdb.GrpSubmitJobs])
	assert.Empty(t, s.says())
}

func TestAssociationsInADefaultAccountAreDeletedTogether(t *testing.T) {
	s := newSite(t, "accounts: {a: {users: {alice: , bob: [{}, {Partition: gpu}]}}}")
	s.submit("bob", "a", "")
	assert.Equal(t, []string{"close user bob in a", "close user bob in a on partition gpu"}, s.set(onlyAlice))
	s.jobs = nil
	assert.Equal(t, []string{"delete user bob in a", "delete user bob in a on partition gpu"}, s.pass())
}

// refuseDeletion makes checks until one deletes an association, which Slurm refuses because it is a default.
func (s *site) refuseDeletion(id slurmdb.ID) {
	for range 10 {
		for _, change := range s.decide() {
			if change.Verb == Delete && change.ID == id {
				s.progress.Refused = []Refusal{change.refusal(slurmdb.ErrIsDefault, s.now)}
				return
			}
			s.apply(change.inDatabase())
		}
	}
	require.Fail(s.t, "no check deletes "+id.String())
}

func TestUsersOfAClosedAccountAreNotItsCoordinators(t *testing.T) {
	const option = "accounts: {a: {users: [alice]}, b: {Flags: UsersAreCoords, users: [bob]}}"
	s := newSite(t, option)
	s.submit("bob", "b", "")
	s.set(onlyAlice)
	assert.Equal(t, slurmdb.Values{slurmdb.GrpSubmitJobs: "0"}, s.db.Records[slurmdb.AccountID("b")].Values)
	s.set(option)
	assert.Equal(t, slurmdb.Values{slurmdb.Flags: slurmdb.UsersAreCoords}, s.db.Records[slurmdb.AccountID("b")].Values)
}

func TestGroupWithoutMembersIsInTheStatus(t *testing.T) {
	s := emptySite(t)
	s.groups = map[string]fact.Of[[]string]{"g": fact.Known([]string{})}
	s.set("accounts: {a: {users: [alice], groups: [g]}}")
	assert.Contains(t, s.says(), "active: accounts: line 1: group g has no members")
}
