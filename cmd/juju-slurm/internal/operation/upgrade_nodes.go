package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// upgradeWork stands for an upgrade in a roll's tags.
const upgradeWork = "upgrade"

// nodeUpgrade is what makes a roll install a release of Slurm.
type nodeUpgrade struct {
	release string
	// limit is how many nodes the roll may have out at once.
	limit int
	// ready reports whether work may begin on a node that has been told to drain.
	ready func(cluster.Node) bool
	// commit is called before work begins on any node.
	commit func(context.Context) error
}

func inUpgrade(n cluster.Node) bool {
	id, _ := rollOf(n)
	return id.work == upgradeWork
}

// onlyDrained reports a node of the upgrade on which no work has begun.
func onlyDrained(n cluster.Node) bool {
	return inUpgrade(n) && (rollStage(n) == Untouched || rollStage(n) == Draining)
}

func (u *upgrade) newRoll(snapshot *cluster.Snapshot) *roll {
	r := &roll{Session: u.Session, id: newRollID("", u.Cluster.Now()), visits: map[string]*visit{}}
	if begun := cluster.Filter(snapshot.Nodes, inUpgrade); len(begun) > 0 {
		r.id, _ = rollOf(begun[0])
	}
	r.id.work, r.NodeTimeout = upgradeWork, u.NodeTimeout
	r.upgrade = &nodeUpgrade{release: u.To, limit: u.MaxUnavailable.of(len(staying(snapshot.Nodes))), ready: cluster.Node.Cleared, commit: u.commit}
	if u.UnderJobs {
		r.upgrade.ready = func(n cluster.Node) bool { return n.Cleared() || n.Maintenance && n.Holder != "" }
	} else {
		r.sessionChecks = map[string]*sessionCheck{}
	}
	return r
}

// hasWork reports units that are not done, or nodes that an earlier run has left tagged.
func (u *upgrade) hasWork(ctx context.Context) (bool, error) {
	if len(u.where(u.unfinished)) > 0 {
		return true, nil
	}
	return u.hasRoll(ctx)
}

func (u *upgrade) hasRoll(ctx context.Context) (bool, error) {
	snapshot, err := u.observe(ctx, nil)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether a node is still drained for an upgrade, so run this again: %w", err)
	}
	return slices.ContainsFunc(snapshot.Nodes, inUpgrade), nil
}

// procedureFunc is a procedure of one function.
type procedureFunc struct {
	nodes []string
	step  func(context.Context, *cluster.Snapshot) ([]string, error)
}

func (p procedureFunc) watched() []string { return p.nodes }

func (p procedureFunc) advance(ctx context.Context, snapshot *cluster.Snapshot) ([]string, error) {
	return p.step(ctx, snapshot)
}

// awaitSnapshot waits out a controller that is starting.
func (u *upgrade) awaitSnapshot(ctx context.Context) (snapshot *cluster.Snapshot, err error) {
	err = u.follow(ctx, procedureFunc{step: func(_ context.Context, seen *cluster.Snapshot) ([]string, error) {
		snapshot = seen
		return nil, nil
	}})
	return snapshot, err
}

// emptySharedMachines is for a slurmd whose packages change with those of slurmdbd or slurmctld. It may be
// cut off from its controller for hours, so it must have no job.
func (u *upgrade) emptySharedMachines(ctx context.Context, keepers []*cluster.Member) error {
	sharers := u.where(func(m *cluster.Member) bool { return m.Role == cluster.Compute && onMachineOf(keepers, m.Machine) })
	if len(sharers) == 0 {
		return nil
	}
	snapshot, err := u.awaitSnapshot(ctx)
	if err != nil {
		return err
	}
	shares := func(n cluster.Node) bool { return onMachineOf(sharers, snapshot.Units[n.Unit].Machine) }
	id, nodes := u.newRoll(snapshot).id, cluster.Filter(snapshot.Nodes, shares)
	if err := u.mark(ctx, cluster.Filter(nodes, available), func(cluster.Node) cluster.Maintenance { return id.at(stepDraining) }); err != nil {
		return err
	}
	return u.follow(ctx, procedureFunc{nodes: cluster.Names(nodes), step: func(_ context.Context, seen *cluster.Snapshot) ([]string, error) {
		if busy := cluster.Filter(seen.Nodes, func(n cluster.Node) bool { return shares(n) && !n.Empty }); len(busy) > 0 {
			return []string{u.awaitingJobs(seen, busy)}, nil
		}
		return nil, nil
	}})
}

func (u *upgrade) upgradeNodes(ctx context.Context) error {
	snapshot, err := u.awaitSnapshot(ctx)
	if err != nil {
		return err
	}
	byUnit := map[string]*cluster.Member{}
	for _, m := range u.members {
		byUnit[m.Name] = m
	}
	// A node that has left the cluster would otherwise come back drained for an upgrade that is over.
	departed := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return (n.Going() || byUnit[n.Unit] == nil) && onlyDrained(n) })
	if err := u.mark(ctx, departed, func(cluster.Node) cluster.Maintenance { return cluster.Maintenance{} }); err != nil {
		return err
	}
	for _, n := range cluster.Filter(snapshot.Nodes, inUpgrade) {
		if m := byUnit[n.Unit]; m != nil && m.Lost && !m.Dying {
			u.stillTagged = append(u.stillTagged, m)
		}
	}
	nodes := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool {
		m := byUnit[n.Unit]
		return m != nil && reachable(m) && !n.Going() && (inUpgrade(n) || u.behind(m) && !n.Maintenance && !inRoll(n))
	})
	if len(nodes) == 0 {
		return nil
	}
	r := u.newRoll(snapshot)
	r.Targets, r.outcome = cluster.Names(nodes), newOutcome(nodes, nil, rollStage)
	err = u.follow(ctx, r)
	for _, node := range r.outcome.Nodes {
		switch m := byUnit[node.Unit]; node.Stage {
		case Checking, Returning, Done:
			m.Installed = cmp.Or(m.Gets(u.To), u.To)
		case Acting, Failed:
			m.Installed = ""
		default:
		}
	}
	return err
}

// releaseNodes lifts the drains of the nodes on which no work has begun.
func (u *upgrade) releaseNodes(ctx context.Context) error {
	snapshot, err := u.awaitSnapshot(ctx)
	if err != nil {
		return err
	}
	nodes := cluster.Filter(snapshot.Nodes, onlyDrained)
	if len(nodes) == 0 {
		return nil
	}
	return u.release(ctx, newOutcome(nodes, nil, rollStage), nodes, func(cluster.Node) cluster.Maintenance { return cluster.Maintenance{} })
}
