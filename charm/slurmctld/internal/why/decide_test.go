package why

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// plight is a recorded scene, for a test to change in ways that need Muster or much time.
type plight struct {
	t testing.TB
	Facts
	Cluster
	records []slurm.JobDetail
	job     *slurm.JobDetail
}

// newPlight begins with the scene BeginTime: alice's job of 1 CPU and 10 minutes in physics, and idle nodes. Its time has come.
func newPlight(t testing.TB) *plight {
	p := plightOf(t, "BeginTime")
	p.job.Eligible = p.Now
	p.job.Reason = "Priority"
	return p
}

func plightOf(t testing.TB, scene string) *plight {
	r := recordingsOf(t, "24.11")[scene]
	p := &plight{t: t}
	p.Facts, p.Cluster = r.observe(t, r)
	p.records, _ = p.Records.Get()
	if len(p.records) > 0 {
		p.job = &p.records[0]
	}
	// The recording is shared, and tests change the nodes.
	for i := range p.Nodes {
		seen := *p.Nodes[i].Seen
		p.Nodes[i].Seen = &seen
	}
	return p
}

func (p *plight) answer() report.Why {
	p.Records = fact.Known(p.records)
	why, err := Explain(p.Facts, p.Cluster)
	require.NoError(p.t, err)
	return why
}

func (p *plight) is(outlook report.Outlook, says string) {
	p.t.Helper()
	scene{outlook: outlook, says: says}.check(p.t, p.answer())
}

func (p *plight) eachNode(change func(*membership.NodeStatus)) {
	for i := range p.Nodes {
		change(&p.Nodes[i])
	}
}

func (p *plight) setAccounts(text string) {
	var err error
	p.Accounts, err = accounttree.Parse(text)
	require.NoError(p.t, err)
}

func TestEachReasonInSlurmsListIsPutIntoWords(t *testing.T) {
	list, err := os.ReadFile("testdata/reasons.txt")
	require.NoError(t, err)
	p := newPlight(t)
	for name := range strings.FieldsSeq(string(list)) {
		r := readReason(name)
		assert.NotContains(t, r.text, "Slurm says", name)
		assert.NotContains(t, r.text, " on .", name)
		p.job.Reason = name
		part := p.answer().Parts[0]
		require.Len(t, part.Obstacles, 1, name)
		// Nothing is in this job's way, so any other "never" would come from an old reason.
		assert.Equal(t, name == "DependencyNeverSatisfied", part.Outlook == never, name)
	}
	p.job.Reason = "SomethingNew"
	p.is(unknown, `Slurm says "SomethingNew".`)
}

func TestReasonsOfLimitsNameTheirLimit(t *testing.T) {
	for name, want := range map[string]topic{
		"AssocGrpCPUMinutesLimit": "association GrpTRESMins cpu", "AssocGrpMemRunMinutes": "association GrpTRESRunMins mem",
		"QOSMaxNodePerJobLimit": "QOS MaxTRESPerJob node", "QOSMaxMemoryPerNode": "QOS MaxTRESPerNode mem", "MaxGRESPerAccount": "QOS MaxTRESPerAccount gres",
		"QOSMinCpuNotSatisfied": "QOS MinTRESPerJob cpu", "MaxUnknownRunMinsPerUser": "QOS MaxTRESRunMinsPerUser other",
		"AssocMaxWallDurationPerJobLimit": "association MaxWall wall", "QOSGrpJobsLimit": "QOS GrpJobs jobs",
	} {
		assert.Equal(t, want, readReason(name).topic, name)
	}
}

