package membership

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/muster-hpc/muster/lib/slurm"
)

// retriesPerPlan keeps a pass short when a lost rack strands thousands of jobs; the rest follow.
const retriesPerPlan = 100

// planStrandedJobs retries jobs that Slurm has given up on, once for each change in capacity.
// Only BadConstraints is touched: a hold shows another reason.
func (p *planner) planStrandedJobs() {
	var capacity map[string]hash.Hash
	kept := map[uint32]retryRecord{}
	retries := 0
	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		record, tried := p.stranded[job.Number]
		if tried && job.State.Stage() == slurm.StageQueued && job.Restarts == record.Restarts {
			kept[job.Number] = record
		} else {
			// A job that has run since, even between two plans, starts afresh.
			record = retryRecord{Restarts: job.Restarts}
		}
		if job.State != slurm.Pending || job.Reason != slurm.ReasonBadConstraints || job.Priority != 0 {
			continue
		}
		if capacity == nil {
			capacity = p.capacity()
		}
		step, due := p.retry(*job, record, capacityFor(job, capacity))
		if !due {
			p.result.Stranded = append(p.result.Stranded, *job)
			continue
		}
		retries++
		if retries <= retriesPerPlan {
			p.result.Steps = append(p.result.Steps, step)
		}
	}
	p.stranded = kept
}

func (p *planner) retry(job slurm.Job, record retryRecord, capacity string) (step Step, due bool) {
	switch {
	case capacity == "" || p.desired.StrandedRetries == 0:
		return Step{}, false
	case capacity != record.Capacity && record.Attempts < p.desired.StrandedRetries:
		const why = "Slurm found no node for it, and the nodes in service have changed since its last try"
		return Step{Action: RetryJob, Why: why, Job: job, retry: retryRecord{Capacity: capacity, Attempts: record.Attempts + 1, Restarts: job.Restarts}}, true
	// A job that lost a node can be left with a node count that nothing satisfies.
	case job.Restarts > 0 && !record.Restated:
		record.Restated = true
		return Step{Action: RestateJob, Why: "it lost a node, which can leave it with a node count that nothing satisfies", Job: job, retry: record}, true
	}
	return Step{}, false
}

// capacity digests the nodes in service of each partition that has any.
func (p *planner) capacity() map[string]hash.Hash {
	digests := map[string]hash.Hash{}
	for _, n := range p.nodes {
		if n.seen == nil || n.outBy != "" {
			continue
		}
		for _, name := range n.seen.Partitions {
			if digests[name] == nil {
				digests[name] = sha256.New()
			}
			_, _ = fmt.Fprintln(digests[name], n.name, n.seen.CPUs, n.seen.RealMemory, n.seen.Gres, n.record.Definition.Labels)
		}
	}
	return digests
}

func capacityFor(job *slurm.Job, capacity map[string]hash.Hash) string {
	var digest []byte
	for _, name := range job.Partitions {
		if partition := capacity[name]; partition != nil {
			digest = append(digest, partition.Sum(nil)[:6]...)
		}
	}
	return hex.EncodeToString(digest)
}
