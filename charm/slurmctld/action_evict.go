package slurmctld

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

type evictParams struct {
	Nodes     string `juju:"nodes"`
	Partition string `juju:"partition"`
	MoveTo    string `juju:"move-to"`
	Cancel    bool   `juju:"cancel"`
	DryRun    bool   `juju:"dry-run"`
}

type evictResult struct {
	Jobs    string `juju:"jobs"`
	Summary string `juju:"summary"`
}

// eviction is what is to happen to one job.
type eviction struct {
	job             slurm.Job
	requeue, cancel bool
	moveTo          []string
	// note says why the job is left, or what remains to be done.
	note string
	err  error
}

// movePatience covers the time for which a requeued job is still completing, and cannot be moved.
const movePatience = 30 * time.Second

func evict(ctx context.Context, unit *juju.Unit, params evictParams) (evictResult, error) {
	params.Partition, params.MoveTo = strings.TrimSpace(params.Partition), strings.TrimSpace(params.MoveTo)
	if (strings.TrimSpace(params.Nodes) == "") == (params.Partition == "") {
		return evictResult{}, errors.New("give either nodes or partition")
	}
	c, err := openPrimary(ctx, unit)
	if err != nil {
		return evictResult{}, err
	}
	s, err := c.surveyKnown(ctx)
	if err != nil {
		return evictResult{}, err
	}
	nodes, err := checkEviction(s, params)
	if err != nil {
		return evictResult{}, err
	}
	evictions := planEvictions(s.observed.Jobs, nodes, params)
	if !params.DryRun {
		c.carryOut(ctx, evictions)
		noteMoves(s, evictions)
		if err := c.saveLedger(s.plan.Ledger); err != nil {
			unit.Log().Warn("cannot note the jobs that were moved", "cause", err)
		}
		unit.ReconcileAgain()
	}
	return reportEvictions(evictions, params.DryRun)
}

func checkEviction(s *survey, params evictParams) (nodes map[string]bool, err error) {
	state := map[string]slurm.PartitionState{}
	for _, partition := range s.observed.Partitions {
		state[partition.Name] = partition.State
	}
	switch target := state[params.MoveTo]; {
	case params.Partition != "" && state[params.Partition] == "":
		return nil, fmt.Errorf("partition: Slurm has no %q", params.Partition)
	case params.MoveTo == "":
	case target == "":
		return nil, fmt.Errorf("move-to: Slurm has no partition %q", params.MoveTo)
	case params.MoveTo == params.Partition:
		return nil, errors.New("move-to: that is the partition to clear")
	case target != slurm.PartitionUp && target != slurm.PartitionDown:
		return nil, fmt.Errorf("move-to: %s takes no jobs, for it is %s", params.MoveTo, target)
	}
	nodes = map[string]bool{}
	if params.Partition != "" {
		return nodes, nil
	}
	names, err := settings.NodeList("nodes", params.Nodes)
	if err != nil {
		return nil, err
	}
	statuses := s.nodesByName()
	for _, name := range names {
		switch node := statuses[name]; {
		case node == nil || node.Seen == nil:
			return nil, fmt.Errorf("nodes: Slurm has no %s", name)
		case node.Holder == "" && !params.DryRun:
			return nil, fmt.Errorf("nodes: %s is in service, so its jobs would return; drain it first", name)
		}
		nodes[name] = true
	}
	return nodes, nil
}

func planEvictions(jobs []slurm.Job, nodes map[string]bool, params evictParams) []eviction {
	var evictions []eviction
	for _, job := range jobs {
		inPartition, pinned := slices.Contains(job.Partitions, params.Partition), namesAny(job.RequiredNodes, nodes)
		if job.State.Stage() == slurm.StageFinished || !inPartition && !pinned && !namesAny(job.Nodes, nodes) {
			continue
		}
		e, queued := eviction{job: job}, job.State.Stage() == slurm.StageQueued
		e.requeue = (job.State == slurm.Running || job.State == slurm.Suspended) && job.Batch && job.Requeue
		if params.MoveTo != "" && !pinned && (queued || e.requeue) {
			e.moveTo = slices.DeleteFunc(slices.Clone(job.Partitions), func(name string) bool {
				return name == params.Partition || name == params.MoveTo || params.Partition == ""
			})
			e.moveTo = append(e.moveTo, params.MoveTo)
		}
		switch {
		case job.State == slurm.Completing:
			e.note = "it is ending by itself"
		case e.moveTo != nil:
		case e.requeue && pinned:
			e.note = "it requires these nodes, so it still blocks them"
		case e.requeue && inPartition:
			e.note = "it stays in the partition; give move-to"
		case e.requeue:
		case params.Cancel:
			e.cancel = true
		case !queued:
			e.note = "it cannot be requeued; wait for it, or give cancel=true"
		case pinned:
			e.note = "it requires these nodes; change its ReqNodeList with scontrol, or give cancel=true"
		default:
			e.note = "give move-to, or cancel=true"
		}
		evictions = append(evictions, e)
	}
	slices.SortFunc(evictions, func(a, b eviction) int { return hostlist.Compare(a.job.ID, b.job.ID) })
	return evictions
}

