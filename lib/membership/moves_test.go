package membership_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The pools are small, so that names meet and clash.
var (
	nodeNames      = []string{"a-0", "a-1", "a-2", "a-10", "b-0", "b-1", "c-0"}
	partitionNames = []string{"a", "b", "c", "site"}

	anyNode      = rapid.SampledFrom(append(slices.Clone(nodeNames), "stray"))
	anyPartition = rapid.SampledFrom(partitionNames)
	anyJobState  = rapid.SampledFrom([]slurm.JobState{slurm.Running, slurm.Pending, slurm.Completed, slurm.Completing, slurm.Suspended, "HIBERNATING"})
	anyState     = rapid.SampledFrom([]slurm.PartitionState{slurm.PartitionUp, slurm.PartitionDown, slurm.PartitionDrain, slurm.PartitionInactive})
)

const operatorsWords = "repair "

// story is a world in which anything may happen between the stages of a pass, however impossible.
type story struct {
	*world
	r *rapid.T
	// serial makes units, jobs and reasons distinct.
	serial int
	// backup is an earlier ledger. Once it is restored, its definitions outrank those of slurm.conf.
	backup   []byte
	restored bool
}

func oneOf[T any](s *story, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(s.r, label)
}

// with changes one of the items, if there are any.
func with[T any](s *story, items []T, change func(*T)) {
	if len(items) > 0 {
		change(&items[rapid.IntRange(0, len(items)-1).Draw(s.r, "index")])
	}
}

func without[T any](s *story, items []T) []T {
	if len(items) == 0 {
		return items
	}
	at := rapid.IntRange(0, len(items)-1).Draw(s.r, "index")
	return slices.Delete(slices.Clone(items), at, at+1)
}

func (s *story) next() int {
	s.serial++
	return s.serial
}

func (s *story) newMember() membership.Member {
	name := oneOf(s, "name", nodeNames...)
	m := member(name, slices.Index(nodeNames, name))
	m.Unit = fmt.Sprint("unit/", s.next())
	return m
}

func (s *story) nodeList() string {
	return strings.Join(rapid.SliceOfNDistinct(anyNode, 0, 2, rapid.ID).Draw(s.r, "nodes"), ",")
}

