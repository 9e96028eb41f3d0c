package simulations

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// converge ends the faults, and acts as an operator until Slurm matches the model.
func (sim *simulation) converge() {
	sim.note("the faults stop")
	sim.ambushes = nil
	sim.BeforeOperation = nil
	sim.repairController()
	sim.repairAccounting()
	if playsFamily(sim.run.number, diskFamily.name) {
		sim.makeRoom()
	}
	for _, m := range sim.machines {
		sim.reconnect(m)
	}
	sim.endSessions(func(*session) bool { return true })
	if sim.controllerRemoved {
		sim.await("the controller does not leave", sim.controllerDifference)
		return
	}
	sim.await("a node that is not ready stays in service", sim.unfitInService)

	sim.note("the machines are cured, and the options put right")
	for _, m := range sim.machines {
		sim.cure(m)
	}
	sim.setParameters(strings.TrimSuffix(sim.parameters, badParameters))
	for _, app := range sim.aliveApps() {
		if sim.apps[app].mistyped {
			sim.setMistyped(app, false)
		}
	}
	sim.repairAccounts()
	// The operator repeats each node-configured, since a fault may have interrupted it.
	for _, unit := range sim.admitted {
		sim.Model.StartAction(unit, "node-configured", nil)
	}
	sim.submit()
	sim.await("the cluster does not converge", func() string { return cmp.Or(sim.difference(), sim.hangingCheck()) })

	sim.outlastRenewal()
	// The last pass may leave a note for the next, such as that the timer can slow down.
	sim.Advance(25 * time.Second)
	writes := sim.Writes(65 * time.Second)
	if len(writes) > 0 {
		writes = sim.Writes(65 * time.Second)
	}
	// Checks of the accounts come 5 minutes apart, so one may only now have recorded what the last jobs have spent.
	if slices.ContainsFunc(writes, savesAllocations) {
		writes = sim.Writes(65 * time.Second)
	}
	if len(writes) > 0 {
		sim.run.Fatalf("broken promise: further passes are not empty: %q", writes)
	}
	if difference := sim.difference(); difference != "" {
		sim.run.Fatalf("the cluster does not stay converged: %s", difference)
	}
	sim.probeAccounts()
}

// await runs the cluster, and does what Muster asks of an operator, until wrong returns "".
func (sim *simulation) await(failure string, wrong func() string) {
	deadline := sim.Now().Add(15 * time.Minute)
	for {
		still := wrong()
		if still == "" {
			return
		}
		if sim.Now().After(deadline) {
			sim.run.Fatalf("broken promise: %s: %s", failure, still)
		}
		sim.recoverController()
		sim.releaseControllers()
		sim.releaseStrays()
		sim.finishUpgrade()
		sim.convertDatabase()
		sim.stopAutoscaling()
		sim.removeNamesakes()
		sim.tendAccounts()
		sim.clearJobs()
		sim.reopen()
		sim.Advance(10 * time.Second)
		sim.check()
	}
}

// hangingCheck names a unit whose check began to hang before the machine was cured, and so has yet to fail.
func (sim *simulation) hangingCheck() string {
	for _, unit := range sim.units() {
		if sim.Machine(unit).HangingChecks > 0 {
			return "a check still hangs on " + unit
		}
	}
	return ""
}

// unfitInService names a node that takes jobs although its machine cannot pass its checks.
func (sim *simulation) unfitInService() string {
	for _, unit := range sim.units() {
		m := sim.Machine(unit)
		if m.Check == clustertest.Passes && !sim.leaking[m] {
			continue
		}
		if node := sim.Node(sim.NodeOf(unit)); len(node.Partitions) > 0 && !downOrDrained(node) && m.Slurm.NodeName() == node.Name {
			return node.Name + " is " + node.StateText
		}
	}
	return ""
}

// clearJobs lets running jobs finish, and resumes or releases the others. It cancels only the jobs that could never run.
func (sim *simulation) clearJobs() {
	jobs := sim.Slurm.Jobs()
	for _, job := range jobs {
		switch {
		case job.State == slurm.Running:
			sim.Slurm.Finish(job.ID)
		case job.State == slurm.Suspended:
			_ = sim.ByHand("scontrol", "resume", job.ID)
		case job.State != slurm.Pending:
		// A controller that is being removed lets no node in.
		case !sim.couldRun(job, jobs) || sim.Model.Unit(sim.primary).Life() == jujutest.Dying:
			sim.cancel(job)
		case isHeld(job):
			sim.release(job.ID)
		}
	}
	// The processes of a job that Slurm has lost track of end too.
	for _, unit := range sim.units() {
		for _, step := range sim.Machine(unit).Slurm.Steps() {
			sim.Slurm.Finish(strconv.Itoa(int(step.Job)))
		}
	}
	for _, reservation := range sim.Slurm.Reservations() {
		_ = sim.ByHand("scontrol", "delete", "ReservationName="+reservation.Name)
	}
}

func isHeld(job slurm.Job) bool {
	return job.Reason == slurm.ReasonHeldByAdmin || job.Reason == slurm.ReasonHeldByUser
}

// reopen undoes the closures and drains that Muster leaves alone because they might be an operator's.
func (sim *simulation) reopen() {
	// Without the ledger nothing tells who closed a partition.
	for _, partition := range sim.Slurm.Partitions() {
		switch named := sim.lostLedger && strings.Contains(sim.Status(sim.primary), "partition "+partition.Name+" is "); {
		case named && !sim.paused[partition.Name]:
			_ = sim.ByHand("scontrol", "update", "partitionname="+partition.Name, "state=UP")
		case named && partition.State == slurm.PartitionInactive && sim.related(partition.Name):
			_ = sim.ByHand("scontrol", "update", "partitionname="+partition.Name, "state=DOWN")
		}
	}
	// A rollback can bring back a drain that the operator has lifted, or keep a drain that the checker no longer tracks.
	for _, node := range sim.Slurm.Nodes() {
		if sim.mayBeDrained[node.Name] && !sim.DrainedByOperator(node.Name) && downOrDrained(node) && hasOperatorsReason(node) && sim.isIdle(sim.primary) {
			sim.act(sim.primary, "resume", values{"nodename": node.Name})
		}
	}
	// If Slurm takes a node out of service before a pass has seen its resume, the node still shows the operator's
	// reason.
	for _, node := range sim.Slurm.Nodes() {
		if sim.resumed[node.Name] && downOrDrained(node) && sim.hasStaleReason(node) {
			_ = sim.ByHand("scontrol", "update", "nodename="+node.Name, "state=resume")
		}
	}
}

// hasStaleReason reports whether a node shows an operator's old reason that the ledger has not marked as stale.
func (sim *simulation) hasStaleReason(node slurm.Node) bool {
	if !hasOperatorsReason(node) || sim.DrainedByOperator(node.Name) {
		return false
	}
	var ledger struct {
		Nodes map[string]struct{ Stale *struct{} }
	}
	_ = json.Unmarshal([]byte(sim.Machine(sim.primary).ReadFile(sim.ledgerPath())), &ledger)
	return ledger.Nodes[node.Name].Stale == nil
}

func hasOperatorsReason(node slurm.Node) bool {
	return strings.HasPrefix(node.Reason, reasonByHand) || strings.HasPrefix(node.Reason, reasonByAction)
}

func savesAllocations(write string) bool { return strings.Contains(write, "/muster-allocations.json") }
