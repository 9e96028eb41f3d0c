package why

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The topics of the obstacles that hold in every partition.
const (
	aboutHold       topic = "hold"
	aboutBeginTime  topic = "begin time"
	aboutThrottle   topic = "throttle"
	aboutLicenses   topic = "licences"
	aboutDependency topic = "dependency"
)

// holdObstacles explains a priority of 0, which is how Slurm holds a job.
func (j *judge) holdObstacles(job *slurm.JobDetail) []obstacle {
	if job.Priority != 0 {
		return nil
	}
	releaseCommand := command("scontrol", "release", withComponents(job.Ref))
	release := remedy("release it, as root", releaseCommand)
	switch reason := readReason(job.Reason); {
	case job.Reason == slurm.ReasonBadConstraints:
		return []obstacle{j.strandedObstacle(job, release)}
	case job.Reason == slurm.ReasonHeldByUser:
		release = remedy("release it, as "+job.User+" or root", releaseCommand)
		return []obstacle{found(report.Never, aboutHold, "%s", reason.text).fixedBy(release)}
	case reason.topic == aboutLostReservation:
		release = remedy("let it run without the reservation, as root", updateJob(job, "reservationname="), releaseCommand)
		return []obstacle{found(report.Never, aboutLostReservation, "%s", reason.text).fixedBy(release)}
	case reason.topic == aboutHold:
		return []obstacle{found(report.Never, aboutHold, "%s", reason.text).fixedBy(release)}
	}
	return []obstacle{found(report.Never, aboutHold, "It is held. Slurm says %s.", quoted(job.Reason)).fixedBy(release)}
}

// strandedObstacle is for a job that Slurm has set aside. Muster tries it again when the nodes in service change.
func (j *judge) strandedObstacle(job *slurm.JobDetail, release report.Remedy) obstacle {
	const setAside = "Slurm has found no nodes that fit it, and has set it aside."
	isLeft := slices.ContainsFunc(j.Stranded, func(stranded slurm.Job) bool { return stranded.Number == job.Number })
	switch {
	case !isLeft:
		return found(report.Unknown, aboutHold, setAside+" Muster is about to try it again.")
	case j.expectsNodes(job):
		return found(report.Unknown, aboutHold, setAside+" Muster may try it again when more nodes are in service.").fixedBy(release)
	}
	release = remedy("once a node fits it, release it, as root", release.Commands...)
	return found(report.Never, aboutHold, setAside+" Muster does not try it again while the nodes stay as they are.").fixedBy(release)
}

func (j *judge) timeObstacles(job *slurm.JobDetail) (obstacles []obstacle) {
	switch {
	case !job.Eligible.After(j.Now):
	case job.Restarts > 0:
		obstacles = append(obstacles, found(report.Waits, aboutBeginTime, "It was requeued, and has a time before which it does not start again.").until(job.Eligible))
	default:
		obstacles = append(obstacles, found(report.Waits, aboutBeginTime, "It has asked not to begin yet.").until(job.Eligible))
	}
	if job.Reason != "JobArrayTaskLimit" {
		return obstacles
	}
	running := 0
	for _, task := range j.queue.byNumber[job.Ref.Number] {
		if task.State.Alive() {
			running++
		}
	}
	if running > 0 {
		obstacles = append(obstacles, found(report.Waits, aboutThrottle, "Its array may run only so many tasks at once, and has %d running.", running))
	}
	return obstacles
}

// licenseObstacles reads such as matlab:2,ansys. With | between them, one is enough.
func (j *judge) licenseObstacles(job *slurm.JobDetail) []obstacle {
	var each []verdict
	var all []obstacle
	for item := range strings.FieldsFuncSeq(job.Licenses, func(r rune) bool { return strings.ContainsRune(",;|", r) }) {
		obstacles := j.licenseObstacle(item)
		each = append(each, allOf(obstacles))
		all = append(all, obstacles...)
	}
	if len(each) > 0 && strings.Contains(job.Licenses, "|") {
		return anyOf(each).obstacles
	}
	return all
}

func (j *judge) licenseObstacle(item string) []obstacle {
	name, countText, _ := strings.Cut(strings.NewReplacer("=", ":", "*", ":").Replace(item), ":")
	count, err := strconv.Atoi(countText)
	if err != nil {
		count = 1
	}
	asked := words.Count(count, "licence") + " of " + shortened(name)
	pool, exists := j.Licenses[name]
	switch {
	case !exists:
		return []obstacle{found(report.Unknown, aboutLicenses, "It asks for %s, which slurmctld does not list.", asked)}
	case count > pool.Total && pool.Remote:
		return []obstacle{found(report.Never, aboutLicenses, "It asks for %s, and the cluster has %d.", asked, pool.Total).
			fixedBy(remedy("give the cluster more of them, with sacctmgr modify resource"))}
	case count > pool.Total:
		return []obstacle{found(report.Never, aboutLicenses, "It asks for %s, and the cluster has %d.", asked, pool.Total).
			fixedBy(j.editOption(j.Application, "slurm-conf-parameters", fmt.Sprintf("give Licenses %s:%d or more, in the option slurm-conf-parameters", name, count)))}
	case count > pool.Free:
		return []obstacle{found(report.Waits, aboutLicenses, "It asks for %s, and other jobs leave %d of the %d free.", asked, pool.Free, pool.Total)}
	}
	return nil
}
