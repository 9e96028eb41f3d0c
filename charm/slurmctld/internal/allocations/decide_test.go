package allocations

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	cpu      = accounttree.CPU
	gpu      = accounttree.GPU
	heldBack = "AssocGrpCPUMinutesLimit"
)

// site is science, with physics and biology below it. Only physics has an allocation, of 6,000 CPU-minutes a month.
type site struct {
	Facts
	reading Reading
}

func newSite() *site {
	s := &site{}
	s.Now = time.Date(2027, time.May, 10, 12, 0, 0, 0, time.UTC)
	s.Tree.Accounts = []accounttree.Account{{Name: "science", Parent: "root"}, {Name: "physics", Parent: "science"}, {Name: "biology", Parent: "science"}}
	s.Database = slurmdb.Database{TRES: []string{cpu, gpu}, Records: map[slurmdb.ID]slurmdb.Record{}}
	s.reading = Reading{Today: map[string]slurm.TRESSeconds{}, Counters: map[string]map[string]Counters{}}
	s.allocate("physics", accounttree.Monthly, map[string]int64{cpu: 6000})
	return s
}

func (s *site) allocate(account string, renew accounttree.Renewal, budget map[string]int64) {
	for i := range s.Tree.Accounts {
		if s.Tree.Accounts[i].Name == account {
			s.Tree.Accounts[i].Allocation = &accounttree.Allocation{Minutes: budget, Renew: renew}
		}
	}
}

// spend sets what an account has used today.
func (s *site) spend(account string, minutes int64) {
	s.reading.Today[account] = slurm.TRESSeconds{cpu: minutes * 60}
}

func (s *site) count(counters Counters) {
	s.reading.Counters["physics"] = map[string]Counters{cpu: counters}
}

// jobs replaces the jobs, and numbers them from 1.
func (s *site) jobs(jobs ...slurm.Claim) {
	for i := range jobs {
		jobs[i].Number = uint32(i + 1)
	}
	s.reading.Jobs = jobs
}

// check decides, and keeps the limits and the record as a pass would.
func (s *site) check() Decision {
	s.Reading = fact.Known(s.reading)
	decision := Decide(s.Facts)
	for account, values := range decision.Limits {
		s.Database.Records[slurmdb.AccountID(account)] = slurmdb.Record{Values: values}
	}
	if save, saves := step.Find[Save](decision.Plan.Steps); saves {
		s.Record = save.Record
	}
	return decision
}

func (s *site) limitOf(account string) string {
	return s.Database.Records[slurmdb.AccountID(account)].Values[slurmdb.GrpTRESMins.For(cpu)]
}

// limit makes a check, and returns the limit of physics.
func (s *site) limit() string {
	s.check()
	return s.limitOf("physics")
}

// queued and running are jobs of physics with one CPU. A job of 0 minutes has no time limit.
func queued(minutes int64, reason string) slurm.Claim {
	return slurm.Claim{
		Tasks: 1, Account: "physics", State: slurm.Pending, Reason: reason,
		TRES: map[string]int64{cpu: 1}, TimeLeft: time.Duration(minutes) * time.Minute, Untimed: minutes == 0,
	}
}

func running(minutes int64) slurm.Claim {
	job := queued(minutes, "None")
	job.State = slurm.Running
	return job
}

func TestPeriodsFollowTheCalendar(t *testing.T) {
	zone := time.FixedZone("east", 5*3600+1800)
	now := time.Date(2027, time.December, 1, 0, 0, 0, 0, zone)
	for renew, want := range map[accounttree.Renewal]string{
		accounttree.Monthly: "2027-12-01", accounttree.Quarterly: "2027-10-01", accounttree.Yearly: "2027-01-01",
	} {
		began, renews := period(renew, now)
		assert.Equal(t, want+"T00:00:00+05:30", began.Format(time.RFC3339))
		assert.Equal(t, "2028-01-01T00:00:00+05:30", renews.Format(time.RFC3339))
	}
	began, _ := period(accounttree.Monthly, now.Add(-time.Second))
	assert.Equal(t, time.November, began.Month())
	_, renews := period(accounttree.Never, now)
	assert.Zero(t, renews)
}

