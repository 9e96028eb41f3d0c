package membership_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// tester is a test, a benchmark or one case of a property.
type tester interface {
	require.TestingT
	Helper()
}

// world is the least that can follow a plan, so that a test can stop it between any two moves.
type world struct {
	t        tester
	desired  membership.Desired
	observed membership.Observed
	ledger   membership.Ledger
	now      time.Time
	last     membership.Result
}

func member(name string, number int) membership.Member {
	partition := name[:strings.LastIndex(name, "-")]
	return membership.Member{
		Name: name, Unit: partition + "/" + name[len(partition)+1:], Instance: "first", Partition: partition,
		Configured: true, Health: membership.Healthy,
		Definition: membership.Definition{
			Hostname: "host-" + name, Address: fmt.Sprintf("10.0.%d.%d", number/250, number%250+1), Resources: "CPUs=2 RealMemory=900",
		},
	}
}

// newWorld returns a cluster in which the named nodes are in service.
func newWorld(t tester, names ...string) *world {
	t.Helper()
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.desired.Complete = true
	w.desired.StrandedRetries = 3
	w.observed.Known = true
	for i, name := range names {
		w.join(member(name, i))
	}
	w.settle()
	return w
}

func (w *world) join(m membership.Member) {
	w.desired.Members = append(w.desired.Members, m)
	if !slices.ContainsFunc(w.desired.Partitions, func(p membership.PartitionSpec) bool { return p.Name == m.Partition }) {
		w.desired.Partitions = append(w.desired.Partitions, membership.PartitionSpec{Name: m.Partition})
	}
}

func (w *world) leave(name string) membership.Member {
	gone := *w.member(name)
	w.desired.Members = slices.DeleteFunc(w.desired.Members, func(m membership.Member) bool { return m.Name == name })
	return gone
}

func (w *world) unrelate(partition string) {
	w.desired.Members = slices.DeleteFunc(w.desired.Members, func(m membership.Member) bool { return m.Partition == partition })
	w.desired.Partitions = slices.DeleteFunc(w.desired.Partitions, func(p membership.PartitionSpec) bool { return p.Name == partition })
}

func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

func (w *world) member(name string) *membership.Member {
	return find(w.desired.Members, func(m membership.Member) bool { return m.Name == name })
}

func (w *world) node(name string) *slurm.Node {
	return find(w.observed.Nodes, func(n slurm.Node) bool { return n.Name == name })
}

func (w *world) partition(name string) *slurm.Partition {
	return find(w.observed.Partitions, func(p slurm.Partition) bool { return p.Name == name })
}

func (w *world) status(name string) *membership.NodeStatus {
	return find(w.last.Nodes, func(n membership.NodeStatus) bool { return n.Name == name })
}

func (w *world) defined(name string) *membership.LayoutNode {
	return find(w.observed.Defined.Nodes, func(n membership.LayoutNode) bool { return n.Name == name })
}

// held returns a node's reason while it is out of service.
func (w *world) held(name string) string {
	if n := w.node(name); n.Flags.HasAny(slurm.FlagDrain) || n.State == slurm.NodeDown {
		return n.Reason
	}
	return ""
}

func (w *world) drain(name, reason string) {
	n := w.node(name)
	n.Flags |= slurm.FlagDrain
	n.Reason = reason
	n.ReasonUser = "root"
	n.ReasonTime = w.now
}

func (w *world) submit(job slurm.Job) {
	job.Number = uint32(len(w.observed.Jobs) + 1)
	job.ID = fmt.Sprint(job.Number)
	if job.Family == 0 {
		job.Family = job.Number
	}
	w.observed.Jobs = append(w.observed.Jobs, job)
}

// plan plans and saves the ledger, as a pass does before it acts.
func (w *world) plan() membership.Result {
	w.t.Helper()
	w.last = membership.Plan(w.desired, w.observed, w.ledger, w.now)
	w.ledger = decode(w.t, encode(w.t, w.last.Ledger))
	return w.last
}

func encode(t tester, ledger membership.Ledger) []byte {
	t.Helper()
	encoded, err := ledger.Encode()
	require.NoError(t, err)
	return encoded
}

func decode(t tester, encoded []byte) membership.Ledger {
	t.Helper()
	ledger, err := membership.DecodeLedger(encoded)
	require.NoError(t, err)
	return ledger
}

func (w *world) runSteps() {
	w.t.Helper()
	for _, step := range w.last.Steps {
		w.ledger.Done(step)
		if step.Action == membership.SetPartitionState {
			w.partition(step.Partition).State = step.State
		}
		for _, name := range step.Nodes {
			n := w.node(name)
			require.NotNil(w.t, n, "%s names a node that Slurm lacks", step.Action)
			switch step.Action {
			case membership.Drain:
				w.drain(name, step.Reason)
			case membership.Down:
				n.State = slurm.NodeDown
				n.Reason = step.Reason
			case membership.Resume:
				n.State = slurm.NodeIdle
				fallthrough
			default:
				n.Flags &^= slurm.FlagDrain
			}
		}
	}
}

func (w *world) load() {
	layout := w.last.Layout
	if layout.ID() == w.observed.LayoutID && !w.last.Reload {
		return
	}
	old := map[string]slurm.Node{}
	for _, n := range w.observed.Nodes {
		old[n.Name] = n
	}
	w.observed.Defined = layout
	w.observed.LayoutID = layout.ID()
	w.observed.Started = w.now
	w.observed.Nodes = nil
	w.observed.Partitions = nil
	partitionsOf := map[string][]string{}
	for _, p := range layout.Partitions {
		w.observed.Partitions = append(w.observed.Partitions,
			slurm.Partition{Name: p.Name, State: p.State, Default: p.Default, Nodes: hostlist.Compress(p.Nodes)})
		for _, name := range p.Nodes {
			partitionsOf[name] = append(partitionsOf[name], p.Name)
		}
	}
	for _, defined := range layout.Nodes {
		n, exists := old[defined.Name]
		if !exists {
			n = slurm.Node{Name: defined.Name, State: slurm.NodeIdle, SlurmdStartTime: w.now}
		}
		if n.Address != defined.Address {
			n.SlurmdStartTime = w.now
		}
		n.Hostname = defined.Hostname
		n.Address = defined.Address
		n.Partitions = partitionsOf[n.Name]
		w.observed.Nodes = append(w.observed.Nodes, n)
	}
}

func (w *world) pass() {
	w.t.Helper()
	w.plan()
	w.runSteps()
	w.load()
}

// settle runs passes, without time passing, until one changes nothing.
func (w *world) settle() {
	w.t.Helper()
	for range 10 {
		before := string(encode(w.t, w.ledger))
		loaded := w.observed.LayoutID
		w.pass()
		if len(w.last.Steps) == 0 && !w.last.Reload && loaded == w.observed.LayoutID && before == string(encode(w.t, w.ledger)) {
			return
		}
	}
	require.Fail(w.t, "the plans do not settle", "%+v", w.last.Steps)
}

func (w *world) wait(d time.Duration) {
	w.t.Helper()
	w.now = w.now.Add(d)
	w.settle()
}

func running(partition, nodes string) slurm.Job {
	return slurm.Job{State: slurm.Running, Partitions: []string{partition}, Nodes: nodes, Priority: 1}
}
