package simulations

import (
	"path"
	"slices"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	reasonByHand   = "bad DIMM"
	reasonByAction = "new disk"
)

func (sim *simulation) slurmConf() []slurmconf.Params {
	records, _ := slurmconf.Parse(sim.Machine(sim.primary).ReadFile(paths.SlurmConf))
	return records
}

// writtenNodes lists the nodes that are both in Slurm and in slurm.conf. Moves name only these, since no charm can
// protect a node that is named between the change of the file and the reconfigure.
func (sim *simulation) writtenNodes() (names []string) {
	for _, record := range sim.slurmConf() {
		listed, _ := hostlist.Expand(record.Get("NodeName"))
		names = append(names, listed...)
	}
	return slices.DeleteFunc(sim.realNodes(), func(name string) bool { return !slices.Contains(names, name) })
}

func (sim *simulation) configureNode() {
	waiting := slices.DeleteFunc(sim.units(), func(unit string) bool { return sim.UnitIsConfigured(unit) && !slices.Contains(sim.admitted, unit) })
	withOneOf(sim, waiting, func(unit string) {
		sim.admitted = append(sim.admitted, unit)
		sim.act(unit, "node-configured", nil)
	})
}

func (sim *simulation) drainOrResume() {
	sim.restartTimers()
	withOneOf(sim, sim.writtenNodes(), func(node string) {
		defer sim.noteOrder(node)()
		switch {
		case !sim.DrainedByOperator(node):
			state := pick(sim, "drain", "drain", "down")
			err := sim.ByHand("scontrol", "update", "nodename="+node, "state="+state, "reason="+reasonByHand)
			sim.note("%s %s by hand: %v", state, node, err)
		case sim.Configured(node) && sim.oneIn(2):
			sim.resumed[node] = true
			err := sim.ByHand("scontrol", "update", "nodename="+node, "state=resume")
			sim.note("resume %s by hand: %v", node, err)
		default:
			sim.resumed[node] = true
			sim.act(sim.primary, "resume", values{"nodename": node})
		}
	})
}

// noteOrder records the time of an operator's drain or resume at its start and at its end, since a fault can come in
// between.
func (sim *simulation) noteOrder(node string) (end func()) {
	note := func() { sim.ordered[node] = sim.Now() }
	note()
	return note
}

func (sim *simulation) pausePartition() {
	withOneOf(sim, sim.Slurm.Partitions(), func(partition slurm.Partition) {
		state := map[slurm.PartitionState]string{slurm.PartitionUp: "DOWN", slurm.PartitionDown: "UP"}[partition.State]
		if state == "" {
			return
		}
		if err := sim.ByHand("scontrol", "update", "partitionname="+partition.Name, "state="+state); err != nil {
			return
		}
		sim.note("set partition %s %s by hand", partition.Name, state)
		sim.paused[partition.Name] = state == "DOWN"
		// The first release's ledger cannot tell an operator's reopening from a restart with an older file.
		sim.mayBePaused[partition.Name] = state == "UP" && sim.released == firstCommit && len(sim.unrefreshed) > 0
	})
}

func (sim *simulation) runAction() {
	withOneOf(sim, sim.writtenNodes(), func(node string) {
		switch sim.roll(5) {
		case 0:
			sim.restartTimers()
			for _, name := range sim.realNodes() {
				defer sim.noteOrder(name)()
				sim.resumed[name] = sim.resumed[name] || sim.DrainedByOperator(name)
			}
			sim.act(sim.primary, "resume", values{"nodename": hostlist.Compress(sim.realNodes())})
		case 1:
			defer sim.noteOrder(node)()
			sim.act(sim.primary, "drain", values{"nodename": node, "reason": reasonByAction})
		case 2:
			on := !sim.maintenance[node]
			succeeded := sim.act(sim.primary, "set-maintenance", values{"nodes": node, "drain": on})
			sim.maintenance[node] = on || !succeeded
		case 3:
			sim.act(sim.primary, "evict", values{"nodes": node, "cancel": sim.oneIn(2)})
		case 4:
			sim.act(sim.primary, "evict", values{"partition": path.Dir(sim.UnitOf(node)), "move-to": pick(sim, append(sim.partitionNames(), "")...)})
		}
	})
}

// endHold writes the release file for a removed unit that is still in a hook, which gives up the unit's jobs.
func (sim *simulation) endHold() {
	holding := slices.DeleteFunc(sim.units(), func(name string) bool {
		return sim.Model.Unit(name).Life() != jujutest.Dying || sim.Model.Unit(name).RunningHook() == ""
	})
	withOneOf(sim, holding, func(unit string) {
		sim.note("end the hold of %s", unit)
		sim.Machine(unit).Excuse(clustertest.Released)
		sim.Machine(unit).WriteReleaseFile()
	})
}