// moves lists what can happen, by name.
func (s *story) moves() map[string]func() {
	d := &s.desired
	o := &s.observed
	onMember := func(change func(*membership.Member)) func() { return func() { with(s, d.Members, change) } }
	onNode := func(change func(*slurm.Node)) func() { return func() { with(s, o.Nodes, change) } }
	return map[string]func(){
		"join": func() {
			if m := s.newMember(); s.member(m.Name) == nil {
				s.join(m)
			}
		},
		"join, whatever the name and the partition": func() { d.Members = append(d.Members, s.newMember()) },
		"leave":    func() { d.Members = without(s, d.Members) },
		"unrelate": func() { s.unrelate(anyPartition.Draw(s.r, "partition")) },
		"add a site partition": func() {
			d.Partitions = append(d.Partitions, membership.PartitionSpec{
				Name: anyPartition.Draw(s.r, "partition"), Site: true, Selector: oneOf(s, "selector", "ALL", "a-[0-9]", "a-["),
			})
		},
		"forget a partition": func() { d.Partitions = without(s, d.Partitions) },
		"configure a partition": func() {
			with(s, d.Partitions, func(p *membership.PartitionSpec) { p.State = anyState.Draw(s.r, "state") })
		},
		"doubt": func() {
			d.UndecidedNodes = rapid.SliceOfN(anyNode, 0, 2).Draw(s.r, "nodes")
			d.UndecidedPartitions = rapid.SliceOfN(anyPartition, 0, 1).Draw(s.r, "partitions")
		},
		"limit health drains": func() { d.HealthLimits = map[string]int{"a": oneOf(s, "limit", -1, 1, 2)} },
		"take an address":     onMember(func(m *membership.Member) { m.Address = s.newMember().Address }),
		"take a hostname": onMember(func(m *membership.Member) {
			m.Hostname = oneOf(s, "prefix", "host-", "") + oneOf(s, "name", nodeNames...)
		}),
		"replace the machine": onMember(func(m *membership.Member) { m.Instance = fmt.Sprint(s.next()) }),
		"resize":              onMember(func(m *membership.Member) { m.Resources = oneOf(s, "resources", "CPUs=1", "CPUs=4") }),
		"configure":           onMember(func(m *membership.Member) { m.Configured = !m.Configured }),
		"check": onMember(func(m *membership.Member) {
			m.Health = oneOf(s, "health", membership.Unhealthy, membership.Healthy, membership.Unchecked)
		}),

		"drain by hand": onNode(func(n *slurm.Node) { s.drain(n.Name, fmt.Sprint(operatorsWords, s.next())) }),
		"resume by hand": onNode(func(n *slurm.Node) {
			n.State = slurm.NodeIdle
			n.Flags &^= slurm.FlagDrain
		}),
		"drain itself": onNode(func(n *slurm.Node) {
			s.drain(n.Name, oneOf(s, "cause", membership.CauseLeaving, membership.CauseHealth).Reason(""))
		}),
		"flag": onNode(func(n *slurm.Node) {
			n.Flags ^= oneOf(s, "flag", slurm.FlagNotResponding, slurm.FlagInvalidRegistration, slurm.FlagCompleting)
		}),
		"garble a state": onNode(func(n *slurm.Node) { n.Unrecognised = !n.Unrecognised }),
		"set a partition's state": func() {
			with(s, o.Partitions, func(p *slurm.Partition) { p.State = anyState.Draw(s.r, "state") })
		},
		"define a node by hand": func() {
			if name := anyNode.Draw(s.r, "node"); s.node(name) == nil {
				o.Nodes = append(o.Nodes, slurm.Node{
					Name: name, Hostname: fmt.Sprint("by-hand-", s.next()), Address: fmt.Sprint("10.9.9.", s.next()), State: slurm.NodeIdle, SlurmdStartTime: s.now,
				})
			}
		},
		"lose a node": func() {
			o.Nodes = without(s, o.Nodes)
			o.LayoutID = ""
		},
		"lose a partition": func() {
			o.Partitions = without(s, o.Partitions)
			o.LayoutID = ""
		},
		"submit": func() {
			number := uint32(s.next())
			o.Jobs = append(o.Jobs, slurm.Job{
				ID: fmt.Sprint(number), Number: number, Family: number, State: anyJobState.Draw(s.r, "state"),
				Partitions: rapid.SliceOfNDistinct(anyPartition, 1, 2, rapid.ID).Draw(s.r, "partitions"),
				Nodes:      s.nodeList(), RequiredNodes: s.nodeList(), Reason: oneOf(s, "reason", "", slurm.ReasonBadConstraints),
			})
		},
		"move a job on": func() { with(s, o.Jobs, func(j *slurm.Job) { j.State = anyJobState.Draw(s.r, "state") }) },
		"purge a job":   func() { o.Jobs = without(s, o.Jobs) },
		"reserve": func() {
			o.Reservations = append(o.Reservations, slurm.Reservation{
				Name: fmt.Sprint("r", s.next()), Nodes: s.nodeList(), Partition: oneOf(s, "partition", "", "a", "b"), AllNodes: oneOf(s, "all", false, true),
			})
		},

		"wait":            func() { s.now = s.now.Add(oneOf(s, "time", 5*time.Second, 2*time.Minute, -time.Hour)) },
		"maintain":        func() { s.ledger.SetMaintenance(anyNode.Draw(s.r, "node"), oneOf(s, "on", true, false), "") },
		"lose the ledger": func() { s.ledger = membership.Ledger{} },
		"restore a backup of the ledger": func() {
			s.ledger = decode(s.t, s.backup)
			s.restored = true
		},
	}
}