func TestWhoBringsANodeBack(t *testing.T) {
	type status = membership.NodeStatus
	maintenance := func(tag string) func(*status) {
		return func(n *status) {
			n.Maintenance = true
			n.Tag = tag
		}
	}
	for _, row := range []struct {
		name    string
		change  func(*status)
		outlook report.Outlook
		says    string
	}{
		{"unconfigured", func(n *status) { n.Unconfigured = true }, never, "juju run main/1 main/2 node-configured"},
		{"in maintenance", maintenance("fans"), never, "juju run slurmctld/0 set-maintenance drain=false 'nodes=n[1-2]'"},
		{"in a roll", maintenance("roll acting reboot-1"), waits, "in a roll"},
		{"failed in a roll", maintenance("roll failed reboot-1"), never, "since a roll failed there"},
		{"in maintenance, and drained by an operator", func(n *status) {
			maintenance("fans")(n)
			n.OutBy = membership.ByOperator
		}, never, "set-maintenance drain=false 'nodes=n[1-2]'\n        juju run slurmctld/0 resume"},
		{"out, and not accounted for", func(n *status) {
			n.OutBy = membership.BySlurm
			n.Undecided = true
		}, unknown, "account for their units"},
		{"drained by the autoscaler", maintenance("autoscale"), waits, "autoscaler"},
		{"being removed", maintenance("remove"), never, "juju add-unit main"},
		{"leaving", func(n *status) { n.Phase = membership.PhaseDraining }, never, "No node is left in partition main."},
		{"unhealthy", func(n *status) { n.Cause = membership.CauseHealth }, unknown, "health check"},
		{"silent", func(n *status) { n.Responding = false }, unknown, "not responding"},
		{"new", func(n *status) { n.Cause = membership.CauseNew }, waits, "about to enter service"},
		{"in a roll, and drained by an operator", func(n *status) {
			maintenance("roll acting reboot-1")(n)
			n.OutBy = membership.ByOperator
		}, never, "resume"},
	} {
		t.Run(row.name, func(t *testing.T) {
			p := newPlight(t)
			p.eachNode(row.change)
			p.is(row.outlook, row.says)
		})
	}
}

func TestMoreNodes(t *testing.T) {
	p := newPlight(t)
	p.job.Nodes = 4
	p.job.MaxNodes = 4
	p.job.CPUs = 4
	p.is(never, "juju add-unit main -n 2")

	p.Joining = []string{"other/1"}
	p.is(never, "add 2 nodes")
	p.Joining = []string{"main/7"}
	p.is(unknown, "more is on its way: main/7")

	p.Joining = nil
	for _, name := range []string{"_next-main-1", "_next-main-2"} {
		p.Offers = append(p.Offers, slurm.NodeOffer{Name: name, Partitions: []string{"main"}, CPUs: 4, Memory: 4000})
	}
	p.is(waits, "the autoscaler adds")
	p.job.RequiredNodes = "n1"
	p.is(never, "has 2 nodes that could serve")
}

func TestAllocation(t *testing.T) {
	const option = "accounts:\n  science:\n    allocation: {cpu-hours: 100, renew: monthly}\n"
	for _, row := range []struct {
		name       string
		left, free int64
		renews     bool
		minutes    int64
		outlook    report.Outlook
		says       string
	}{
		{"enough", 600, 600, false, 600, waits, "higher priority"},
		{"too little until it renews", 240, 240, true, 600, waits, "science has 4 CPU-hours left, and this asks for 10 CPU-hours. The allocation starts afresh"},
		{"too little for good", 240, 240, false, 600, never, "raise cpu-hours of science to 106 or more, in line 3 of the option accounts"},
		{"more than all of it", 6000, 6000, true, 6001, never, "more than its whole allocation of 100 CPU-hours"},
		{"running jobs may leave enough", 600, 0, false, 600, unknown, "running jobs may still use 10 CPU-hours"},
		{"they may, and it renews", 600, 0, true, 600, waits, "or else when"},
		{"no time limit, and nothing left", 0, 0, true, slurm.NoTimeLimit, waits, "starts afresh"},
		{"no time limit, and nothing left for good", 0, 0, false, slurm.NoTimeLimit, never, "does not renew"},
	} {
		t.Run(row.name, func(t *testing.T) {
			p := newPlight(t)
			p.setAccounts(option)
			p.job.TimeLimit = row.minutes
			p.is(unknown, "no figures")
			p.Allocations = []Allocation{{Account: "science", TRES: "cpu", Budget: 6000, Left: row.left, Free: row.free}}
			if row.renews {
				p.Allocations[0].Renews = p.Now.Add(time.Hour)
			}
			p.is(row.outlook, row.says)
		})
	}
}

func TestTheLimitThatCarriesAnAllocationIsNotShown(t *testing.T) {
	p := plightOf(t, "more than the whole budget")
	assert.True(t, p.IsShortOfBudget())
	p.setAccounts("accounts:\n  physics:\n    allocation: {cpu-hours: 100, renew: monthly}\n")
	p.Allocations = []Allocation{{Account: "physics", TRES: "cpu", Budget: 6000, Left: 60, Free: 60}}
	p.is(waits, "physics has 1 CPU-hour left. That is enough")
	assert.False(t, newPlight(t).IsShortOfBudget())
}

