package scale_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/scale"
	"github.com/muster-hpc/muster/internal/report"
)

var (
	now  = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)
	node = report.Capacity{
		Resources: report.Resources{CPUs: 16, Memory: 64_000, Gres: map[string]int{"gpu": 2, "gpu:a": 2}}, Features: []string{"fast"}, Partitions: []string{"c"},
	}
)

// job is a pending job that takes whole nodes.
func job(nodes int, changes ...func(*report.Request)) report.Request {
	r := report.Request{ID: "7", Count: 1, Partitions: []string{"c"}, Reason: "Resources", Nodes: nodes, Exclusive: true}
	for _, change := range changes {
		change(&r)
	}
	return r
}

func because(reason string) func(*report.Request) {
	return func(r *report.Request) { r.Reason = reason }
}

func times(count int) func(*report.Request) { return func(r *report.Request) { r.Count = count } }

func asking(perNode report.Resources) func(*report.Request) {
	return func(r *report.Request) {
		r.Exclusive = false
		r.PerNode = perNode
	}
}

// units makes one for each stage, idle for an hour.
func units(stages ...scale.Stage) (made []scale.Unit) {
	for i, stage := range stages {
		unit := scale.Unit{Name: fmt.Sprint("c/", i), Stage: stage, NodeLoad: report.NodeLoad{Capacity: node, LastBusy: now.Add(-time.Hour)}}
		if stage == scale.Busy {
			unit.Used.CPUs = 8
		}
		made = append(made, unit)
	}
	return made
}

func decide(has []scale.Unit, jobs ...report.Request) scale.Decision {
	return scale.Decide(scale.Input{Bounds: scale.Bounds{Max: 50, IdleFor: 10 * time.Minute}, Now: now, Units: has, Next: &node, Jobs: jobs})
}

func TestNodesAreAddedForTheJobsThatTheyWouldStart(t *testing.T) {
	requeued := func(wait time.Duration) func(*report.Request) {
		return func(r *report.Request) {
			r.Reason = "BeginTime"
			r.Requeued = true
			r.Eligible = now.Add(wait)
		}
	}
	constrained := func(text string) func(*report.Request) { return func(r *report.Request) { r.Constraint = text } }
	for name, c := range map[string]struct {
		job report.Request
		add int
	}{
		"from zero":                  {job(1, because("Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions")), 1},
		"an array at once":           {job(1, times(40)), 40},
		"no more than the maximum":   {job(1, times(100_000)), 50},
		"small jobs share by CPU":    {job(1, times(9), asking(report.Resources{CPUs: 4})), 3},
		"or by memory":               {job(1, times(9), asking(report.Resources{CPUs: 1, Memory: 30_000})), 5},
		"or by GPU":                  {job(1, times(3), asking(report.Resources{Gres: map[string]int{"gpu:a": 2}})), 3},
		"tasks spread":               {job(1, func(r *report.Request) { r.Total.CPUs = 40 }), 3},
		"behind another's priority":  {job(2, because("Priority")), 2},
		"requeued from a lost node":  {job(1, requeued(2*time.Minute)), 1},
		"requeued, to begin tonight": {job(1, requeued(8*time.Hour)), 0},
		"to begin later":             {job(1, because("BeginTime")), 0},
		"held":                       {job(1, because("JobHeldUser")), 0},
		"a dependency":               {job(1, because("Dependency")), 0},
		"a licence":                  {job(1, because("Licenses")), 0},
		"an account's limit":         {job(1, because("AssocGrpCpuLimit")), 0},
		"an outage":                  {job(1, because("ReqNodeNotAvail, Reserved for maintenance")), 0},
		"a node by name":             {job(1, func(r *report.Request) { r.Tied = true }), 0},
		"another partition":          {job(1, func(r *report.Request) { r.Partitions = []string{"d"} }), 0},
		"a feature":                  {job(1, constrained("(slow|fast)&fast*1")), 1},
		"one of two features":        {job(1, constrained("[slow|fast]")), 1},
	} {
		d := decide(nil, c.job)
		assert.Equal(t, c.add, d.Add, name)
		assert.Empty(t, d.Unfit, name)
	}
	assert.Equal(t, "40 pending jobs could start on them: 7", decide(nil, job(1, times(40))).WhyAdd)
	for name, unfit := range map[string]report.Request{
		"nodes": job(51), "CPUs": job(1, asking(report.Resources{CPUs: 17})), "memory": job(1, asking(report.Resources{Memory: 65_000})),
		"GPUs": job(1, asking(report.Resources{Gres: map[string]int{"gpu:b": 1}})), "features": job(1, constrained("fast&slow")),
		"the partition's limit": job(2, because("PartitionNodeLimit")),
	} {
		d := decide(nil, unfit)
		assert.Zero(t, d.Add, name)
		assert.Equal(t, []string{"7"}, d.Unfit, name)
	}
}

func TestWhatIsThereOrComingCounts(t *testing.T) {
	assert.Equal(t, 1, decide(units(scale.Coming, scale.Coming, scale.Idle, scale.Busy, scale.Out), job(1, times(4))).Add)
	small := asking(report.Resources{CPUs: 1})
	assert.Zero(t, decide(units(scale.Busy), job(1, small, because("None"))).Add, "Slurm has yet to look at it")
	assert.Equal(t, 1, decide(units(scale.Busy), job(1, small)).Add)

	arriving := decide(units(append(slices.Repeat([]scale.Stage{scale.Coming}, 7), scale.Idle, scale.Idle, scale.Idle)...), job(10))
	assert.Zero(t, arriving.Add)
	assert.Empty(t, arriving.Remove, "the first nodes of a ten-node job stay while the rest come up")

	crowded := decide(units(append(slices.Repeat([]scale.Stage{scale.Busy}, 48), scale.Idle)...), job(10))
	assert.Equal(t, scale.Decision{Unserved: 1, WhyAdd: crowded.WhyAdd}, crowded, "one more node would start nothing")
}

func TestOnlyIdleNodesThatNothingWantsGo(t *testing.T) {
	has := units(scale.Idle, scale.Idle, scale.Idle, scale.Idle, scale.Busy, scale.Out, scale.Draining)
	has[2].LastBusy = now.Add(-9 * time.Minute)
	has[3].Reserved = true
	assert.Equal(t, []string{"c/6", "c/1"}, decide(has, job(1)).Remove)
	assert.Equal(t, []string{"c/6"}, decide(has, job(4)).Keep)

	bounded := func(least, most int) scale.Decision {
		return scale.Decide(scale.Input{Bounds: scale.Bounds{Min: least, Max: most}, Now: now, Units: units(scale.Idle, scale.Idle, scale.Out), Next: &node})
	}
	assert.Len(t, bounded(1, 9).Remove, 1)
	assert.Equal(t, 2, bounded(4, 9).Add)
	assert.Equal(t, 1, bounded(4, 4).Add, "a unit that is out counts against the maximum")
}
