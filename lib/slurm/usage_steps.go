package slurm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"
)

// jobsPerStepRequest is lower than jobsPerWindow, since a job with its steps is several times as large.
const jobsPerStepRequest = 5000

// Efficiency is what jobs used of a resource and what they had of it, both multiplied by seconds. It counts only the jobs
// for which Slurm gathered a figure, so Allocated is zero if nothing is known.
type Efficiency struct{ Used, Allocated float64 }

// Gathered is what Slurm measured of a job that has ended. A job that lies partly outside the window counts in proportion.
type Gathered struct {
	Charged
	Partition string
	// CPU compares CPU time. Memory, in MiB, and GPU take each step's peak, for as long as the step ran.
	CPU, Memory, GPU Efficiency
}

// Gather reads the steps of the window's jobs that are wanted, and calls add for each such job, perhaps once for each
// part of the window. Slurm records what a step used only when it ends, so running jobs are left out.
func (c *Client) Gather(ctx context.Context, window JobWindow, wanted func(JobUsage) bool, add func(Gathered)) error {
	var ends []time.Time
	accounts := map[string]bool{}
	leavesOut := false
	for _, job := range window.Jobs {
		leavesOut = leavesOut || !wanted(job)
		if !job.End.IsZero() {
			ends = append(ends, job.End)
		}
		if !job.End.IsZero() && wanted(job) {
			accounts[job.Account] = true
		}
	}
	if len(accounts) == 0 {
		return nil
	}
	var options []string
	if list := nameList(slices.Sorted(maps.Keys(accounts))); list != "" && leavesOut {
		options = append(options, "--accounts="+list)
	}
	// The jobs of a crowded window may all have waited through its first part.
	if window.longQueue || len(ends) > 2*jobsPerWindow {
		options = append(options, onlyRunning)
	}
	for _, part := range partsByEnd(window.Period, ends) {
		records, err := c.sacct(ctx, part, jobFields+","+stepFields, options...)
		if err == nil {
			err = records.gather(part, wanted, add)
		}
		if err != nil {
			return cannot("read the steps of jobs", err)
		}
	}
	return nil
}

// partsByEnd cuts a period into parts, in each of which about as many jobs end as one request should fetch.
func partsByEnd(rest Period, ends []time.Time) (parts []Period) {
	slices.SortFunc(ends, time.Time.Compare)
	for i := jobsPerStepRequest; i < len(ends); i += jobsPerStepRequest {
		if ends[i].After(rest.Since) && ends[i].Before(rest.Until) {
			parts = append(parts, Period{rest.Since, ends[i]})
			rest.Since = ends[i]
		}
	}
	return append(parts, rest)
}

// gather relies on sacct printing a job's steps right after the job.
func (r *sacctRecords) gather(part Period, wanted func(JobUsage) bool, add func(Gathered)) error {
	for more := r.next(); more; {
		job := r.job()
		life := Period{job.Start, job.End}
		// The steps of a job that was resized go on beyond the record that holds them.
		counts := !job.Start.IsZero() && job.state != "RESIZING" && !life.Within(part).IsEmpty() && wanted(job.JobUsage)
		var steps stepSums
		for more = r.next(); more && r.isStep(); more = r.next() {
			if counts {
				r.addStep(&steps, life, part)
			}
		}
		if counts && r.err == nil {
			add(steps.of(job, life, part))
		}
	}
	return r.err
}

// stepSums is what the steps of one job used.
type stepSums struct{ cpu, memory, gpu measurement }

type measurement struct {
	used     float64
	gathered bool
}

func (m *measurement) add(used float64) {
	m.used += used
	m.gathered = true
}

func (m measurement) of(allocated float64) Efficiency {
	if !m.gathered || allocated == 0 {
		return Efficiency{}
	}
	return Efficiency{Used: m.used, Allocated: allocated}
}

// addStep adds the share of a step that lies in the part.
func (r *sacctRecords) addStep(sums *stepSums, life, part Period) {
	// A step can outlast its job, as when that is cancelled. One that took no time is given a second.
	step := Period{r.time(startField), r.time(endField)}.Within(life)
	if step.IsEmpty() {
		step.Until = earlier(step.Since.Add(time.Second), life.Until)
		step.Since = step.Until.Add(-time.Second)
	}
	seconds := float64(step.Within(part).Seconds())
	// Slurm writes a zero for what it has not gathered.
	if cpuTime := r.seconds(cpuTimeField); cpuTime > 0 {
		sums.cpu.add(cpuTime * seconds / float64(step.Seconds()))
	}
	for pair := range strings.SplitSeq(r.fields[gatheredField], ",") {
		name, peak, _ := strings.Cut(pair, "=")
		switch {
		case peak == "0" || peak == "NONE":
		case name == "mem":
			sums.memory.add(float64(r.number(peak)) / (1 << 20) * seconds)
		case name == "gres/gpuutil":
			sums.gpu.add(float64(r.number(peak)) / 100 * seconds)
		case name == "gres/gpumem":
			sums.gpu.add(0) // The GPU was watched, even if it stayed idle.
		}
	}
}

func (s stepSums) of(job jobRecord, life, part Period) Gathered {
	seconds := float64(life.Within(part).Seconds())
	running := max(0, 1-float64(job.suspendedInAll)/float64(life.Seconds()))
	return Gathered{
		Charged: job.Charged, Partition: job.Partition,
		CPU:    s.cpu.of(float64(job.tres["cpu"]) * seconds * running),
		Memory: s.memory.of(float64(job.tres["mem"]) * seconds),
		GPU:    s.gpu.of(float64(TRESSeconds(job.tres).GPUs()) * seconds),
	}
}