func TestALimitOfTheOptionIsChangedThere(t *testing.T) {
	for option, says := range map[string]string{
		"accounts:\n  physics:\n    users:\n      alice: {MaxWall: 5}\n":                     "raise MaxWall to 10, in line 4 of the option accounts",
		"accounts:\n  physics:\n    groups:\n      staff: {MaxWall: 5}\n":                    "in line 4 of the option accounts",
		"accounts:\n  science:\n    MaxWall: 5\n    accounts: {physics: {users: [alice]}}\n": "in line 3 of the option accounts",
		"accounts:\n  physics:\n    users:\n      alice: {MaxJobs: 5}\n":                     "sacctmgr -i modify user alice where cluster=box account=physics set MaxWall=10",
	} {
		p := plightOf(t, "AssocMaxWallDurationPerJobLimit")
		p.setAccounts(option)
		p.is(never, says)
	}
}

func TestWithoutTheDatabaseAFlagMayDecide(t *testing.T) {
	p := plightOf(t, "LimitFactor")
	p.Entitlements = fact.Failed[slurm.Entitlements](slurm.ErrDatabaseDown)
	p.is(unknown, "only the database has")
	p.job.Reason = "AssocGrpCpuLimit"
	p.is(never, "allows 2 CPUs")
}

func TestALimitThatOnlySlurmSeesExceeded(t *testing.T) {
	p := plightOf(t, "LimitFactor")
	p.job.Eligible = p.Now
	p.job.Reason = "AssocGrpCpuLimit"
	p.is(unknown, "within that limit by what it asks for")
	p.job.Reason = "AssocGrpMemLimit"
	p.is(waits, "That has passed")
}

func TestADeadlineThatTheWaitOutlasts(t *testing.T) {
	p := plightOf(t, "BeginTime")
	p.job.Deadline = p.job.Eligible.Add(10 * time.Minute)
	p.is(waits, "begin")
	p.job.Deadline = p.job.Deadline.Add(-time.Second)
	p.is(never, "deadline")
}

// chain adds jobs, each of which depends on the one before as the format says, and asks about the last.
func (p *plight) chain(length int, format string) (first *slurm.JobDetail) {
	p.records = slices.Repeat(p.records[:1], length)
	for i := range p.records {
		job := &p.records[i]
		job.Number = uint32(i + 1)
		job.Ref = slurm.JobRef{Number: job.Number}
		if i > 0 {
			job.Reason = "Dependency"
			job.Dependency = strings.ReplaceAll(format, "BEFORE", fmt.Sprint(i))
		}
	}
	p.Job = p.records[length-1].Ref
	return &p.records[0]
}

func TestALongChainIsFollowedToItsEnd(t *testing.T) {
	for _, format := range []string{"afterok:BEFORE(unfulfilled)", "singleton(unfulfilled)"} {
		p := newPlight(t)
		first := p.chain(300, format)
		p.is(waits, "is waiting too")
		assert.Len(t, newQueue(p.records).awaitedBy(p.Job), 300)
		first.Priority = 0
		first.Reason = slurm.ReasonHeldByUser
		p.is(never, "scontrol release 1\n")
	}
}

func TestJobsThatWaitForEachOther(t *testing.T) {
	p := newPlight(t)
	p.chain(20, "afterany:BEFORE(unfulfilled)").Dependency = "afterany:20(unfulfilled)"
	p.is(never, "in turn")
}

func TestADeadlineEndsAJobThatCannotStart(t *testing.T) {
	for kind, outlook := range map[string]report.Outlook{"afterany": waits, "afterok": never} {
		p := newPlight(t)
		first := p.chain(2, kind+":BEFORE(unfulfilled)")
		first.Priority = 0
		first.Deadline = p.Now.Add(time.Hour)
		p.is(outlook, "It waits for job 1")
	}
}

func TestEachTaskWaitsForItsCounterpart(t *testing.T) {
	p := newPlight(t)
	p.chain(3, "aftercorr:1_*(unfulfilled)").Priority = 0
	p.records[0].Ref = slurm.JobRef{Number: 1, Tasks: []uint32{1}}
	p.records[1].Ref = slurm.JobRef{Number: 1, Tasks: []uint32{2}}
	p.records[1].Dependency = ""
	p.records[2].Ref.Tasks = []uint32{1, 2}
	p.is(unknown, "only some of these tasks")
	p.Job.Tasks = []uint32{1}
	p.is(never, "scontrol release 1_1")
	p.Job.Tasks = []uint32{2}
	p.is(waits, "1_2 is waiting too")
}

