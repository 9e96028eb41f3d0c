package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// StateResult has a hostlist of the nodes that were changed, and a line for each cause of a skip.
type StateResult struct {
	Status  string `juju:"status"`
	Nodes   string `juju:"nodes"`
	Reason  string `juju:"reason"`
	Skipped string `juju:"skipped"`
}

// Result names the nodes whose maintenance has begun or ended.
func (m Maintenance) Result(outcome step.Outcome) (StateResult, error) {
	return StateResult{Nodes: hostlist.Compress(m.names)}, outcome.Err
}

// Result says which nodes have changed their state, and why the others have not.
func (c StateChange) Result(outcome step.Outcome) (StateResult, error) {
	skipped := map[slurm.SkipCause][]string{}
	for _, skip := range slices.Concat(c.skipped, c.update.Outcome.Skipped) {
		skipped[skip.Why] = append(skipped[skip.Why], skip.Name)
	}
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		lines = append(lines, hostlist.Compress(skipped[why])+": "+string(why))
	}
	changed := c.update.Outcome.Done
	result := StateResult{Status: c.status, Nodes: hostlist.Compress(changed), Reason: c.update.Reason, Skipped: strings.Join(lines, "\n")}
	if len(changed) > 0 {
		return result, outcome.Err
	}
	result.Status = "unchanged"
	if outcome.Err == nil && c.update.State != "resume" {
		return result, fmt.Errorf("no node was changed: %s", result.Skipped)
	}
	return result, outcome.Err
}

// EvictResult has a line for each job.
type EvictResult struct {
	Jobs    string `juju:"jobs"`
	Summary string `juju:"summary"`
}

// Result says what became of each job, or for a dry run what would.
func (s *Evict) Result(dryRun bool) (EvictResult, error) {
	var lines []string
	var evicted, left, failed int
	for i, e := range s.Evictions {
		outcome := e.participles()
		switch {
		case !dryRun && s.Errs[i] != nil:
			outcome = fmt.Sprintf("was to be %s, but: %v", outcome, s.Errs[i])
			failed++
		case outcome == "":
			outcome = "left"
			left++
		case dryRun:
			outcome = "would be " + outcome
			evicted++
		default:
			evicted++
		}
		if e.Note != "" {
			outcome += ": " + e.Note
		}
		lines = append(lines, fmt.Sprintf("%s (%s, %s): %s", e.Job.ID, e.Job.User, e.Job.State, outcome))
	}
	result := EvictResult{Jobs: strings.Join(lines, "\n"), Summary: fmt.Sprintf("%d evicted, %d left, %d failed", evicted, left, failed)}
	if dryRun {
		result.Summary = fmt.Sprintf("%d would be evicted, %d left; nothing was changed", evicted, left)
	}
	if failed > 0 {
		return result, fmt.Errorf("%s could not be evicted; see the results", words.Count(failed, "job"))
	}
	return result, nil
}

// participles gives such as "requeued and moved to batch", or "" for a job that is left.
func (e Eviction) participles() string {
	var done []string
	if e.Requeue {
		done = append(done, "requeued")
	}
	if e.MoveTo != nil {
		done = append(done, "moved to "+strings.Join(e.MoveTo, ","))
	}
	if e.Cancel {
		done = append(done, "cancelled")
	}
	return strings.Join(done, " and ")
}
