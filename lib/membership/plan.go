package membership

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// No hook fires when a node is lost or a job is stranded, so even a quiet cluster needs regular plans.
	quietInterval = time.Minute
	busyInterval  = 10 * time.Second
)

// Plan returns the next step from observed towards desired. It changes none of its arguments.
func Plan(desired Desired, observed Observed, ledger Ledger, now time.Time) Result {
	p := newPlanner(desired, observed, ledger, now)
	p.gatherPartitions()
	p.gatherNodes()
	if observed.Known {
		p.findReferences()
		for _, part := range p.partitions {
			p.advancePartition(part)
		}
		for _, n := range p.nodes {
			p.checkMember(n)
		}
		p.settleAddresses()
		for _, n := range p.nodes {
			p.advanceNode(n)
		}
		p.limitHealthDrains()
		p.planService()
		p.planStrandedJobs()
		p.planPause()
	}
	return p.finish()
}

// planner is the working state of one plan.
type planner struct {
	desired  Desired
	observed Observed
	before   ledgerData
	now      time.Time
	// loaded is set if Slurm runs the layout that the last plan made.
	loaded bool
	// decided is set if both sides are known, so that things may join and leave.
	decided bool

	nodes      []*node
	nodeByName map[string]*node

	partitions      []*partition
	partitionByName map[string]*partition

	parked       map[string]parkedReason
	parkedStates map[string]parkedState
	stranded     map[uint32]retryRecord
	// completing holds the COMPLETING jobs. It is filled only if some node has to become empty.
	completing []*slurm.Job
	jobsByNode map[string][]*slurm.Job
	// busy is set while a change is under way, so that the next plan comes after busyInterval.
	busy bool
	// wakeIn is the time until a node is lost or a job is missing, if that is sooner than quietInterval.
	wakeIn time.Duration
	result Result
}

// node joins all that is known under one node name.
type node struct {
	name string

	record nodeRecord
	// member is nil if the node is not wanted, seen is nil if Slurm lacks it, and defined is nil if slurm.conf lacks it.
	member  *Member
	seen    *slurm.Node
	defined *LayoutNode
	// rivals are the other members of the same name.
	rivals []*Member
	// recorded is unset until the node has a record, old or new.
	recorded bool
	// leaveAlone is set if this plan must neither move nor command the node: facts about it are
	// missing, or contradict each other.
	leaveAlone bool
	// awaitsUnit is set if the only missing fact is the unit's report. A unit on a dead machine never
	// reports, so such a node can still be set down.
	awaitsUnit bool
	outBy      Actor
	// references is filled only for nodes that have to become empty.
	references []Blocker
	running    []Blocker
	// dropped is set if the layout leaves the node out.
	dropped bool
	// spared is set if the node is unhealthy, and the health limit keeps it in service.
	spared bool
}

// partition joins all that is known under one partition name.
type partition struct {
	name       string
	record     partitionRecord
	spec       *PartitionSpec
	seen       *slurm.Partition
	defined    *LayoutPartition
	recorded   bool
	leaveAlone bool
	blockers   []Blocker
	dropped    bool
	// selected holds its nodes, whether they are attached or not.
	selected  []*node
	unmatched []string
}

func newPlanner(desired Desired, observed Observed, ledger Ledger, now time.Time) *planner {
	if !observed.Known {
		observed = Observed{Defined: observed.Defined}
	}
	size := max(len(ledger.data.Nodes), len(desired.Members))
	return &planner{
		desired: desired, observed: observed, before: ledger.data, now: now, wakeIn: quietInterval,
		loaded:          observed.Known && observed.LayoutID == ledger.data.LayoutID,
		decided:         observed.Known && desired.Complete,
		nodes:           make([]*node, 0, size),
		nodeByName:      make(map[string]*node, size),
		partitionByName: map[string]*partition{},
		parked:          maps.Clone(ledger.data.Parked),
		parkedStates:    maps.Clone(ledger.data.ParkedStates),
		stranded:        maps.Clone(ledger.data.Stranded),
	}
}

func (p *planner) finish() Result {
	p.nodes = slices.DeleteFunc(p.nodes, func(n *node) bool { return !n.recorded })
	p.partitions = slices.DeleteFunc(p.partitions, func(part *partition) bool { return !part.recorded })
	result := &p.result
	p.layOut()
	result.Dropped = p.dropped()
	p.expireParked()

	next := ledgerData{
		Version: ledgerVersion, LayoutID: result.Layout.ID(), Parked: p.parked, ParkedStates: p.parkedStates, Stranded: p.stranded, unknown: p.before.unknown,
		Nodes: make(map[string]*nodeRecord, len(p.nodes)), Partitions: map[string]partitionRecord{},
	}
	result.Nodes = make([]NodeStatus, 0, len(p.nodes))
	for _, n := range p.nodes {
		next.Nodes[n.name] = &n.record
		result.Nodes = append(result.Nodes, n.status(p.observed.Known))
	}
	for _, part := range p.partitions {
		next.Partitions[part.name] = part.record
	}
	result.Ledger = Ledger{next}

	result.LookAgain = p.wakeIn
	if p.busy || !p.observed.Known || len(result.Steps) > 0 || next.LayoutID != p.observed.LayoutID {
		result.LookAgain = min(p.wakeIn, busyInterval)
	}
	return *result
}

func (p *planner) setAside(subject, problem, remedy string) {
	p.result.SetAside = append(p.result.SetAside, Contradiction{Subject: subject, Problem: problem, Remedy: remedy})
}

func (p *planner) setNodeAside(n *node, problem, remedy string) {
	n.leaveAlone = true
	n.awaitsUnit = false
	p.setAside(n.name, problem, remedy)
}

func byNodeName(a, b *node) int { return hostlist.Compare(a.name, b.name) }

func (n *node) status(slurmAnswered bool) NodeStatus {
	status := NodeStatus{
		Name: n.name, Unit: n.record.Unit, Partition: n.record.Partition, Hostname: n.record.Definition.Hostname, Phase: n.record.Phase,
		Seen: n.seen, OutBy: n.outBy, Spared: n.spared, Undecided: n.leaveAlone,
		Unconfigured: n.member != nil && !n.member.Configured,
		Maintenance:  n.record.Maintenance, Tag: n.record.Tag, Blockers: n.running,
	}
	status.Responding = n.responds()
	status.Busy = n.occupied()
	status.InService = status.Responding && n.outBy == ""
	status.Empty = slurmAnswered && n.mustEmpty() && n.empty()
	status.Cause, status.Reason = n.cause()
	if n.unhealthy() {
		status.Unhealthy = n.healthDetail()
	}
	if n.record.Phase.Leaving() {
		status.Blockers = n.references
	}
	return status
}
