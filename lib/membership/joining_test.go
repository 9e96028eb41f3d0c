package membership_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestNewNodeIsDrainedBeforeItEntersAnyPartition(t *testing.T) {
	w := newWorld(t, "a-0")
	w.desired.Partitions = append(w.desired.Partitions, membership.PartitionSpec{Name: "site", Site: true, Selector: "ALL"})
	newcomer := member("a-1", 1)
	newcomer.Configured = false
	newcomer.NewReason = "burn-in"
	w.join(newcomer)

	for range 5 {
		w.pass()
		if len(w.node("a-1").Partitions) > 0 {
			require.Equal(t, "muster: new: burn-in", w.held("a-1"))
		}
	}
	assert.Equal(t, []string{"a", "site"}, w.node("a-1").Partitions)

	w.member("a-1").Configured = true
	w.settle()
	assert.Empty(t, w.held("a-1"))
	assert.Equal(t, time.Minute, w.last.LookAgain)
}

func TestNodeStaysOutUntilItIsReady(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"unchecked":      func(w *world) { w.member("a-0").Health = membership.Unchecked },
		"unhealthy":      func(w *world) { w.member("a-0").Health = membership.Unhealthy },
		"unregistered":   func(w *world) { w.node("a-0").SlurmdStartTime = time.Time{} },
		"silent":         func(w *world) { w.node("a-0").Flags |= slurm.FlagNotResponding },
		"wrong hardware": func(w *world) { w.node("a-0").Flags |= slurm.FlagInvalidRegistration },
		"Juju unknown":   func(w *world) { w.desired.Complete = false },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.join(member("a-0", 0))
			w.member("a-0").Configured = false
			w.settle()

			w.member("a-0").Configured = true
			spoil(w)
			w.settle()

			assert.Equal(t, "muster: new", w.held("a-0"))
		})
	}
}

func TestUnconfiguredNodesThatLeaveAreNeverResumed(t *testing.T) {
	w := newWorld(t)
	for i, name := range []string{"a-0", "a-1"} {
		w.join(member(name, i))
		w.member(name).Configured = false
	}
	w.settle()

	w.leave("a-0")
	w.leave("a-1")
	for range 5 {
		w.pass()
		for _, step := range w.last.Steps {
			assert.Equal(t, membership.Drain, step.Action)
		}
	}
	assert.Empty(t, w.observed.Nodes)
	assert.Empty(t, w.last.Nodes)
}

func TestResourcesChangeOnlyOnAnEmptyNode(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(running("a", "a-0"))
	w.member("a-0").Resources = "CPUs=4 RealMemory=900"
	w.member("a-0").Labels = "Weight=5"
	w.settle()
	assert.Equal(t, "muster: changing", w.held("a-0"))
	assert.Equal(t, "CPUs=2 RealMemory=900", w.defined("a-0").Resources)
	assert.Equal(t, "Weight=5", w.defined("a-0").Labels)

	// The pass is killed before Slurm loads the change, and a job gets in.
	w.observed.Jobs[0].State = slurm.Completed
	require.Equal(t, "CPUs=4 RealMemory=900", w.plan().Layout.Nodes[0].Resources)
	w.submit(running("a", "a-0"))
	w.settle()
	assert.Equal(t, "CPUs=2 RealMemory=900", w.defined("a-0").Resources)

	w.observed.Jobs[1].State = slurm.Completed
	w.settle()
	assert.Equal(t, "CPUs=4 RealMemory=900", w.defined("a-0").Resources)
	assert.Empty(t, w.held("a-0"))
}

func TestDepartedNodeGivesUpItsAddressOnceItHasNoJob(t *testing.T) {
	w := newWorld(t, "a-0")
	w.submit(running("a", "a-0"))
	successor := member("a-1", 1)
	successor.Definition = w.leave("a-0").Definition
	w.join(successor)
	w.settle()
	assert.Nil(t, w.node("a-1"))
	require.Len(t, w.last.SetAside, 1)

	w.observed.Jobs[0].State = slurm.Completed
	w.settle()
	assert.Equal(t, successor.Definition, w.defined("a-1").Definition)
	assert.Equal(t, "127.0.0.1", w.defined("a-0").Address)
	assert.Empty(t, w.last.SetAside)
}

func TestMachinesMayShareAHostnameAndSwapAddresses(t *testing.T) {
	w := newWorld(t, "a-0", "a-1")
	first := w.member("a-0")
	second := w.member("a-1")
	second.Hostname = first.Hostname
	first.Address, second.Address = second.Address, first.Address
	w.settle()

	assert.Empty(t, w.last.SetAside)
	assert.Equal(t, first.Definition, w.defined("a-0").Definition)
	assert.Equal(t, "a-1", w.defined("a-1").Hostname)
	assert.Equal(t, second.Address, w.defined("a-1").Address)
}

func TestNodeEntersNoPartitionUntilItIsSeenDrained(t *testing.T) {
	w := newWorld(t, "a-0")
	w.join(member("a-1", 1))
	w.plan()
	w.observed.Nodes = append(w.observed.Nodes, slurm.Node{Name: "a-1", State: slurm.NodeIdle, SlurmdStartTime: w.now})

	assert.Equal(t, []string{"a-0"}, w.plan().Layout.Partitions[0].Nodes, "the drain that this plan asks for may fail")
	w.drain("a-1", "muster: new")
	assert.Equal(t, []string{"a-0", "a-1"}, w.plan().Layout.Partitions[0].Nodes)
}
