package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/words"
)

// Notes says what the figures lack, and where they differ from sreport's.
func (v Usage) Notes() []string {
	notes := []string{v.Hint, v.unknownAccountsNote(), v.backlogNote(), v.runawayNote(), v.withoutRecordNote()}
	if seconds := v.Sums.WithoutAssociation; seconds > 0 {
		notes = append(notes, "The figures include "+cpuHours(seconds)+" of jobs whose user and account were not in the database. sreport charges those to nobody.")
	}
	if seconds := v.Sums.BeyondRollup; seconds > 0 {
		notes = append(notes, "The cluster's job records have "+cpuHours(seconds)+" more than sreport. Either they came late, and sreport catches up on the hour, or its sums were purged.")
	}
	notes = append(notes, v.efficiencyNote())
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func cpuHours(seconds int64) string {
	hours := float64(seconds) / cpus.perHour
	return strings.Replace(hoursText(hours, hours), "<", "under ", 1) + " CPU-hours"
}

const namesInNote = 5

func (v Usage) unknownAccountsNote() string {
	if len(v.Sums.UnknownAccounts) == 0 {
		return ""
	}
	return "The database does not have the " + words.Labelled("account", v.Sums.UnknownAccounts, namesInNote) + "."
}

func (v Usage) backlogNote() string {
	switch backlog := v.Sums.Backlog; {
	case backlog == nil:
		return "slurmctld did not answer, so it may have records that the database lacks."
	case *backlog > 0:
		return fmt.Sprintf("slurmctld has yet to send %s to the database, so the figures may change.", words.Count(*backlog, "record"))
	}
	return ""
}

func (v Usage) runawayNote() string {
	if len(v.Sums.Runaway) == 0 {
		return ""
	}
	return "The database never heard of the end of " + words.Labelled("job", v.Sums.Runaway, namesInNote) +
		". Such a job counts as running, here and in sreport, until `sacctmgr show runawayjobs` closes its record."
}

func (v Usage) withoutRecordNote() string {
	if v.Sums.WithoutRecord == 0 {
		return ""
	}
	what := cpuHours(v.Sums.WithoutRecord) + " that have no job record, which are idle time in reservations or jobs that were purged."
	if len(v.Partitions) > 0 {
		return "sreport also charges " + what + " They are left out, since their partition is unknown."
	}
	return "As in sreport, the figures include " + what
}

func (v Usage) efficiencyNote() string {
	const nearlyAll = 0.95
	total := v.Sums.Total()
	_, cpuKnown := total.CPU.Efficiency()
	_, memoryKnown := total.Memory.Efficiency()
	covered := total.CPU.Measured / float64(total.CPU.Allocated)
	switch {
	case !v.Efficiency || total.CPU.Allocated == 0 || total.Jobs == 0:
		return ""
	case total.EndedJobs == 0:
		return "Efficiency is unknown, since Slurm records what a job used only when it ends."
	case !cpuKnown || !memoryKnown && total.Memory.Allocated > 0:
		return "Efficiency is unknown where Slurm gathered nothing. It gathers nothing if JobAcctGatherType is off, or " +
			"before Slurm 25.11.7 on nodes with glibc 2.43, and PurgeStepAfter deletes what it gathered."
	case covered < nearlyAll:
		return "Efficiency is known for " + percent(covered) + " of the CPU-hours. The other jobs still run, or Slurm has no figures for them."
	}
	return ""
}
