package histories

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

// converge ends the faults, and has an operator see the jobs out until Slurm matches the model.
func (h *history) converge() {
	h.note("the faults stop")
	h.ambushes, h.BeforeOperation = nil, nil
	h.repairController()
	h.repairAccounting()
	if playsFamily(h.run.number, diskFamily.name) {
		h.makeRoom()
	}
	for _, m := range h.machines {
		h.reconnect(m)
	}
	h.endSessions(func(*session) bool { return true })
	if h.controllerRemoved {
		h.await("the controller does not leave", h.controllerDifference)
		return
	}
	h.await("a node that is not ready stays in service", h.unfitInService)

	h.note("the machines are cured, and the options put right")
	for _, m := range h.machines {
		h.cure(m)
	}
	h.setParameters(strings.TrimSuffix(h.parameters, badParameters))
	for _, app := range h.aliveApps() {
		if h.apps[app].mistyped {
			h.setMistyped(app, false)
		}
	}
	// An operator runs again an action that a fault has cut short.
	for _, unit := range h.admitted {
		h.Model.StartAction(unit, "node-configured", nil)
	}
	h.submit()
	h.await("the cluster does not converge", func() string { return cmp.Or(h.difference(), h.hangingCheck()) })

	// The last pass may leave a note for the next, such as that the timer can slow down.
	h.Advance(25 * time.Second)
	if writes := h.Writes(65 * time.Second); len(writes) > 0 {
		if writes = h.Writes(65 * time.Second); len(writes) > 0 {
			h.run.Fatalf("broken promise: further passes are not empty: %q", writes)
		}
	}
	if difference := h.difference(); difference != "" {
		h.run.Fatalf("the cluster does not stay converged: %s", difference)
	}
}

// await runs the cluster until there is nothing wrong.
func (h *history) await(failure string, wrong func() string) {
	for deadline := h.Now().Add(15 * time.Minute); ; {
		still := wrong()
		if still == "" {
			return
		}
		if h.Now().After(deadline) {
			h.run.Fatalf("broken promise: %s: %s", failure, still)
		}
		h.recoverController()
		h.releaseControllers()
		h.releaseStrays()
		h.finishUpgrade()
		h.convertDatabase()
		h.stopAutoscaling()
		h.removeNamesakes()
		h.seeJobsOut()
		h.reopen()
		h.Advance(10 * time.Second)
		h.check()
	}
}

// hangingCheck names a unit whose check began before the cure, and will yet fail.
func (h *history) hangingCheck() string {
	for _, unit := range h.units() {
		if h.Machine(unit).HangingChecks > 0 {
			return "a check still hangs on " + unit
		}
	}
	return ""
}

// unfitInService names a node that takes jobs although its machine cannot pass its checks.
func (h *history) unfitInService() string {
	for _, unit := range h.units() {
		m := h.Machine(unit)
		if m.Check == clustertest.Passes && !h.leaking[m] {
			continue
		}
		if node := h.Node(h.NodeOf(unit)); len(node.Partitions) > 0 && !downOrDrained(node) && m.Slurm.NodeName() == node.Name {
			return node.Name + " is " + node.StateText
		}
	}
	return ""
}

// seeJobsOut lets running jobs finish, and frees the others. It cancels only those that could never run.
func (h *history) seeJobsOut() {
	jobs := h.Slurm.Jobs()
	for _, job := range jobs {
		switch {
		case job.State == slurm.Running:
			h.Slurm.Finish(job.ID)
		case job.State == slurm.Suspended:
			_ = h.ByHand("scontrol", "resume", job.ID)
		case job.State != slurm.Pending:
		// A controller that is being removed lets no node in.
		case !h.couldRun(job, jobs) || h.Model.Unit(h.primary).Life() == jujutest.Dying:
			h.cancel(job)
		case isHeld(job):
			h.release(job.ID)
		}
	}
	// The processes of a job that Slurm has lost track of end too.
	for _, unit := range h.units() {
		for _, step := range h.Machine(unit).Slurm.Steps() {
			h.Slurm.Finish(strconv.Itoa(int(step.Job)))
		}
	}
	for _, reservation := range h.Slurm.Reservations() {
		_ = h.ByHand("scontrol", "delete", "ReservationName="+reservation.Name)
	}
}

func isHeld(job slurm.Job) bool {
	return job.Reason == slurm.ReasonHeldByAdmin || job.Reason == slurm.ReasonHeldByUser
}

// reopen does what Muster leaves to an operator, because it cannot tell that the operator did not do it.
func (h *history) reopen() {
	// Without the ledger nothing tells who closed a partition.
	for _, partition := range h.Slurm.Partitions() {
		switch named := h.lostLedger && strings.Contains(h.Status(h.primary), "partition "+partition.Name+" is "); {
		case named && !h.paused[partition.Name]:
			_ = h.ByHand("scontrol", "update", "partitionname="+partition.Name, "state=UP")
		case named && partition.State == slurm.PartitionInactive && h.related(partition.Name):
			_ = h.ByHand("scontrol", "update", "partitionname="+partition.Name, "state=DOWN")
		}
	}
	// A rollback can bring back a drain that the operator has lifted, or keep one that the checker has let go.
	for _, node := range h.Slurm.Nodes() {
		if h.doubted[node.Name] && !h.DrainedByOperator(node.Name) && downOrDrained(node) && hasOperatorsReason(node) && h.isIdle(h.primary) {
			h.act(h.primary, "resume", values{"nodename": node.Name})
		}
	}
	// A node that Slurm takes out before a pass has seen it resumed still shows the operator's words.
	for _, node := range h.Slurm.Nodes() {
		if h.resumed[node.Name] && downOrDrained(node) && h.keptWords(node) {
			_ = h.ByHand("scontrol", "update", "nodename="+node.Name, "state=resume")
		}
	}
}

// keptWords reports that a node has an operator's old reason, which no pass has noted as old.
func (h *history) keptWords(node slurm.Node) bool {
	if !hasOperatorsReason(node) || h.DrainedByOperator(node.Name) {
		return false
	}
	var ledger struct {
		Nodes map[string]struct{ Stale *struct{} }
	}
	_ = json.Unmarshal([]byte(h.Machine(h.primary).ReadFile(h.ledgerPath())), &ledger)
	return ledger.Nodes[node.Name].Stale == nil
}

func hasOperatorsReason(node slurm.Node) bool {
	return strings.HasPrefix(node.Reason, reasonByHand) || strings.HasPrefix(node.Reason, reasonByAction)
}