func TestAMonthWithoutAMidnightStillBeginsOnItsFirstDay(t *testing.T) {
	zone, err := time.LoadLocation("America/Asuncion")
	require.NoError(t, err)
	began, _ := period(accounttree.Monthly, time.Date(2023, time.October, 5, 0, 0, 0, 0, zone))
	assert.Equal(t, "2023-10-01T01:00:00-03:00", began.Format(time.RFC3339))
}

func TestTheLimitLeavesWhatIsFreeWhateverTheCountersHold(t *testing.T) {
	for want, counters := range map[string]Counters{
		"4700":  {Used: 0, Running: 200},
		"5300":  {Used: 600, Running: 200},
		"95100": {Used: 90000, Running: 600},
	} {
		s := newSite()
		s.spend("physics", 1300)
		s.jobs(running(200))
		s.count(counters)
		assert.Equal(t, want, s.limit())
	}
}

func TestAnAllocationCoversTheAccountsBelowInItsOwnPeriod(t *testing.T) {
	s := newSite()
	s.allocate("science", accounttree.Yearly, map[string]int64{cpu: 10000})
	s.reading.Parents = map[string]string{"by-hand": "biology", "physics": "root", "other": "root"}
	s.spend("physics", 100)
	s.spend("science", 100)
	s.reading.Past.Spent = map[string]slurm.TRESSeconds{"science": {cpu: 2900 * 60}}
	byHand := running(20)
	byHand.Account = "by-hand"
	other := running(400)
	other.Account = "other"
	array := queued(10, "Priority")
	array.Tasks = 7
	completing := running(500)
	completing.State = slurm.Completing
	s.jobs(running(50), byHand, other, array, completing, queued(9999, slurm.ReasonHeldByUser))
	s.check()
	balances, err := s.Balances()
	require.NoError(t, err)
	date := func(year int, month time.Month) time.Time { return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC) }
	assert.Equal(t, []Balance{
		{Account: "science", TRES: cpu, Budget: 10000, Spent: 3000, Committed: 70, Queued: 70, Began: date(2027, 1), Renews: date(2028, 1)},
		{Account: "physics", TRES: cpu, Budget: 6000, Spent: 100, Committed: 50, Queued: 70, Began: date(2027, 5), Renews: date(2027, 6)},
	}, balances)
}

func TestASpentAllocationStaysShutUntilItIsRenewed(t *testing.T) {
	s := newSite()
	s.Now = time.Date(2027, time.May, 31, 23, 58, 0, 0, time.UTC)
	s.count(Counters{Used: 4000})
	s.check()

	s.spend("physics", 6030)
	s.jobs(queued(10, heldBack), queued(0, heldBack))
	decision := s.check()
	assert.Equal(t, "0", s.limitOf("physics"))
	assert.Equal(t, []Event{{"physics", "its allocation of 100 CPU-hours is spent"}}, decision.Events)
	assert.Equal(t, s.Now.Add(2*time.Minute), decision.Next)
	assert.Empty(t, s.check().Events)

	s.Now = s.Now.AddDate(0, 0, 3)
	s.spend("physics", 0)
	s.jobs(queued(10, heldBack))
	assert.Equal(t, []Event{{"physics", "its allocation of 100 CPU-hours is renewed; it had spent 100.5 CPU-hours"}}, s.check().Events)
	assert.Equal(t, "10000", s.limitOf("physics"))
}

func TestTheLimitIsRewrittenOnlyWhenItMatters(t *testing.T) {
	s := newSite()
	s.count(Counters{Used: 1000})
	require.Equal(t, "7000", s.limit())
	s.count(Counters{Used: 999})
	assert.Equal(t, "7000", s.limit(), "rounding")
	s.count(Counters{Used: 990})
	assert.Equal(t, "6930", s.limit(), "decay has given 10 minutes too many")
	s.count(Counters{Used: 940})
	assert.Equal(t, "6930", s.limit(), "the margin takes further decay")

	s.jobs(queued(6001, heldBack))
	assert.Equal(t, "6930", s.limit(), "this job does not fit anyway")
	s.jobs(queued(6000, heldBack))
	assert.Equal(t, "6940", s.limit(), "this job needs the margin")
}