func TestBadConstraintsThatMusterTriesAgain(t *testing.T) {
	p := newPlight(t)
	p.job.Priority = 0
	p.job.Reason = slurm.ReasonBadConstraints
	p.is(unknown, "about to try it again")
	p.Stranded = []slurm.Job{{Number: p.job.Number}}
	p.is(never, "does not try it again")
}

func TestOutOfMemoryAndTheHistory(t *testing.T) {
	p := plightOf(t, "cancelled and purged")
	runs, _ := p.Runs.Get()
	runs[0].State = outOfMemory
	p.PeakMemory = map[uint32]int64{runs[0].Number: 98}
	p.Events = []report.Event{
		{Time: p.Now, Kind: report.Requeue, Jobs: []string{p.Job.String()}, Cause: "an operator ran the evict action\x1b"},
		{Time: p.Now, Kind: report.Requeue, Jobs: []string{p.Job.String() + "0"}, Cause: "another job's"},
	}
	p.is(ended, "has run out of memory. It had 100 MiB. The most that Slurm measured in one task was 98 MiB")
	assert.Equal(t, []report.JobEvent{{Time: p.Now, Text: "Requeued: an operator ran the evict action ."}}, p.answer().Parts[0].Earlier)

	p.Runs = fact.Of[[]slurm.JobRun]{}
	p.is(ended, "only Muster's history")
}

func TestWithoutSlurmctldTheDatabaseAnswers(t *testing.T) {
	r := recordingsOf(t, "24.11")["cancelled and purged"]
	_, c := r.observe(t, r)
	c.Slurm.Known = false
	job, _ := slurm.ParseJobRef(r.Job)
	why, err := Explain(Observe(t.Context(), host.Host{Runner: r}, c, job), c)
	require.NoError(t, err)
	assert.Contains(t, why.Text(), "was cancelled, by root.")
	assert.Contains(t, why.Text(), "slurmctld could not be asked")

	down := host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) { return host.Output{ExitCode: 1}, nil })
	_, err = Explain(Observe(t.Context(), host.Host{Runner: down}, c, job), c)
	require.ErrorIs(t, err, slurm.ErrDatabaseDown)
	_, isFinal := errors.AsType[NotFoundError](err)
	assert.False(t, isFinal, "what cannot be read is not absent")
}

func TestAJobThatHasNoRecord(t *testing.T) {
	p := newPlight(t)
	refusal := func(text string) string {
		p.Job, _ = slurm.ParseJobRef(text)
		_, err := Explain(p.Facts, p.Cluster)
		result, err := Refuse(err)
		assert.Equal(t, "job", result.BadParameter)
		return err.Error()
	}
	id := p.job.Ref.String()
	assert.Contains(t, refusal("99999"), "there is no job 99999")
	assert.Equal(t, "neither slurmctld nor the database has job 1", refusal("1"))
	assert.Equal(t, "job "+id+" has no component 1", refusal(id+"+1"))
	assert.Contains(t, refusal(id+"_1"), "has no task")
	p.Accounting = false
	assert.Contains(t, refusal("1"), "the cluster has no accounting")
}

func TestManyKindsOfTasksAreCut(t *testing.T) {
	p := newPlight(t)
	p.chain(maxParts+5, "")
	for i := range p.records {
		p.records[i].Ref = slurm.JobRef{Number: 1, Tasks: []uint32{uint32(i)}}
		p.records[i].TimeLimit += int64(i)
	}
	p.records[maxParts+4].Priority = 0
	p.Job = slurm.JobRef{Number: 1}
	p.is(never, "Tasks left out: 5.")
}

func TestCommandsKeepAUsersTextAsOneWord(t *testing.T) {
	assert.Equal(t, `scontrol 'account=a b;$(x)'\''' 'jobid=7_[1-2]'`, command("scontrol", "account=a b;$(x)'", "jobid=7_[1-2]"))
}

func BenchmarkChainOf50000(b *testing.B) {
	p := newPlight(b)
	p.chain(50_000, "afterok:BEFORE(unfulfilled)")
	for b.Loop() {
		require.Equal(b, waits, p.answer().Parts[0].Outlook)
	}
}
