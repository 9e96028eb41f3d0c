package remove

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// choose returns the nodes to remove, and what the operator should know about the choice.
func choose(snapshot *cluster.Snapshot, targets []string, count int) (nodes []cluster.Node, notes []string, err error) {
	if count > 0 {
		nodes, notes, err = soonestFree(snapshot, targets[0], count)
	} else {
		nodes, notes, err = selectTargets(snapshot, targets)
	}
	for _, node := range nodes {
		switch {
		case node.Unit == "":
			return nil, nil, fmt.Errorf("cannot remove %s: no unit stands behind it", node.Name)
		case node.Lost && !node.Dying:
			return nil, nil, fmt.Errorf("cannot remove %s: its agent is lost; %s", node.Unit, lostRemedy(snapshot, node.Unit))
		case node.Going() && stageOf(snapshot, node) == engine.Untouched:
			return nil, nil, fmt.Errorf("cannot remove %s yet: its relation has ended; wait until Slurm has forgotten %s, then run `juju remove-unit`", node.Unit, node.Name)
		}
	}
	return nodes, notes, err
}

// selectTargets accepts an unknown target only if a removal has begun, which may already have removed it.
func selectTargets(snapshot *cluster.Snapshot, targets []string) (nodes []cluster.Node, notes []string, err error) {
	selection, err := snapshot.Select(targets)
	if err != nil || len(selection.Unknown) == 0 {
		return selection.Nodes, nil, err
	}
	if !slices.ContainsFunc(selection.Nodes, tag.InRemoval) {
		return nil, nil, snapshot.UnknownError(selection.Unknown)
	}
	return selection.Nodes, []string{fmt.Sprintf("The cluster has no %s, or no longer.", words.Names(selection.Unknown))}, nil
}

// soonestFree chooses the application's nodes that will be free soonest. It chooses no further node while a
// removal from the application is unfinished.
func soonestFree(snapshot *cluster.Snapshot, application string, count int) (nodes []cluster.Node, notes []string, err error) {
	all, err := snapshot.NodesOf(application)
	if err != nil {
		return nil, nil, err
	}
	if begun := cluster.Filter(all, tag.InRemoval); len(begun) > 0 {
		return begun, []string{"This continues an unfinished removal, and chooses no other node."}, nil
	}
	nodes = cluster.Filter(all, func(n cluster.Node) bool { return !n.Going() && !n.Lost })
	if count > len(nodes) {
		return nil, nil, fmt.Errorf("cannot remove %s from %s: it has %d that are neither leaving nor lost", words.Count(count, "node"), application, len(nodes))
	}
	slices.SortFunc(nodes, func(a, b cluster.Node) int {
		return cmp.Or(
			engine.CompareBools(a.Jobs > 0, b.Jobs > 0),
			view.CompareEnds(a.FreeBy, b.FreeBy),
			engine.CompareBools(a.InService, b.InService), // Losing a node that is out costs no capacity.
			cmp.Compare(a.Jobs, b.Jobs),
			hostlist.Compare(b.Name, a.Name),
		)
	})
	nodes = nodes[:count]
	slices.SortFunc(nodes, func(a, b cluster.Node) int { return hostlist.Compare(a.Name, b.Name) })
	return nodes, nil, nil
}

func preview(s engine.Session, snapshot *cluster.Snapshot, nodes []cluster.Node, notes []string) {
	s.Preview.Say(fmt.Sprintf("Remove %s (%s) from model %s.", cluster.List(nodes), words.Names(cluster.UnitNames(nodes)), snapshot.Model))
	if emptied := emptiedPartitions(snapshot, nodes); len(emptied) > 0 {
		notes = append(notes, fmt.Sprintf("This leaves no node in partition %s, so its queued jobs cannot start.", strings.Join(emptied, ", ")))
	}
	for _, note := range notes {
		s.Preview.Say(note)
	}
	s.Preview.Print("")
	s.Preview.Print(view.Jobs(s.Preview, snapshot.Plan.Running, s.Cluster.Now())...)
}

func emptiedPartitions(snapshot *cluster.Snapshot, chosen []cluster.Node) (names []string) {
	going := map[string]bool{}
	for _, node := range slices.Concat(chosen, cluster.Filter(snapshot.Nodes, cluster.Node.Going)) {
		going[node.Name] = true
	}
	for _, partition := range snapshot.Plan.Partitions {
		members, _ := hostlist.Expand(partition.Nodes)
		if len(members) > 0 && !partition.Closing && !slices.ContainsFunc(members, func(name string) bool { return !going[name] }) {
			names = append(names, partition.Name)
		}
	}
	return names
}
