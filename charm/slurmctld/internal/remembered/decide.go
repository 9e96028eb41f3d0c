// Package remembered keeps in Juju what must outlive the controller's state: the next job id, and the operators' drains.
package remembered

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// maxDrainReasons keeps the databag small. The nodes of further reasons share otherReason.
const (
	maxDrainReasons = 200
	otherReason     = "drained before the controller was replaced"
)

// Facts is what Juju remembers so far, and the state beside it.
type Facts struct {
	Now        time.Time
	Unit       model.Unit
	Remembered peers.Remembered
	Slurm      *live.Slurm
	Disk       *state.Disk
	// SavedNextJobID is the id in the saved state. It is 0 if that could not be read, which only skips some ids.
	SavedNextJobID uint32
}

// Update has the primary remember what it sees now. related is set once the cluster has had a compute relation.
func Update(f Facts, planned *membership.Result, related bool) step.Plan {
	var plan step.Plan
	if f.Slurm.Known {
		f.Remembered = peers.Remembered{
			Unit:      f.Unit.Name,
			NextJobID: f.Slurm.NextJobID / state.JobIDBlock * state.JobIDBlock,
			Drains:    operatorDrains(planned),
			Related:   related,
		}
		plan.Finally(Remember{Remembered: f.Remembered})
	}
	plan.Add(CopyToApplication(f))
	return plan
}

// CopyToApplication has the leader put the primary's copy where it outlives every unit.
func CopyToApplication(f Facts) step.Plan {
	var plan step.Plan
	if f.Unit.Leader && f.Remembered.Unit != "" {
		plan.Finally(Remember{Remembered: f.Remembered, ForApplication: true})
	}
	return plan
}

// operatorDrains gives a hostlist for each reason.
func operatorDrains(planned *membership.Result) map[string]string {
	reasons := planned.Ledger.KeptDrains()
	for i := range planned.Nodes {
		node := &planned.Nodes[i]
		switch {
		case node.OutBy == membership.ByOperator && node.Seen != nil:
			reasons[node.Name] = node.Seen.Reason
		case node.Maintenance && reasons[node.Name] == "":
			reasons[node.Name] = membership.CauseMaintenance.Reason(node.Tag)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	byReason := map[string][]string{}
	for _, name := range slices.SortedFunc(maps.Keys(reasons), hostlist.Compare) {
		reason := reasons[name]
		if reason == "" || byReason[reason] == nil && len(byReason) >= maxDrainReasons {
			reason = otherReason
		}
		byReason[reason] = append(byReason[reason], name)
	}
	drains := map[string]string{}
	for reason, names := range byReason {
		drains[reason] = hostlist.Compress(names)
	}
	return drains
}

// RaiseJobIDs comes before a start from a state that may be behind what Juju remembers.
func RaiseJobIDs(f Facts) step.Plan {
	known := f.Remembered
	isCurrent := known.Unit == f.Unit.Name && f.Disk.Saved.HasJobs && f.SavedNextJobID >= known.NextJobID
	if f.Slurm.Known || known.Unit == "" || isCurrent {
		return step.Plan{}
	}
	return step.Of(SkipJobIDs{Floor: known.NextJobID + state.JobIDBlock + state.JobIDMargin})
}

// StartingLedger returns the ledger on disk. A primary without any state starts from the drains that Juju remembers.
func StartingLedger(f Facts) membership.Ledger {
	ledger := f.Disk.Ledger.Ledger
	if !ledger.Missing() || f.Disk.Saved.HasJobs || len(f.Remembered.Drains) == 0 {
		return ledger
	}
	ledger = membership.Plan(membership.Desired{}, f.Slurm.Observed, ledger, f.Now).Ledger
	for node, reason := range f.Remembered.DrainedNodes() {
		ledger.KeepDrain(node, reason, f.Now)
	}
	return ledger
}
