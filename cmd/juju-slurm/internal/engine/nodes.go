package engine

import (
	"context"
	"fmt"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Mark records each node's new maintenance, with one action for all the nodes that get the same.
func (s Session) Mark(ctx context.Context, nodes []cluster.Node, to func(cluster.Node) cluster.Maintenance) error {
	var order []cluster.Maintenance
	groups := map[cluster.Maintenance][]string{}
	for _, node := range nodes {
		wanted := to(node)
		if wanted == (cluster.Maintenance{Drain: node.Maintenance, Tag: node.Tag}) {
			continue
		}
		if groups[wanted] == nil {
			order = append(order, wanted)
		}
		groups[wanted] = append(groups[wanted], node.Name)
	}
	for _, wanted := range order {
		if err := s.Cluster.SetMaintenance(ctx, groups[wanted], wanted); err != nil {
			return err
		}
	}
	return nil
}

// Release replaces an operation's tags and drains on the nodes, and says which nodes stay out of service.
func (s Session) Release(ctx context.Context, outcome *Outcome, nodes []cluster.Node, to func(cluster.Node) cluster.Maintenance) error {
	if len(nodes) == 0 {
		s.Preview.Say("There is no drain to lift.")
		return nil
	}
	if s.DryRun {
		s.Preview.Say(fmt.Sprintf("This would release %s.", cluster.List(nodes)))
		return nil
	}
	s.Cluster.SetTimeout(s.Timeout)
	if err := s.Mark(ctx, nodes, to); err != nil {
		return fmt.Errorf("cannot be sure that %s is released, so run this again: %w", cluster.List(nodes), err)
	}
	outcome.Set(nodes, Released)
	s.Preview.Say(fmt.Sprintf("Released %s.", cluster.List(nodes)))
	held := cluster.Filter(nodes, func(n cluster.Node) bool { return n.HeldByOperator() || to(n).Drain })
	if len(held) > 0 {
		s.Preview.Say(fmt.Sprintf("An earlier drain keeps %s out of service.", cluster.List(held)))
	}
	return nil
}

// DescribeDrain says what draining nodes wait for, such as "job 41 until 14:30 on c-1".
func (s Session) DescribeDrain(snapshot *cluster.Snapshot, nodes []cluster.Node) string {
	busy := cluster.Filter(nodes, func(n cluster.Node) bool { return n.Busy })
	jobs := snapshot.JobsOn(busy)
	if len(busy) > 0 && len(jobs) > 0 {
		return view.JobsInBrief(jobs, s.Cluster.Now()) + " on " + cluster.List(busy)
	}
	return cluster.List(nodes) + " to drain"
}

// CompareBools puts false first.
func CompareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
