package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/tag"
	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// installation is the work of a roll that installs a release of Slurm.
type installation struct{ release string }

func (i installation) Start(ctx context.Context, c *cluster.Cluster, unit string, _ tag.RollID, _ time.Duration) (string, error) {
	params := cluster.Params{Upgrade: &cluster.UpgradeParams{Step: report.StepInstall, Release: i.release}}
	return c.StartAction(ctx, unit, cluster.UpgradeAction, params)
}

func (installation) Judge(task cluster.Task) rolling.Verdict { return rolling.JudgeByExit(task) }
func (installation) Requeues() bool                          { return false }

// TookEffect reports whether slurmd has registered with the new release.
func (i installation) TookEffect(node cluster.Node) bool {
	return slurm.SameRelease(node.SlurmVersion, i.release)
}

func (i installation) Wording() rolling.Wording {
	return rolling.Wording{Starting: "Installing Slurm " + i.release + " on %s", Awaited: "the packages of %s", Overdue: "the command has not ended"}
}

func inUpgrade(n cluster.Node) bool {
	id, _ := tag.RollOf(n)
	return id.Work == tag.UpgradeWork
}

// onlyDrained reports a node of the upgrade on which no work has begun.
func onlyDrained(n cluster.Node) bool {
	stage := rolling.StageOf(n)
	return inUpgrade(n) && (stage == engine.Untouched || stage == engine.Draining)
}

// rollID returns the id of the roll that an earlier run has begun, or else a new id.
func (u *upgrade) rollID(snapshot *cluster.Snapshot) tag.RollID {
	if begun := cluster.Filter(snapshot.Nodes, inUpgrade); len(begun) > 0 {
		id, _ := tag.RollOf(begun[0])
		return id
	}
	return tag.NewRollID(tag.UpgradeWork, u.Cluster.Now())
}

func (u *upgrade) rollSpec(snapshot *cluster.Snapshot, nodes []cluster.Node) rolling.Spec {
	// A share is of the whole cluster, not of the nodes that are left to upgrade.
	limit := u.maxUnavailable.Of(len(rolling.Staying(snapshot.Nodes)))
	return rolling.Spec{
		ID:             u.rollID(snapshot),
		Work:           installation{u.release},
		Targets:        cluster.Names(nodes),
		MaxUnavailable: amount.Count(limit),
		NodeTimeout:    u.nodeTimeout,
		// An upgrade must reach every node, however many are out for other causes, and cannot be expected to cure one.
		IgnoreOtherDrains: true,
		ExcuseUnhealthy:   true,
		UnderJobs:         u.underJobs,
		AwaitSessions:     !u.underJobs,
		BeforeWork:        u.commit,
	}
}

// hasWork reports units that are not done, or nodes that an earlier run has left tagged.
func (u *upgrade) hasWork(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(u.members, u.unfinished) {
		return true, nil
	}
	return u.hasRoll(ctx)
}

func (u *upgrade) hasRoll(ctx context.Context) (bool, error) {
	snapshot, err := u.Cluster.ObserveSlurm(ctx, nil)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether a node is still drained for an upgrade, so run this again: %w", err)
	}
	return slices.ContainsFunc(snapshot.Nodes, inUpgrade), nil
}

// emptySharedMachines drains the nodes whose packages change with those of the stateful daemons, and waits for
// their jobs. Such a slurmd may be cut off from its controller for hours.
func (u *upgrade) emptySharedMachines(ctx context.Context, daemons []*cluster.Member) error {
	sharers := u.where(func(m *cluster.Member) bool {
		return m.Role == cluster.Compute && cluster.AnyOnMachine(daemons, m.Machine)
	})
	if len(sharers) == 0 {
		return nil
	}
	snapshot, err := u.AwaitSnapshot(ctx)
	if err != nil {
		return err
	}
	shares := func(n cluster.Node) bool { return cluster.AnyOnMachine(sharers, snapshot.Units[n.Unit].Machine) }
	nodes := cluster.Filter(snapshot.Nodes, shares)
	draining := u.rollID(snapshot).At(tag.Draining)
	err = u.Mark(ctx, cluster.Filter(nodes, rolling.Eligible), func(cluster.Node) cluster.Maintenance { return draining })
	if err != nil {
		return err
	}
	_, err = u.Await(ctx, cluster.Names(nodes), func(latest *cluster.Snapshot) []string {
		busy := cluster.Filter(latest.Nodes, func(n cluster.Node) bool { return shares(n) && !n.Empty })
		if len(busy) == 0 {
			return nil
		}
		return []string{u.DescribeDrain(latest, busy)}
	})
	return err
}

func (u *upgrade) upgradeNodes(ctx context.Context) error {
	snapshot, err := u.AwaitSnapshot(ctx)
	if err != nil {
		return err
	}
	byUnit := map[string]*cluster.Member{}
	for _, m := range u.members {
		byUnit[m.Name] = m
	}
	// A node that has left the cluster would otherwise come back drained for an upgrade that is over.
	departed := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return (n.Going() || byUnit[n.Unit] == nil) && onlyDrained(n) })
	if err := u.Mark(ctx, departed, tag.None); err != nil {
		return err
	}
	for _, n := range cluster.Filter(snapshot.Nodes, inUpgrade) {
		if m := byUnit[n.Unit]; m != nil && m.Lost && !m.Dying {
			u.stillTagged = append(u.stillTagged, m)
		}
	}
	nodes := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return u.needsRoll(n, byUnit[n.Unit]) })
	if len(nodes) == 0 {
		return nil
	}
	rolled := engine.NewOutcome(nodes, nil, rolling.StageOf)
	err = rolling.Run(ctx, u.Session, u.rollSpec(snapshot, nodes), rolled)
	for _, node := range rolled.Nodes {
		m := byUnit[node.Unit]
		switch node.Stage {
		case rolling.Checking, rolling.Returning, engine.Done:
			m.Installed = cmp.Or(m.Gets(u.release), u.release)
		case rolling.Acting, rolling.Failed:
			m.Installed = "" // Its packages may be half installed.
		}
	}
	return err
}

// needsRoll reports a node that an earlier run has begun with, or that is behind and in no other maintenance.
// The member is the node's unit, or nil.
func (u *upgrade) needsRoll(n cluster.Node, m *cluster.Member) bool {
	if m == nil || !reachable(m) || n.Going() {
		return false
	}
	return inUpgrade(n) || u.behind(m) && !n.Maintenance && !tag.InRoll(n)
}

// releaseNodes lifts the drains of the nodes on which no work has begun.
func (u *upgrade) releaseNodes(ctx context.Context) error {
	snapshot, err := u.AwaitSnapshot(ctx)
	if err != nil {
		return err
	}
	nodes := cluster.Filter(snapshot.Nodes, onlyDrained)
	if len(nodes) == 0 {
		return nil
	}
	return u.Release(ctx, engine.NewOutcome(nodes, nil, rolling.StageOf), nodes, tag.None)
}
