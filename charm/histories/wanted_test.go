package histories

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// wantedNodes lists the nodes that the model asks for.
func (h *history) wantedNodes() (nodes []string) {
	for _, unit := range h.units() {
		if h.isWanted(unit) {
			nodes = append(nodes, h.NodeOf(unit))
		}
	}
	slices.SortFunc(nodes, hostlist.Compare)
	return nodes
}

func (h *history) isWanted(unit string) bool {
	return h.Model.Unit(unit).Life() == jujutest.Alive && h.related(appOf(unit))
}

func (h *history) shouldServe(node string) bool {
	return h.Configured(node) && !h.maintenance[node] && !h.DrainedByOperator(node)
}

// couldRun reports whether the cluster that the model asks for has room for a pending job.
func (h *history) couldRun(job slurm.Job, all []slurm.Job) bool {
	if job.HetLeader == 0 {
		count, _ := strconv.Atoi(job.NodeCount)
		return slices.ContainsFunc(job.Partitions, func(partition string) bool { return len(h.nodesFor(job, partition)) >= count })
	}
	// Each of the two components takes a node of its own, the first one first.
	var taken string
	for _, component := range all {
		if component.HetLeader != job.HetLeader {
			continue
		}
		var nodes []string
		for _, partition := range component.Partitions {
			nodes = append(nodes, h.nodesFor(component, partition)...)
		}
		if nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == taken }); len(nodes) == 0 {
			return false
		}
		taken = nodes[0]
	}
	return true
}

// nodesFor lists the wanted nodes of a partition on which a job could run. It is empty unless the node
// that the job requires is among them, which then comes first.
func (h *history) nodesFor(job slurm.Job, partition string) (nodes []string) {
	if state := h.Partition(partition).State; state != slurm.PartitionUp && state != slurm.PartitionDrain {
		return nil
	}
	for _, name := range h.wantedNodes() {
		const reserved = 1024
		fits := !h.largeJobs[job.ID] || h.Node(name).RealMemory-reserved >= largeJobMemory
		if h.shouldServe(name) && fits && (partition == "site" || partition == path.Dir(h.UnitOf(name))) {
			nodes = append(nodes, name)
		}
	}
	if job.RequiredNodes == "" {
		return nodes
	}
	at := slices.Index(nodes, job.RequiredNodes)
	if at < 0 {
		return nil
	}
	nodes[0], nodes[at] = nodes[at], nodes[0]
	return nodes
}

// difference says how Slurm and the units differ from what the model asks for.
func (h *history) difference() string {
	for _, differs := range []func() string{h.controllerDifference, h.clientDifference, h.unitDifference, h.layoutDifference, h.serviceDifference, h.jobDifference, h.recordDifference, h.upgradeDifference} {
		if difference := differs(); difference != "" {
			return difference
		}
	}
	if status := h.controllerStatus(); !strings.HasPrefix(status, "active") && !h.awaitsOperator() {
		return "the controller is " + status
	}
	return ""
}

// controllerStatus returns the primary's status, or its application's if that is blocked for it.
func (h *history) controllerStatus() string {
	if h.controllerRemoved {
		return h.Status(h.primary)
	}
	if status := h.ControllerStatus(); strings.HasPrefix(status, "blocked") {
		return status
	}
	return h.Status(h.primary)
}

// awaitsOperator reports that the controller is blocked for a node that nobody has configured, as it should be.
func (h *history) awaitsOperator() bool {
	unconfigured := slices.ContainsFunc(h.wantedNodes(), func(node string) bool { return !h.Configured(node) })
	return unconfigured && strings.HasPrefix(h.controllerStatus(), fmt.Sprintf("blocked: %d node", len(h.wantedNodes())))
}

func (h *history) unitDifference() string {
	for _, unit := range h.units() {
		if h.Model.Unit(unit).Life() != jujutest.Alive {
			return unit + " has not gone"
		}
		// After a rotation an unrelated unit cannot learn that its node has gone.
		m := h.Machine(unit)
		if !h.related(appOf(unit)) && !h.isStray(unit) && (m.System.Starting("slurmd") || m.System.Running("slurmd") && m.Slurm.NodeName() == h.NodeOf(unit) && m.Ping() == nil) {
			return unit + " is unrelated, and has not stopped slurmd"
		}
	}
	return ""
}

func (h *history) layoutDifference() string {
	var wanted []string
	for _, app := range h.computeApps() {
		// Only a unit can publish a partition, so an application without any may have none.
		if h.related(app) && (len(h.Model.Units(app)) > 0 || h.Partition(app).Name != "") {
			wanted = append(wanted, app)
		}
	}
	if strings.Contains(h.parameters, sitePartition) {
		wanted = append(wanted, "site")
	}
	for _, partition := range h.Slurm.Partitions() {
		paused := h.paused[partition.Name]
		stopped := partition.State == slurm.PartitionDown && (paused || h.mayBePaused[partition.Name]) || h.lostLedger && paused
		if partition.State != slurm.PartitionUp && !stopped {
			return fmt.Sprintf("partition %s is %s", partition.Name, partition.State)
		}
		if paused && partition.State == slurm.PartitionDown && !h.pausedInFile(partition.Name) {
			return fmt.Sprintf("partition %s would open at a restart", partition.Name)
		}
	}
	if have := slices.Sorted(slices.Values(h.partitionNames())); !slices.Equal(have, wanted) || !slices.Equal(h.NodeNames(), h.wantedNodes()) {
		return fmt.Sprintf("Slurm has %v in %v, not %v in %v", h.NodeNames(), have, h.wantedNodes(), wanted)
	}
	return ""
}

func (h *history) serviceDifference() string {
	for _, node := range h.Slurm.Nodes() {
		if difference := h.nodeDifference(node); difference != "" {
			return fmt.Sprintf("%s is %s (%s) and %s", node.Name, node.StateText, node.Reason, difference)
		}
	}
	return ""
}

func (h *history) nodeDifference(node slurm.Node) string {
	unit := h.UnitOf(node.Name)
	if unit == "" || !h.isWanted(unit) {
		return "still on a machine that has left"
	}
	bag := h.Model.Relation(controllerApp, appOf(unit)).Data(unit)
	published, out := bag["parameters"]+" ", downOrDrained(node)
	_, outForMuster := membership.CauseOf(node.Reason)
	switch {
	case !slices.Contains(node.Partitions, appOf(unit)):
		return "outside its partition"
	case !strings.Contains(published, fmt.Sprintf("CPUs=%d ", node.CPUs)) || !strings.Contains(published, fmt.Sprintf("RealMemory=%d ", node.RealMemory)):
		return "not yet " + published
	case !h.Machine(unit).System.Running("slurmd"):
		// Slurm takes a while to miss it.
		return "without its slurmd"
	case node.Flags.HasAny(slurm.FlagNotResponding|slurm.FlagInvalidRegistration|slurm.FlagCompleting) || node.State == slurm.NodeUnknown:
		return "not registered"
	case bag["health"] != string(slurmd.Healthy):
		return "not yet known to be healthy"
	case h.DrainedByOperator(node.Name):
	case out && !outForMuster:
		return "out of service for no cause of Muster's"
	case out && h.shouldServe(node.Name):
		return "should be in service"
	case !out && !h.Configured(node.Name):
		return "should be out of service"
	}
	return ""
}

func (h *history) jobDifference() string {
	for _, job := range h.Slurm.Jobs() {
		if job.State.Stage() != slurm.StageFinished {
			return fmt.Sprintf("job %s could run to its end, and is %s (%s)", job.ID, job.State, job.Reason)
		}
	}
	return ""
}
