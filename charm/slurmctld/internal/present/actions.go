package present

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// The results of the actions.
type (
	// StatusResult is a sentence.
	StatusResult struct {
		Status string `juju:"status"`
	}
	// ConfigResult is slurm.conf.
	ConfigResult struct {
		SlurmConf string `juju:"slurm.conf"`
	}
	// NodesResult has a hostlist of the nodes that were changed, and a line for each cause of a skip.
	NodesResult struct {
		Status  string `juju:"status"`
		Nodes   string `juju:"nodes"`
		Reason  string `juju:"reason"`
		Skipped string `juju:"skipped"`
	}
	// EvictResult has a line for each job.
	EvictResult struct {
		Jobs    string `juju:"jobs"`
		Summary string `juju:"summary"`
	}
)

// Status gives the answer of an action that has only one.
func Status(d *pass.Decision, outcome pass.Outcome) (StatusResult, error) {
	return StatusResult{Status: d.Answer}, cmp.Or(d.Err, outcome.Err)
}

// Config gives slurm.conf.
func Config(d *pass.Decision, _ pass.Outcome) (ConfigResult, error) {
	return ConfigResult{SlurmConf: d.Answer}, d.Err
}

// Maintenance names the nodes whose maintenance has begun or ended.
func Maintenance(d *pass.Decision, outcome pass.Outcome) (NodesResult, error) {
	return NodesResult{Nodes: d.Answer}, cmp.Or(d.Err, outcome.Err)
}

// Nodes says which nodes have changed their state, and why the others have not.
func Nodes(d *pass.Decision, outcome pass.Outcome) (NodesResult, error) {
	if d.Err != nil {
		return NodesResult{}, d.Err
	}
	skipped := map[slurm.SkipCause][]string{}
	for _, skip := range slices.Concat(d.Skipped, outcome.Nodes.Skipped) {
		skipped[skip.Why] = append(skipped[skip.Why], skip.Name)
	}
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(skipped)) {
		lines = append(lines, hostlist.Compress(skipped[why])+": "+string(why))
	}
	update, _ := d.Steps[len(d.Steps)-1].(pass.UpdateNodes)
	result := NodesResult{Status: d.Answer, Nodes: hostlist.Compress(outcome.Nodes.Done), Reason: update.Text, Skipped: strings.Join(lines, "\n")}
	if len(outcome.Nodes.Done) > 0 {
		return result, outcome.Err
	}
	if result.Status = "unchanged"; outcome.Err == nil && update.State != "resume" {
		return result, fmt.Errorf("no node was changed: %s", result.Skipped)
	}
	return result, outcome.Err
}

// Evictions says what became of each job.
func Evictions(d *pass.Decision, applied pass.Outcome) (EvictResult, error) {
	if d.Err != nil {
		return EvictResult{}, d.Err
	}
	dryRun := len(d.Steps) == 0
	var lines []string
	var evicted, left, failed int
	for i, e := range d.Evictions {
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
		outcome := strings.Join(done, " and ")
		switch {
		case !dryRun && applied.Evictions[i] != nil:
			outcome, failed = fmt.Sprintf("was to be %s, but: %v", outcome, applied.Evictions[i]), failed+1
		case outcome == "":
			outcome, left = "left", left+1
		case dryRun:
			outcome, evicted = "would be "+outcome, evicted+1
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

// Backup describes the archive that was made.
func Backup(d *pass.Decision, outcome pass.Outcome) (backup.CreateResult, error) {
	if err := cmp.Or(d.Err, outcome.Err); err != nil {
		return backup.CreateResult{}, err
	}
	return outcome.Archive.Result(), nil
}

// RestoreResult names every job that a restore loses, or would.
type RestoreResult struct {
	Status   string `juju:"status"`
	Running  string `juju:"running-jobs-lost"`
	Queued   string `juju:"queued-jobs-lost"`
	Repeated string `juju:"ended-jobs-back"`
	Held     string `juju:"jobs-held"`
	// Owners has a line for each user whose jobs are lost.
	Owners       string `juju:"owners"`
	Reservations string `juju:"reservations-lost"`
	Drains       string `juju:"drains-kept"`
	// Undo is a backup of the state that was replaced.
	Undo string `juju:"undo"`
}

// Restored gives the jobs beside a refusal too.
func Restored(d *pass.Decision, outcome pass.Outcome) (RestoreResult, error) {
	lost := d.Losses
	var owners []string
	for _, owner := range slices.Sorted(maps.Keys(lost.Owners)) {
		owners = append(owners, owner+": "+strings.Join(lost.Owners[owner], " "))
	}
	result := RestoreResult{
		Running: strings.Join(lost.Running, " "), Queued: strings.Join(lost.Queued, " "), Repeated: strings.Join(lost.Repeated, " "),
		Held: strings.Join(lost.Held, " "), Owners: strings.Join(owners, "\n"), Reservations: strings.Join(lost.Reservations, " "), Drains: lost.Drains,
	}
	if lost.Unknown != "" && result.Running == "" {
		result.Running = "every job that has started since the backup; they cannot be named, as " + lost.Unknown
	}
	if outcome.Archive.Path != "" {
		result.Undo = outcome.Archive.Result().Backup
	}
	err := cmp.Or(d.Err, outcome.Err)
	if err == nil {
		result.Status = d.Answer
	}
	return result, err
}

// HistoryResult has a line for each event, and the same as JSON.
type HistoryResult struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
	// Primary is as in [PlanResult].
	Primary string `juju:"primary"`
}

// History gives the events that were asked for.
func History(w *pass.World, d *pass.Decision) (HistoryResult, error) {
	if d.Err != nil && !w.SeesCluster() {
		return HistoryResult{Primary: w.Primary()}, d.Err
	} else if d.Err != nil {
		return HistoryResult{}, d.Err
	}
	encoded, err := json.Marshal(d.History)
	return HistoryResult{Text: d.History.Text(), JSON: string(encoded), Primary: w.Primary()}, err
}
