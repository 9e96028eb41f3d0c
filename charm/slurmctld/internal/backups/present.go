package backups

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
)

// Created describes the archive that the plan of create-backup has made.
func Created(plan step.Plan, outcome step.Outcome) (backup.CreateResult, error) {
	if err := cmp.Or(plan.Err, outcome.Err); err != nil {
		return backup.CreateResult{}, err
	}
	archive, _ := step.Find[*Archive](plan.Steps)
	return archive.Made.Result(), nil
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

// Result gives the jobs beside a refusal too.
func (r Restoration) Result(outcome step.Outcome) (RestoreResult, error) {
	lost := r.Losses
	var owners []string
	for _, owner := range slices.Sorted(maps.Keys(lost.Owners)) {
		owners = append(owners, owner+": "+strings.Join(lost.Owners[owner], " "))
	}
	result := RestoreResult{
		Running:      strings.Join(lost.Running, " "),
		Queued:       strings.Join(lost.Queued, " "),
		Repeated:     strings.Join(lost.Repeated, " "),
		Held:         strings.Join(lost.Held, " "),
		Owners:       strings.Join(owners, "\n"),
		Reservations: strings.Join(lost.Reservations, " "),
		Drains:       lost.Drains,
	}
	if lost.Unknown != "" && result.Running == "" {
		result.Running = "every job that has started since the backup; they cannot be named, as " + lost.Unknown
	}
	if undo, found := step.Find[*Archive](r.Steps); found && undo.Made.Path != "" {
		result.Undo = undo.Made.Result().Backup
	}
	err := cmp.Or(r.Err, outcome.Err)
	if err == nil {
		result.Status = r.status
	}
	return result, err
}

// Words says what would happen, naming a few of each kind. It is "" if nothing that is known would be lost.
func (l Losses) Words() string {
	var parts []string
	add := func(verb, noun string, names []string) {
		if len(names) > 0 {
			parts = append(parts, verb+" "+words.Labelled(noun, names, step.MaxNames))
		}
	}
	add("kill the running", "job", l.Running)
	add("forget the queued", "job", l.Queued)
	add("bring back the ended", "job", l.Repeated)
	add("hold", "job", l.Held)
	add("drop or set back the", "reservation", l.Reservations)
	return strings.Join(parts, ", and ")
}

func (l Losses) dryRunStatus() string {
	if l.Origin != "" {
		return l.Origin + ", so restoring it needs force=true; nothing was changed"
	}
	return "the backup can be restored; nothing was changed"
}

// objections returns what an operator must accept with force, or "".
func (l Losses) objections() string {
	var parts []string
	if l.Origin != "" {
		parts = append(parts, l.Origin)
	}
	if l.Unknown != "" {
		parts = append(parts, l.Unknown+", so the jobs that this would lose cannot be named")
	}
	if l.SlurmIsSilent {
		parts = append(parts, "a drain that was set since it last answered would be lost too")
	}
	if lost := l.Words(); lost != "" {
		parts = append(parts, "this would "+lost)
	}
	return strings.Join(parts, "; ")
}
