package scale_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/scale"
	"github.com/muster-hpc/muster/internal/report"
)

// The simulated day. A node takes bootTakes from the request to its first job, and is paid for meanwhile.
const (
	dayMax      = 64
	bootTakes   = 4 * time.Minute
	removeTakes = time.Minute
	tick        = 30 * time.Second
)

type dayJob struct {
	submitted, ends time.Time
	length          time.Duration
	nodes, cpus     int
	on              []*dayNode
}

type dayNode struct {
	name            string
	ready, lastBusy time.Time
	// gone is set once it is being removed.
	gone time.Time
	used int
}

// mixedJobs come mostly in working hours: small ones, whole nodes, parallel jobs and arrays.
func mixedJobs(seed uint64) (jobs []*dayJob) {
	random := rand.New(rand.NewPCG(seed, 0))
	minutes := func(least, most float64) time.Duration {
		return time.Duration(least * math.Pow(most/least, random.Float64()) * float64(time.Minute))
	}
	for at := time.Duration(0); at < 24*time.Hour; {
		perHour := 3.0
		if at > 8*time.Hour && at < 18*time.Hour {
			perHour = 16
		}
		at += time.Duration(random.ExpFloat64() / perHour * float64(time.Hour))
		next := dayJob{submitted: now.Add(at), nodes: 1, cpus: node.CPUs}
		count := 1
		switch kind := random.IntN(100); {
		case kind < 50:
			next.cpus = 1 << random.IntN(4)
			next.length = minutes(2, 120)
		case kind < 80:
			next.length = minutes(10, 240)
		case kind < 95:
			next.nodes = 2 << random.IntN(3)
			next.length = minutes(20, 240)
		default:
			next.cpus = 4
			next.length = minutes(10, 60)
			count = 20 + random.IntN(80)
		}
		for range count {
			jobs = append(jobs, new(next))
		}
	}
	return jobs
}

type day struct {
	nodes            []*dayNode
	pending, running []*dayJob
	nodeHours        float64
	waited           time.Duration
	most, added      int
}

// schedule starts, in order, each job that fits.
func (d *day) schedule(at time.Time) {
	d.running = slices.DeleteFunc(d.running, func(j *dayJob) bool {
		for _, n := range j.on {
			n.lastBusy = at
			if !j.ends.After(at) {
				n.used -= j.cpus
			}
		}
		return !j.ends.After(at)
	})
	d.pending = slices.DeleteFunc(d.pending, func(j *dayJob) bool {
		fits := slices.DeleteFunc(slices.Clone(d.nodes), func(n *dayNode) bool { return n.ready.After(at) || !n.gone.IsZero() || n.used+j.cpus > node.CPUs })
		if len(fits) < j.nodes {
			return false
		}
		j.on = fits[:j.nodes]
		j.ends = at.Add(j.length)
		d.running = append(d.running, j)
		d.waited += at.Sub(j.submitted)
		for _, n := range j.on {
			n.used += j.cpus
		}
		return true
	})
}

func (d *day) scale(at time.Time, idleFor time.Duration) {
	in := scale.Input{Bounds: scale.Bounds{Max: dayMax, IdleFor: idleFor}, Now: at, Next: &node}
	for _, n := range d.nodes {
		unit := scale.Unit{Name: n.name, Stage: scale.Idle, NodeLoad: report.NodeLoad{Capacity: node, LastBusy: n.lastBusy, Used: report.Resources{CPUs: n.used}}}
		switch {
		case !n.gone.IsZero():
			unit.Stage = scale.Out
		case n.ready.After(at):
			unit.Stage = scale.Coming
		case n.used > 0:
			unit.Stage = scale.Busy
		}
		in.Units = append(in.Units, unit)
	}
	for _, j := range d.pending {
		in.Jobs = append(in.Jobs, job(j.nodes, asking(report.Resources{CPUs: j.cpus})))
	}
	decision := scale.Decide(in)
	for _, n := range d.nodes {
		if slices.Contains(decision.Remove, n.name) {
			n.gone = at.Add(removeTakes)
		}
	}
	for range decision.Add {
		d.added++
		d.nodes = append(d.nodes, &dayNode{name: fmt.Sprint("c/", d.added), ready: at.Add(bootTakes), lastBusy: at.Add(bootTakes)})
	}
}

// play runs until the last job has ended. A fixed cluster has every node from the start.
func play(jobs []*dayJob, fixed bool, idleFor time.Duration) *day {
	d := &day{}
	for fixed && len(d.nodes) < dayMax {
		d.nodes = append(d.nodes, &dayNode{})
	}
	for at := now; len(jobs)+len(d.pending)+len(d.running) > 0 || !fixed && len(d.nodes) > 0; at = at.Add(tick) {
		for ; len(jobs) > 0 && !jobs[0].submitted.After(at); jobs = jobs[1:] {
			d.pending = append(d.pending, jobs[0])
		}
		d.schedule(at)
		if !fixed {
			d.scale(at, idleFor)
		}
		d.nodes = slices.DeleteFunc(d.nodes, func(n *dayNode) bool { return !n.gone.IsZero() && !n.gone.After(at) })
		d.nodeHours += float64(len(d.nodes)) * tick.Hours()
		d.most = max(d.most, len(d.nodes))
		if at.Sub(now) > 72*time.Hour {
			break
		}
	}
	return d
}

// leastNodeHours is what the jobs themselves use: no boot, no idle time, and no core left over.
func leastNodeHours(jobs []*dayJob) (hours float64) {
	for _, j := range jobs {
		hours += float64(j.nodes*j.cpus) / float64(node.CPUs) * j.length.Hours()
	}
	return hours
}

func TestADayRunsEveryJobWithinTheMaximumAndEndsAtZero(t *testing.T) {
	for seed := range uint64(3) {
		d := play(mixedJobs(seed), false, 10*time.Minute)
		assert.Empty(t, d.pending, seed)
		assert.Empty(t, d.nodes, seed)
		assert.LessOrEqual(t, d.most, dayMax, seed)
	}
}

func BenchmarkScaledDay(b *testing.B) {
	const days = 10
	for b.Loop() {
		var least, jobs float64
		var scaled, fixed day
		for seed := range uint64(days) {
			least += leastNodeHours(mixedJobs(seed))
			jobs += float64(len(mixedJobs(seed)))
			for sum, played := range map[*day]*day{&scaled: play(mixedJobs(seed), false, 10*time.Minute), &fixed: play(mixedJobs(seed), true, 0)} {
				sum.nodeHours += played.nodeHours
				sum.waited += played.waited
			}
		}
		for unit, value := range map[string]float64{
			"node-hours": scaled.nodeHours / days, "fixed-node-hours": fixed.nodeHours / days, "least-node-hours": least / days,
			"scaled/least": scaled.nodeHours / least, "wait-min": scaled.waited.Minutes() / jobs, "fixed-wait-min": fixed.waited.Minutes() / jobs,
		} {
			b.ReportMetric(value, unit)
		}
	}
}