func namesAny(list string, nodes map[string]bool) bool {
	if list == "" || len(nodes) == 0 {
		return false
	}
	names, _ := hostlist.Expand(list)
	return slices.ContainsFunc(names, func(name string) bool { return nodes[name] })
}

func (c *controller) carryOut(ctx context.Context, evictions []eviction) {
	// Pending jobs move first, or they would start on the nodes that the requeues free.
	for i := range evictions {
		if e := &evictions[i]; e.moveTo != nil && !e.requeue {
			e.err = c.slurm.MoveJob(ctx, e.job.ID, e.moveTo)
		}
	}
	// A heterogeneous job is requeued or cancelled whole, through its leader.
	outcomes := map[string]error{}
	for i := range evictions {
		e := &evictions[i]
		id := e.job.ID
		if e.job.HetLeader != 0 {
			id = strconv.FormatUint(uint64(e.job.HetLeader), 10)
		}
		if err, done := outcomes[id]; done {
			e.err = errors.Join(e.err, err)
		} else if e.requeue {
			e.err = c.slurm.Requeue(ctx, id)
			outcomes[id] = e.err
		} else if e.cancel {
			e.err = c.slurm.Cancel(ctx, id)
			outcomes[id] = e.err
		}
	}
	deadline := c.host.Clock.Now().Add(movePatience)
	for i := range evictions {
		e := &evictions[i]
		if e.moveTo == nil || e.requeue == (e.err != nil) {
			continue
		}
		// What is left is requeued jobs, and pending ones that Slurm turned away for the moment.
		for {
			e.err = c.slurm.MoveJob(ctx, e.job.ID, e.moveTo)
			if e.err == nil || c.host.Clock.Now().After(deadline) || c.host.Clock.Sleep(ctx, time.Second) != nil {
				break
			}
		}
	}
}

// noteMoves frees closing partitions of the jobs and arrays that have been moved whole.
func noteMoves(s *survey, evictions []eviction) {
	moved, partitions := map[string]bool{}, map[uint32][]string{}
	for _, e := range evictions {
		if e.moveTo != nil && e.err == nil {
			moved[e.job.ID] = true
			partitions[e.job.Family] = append(partitions[e.job.Family], e.moveTo...)
		}
	}
	for _, job := range s.observed.Jobs {
		if !moved[job.ID] && job.State.Stage() != slurm.StageFinished {
			delete(partitions, job.Family)
		}
	}
	for family, names := range partitions {
		s.plan.Ledger.Moved(family, names)
	}
}

func reportEvictions(evictions []eviction, dryRun bool) (evictResult, error) {
	var lines []string
	var evicted, left, failed int
	for _, e := range evictions {
		var done []string
		if e.requeue {
			done = append(done, "requeued")
		}
		if e.moveTo != nil {
			done = append(done, "moved to "+strings.Join(e.moveTo, ","))
		}
		if e.cancel {
			done = append(done, "cancelled")
		}
		outcome := strings.Join(done, " and ")
		switch {
		case e.err != nil:
			outcome, failed = fmt.Sprintf("was to be %s, but: %v", outcome, e.err), failed+1
		case outcome == "":
			outcome, left = "left", left+1
		case dryRun:
			outcome, evicted = "would be "+outcome, evicted+1
		default:
			evicted++
		}
		if e.note != "" {
			outcome += ": " + e.note
		}
		lines = append(lines, fmt.Sprintf("%s (%s, %s): %s", e.job.ID, e.job.User, e.job.State, outcome))
	}
	result := evictResult{Jobs: strings.Join(lines, "\n"), Summary: fmt.Sprintf("%d evicted, %d left, %d failed", evicted, left, failed)}
	if dryRun {
		result.Summary = fmt.Sprintf("%d would be evicted, %d left; nothing was changed", evicted, left)
	}
	if failed > 0 {
		return result, fmt.Errorf("%s could not be evicted; see the results", count(failed, "job"))
	}
	return result, nil
}
