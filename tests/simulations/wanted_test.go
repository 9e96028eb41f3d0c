package simulations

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
func (sim *simulation) wantedNodes() (nodes []string) {
	for _, unit := range sim.units() {
		if sim.isWanted(unit) {
			nodes = append(nodes, sim.NodeOf(unit))
		}
	}
	slices.SortFunc(nodes, hostlist.Compare)
	return nodes
}

func (sim *simulation) isWanted(unit string) bool {
	return sim.Model.Unit(unit).Life() == jujutest.Alive && sim.related(appOf(unit))
}

func (sim *simulation) shouldServe(node string) bool {
	return sim.Configured(node) && !sim.maintenance[node] && !sim.DrainedByOperator(node)
}

// couldRun reports whether the cluster that the model asks for has room for a pending job.
func (sim *simulation) couldRun(job slurm.Job, all []slurm.Job) bool {
	if job.HetLeader == 0 {
		count, _ := strconv.Atoi(job.NodeCount)
		return slices.ContainsFunc(job.Partitions, func(partition string) bool { return len(sim.nodesFor(job, partition)) >= count })
	}
	// Each of the two components takes a node of its own, the first one first.
	var taken string
	for _, component := range all {
		if component.HetLeader != job.HetLeader {
			continue
		}
		var nodes []string
		for _, partition := range component.Partitions {
			nodes = append(nodes, sim.nodesFor(component, partition)...)
		}
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return node == taken })
		if len(nodes) == 0 {
			return false
		}
		taken = nodes[0]
	}
	return true
}

// nodesFor lists the wanted nodes of a partition on which a job could run. It is empty unless the node
// that the job requires is among them, which then comes first.
func (sim *simulation) nodesFor(job slurm.Job, partition string) (nodes []string) {
	if state := sim.Partition(partition).State; state != slurm.PartitionUp && state != slurm.PartitionDrain {
		return nil
	}
	for _, name := range sim.wantedNodes() {
		const reserved = 1024
		fits := !sim.largeJobs[job.ID] || sim.Node(name).RealMemory-reserved >= largeJobMemory
		if sim.shouldServe(name) && fits && (partition == "site" || partition == path.Dir(sim.UnitOf(name))) {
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
func (sim *simulation) difference() string {
	checks := []func() string{
		sim.controllerDifference, sim.clientDifference, sim.unitDifference, sim.layoutDifference,
		sim.serviceDifference, sim.jobDifference, sim.recordDifference, sim.upgradeDifference, sim.accountsDifference,
	}
	for _, differs := range checks {
		if difference := differs(); difference != "" {
			return difference
		}
	}
	if status := sim.controllerStatus(); !strings.HasPrefix(status, "active") && !sim.awaitsOperator() {
		return "the controller is " + status
	}
	return ""
}

// controllerStatus returns the primary's status, or its application's if that is blocked for it.
func (sim *simulation) controllerStatus() string {
	if sim.controllerRemoved {
		return sim.Status(sim.primary)
	}
	if status := sim.ControllerStatus(); strings.HasPrefix(status, "blocked") {
		return status
	}
	return sim.Status(sim.primary)
}

// awaitsOperator reports whether the controller is blocked for a node that nobody has configured, as it should be.
func (sim *simulation) awaitsOperator() bool {
	unconfigured := slices.ContainsFunc(sim.wantedNodes(), func(node string) bool { return !sim.Configured(node) })
	return unconfigured && strings.HasPrefix(sim.controllerStatus(), fmt.Sprintf("blocked: %d node", len(sim.wantedNodes())))
}

func (sim *simulation) unitDifference() string {
	for _, unit := range sim.units() {
		if sim.Model.Unit(unit).Life() != jujutest.Alive {
			return unit + " has not gone"
		}
		// After a rotation an unrelated unit cannot learn that its node has gone.
		m := sim.Machine(unit)
		if !sim.related(appOf(unit)) && !sim.isStray(unit) && (m.System.Starting("slurmd") || m.System.Running("slurmd") && m.Slurm.NodeName() == sim.NodeOf(unit) && m.Ping() == nil) {
			return unit + " is unrelated, and has not stopped slurmd"
		}
	}
	return ""
}

func (sim *simulation) layoutDifference() string {
	var wanted []string
	for _, app := range sim.computeApps() {
		// Only a unit can publish a partition, so an application without any may have none.
		if sim.related(app) && (len(sim.Model.Units(app)) > 0 || sim.Partition(app).Name != "") {
			wanted = append(wanted, app)
		}
	}
	if strings.Contains(sim.parameters, sitePartition) {
		wanted = append(wanted, "site")
	}
	for _, partition := range sim.Slurm.Partitions() {
		paused := sim.paused[partition.Name]
		stopped := partition.State == slurm.PartitionDown && (paused || sim.mayBePaused[partition.Name]) || sim.lostLedger && paused
		if partition.State != slurm.PartitionUp && !stopped {
			return fmt.Sprintf("partition %s is %s", partition.Name, partition.State)
		}
		if paused && partition.State == slurm.PartitionDown && !sim.pausedInFile(partition.Name) {
			return fmt.Sprintf("partition %s would open at a restart", partition.Name)
		}
	}
	if have := slices.Sorted(slices.Values(sim.partitionNames())); !slices.Equal(have, wanted) || !slices.Equal(sim.NodeNames(), sim.wantedNodes()) {
		return fmt.Sprintf("Slurm has %v in %v, not %v in %v", sim.NodeNames(), have, sim.wantedNodes(), wanted)
	}
	return ""
}

func (sim *simulation) serviceDifference() string {
	for _, node := range sim.Slurm.Nodes() {
		if difference := sim.nodeDifference(node); difference != "" {
			return fmt.Sprintf("%s is %s (%s) and %s", node.Name, node.StateText, node.Reason, difference)
		}
	}
	return ""
}

func (sim *simulation) nodeDifference(node slurm.Node) string {
	unit := sim.UnitOf(node.Name)
	if unit == "" || !sim.isWanted(unit) {
		return "still on a machine that has left"
	}
	bag := sim.Model.Relation(controllerApp, appOf(unit)).Data(unit)
	published := bag["parameters"] + " "
	out := downOrDrained(node)
	_, outForMuster := membership.CauseOf(node.Reason)
	switch {
	case !slices.Contains(node.Partitions, appOf(unit)):
		return "outside its partition"
	case !strings.Contains(published, fmt.Sprintf("CPUs=%d ", node.CPUs)) || !strings.Contains(published, fmt.Sprintf("RealMemory=%d ", node.RealMemory)):
		return "not yet " + published
	case !sim.Machine(unit).System.Running("slurmd"):
		// Slurm takes a while to miss it.
		return "without its slurmd"
	case node.Flags.HasAny(slurm.FlagNotResponding|slurm.FlagInvalidRegistration|slurm.FlagCompleting) || node.State == slurm.NodeUnknown:
		return "not registered"
	case bag["health"] != string(slurmd.Healthy):
		return "not yet known to be healthy"
	case sim.DrainedByOperator(node.Name):
	case out && !outForMuster:
		return "out of service for no cause of Muster's"
	case out && sim.shouldServe(node.Name):
		return "should be in service"
	case !out && !sim.Configured(node.Name):
		return "should be out of service"
	}
	return ""
}

func (sim *simulation) jobDifference() string {
	for _, job := range sim.Slurm.Jobs() {
		if job.State.Stage() != slurm.StageFinished {
			return fmt.Sprintf("job %s could run to its end, and is %s (%s)", job.ID, job.State, job.Reason)
		}
	}
	return ""
}
