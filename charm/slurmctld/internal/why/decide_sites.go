package why

import (
	"cmp"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// readiness says what it takes for a node to run a job. Each needs more than the one before.
type readiness int

const (
	ready readiness = iota
	// returning nodes come into service by themselves.
	returning
	// uncertain nodes come back if their fault passes.
	uncertain
	// withheld nodes come back when somebody says so.
	withheld
	// gone nodes do not come back.
	gone
)

// wayBack is the set of commands that end a node's absence. The node needs each of them.
type wayBack int

const (
	byNodeConfigured wayBack = 1 << iota
	byEndOfMaintenance
	byResume
	byDeletingReservation
)

// standing is whether a node takes jobs, and if not, why. Nodes that stand alike are named together.
type standing struct {
	readiness readiness
	// why follows the nodes' names, in brackets.
	why     string
	until   time.Time
	wayBack wayBack
	// reservation is the one that byDeletingReservation means.
	reservation string
	// admits is the length of a job that the reservation would let in, or 0.
	admits time.Duration
}

// site is a node as a place for a job.
type site struct {
	*slurm.NodeOffer
	standing
	unit, application string
	isSpare           bool
	// isChanging is set if what the node offers is about to change.
	isChanging bool
	// isScalingDown is set if an autoscaler has drained the node.
	isScalingDown bool
}

func sitesByPartition(offers []slurm.NodeOffer, c Cluster) map[string][]site {
	statuses := make(map[string]*membership.NodeStatus, len(c.Nodes))
	for i := range c.Nodes {
		statuses[c.Nodes[i].Name] = &c.Nodes[i]
	}
	sites := map[string][]site{}
	for i := range offers {
		offer := &offers[i]
		s := site{NodeOffer: offer, isSpare: membership.IsSpare(offer.Name)}
		status := statuses[offer.Name]
		s.standing = standingOf(offer, status)
		if status != nil {
			s.unit = status.Unit
			s.application = status.Partition
			s.isChanging = status.Cause == membership.CauseChanging
			s.isScalingDown = status.Maintenance && status.Tag == report.TagAutoscale
		}
		for _, partition := range offer.Partitions {
			sites[partition] = append(sites[partition], s)
		}
	}
	return sites
}

// standingOf is the one table of who brings a node back. The first case that matches decides.
func standingOf(offer *slurm.NodeOffer, status *membership.NodeStatus) standing {
	switch {
	case membership.IsSpare(offer.Name):
		return standing{readiness: returning, why: "nodes that the autoscaler adds when jobs need them"}
	case status == nil || status.Seen == nil:
		return standing{readiness: uncertain, why: "new to Muster"}
	case status.Phase.Leaving() || status.Maintenance && report.IsRemovalTag(status.Tag):
		return standing{readiness: gone, why: "leaving the cluster"}
	case status.Seen.State == slurm.NodeFuture:
		return standing{readiness: gone, why: "defined only for the future"}
	}
	operators := operatorsStanding(offer, status)
	musters := mustersStanding(status)
	// Both must let the node go.
	switch {
	case operators.readiness == withheld && musters.readiness == withheld:
		return bothOf(operators, musters)
	case operators.readiness >= musters.readiness:
		return operators
	}
	return musters
}

func bothOf(a, b standing) standing {
	return standing{readiness: withheld, why: a.why + ", and " + b.why, wayBack: a.wayBack | b.wayBack}
}

func operatorsStanding(offer *slurm.NodeOffer, status *membership.NodeStatus) standing {
	why := "out of service for " + quoted(status.Seen.Reason)
	switch {
	case status.Seen.Flags.HasAny(slurm.FlagRebootRequested | slurm.FlagRebootIssued):
		return standing{readiness: uncertain, why: "being rebooted"}
	case status.OutBy != membership.ByOperator:
		return standing{}
	case !offer.ResumeAfter.IsZero():
		return standing{readiness: returning, why: why, until: offer.ResumeAfter}
	}
	return standing{readiness: withheld, why: why, wayBack: byResume}
}

func mustersStanding(status *membership.NodeStatus) standing {
	// A roll and an autoscaler end their own maintenance.
	step, _ := report.ParseRollTag(status.Tag)
	isPassing := status.Tag == report.TagAutoscale || step == report.RollDraining || step == report.RollActing
	unconfigured := standing{readiness: withheld, why: "waiting for node-configured", wayBack: byNodeConfigured}
	switch {
	case status.Maintenance && !isPassing && status.Unconfigured:
		return bothOf(unconfigured, inMaintenance(status.Tag))
	case status.Unconfigured:
		return unconfigured
	case status.Maintenance && !isPassing:
		return inMaintenance(status.Tag)
	case status.Undecided && status.OutBy != "" && status.OutBy != membership.ByOperator:
		return standing{readiness: uncertain, why: "left out of service until Muster can account for their units"}
	case status.Maintenance && status.Tag == report.TagAutoscale:
		return standing{readiness: returning, why: "drained by the autoscaler, which keeps a node that a job needs"}
	case status.Maintenance:
		return standing{readiness: returning, why: "in a roll, which puts them back unless it is stopped"}
	case status.Cause == membership.CauseHealth:
		return standing{readiness: uncertain, why: "drained until a health check passes, " + quoted(status.Unhealthy)}
	case status.Seen.Flags.HasAny(slurm.FlagInvalidRegistration):
		return standing{readiness: uncertain, why: "refused by Slurm for " + quoted(status.Seen.Reason)}
	case !status.Responding:
		return standing{readiness: uncertain, why: "not responding"}
	case status.Cause == membership.CauseChanging:
		return standing{readiness: returning, why: "drained until their new settings are in force"}
	case status.Cause != "" || status.OutBy != "" && status.OutBy != membership.ByOperator:
		return standing{readiness: returning, why: "about to enter service"}
	}
	return standing{}
}

// inMaintenance gives the tag, since whoever ends the maintenance must know what it was for.
func inMaintenance(tag string) standing {
	s := standing{readiness: withheld, why: "in maintenance", wayBack: byEndOfMaintenance}
	step, _ := report.ParseRollTag(tag)
	switch {
	case step == report.RollFailed:
		s.why += " since a roll failed there"
	case tag != "":
		s.why += " for " + quoted(tag)
	}
	return s
}

// worseOf returns the standing that takes more to overcome, or else the one that lasts longer.
func worseOf(a, b standing) standing {
	if cmp.Or(cmp.Compare(a.readiness, b.readiness), a.until.Compare(b.until)) >= 0 {
		return a
	}
	return b
}

// expectsNodes reports whether a node may yet enter service in one of the job's partitions, unaided.
func (j *judge) expectsNodes(job *slurm.JobDetail) bool {
	for _, partition := range job.Partitions {
		for _, s := range j.sites[partition] {
			if s.readiness == returning || s.readiness == uncertain {
				return true
			}
		}
		if len(j.joining(partition)) > 0 {
			return true
		}
	}
	return false
}

// joining returns the units that are on their way into a partition.
func (j *judge) joining(partition string) (units []string) {
	serves := map[string]bool{partition: true}
	for _, s := range j.sites[partition] {
		serves[s.application] = true
	}
	for _, unit := range j.Joining {
		if application, _, _ := strings.Cut(unit, "/"); serves[application] {
			units = append(units, unit)
		}
	}
	for i := range j.Nodes {
		node := &j.Nodes[i]
		if serves[node.Partition] && node.Phase == membership.PhaseNew && (node.Seen == nil || len(node.Seen.Partitions) == 0) {
			units = append(units, node.Unit)
		}
	}
	return units
}

// usableNodes adds the nodes of a job's partitions that need nobody's action.
func (j *judge) usableNodes(job *slurm.JobDetail, usable map[string]bool) map[string]bool {
	for _, partition := range job.Partitions {
		for _, s := range j.sites[partition] {
			if s.readiness < withheld {
				usable[s.Name] = true
			}
		}
	}
	return usable
}
