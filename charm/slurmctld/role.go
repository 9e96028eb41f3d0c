package slurmctld

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const peerVersion = 1

// peerApp is the peers' application databag.
type peerApp struct {
	Version int `juju:"version"`
	// Primary is the one unit that runs slurmctld. Only the promote action replaces it.
	Primary string `juju:"primary"`
}

// peerUnit is what the primary tells the leader, which publishes on its behalf.
type peerUnit struct {
	Version      int    `juju:"version"`
	Address      string `juju:"address"`
	SlurmVersion string `juju:"slurm-version"`
	// Keys is the state of the keys that slurmctld has loaded.
	Keys string `juju:"keys"`
	// KeysHeld is why the keys must not change now, if they must not.
	KeysHeld string `juju:"keys-held"`
}

// findPrimary reads which unit is the primary. If none is yet, the leader records the first.
func (c *controller) findPrimary(ctx context.Context) (err error) {
	if c.leader, err = c.unit.IsLeader(ctx); err != nil {
		return err
	}
	c.peers, err = c.unit.Relation(ctx, peerEndpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return juju.Waiting("waiting for the peer relation")
	} else if err != nil {
		return err
	}
	bag, err := c.peers.AppData(ctx)
	if err != nil {
		return err
	}
	var app peerApp
	if err := decode(bag, peerVersion, &app); err != nil {
		return juju.Blocked("the peer data %v", err)
	}
	if c.primary = app.Primary; c.primary != "" {
		return nil
	}
	if !c.leader {
		return juju.Waiting("waiting for the leader to name the primary controller")
	}
	goal, err := c.unit.GoalState(ctx)
	if err != nil {
		return juju.Waiting("cannot choose the primary controller yet: %v", err)
	}
	candidates := slices.DeleteFunc(slices.Collect(maps.Keys(goal.Units)), func(name string) bool { return goal.Units[name].Dying() })
	return c.recordPrimary(ctx, slices.MinFunc(append(candidates, c.unit.Name()), hostlist.Compare))
}

func (c *controller) recordPrimary(ctx context.Context, unit string) error {
	c.primary = unit
	return c.peers.SetAppData(ctx, peerApp{Version: peerVersion, Primary: unit})
}

func (c *controller) isPrimary() bool { return c.primary == c.unit.Name() }

// primaryData returns what the primary has said of itself, which is nothing at first.
func (c *controller) primaryData(ctx context.Context) peerUnit {
	var data peerUnit
	if bag, err := c.peers.UnitData(ctx, c.primary); err != nil || decode(bag, peerVersion, &data) != nil {
		return peerUnit{}
	}
	return data
}

// announce tells the leader where the primary is, and which keys it runs with.
func (c *controller) announce(ctx context.Context, s *survey) error {
	if s == nil || !s.observed.Known {
		return nil
	}
	data := peerUnit{Version: peerVersion, Address: c.self.Address, SlurmVersion: s.loaded.Version.String(), Keys: c.primaryData(ctx).Keys}
	if s.candidate.SettingsLoaded(s.loaded) {
		data.Keys = c.auth.State()
	}
	if rotating(c.auth) {
		data.KeysHeld = c.keysHeld(ctx, s)
	}
	return c.peers.SetUnitData(ctx, data)
}

// primaryIsGone asks goal-state, since a removed peer can linger in relation-list.
func (c *controller) primaryIsGone(ctx context.Context) bool {
	goal, err := c.unit.GoalState(ctx)
	_, listed := goal.Units[c.primary]
	return err == nil && !listed
}

func (c *controller) standbyStatus(ctx context.Context) juju.Status {
	if c.primaryIsGone(ctx) {
		return juju.Blocked("the primary controller %s is gone; restore its state on the leader and run the promote action", c.primary)
	}
	return juju.Active("standing by; %s is the primary controller", c.primary)
}
