package removal

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// waitFor sets the hold. The detail comes last, so that the command is within the part that juju status shows.
func (r *removal) waitFor(what, detail string) {
	r.plan.Hold = fmt.Sprintf("waiting for %s; to drop the queue: `juju exec --machine %s -- sudo touch %s`; %s",
		what, r.Unit.MachineID, service.DropQueuePath, detail)
}

func (r *removal) describeJobs(ids []string) string {
	jobs := "it has " + words.Labelled("job", ids, step.MaxNames)
	hasNodeInService := slices.ContainsFunc(r.Slurm.Nodes, func(node slurm.Node) bool { return !node.OutOfService() })
	switch {
	case !hasNodeInService && len(awaitedJobs(r.Slurm.Jobs, true)) == 0:
		return jobs + ", and no node in service; " + r.howToKeepQueue()
	case r.Restore.Unsettled:
		return "a restore has left the partitions closed; " + r.howToKeepQueue()
	}
	return jobs
}

func (r *removal) whyNoAnswer() string {
	var cause string
	switch {
	case r.Halfway:
		cause = state.StoppedForUpgrade
	case r.Restore.Unsettled:
		cause = "it is stopped for a restore"
	default:
		return "it does not answer, and may have jobs"
	}
	if r.Storage.IsShared() {
		return cause + ", and may have jobs; a unit that you add takes them over, if package-source gives it Slurm " + r.StateVersion
	}
	return cause + ", and may have jobs; " + r.howToKeepQueue()
}

func (r *removal) howToKeepQueue() string {
	if r.Storage.IsShared() {
		return "the queue stays on the shared storage"
	}
	// A new backup would lack the holds that the restore has yet to place.
	if r.Restore.Unsettled {
		made := r.Restore.Backup.UTC().Format(time.RFC3339)
		return "to keep the queue, copy away all of " + backup.Dir + ", and the backup of " + made + " that was being restored"
	}
	return "to keep the queue, first run `sudo " + service.Program + " backup` here, and copy that away"
}

func (r *removal) howToPassState() string {
	if r.Storage.IsShared() {
		return r.whyNoTakeover()
	}
	lack := "it lacks the state"
	if r.Slurm.Known {
		lack += ", with " + words.Count(len(awaitedJobs(r.Slurm.Jobs, false)), "job")
	}
	if r.Restore.Unsettled {
		return lack + "; " + r.howToKeepQueue()
	}
	return fmt.Sprintf("%s; first run `sudo %s backup` here, and restore that backup there", lack, service.Program)
}

func (r *removal) whyNoTakeover() string {
	for _, other := range r.Storage.Shared.Reports {
		if r.Goal.Stays(other.Unit) && slurm.CompareReleases(other.SlurmVersion, r.StateVersion) != 0 {
			return fmt.Sprintf("it has Slurm %s, and the state is of %s; add a unit with that release", other.SlurmVersion, r.StateVersion)
		}
	}
	for _, other := range r.Storage.Shared.Reports {
		if r.Goal.Stays(other.Unit) && other.Problem == state.StoppedForUpgrade {
			return howToEndUpgrade(other.Unit)
		}
	}
	return "it is not ready to take over; see its status"
}

// howToEndUpgrade names the action, since the plugin's upgrade refuses to run while a controller is being removed.
func howToEndUpgrade(standby string) string {
	return fmt.Sprintf("%s; `juju run %s upgrade-slurm step=finish` lets it take over", state.StoppedForUpgrade, standby)
}
