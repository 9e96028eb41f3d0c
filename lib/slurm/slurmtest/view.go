package slurmtest

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Nodes returns what a [slurm.Client] would read, even while slurmctld is down.
func (c *Cluster) Nodes() []slurm.Node { return viewAll(c, &c.nodes, c.viewNode) }

// Partitions is like [Cluster.Nodes].
func (c *Cluster) Partitions() []slurm.Partition { return viewAll(c, &c.partitions, (*partition).view) }

// Jobs is like [Cluster.Nodes].
func (c *Cluster) Jobs() []slurm.Job { return viewAll(c, &c.jobs, (*job).view) }

// Reservations is like [Cluster.Nodes].
func (c *Cluster) Reservations() []slurm.Reservation {
	return viewAll(c, &c.reservations, (*reservation).view)
}

func viewAll[Record, View any](c *Cluster, records *[]Record, view func(Record) View) []View {
	c.CatchUp()
	views := slices.Grow([]View(nil), len(*records))
	for _, record := range *records {
		views = append(views, view(record))
	}
	return views
}

func (c *Cluster) viewNode(n *node) slurm.Node {
	view := slurm.Node{
		Name: n.name, Hostname: n.hostname, Address: n.address, State: n.baseState(),
		Partitions: slices.Clip(n.partitions), CPUs: n.cpus, RealMemory: n.memory, Gres: n.gres,
	}
	view.StateText = string(view.State)
	for _, flag := range []struct {
		set  bool
		flag slurm.NodeFlags
		text string
	}{
		{n.completing > 0, slurm.FlagCompleting, "+COMPLETING"},
		{n.drain, slurm.FlagDrain, "+DRAIN"},
		{n.invalid, slurm.FlagInvalidRegistration, "+INVALID_REG"},
		{n.fail, slurm.FlagFail, "+FAIL"},
		{n.rebootRequested, slurm.FlagRebootRequested, "+REBOOT_REQUESTED"},
		{n.rebootIssued, slurm.FlagRebootIssued, "+REBOOT_ISSUED"},
		{c.reserved(n), slurm.FlagReserved, "+RESERVED"},
		{n.notResponding, slurm.FlagNotResponding, "+NOT_RESPONDING"},
	} {
		if flag.set {
			view.Flags |= flag.flag
			view.StateText += flag.text
		}
	}
	if n.shownReason != "" {
		view.Reason = n.shownReason
		view.ReasonUser = n.reasonUser
		view.ReasonTime = n.reasonTime
	}
	if n.slurmd != nil {
		view.SlurmdVersion = n.slurmd.release.String()
		view.BootTime = whole(n.bootTime)
		view.SlurmdStartTime = whole(n.slurmd.started)
	}
	return view
}

func whole(t time.Time) time.Time { return t.Truncate(time.Second).UTC() }

func (n *node) baseState() slurm.NodeState {
	switch cpus, _ := n.used(); {
	case n.down:
		return slurm.NodeDown
	case n.unknown:
		return slurm.NodeUnknown
	case len(n.jobs) == 0:
		return slurm.NodeIdle
	case cpus < n.cpus:
		return slurm.NodeMixed
	}
	return slurm.NodeAllocated
}

func (p *partition) view() slurm.Partition {
	return slurm.Partition{Name: p.name, State: p.state, Default: p.isDefault, Nodes: hostlist.Compress(namesOf(p.nodes))}
}

func (r *reservation) view() slurm.Reservation {
	return slurm.Reservation{
		Name: r.name, Nodes: hostlist.Compress(namesOf(r.nodes)), Partition: r.partition, EndTime: whole(r.end), AllNodes: r.allNodes,
	}
}

func (j *job) view() slurm.Job {
	view := slurm.Job{
		ID: j.id(), Number: j.number, Family: cmp.Or(j.array, j.number), User: j.User,
		State: j.state, Reason: cmp.Or(j.held, j.reason), Partitions: slices.Clip(j.shownPartitions()),
		Nodes: hostlist.Compress(namesOf(j.shownNodes())), RequiredNodes: hostlist.Compress(j.Required),
		NodeCount: strconv.Itoa(j.NodeCount), Restarts: j.restarts, Batch: j.Batch, Requeue: j.Requeue,
	}
	if j.components != nil {
		view.HetLeader = j.components[0].number
	}
	if j.Batch && len(j.nodes) > 0 {
		view.BatchHost = j.nodes[0].name
	}
	if j.held == "" && j.state != slurm.Suspended {
		view.Priority = 1
	}
	if len(j.completing) > 0 {
		view.State = slurm.Completing
	}
	if j.finished() {
		view.EndTime = whole(j.stoppedAt)
	}
	return view
}