func TestAJobWithNoTimeLimit(t *testing.T) {
	const untimed = 1<<32 - 1
	array := queued(10, "Priority")
	array.Tasks = 501
	for name, test := range map[string]struct {
		jobs    []slurm.Claim
		running int64
		want    string
	}{
		"starts while something is free":          {[]slurm.Claim{queued(0, heldBack)}, 0, lifted},
		"keeps its place while it waits for CPUs": {[]slurm.Claim{queued(0, "Resources"), queued(10, "Priority")}, 0, lifted},
		"opens nothing while it could not start":  {[]slurm.Claim{queued(0, "PartitionTimeLimit"), queued(0, "Dependency")}, 0, "5700"},
		"waits while running jobs take the rest":  {[]slurm.Claim{queued(0, heldBack), running(5000)}, 5000, "5700"},
		"lets no job in that does not fit":        {[]slurm.Claim{queued(0, heldBack), queued(5001, heldBack)}, 0, "5700"},
		"nor tasks that do not fit together":      {[]slurm.Claim{queued(0, heldBack), array}, 0, "5700"},
		"does not wait for a job that follows it": {[]slurm.Claim{queued(0, heldBack), queued(9000, "Dependency")}, 0, lifted},
		"nor for one that can never start":        {[]slurm.Claim{queued(0, heldBack), queued(9000, "PartitionTimeLimit")}, 0, lifted},
		"leaves no opening when it ends":          {[]slurm.Claim{running(0), queued(5001, heldBack)}, untimed, "5700"},
		"makes room for a job that fits":          {[]slurm.Claim{running(0), queued(5000, heldBack)}, untimed, "4294972995"},
	} {
		s := newSite()
		s.spend("physics", 1000)
		s.count(Counters{Used: 700, Running: test.running})
		s.jobs(test.jobs...)
		assert.Equal(t, test.want, s.limit(), name)
	}
}

func TestSlurmGetsNoLimitThatItWouldMakeAJobsTimeLimit(t *testing.T) {
	s := newSite()
	s.Tree.QOS = []accounttree.QOS{{Name: "strict", Keys: accounttree.Keys{{Name: slurmdb.Flags, Value: "DenyOnLimit,NoDecay"}}}}
	assert.Equal(t, []string{"strict"}, s.denyingQOS(), "the database gets this QOS together with the limit")
	require.Equal(t, "6000", s.limit(), "every partition has a DefaultTime")

	s.reading.WithoutDefaultTime = []string{"main"}
	s.spend("physics", 5990)
	assert.Equal(t, lifted, s.limit())
	s.jobs(running(10))
	assert.Equal(t, "0", s.limit(), "nothing is free")
}

func TestAJobThatOneAllocationStopsOpensNoOther(t *testing.T) {
	s := newSite()
	s.allocate("science", accounttree.Monthly, map[string]int64{cpu: 10000})
	s.spend("science", 6000)
	s.spend("physics", 6000)
	s.jobs(queued(0, heldBack))
	s.check()
	assert.Equal(t, "4000", s.limitOf("science"))
}

func TestALiftedLimitIsWatched(t *testing.T) {
	s := newSite()
	assert.Equal(t, checkInterval, s.check().Next.Sub(s.Now))
	s.jobs(queued(0, heldBack))
	assert.Equal(t, closeInterval, s.check().Next.Sub(s.Now))
	s.Now = s.Now.Add(closeWindow)
	assert.Equal(t, watchInterval, s.check().Next.Sub(s.Now))
	s.jobs(running(0))
	assert.Equal(t, "6000", s.limit())
}

func TestGPUsAreLimitedOnceSlurmTracksThem(t *testing.T) {
	s := newSite()
	s.allocate("physics", accounttree.Monthly, map[string]int64{cpu: 60, gpu: 0})
	s.jobs(queued(0, heldBack))
	assert.Equal(t, slurmdb.Values{"GrpTRESMins[cpu]": lifted, "GrpTRESMins[gres/gpu]": "0"}, s.check().Limits["physics"], "the job asks for no GPU")
	s.Database.TRES = []string{cpu}
	assert.Equal(t, slurmdb.Values{"GrpTRESMins[cpu]": lifted}, s.check().Limits["physics"])
}

