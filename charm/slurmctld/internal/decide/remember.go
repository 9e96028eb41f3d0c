package decide

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// maxDrainReasons keeps the databag small. The nodes of further reasons share otherReason.
const (
	maxDrainReasons = 200
	otherReason     = "drained before the controller was replaced"
)

// remember keeps in Juju what must outlive the state. c is nil unless this unit has planned the cluster.
func remember(w *pass.World, d *pass.Decision, c *cluster) {
	const why = "job ids and your drains must outlive the state"
	remembered := w.Peers.Remembered
	if c != nil && w.Slurm.Known {
		remembered = pass.Remembered{
			Unit:      w.Unit.Name,
			NextJobID: w.Slurm.NextJobID / pass.JobIDBlock * pass.JobIDBlock,
			Drains:    operatorDrains(c),
			Related:   c.compute.state.Related,
		}
		d.Publish = append(d.Publish, pass.Remember{Why: why, Remembered: remembered})
	}
	if w.Unit.Leader && remembered.Unit != "" {
		d.Publish = append(d.Publish, pass.Remember{Why: why, Remembered: remembered, ForApplication: true})
	}
}

func operatorDrains(c *cluster) map[string]string {
	reasons := c.plan.Ledger.KeptDrains()
	for i := range c.plan.Nodes {
		switch node := &c.plan.Nodes[i]; {
		case node.OutBy == membership.ByOperator && node.Seen != nil:
			reasons[node.Name] = node.Seen.Reason
		case node.Maintenance && reasons[node.Name] == "":
			reasons[node.Name] = membership.CauseMaintenance.Reason(node.Tag)
		}
	}
	nodes := map[string][]string{}
	for _, name := range slices.SortedFunc(maps.Keys(reasons), hostlist.Compare) {
		reason := reasons[name]
		if reason == "" || nodes[reason] == nil && len(nodes) >= maxDrainReasons {
			reason = otherReason
		}
		nodes[reason] = append(nodes[reason], name)
	}
	if len(nodes) == 0 {
		return nil
	}
	drains := map[string]string{}
	for reason, names := range nodes {
		drains[reason] = hostlist.Compress(names)
	}
	return drains
}

// drainsInJuju gives the reason for each node that an operator had drained under an earlier primary.
func drainsInJuju(w *pass.World) map[string]string {
	remembered := w.Peers.Remembered
	drains := map[string]string{}
	for _, reason := range slices.Sorted(maps.Keys(remembered.Drains)) {
		names, _ := hostlist.Expand(remembered.Drains[reason])
		for _, name := range names {
			drains[name] = reason
		}
	}
	return drains
}

// raiseJobIDs is for a start from a state that may be behind what Juju remembers.
func raiseJobIDs(w *pass.World, d *pass.Decision) {
	remembered := w.Peers.Remembered
	if w.Slurm.Known || remembered.Unit == "" {
		return
	}
	if remembered.Unit != w.Unit.Name || !w.Disk.HasJobState || w.Disk.NextJobID < remembered.NextJobID {
		floor := remembered.NextJobID + pass.JobIDBlock + pass.JobIDMargin
		d.Steps = append(d.Steps, pass.RaiseJobIDs{Why: "the state may lack job ids that were given out", Floor: floor})
	}
}

// startingLedger is the one on disk. A primary without any state starts from the drains that Juju remembers.
func startingLedger(w *pass.World) membership.Ledger {
	ledger := w.Disk.Ledger.Ledger
	if !ledger.Missing() || w.Disk.HasJobState || len(w.Peers.Remembered.Drains) == 0 {
		return ledger
	}
	ledger = membership.Plan(membership.Desired{}, w.Slurm.Observed, ledger, w.Now).Ledger
	for node, reason := range drainsInJuju(w) {
		ledger.KeepDrain(node, reason, w.Now)
	}
	return ledger
}
