package histories

import (
	"path"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	reasonByHand   = "bad DIMM"
	reasonByAction = "new disk"
)

func (h *history) slurmConf() []slurmconf.Params {
	records, _ := slurmconf.Parse(h.Machine(h.primary).ReadFile("/etc/slurm/slurm.conf"))
	return records
}

// written lists the nodes that both Slurm and its file have. Slurm offers no way to keep a node that
// is held by name, reserved or drained in the instant between the file's change and the reconfigure.
func (h *history) written() (names []string) {
	for _, record := range h.slurmConf() {
		listed, _ := hostlist.Expand(record.Get("NodeName"))
		names = append(names, listed...)
	}
	return slices.DeleteFunc(h.realNodes(), func(name string) bool { return !slices.Contains(names, name) })
}

func (h *history) configureNode() {
	waiting := slices.DeleteFunc(h.units(), func(unit string) bool { return h.UnitIsConfigured(unit) && !slices.Contains(h.admitted, unit) })
	with(h, waiting, func(unit string) {
		h.admitted = append(h.admitted, unit)
		h.act(unit, "node-configured", nil)
	})
}

func (h *history) drainOrResume() {
	h.restartClocks()
	with(h, h.written(), func(node string) {
		defer h.noteOrder(node)()
		switch {
		case !h.DrainedByOperator(node):
			state := pick(h, "drain", "drain", "down")
			h.note("%s %s by hand: %v", state, node, h.ByHand("scontrol", "update", "nodename="+node, "state="+state, "reason="+reasonByHand))
		case h.Configured(node) && h.oneIn(2):
			h.resumed[node] = true
			h.note("resume %s by hand: %v", node, h.ByHand("scontrol", "update", "nodename="+node, "state=resume"))
		default:
			h.resumed[node] = true
			h.act(h.primary, "resume", values{"nodename": node})
		}
	})
}

// noteOrder follows an operator's drain or resume from its start to its end, since a fault can come in between.
func (h *history) noteOrder(node string) (end func()) {
	note := func() { h.ordered[node] = h.Now() }
	note()
	return note
}

func (h *history) pausePartition() {
	with(h, h.Slurm.Partitions(), func(partition slurm.Partition) {
		state := map[slurm.PartitionState]string{slurm.PartitionUp: "DOWN", slurm.PartitionDown: "UP"}[partition.State]
		if state == "" || h.ByHand("scontrol", "update", "partitionname="+partition.Name, "state="+state) != nil {
			return
		}
		h.note("set partition %s %s by hand", partition.Name, state)
		h.paused[partition.Name] = state == "DOWN"
		// The ledger of the first release does not tell this from a restart with an older file.
		h.mayBePaused[partition.Name] = state == "UP" && h.released == firstCommit && len(h.unrefreshed) > 0
	})
}

func (h *history) runAction() {
	with(h, h.written(), func(node string) {
		switch h.roll(5) {
		case 0:
			h.restartClocks()
			for _, name := range h.realNodes() {
				defer h.noteOrder(name)()
				h.resumed[name] = h.resumed[name] || h.DrainedByOperator(name)
			}
			h.act(h.primary, "resume", values{"nodename": hostlist.Compress(h.realNodes())})
		case 1:
			defer h.noteOrder(node)()
			h.act(h.primary, "drain", values{"nodename": node, "reason": reasonByAction})
		case 2:
			on := !h.maintenance[node]
			h.maintenance[node] = !h.act(h.primary, "set-maintenance", values{"nodes": node, "drain": on}) || on
		case 3:
			h.act(h.primary, "evict", values{"nodes": node, "cancel": h.oneIn(2)})
		case 4:
			h.act(h.primary, "evict", values{"partition": path.Dir(h.UnitOf(node)), "move-to": pick(h, append(h.partitionNames(), "")...)})
		}
	})
}

// endHold is the operator giving up the jobs of a removed unit that is still in a hook.
func (h *history) endHold() {
	holding := slices.DeleteFunc(h.units(), func(name string) bool {
		return h.Model.Unit(name).Life() != jujutest.Dying || h.Model.Unit(name).RunningHook() == ""
	})
	with(h, holding, func(unit string) {
		h.note("end the hold of %s", unit)
		h.Machine(unit).Excuse(clustertest.Released)
		h.Machine(unit).WriteFile(hold.ReleasePath, "")
	})
}