func TestWhatCannotBeReadChangesNoLimit(t *testing.T) {
	s := newSite()
	s.Reading = fact.Failed[Reading](errors.New("sreport: no answer"))
	decision := Decide(s.Facts)
	assert.Nil(t, decision.Limits)
	assert.Empty(t, decision.Plan.Steps)
	require.Len(t, decision.Plan.Problems, 1)
	assert.Equal(t, "allocations stay as they are: sreport: no answer", decision.Plan.Problems[0].Message)
	assert.Equal(t, watchInterval, decision.Next.Sub(s.Now))
}

func TestRecordsOnTheirWayAreWaitedForButNotForEver(t *testing.T) {
	s := newSite()
	s.check()
	s.count(Counters{Used: 5000})
	s.reading.Backlog = 3
	assert.Equal(t, "6000", s.limit(), "the database has yet to learn of those 5,000 minutes")
	s.Now = s.Now.Add(backlogTimeout)
	assert.Equal(t, "11000", s.limit())
	s.reading.Backlog = 0
	s.check()
	s.reading.Backlog = 1
	assert.Nil(t, s.check().Limits, "the next outage is waited for again")
}

func TestSumsThatAnOutageHasLeftShortGiveNothingOutAgain(t *testing.T) {
	s := newSite()
	s.spend("physics", 1000)
	s.count(Counters{Used: 800})
	require.Equal(t, "5800", s.limit())

	s.Now = s.Now.Add(5 * time.Hour)
	s.count(Counters{Used: 4800})
	for range 13 {
		require.Equal(t, "5800", s.limit())
		require.EqualValues(t, 5000, s.Record.Balances[0].Spent)
		s.Now = s.Now.Add(checkInterval)
	}
	s.Now = s.Now.Add(checkInterval)
	s.spend("physics", 3000)
	assert.Equal(t, "7800", s.limit(), "by now the database knows best")
}

func TestOnlyANewlyHeldJobAsksForACheck(t *testing.T) {
	s := newSite()
	held := func(number uint32) slurm.Job {
		return slurm.Job{Number: number, State: slurm.Pending, Reason: heldBack}
	}
	assert.False(t, s.Record.WantsCheck([]slurm.Job{held(2)}), "a cluster without allocations")
	s.jobs(queued(10, "Dependency"), queued(9000, heldBack))
	s.check()
	assert.False(t, s.Record.WantsCheck([]slurm.Job{held(2), {Number: 3, State: slurm.Pending, Reason: "Priority"}}))
	assert.True(t, s.Record.WantsCheck([]slurm.Job{held(3)}))
	assert.True(t, s.Record.WantsCheck([]slurm.Job{held(1), held(2)}))
}

func TestTheRecordGoesWithTheLastAllocation(t *testing.T) {
	s := newSite()
	s.check()
	s.Tree = accounttree.Tree{}
	s.check()
	assert.Zero(t, s.Record)
	assert.Zero(t, s.check())
}

func TestEarlierDaysAreReadAgainOnlyWhenTheyMayHaveChanged(t *testing.T) {
	for name, test := range map[string]struct {
		change    func(*site)
		isCurrent bool
	}{
		"the next check":      {func(s *site) { s.Now = s.Now.Add(checkInterval) }, true},
		"another budget":      {func(s *site) { s.allocate("physics", accounttree.Monthly, map[string]int64{gpu: 1}) }, true},
		"another period":      {func(s *site) { s.allocate("physics", accounttree.Yearly, map[string]int64{cpu: 6000}) }, false},
		"another allocation":  {func(s *site) { s.allocate("biology", accounttree.Monthly, map[string]int64{cpu: 1}) }, false},
		"an account is moved": {func(s *site) { s.reading.Parents["biology"] = "physics" }, false},
		"midnight":            {func(s *site) { s.Now = s.Now.Add(6 * time.Minute) }, false},
		"an hour":             {func(s *site) { s.Record.Past.Read = s.Now.Add(-time.Hour) }, false},
		"the sums are mended": {func(s *site) {
			s.Now = s.Now.Add(time.Minute)
			s.Record.MendedBy = s.Now
		}, false},
	} {
		s := newSite()
		s.Now = time.Date(2027, time.May, 10, 23, 54, 0, 0, time.UTC)
		s.reading.Parents = map[string]string{"biology": "science"}
		s.reading.Past, _ = s.past(s.reading.Parents)
		s.check()
		test.change(s)
		_, isCurrent := s.past(s.reading.Parents)
		assert.Equal(t, test.isCurrent, isCurrent, name)
	}
}
