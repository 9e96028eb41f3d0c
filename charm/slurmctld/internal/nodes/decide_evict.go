package nodes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// EvictParams is the parameters of the evict action.
type EvictParams struct {
	Nodes     string `juju:"nodes"`
	Partition string `juju:"partition"`
	MoveTo    string `juju:"move-to"`
	Cancel    bool   `juju:"cancel"`
	DryRun    bool   `juju:"dry-run"`
}

// Eviction is what is to happen to one job.
type Eviction struct {
	Job             slurm.Job
	Requeue, Cancel bool
	MoveTo          []string
	// Note says why the job is left, or what remains to be done.
	Note string
}

// DecideEvict returns the step that clears nodes or a partition of their jobs. A dry run only shows that step.
func DecideEvict(params EvictParams, disk *state.Disk, cluster fact.Of[*Planned]) (*Evict, error) {
	params.Partition = strings.TrimSpace(params.Partition)
	params.MoveTo = strings.TrimSpace(params.MoveTo)
	if (strings.TrimSpace(params.Nodes) == "") == (params.Partition == "") {
		return nil, errors.New("give either nodes or partition")
	}
	planned, err := cluster.Get()
	if err != nil {
		return nil, err
	}
	reading := planned.facts.Slurm
	if err := checkPartitions(params, reading.Partitions); err != nil {
		return nil, err
	}
	cleared, err := nodesToClear(params, disk, planned)
	if err != nil {
		return nil, err
	}
	evictions := planEvictions(reading.Jobs, cleared, params)
	ledger := state.Ledger{Ledger: planned.Ledger, OnDisk: disk.Ledger.OnDisk}
	return &Evict{Evictions: evictions, Moved: movedWhole(reading.Jobs, evictions), Ledger: ledger}, nil
}

// Requeued lists the jobs that the step requeues.
func (s *Evict) Requeued() (numbers []uint32) {
	for _, eviction := range s.Evictions {
		if eviction.Requeue {
			numbers = append(numbers, eviction.Job.Number)
		}
	}
	return numbers
}

func checkPartitions(params EvictParams, partitions []slurm.Partition) error {
	states := map[string]slurm.PartitionState{}
	for _, partition := range partitions {
		states[partition.Name] = partition.State
	}
	target := states[params.MoveTo]
	switch {
	case params.Partition != "" && states[params.Partition] == "":
		return fmt.Errorf("partition: Slurm has no %q", params.Partition)
	case params.MoveTo == "":
		return nil
	case target == "":
		return fmt.Errorf("move-to: Slurm has no partition %q", params.MoveTo)
	case params.MoveTo == params.Partition:
		return errors.New("move-to: that is the partition to clear")
	case target != slurm.PartitionUp && target != slurm.PartitionDown:
		return fmt.Errorf("move-to: %s takes no jobs, for it is %s", params.MoveTo, target)
	}
	return nil
}

func nodesToClear(params EvictParams, disk *state.Disk, planned *Planned) (map[string]bool, error) {
	cleared := map[string]bool{}
	if params.Partition != "" {
		return cleared, nil
	}
	names, err := disk.NodeNames("nodes", params.Nodes)
	if err != nil {
		return nil, err
	}
	statuses := planned.byName()
	for _, name := range names {
		node := statuses[name]
		switch {
		case node == nil || node.Seen == nil:
			return nil, fmt.Errorf("nodes: Slurm has no %s", name)
		case node.OutBy == "" && !params.DryRun:
			return nil, fmt.Errorf("nodes: %s is in service, so its jobs would return; drain it first", name)
		}
		cleared[name] = true
	}
	return cleared, nil
}

func planEvictions(jobs []slurm.Job, cleared map[string]bool, params EvictParams) []Eviction {
	var evictions []Eviction
	for _, job := range jobs {
		isUnfinished := job.State.Stage() == slurm.StageQueued || job.State.Alive()
		isPinned := namesAny(job.RequiredNodes, cleared)
		isInTheWay := isPinned || slices.Contains(job.Partitions, params.Partition) || namesAny(job.Nodes, cleared)
		if isUnfinished && isInTheWay {
			evictions = append(evictions, planEviction(job, isPinned, params))
		}
	}
	slices.SortFunc(evictions, func(a, b Eviction) int { return hostlist.Compare(a.Job.ID, b.Job.ID) })
	return evictions
}

// planEviction takes the gentlest way that works. isPinned is set for a job that requires one of the nodes.
func planEviction(job slurm.Job, isPinned bool, params EvictParams) Eviction {
	isQueued := job.State.Stage() == slurm.StageQueued
	e := Eviction{Job: job}
	e.Requeue = (job.State == slurm.Running || job.State == slurm.Suspended) && job.Batch && job.Requeue
	if params.MoveTo != "" && !isPinned && (isQueued || e.Requeue) {
		e.MoveTo = slices.DeleteFunc(slices.Clone(job.Partitions), func(name string) bool {
			return name == params.Partition || name == params.MoveTo || params.Partition == ""
		})
		e.MoveTo = append(e.MoveTo, params.MoveTo)
	}
	switch {
	case job.State == slurm.Completing:
		e.Note = "it is ending by itself"
	case e.MoveTo != nil:
	case e.Requeue && isPinned:
		e.Note = "it requires these nodes, so it still blocks them"
	case e.Requeue && slices.Contains(job.Partitions, params.Partition):
		e.Note = "it stays in the partition; give move-to"
	case e.Requeue:
	case params.Cancel:
		e.Cancel = true
	case !isQueued:
		e.Note = "it cannot be requeued; wait for it, or give cancel=true"
	case isPinned:
		e.Note = "it requires these nodes; change its ReqNodeList with scontrol, or give cancel=true"
	default:
		e.Note = "give move-to, or cancel=true"
	}
	return e
}

func namesAny(list string, set map[string]bool) bool {
	if list == "" || len(set) == 0 {
		return false
	}
	names, _ := hostlist.Expand(list)
	return slices.ContainsFunc(names, func(name string) bool { return set[name] })
}

// movedWhole gives the new partitions of each job or array of which no unfinished part stays behind.
// A closing partition need not wait for those.
func movedWhole(jobs []slurm.Job, evictions []Eviction) map[uint32][]string {
	moving := map[string]bool{}
	partitions := map[uint32][]string{}
	for _, e := range evictions {
		if e.MoveTo != nil {
			moving[e.Job.ID] = true
			partitions[e.Job.Family] = append(partitions[e.Job.Family], e.MoveTo...)
		}
	}
	for _, job := range jobs {
		if !moving[job.ID] && job.State.Stage() != slurm.StageFinished {
			delete(partitions, job.Family)
		}
	}
	return partitions
}
