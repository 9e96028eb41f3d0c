package slurmctld

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/keys"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// A rotation takes three steps, so that every daemon accepts whatever any other may sign with:
// all learn the new key, all sign with it, all forget the old one.

func rotating(auth shared.AuthKeys) bool { return auth.NextKey != "" || auth.OldKey != "" }

func rotateAuthKey(ctx context.Context, unit *juju.Unit, _ struct{}) (statusResult, error) {
	c, err := open(ctx, unit)
	if err != nil {
		return statusResult{}, err
	}
	if !c.leader {
		return statusResult{}, fmt.Errorf("only the leader can change the key: run the action on %s/leader", unit.App())
	}
	if rotating(c.auth) {
		return statusResult{Status: "a rotation is already under way; the unit's status shows what it waits for"}, nil
	}
	if err := c.checkRotatable(ctx); err != nil {
		return statusResult{}, err
	}
	next, auth := keys.NewAuth(), c.auth
	auth.NextKey, auth.NextKeyID = next.Key, next.KeyID
	return statusResult{Status: "the rotation has begun; the unit's status shows what it waits for"}, c.authSecret.Set(ctx, auth)
}

func (c *controller) checkRotatable(ctx context.Context) error {
	const refusal = "cannot rotate the key: %s runs Slurm %s, which holds one key at a time; 24.05 is the first that holds more"
	if !keys.CanRotate(c.version) {
		return fmt.Errorf(refusal, c.unit.Name(), c.version)
	}
	return c.eachStayingUnit(ctx, slurmdEndpoint, func(unit string, bag juju.Bag) error {
		var node slurmd.Node
		if bag.Decode(&node) == nil && node.SlurmVersion != "" && !keys.CanRotate(node.SlurmVersion) {
			return fmt.Errorf(refusal, unit, node.SlurmVersion)
		}
		return nil
	})
}

// advanceRotation takes the next step if every unit has acknowledged the last, and notes who has not.
func (c *controller) advanceRotation(ctx context.Context) error {
	if !rotating(c.auth) {
		return nil
	}
	c.pending = true
	late, err := c.lateClients(ctx)
	if err != nil {
		return err
	}
	primary := c.primaryData(ctx)
	if primary.Keys != c.auth.State() {
		late = slices.Insert(late, 0, c.primary)
	}
	switch held := primary.KeysHeld; {
	case len(late) > 0:
		c.note(juju.Waiting("key rotation waits for %s", some(late)))
	case held != "":
		c.note(juju.Waiting("key rotation waits: %s", held))
	case !c.leader:
		c.note(juju.Waiting("key rotation waits for the leader"))
	default:
		next := shared.AuthKeys{Key: c.auth.Key, KeyID: c.auth.KeyID}
		if c.auth.NextKey != "" {
			next = shared.AuthKeys{Key: c.auth.NextKey, KeyID: c.auth.NextKeyID, OldKey: c.auth.Key, OldKeyID: c.auth.KeyID}
		}
		c.note(juju.Waiting("key rotation takes its next step"))
		return c.authSecret.Set(ctx, next)
	}
	return nil
}

// keysHeld names the nodes whose units can take no new key, and whose jobs would be cut off by one.
// A unit that holds its machine must also still be able to hear that they have ended.
func (c *controller) keysHeld(ctx context.Context, s *survey) string {
	if s.compute.unsure != "" {
		return s.compute.unsure
	}
	staying := map[string]bool{}
	err := c.eachStayingUnit(ctx, slurmdEndpoint, func(unit string, _ juju.Bag) error {
		staying[slurmd.NodeName(unit)] = true
		return nil
	})
	if err != nil {
		return err.Error()
	}
	busy := slices.Clone(s.compute.dying)
	for _, node := range s.plan.Nodes {
		// Such a node is not yet known to be leaving: its unit has departed, and the relation has not broken.
		unheard := !staying[node.Name] && (node.Phase == membership.PhaseNew || node.Phase == membership.PhaseActive)
		if (unheard || node.Phase == membership.PhaseDraining) && !slices.Contains(s.compute.dying, node.Name) {
			busy = append(busy, node.Name)
		}
	}
	if len(busy) > 0 {
		return nodeList(busy) + " must finish leaving"
	}
	if absent, err := c.absentLoginUnits(ctx); err != nil {
		return err.Error()
	} else if len(absent) > 0 {
		return some(absent) + " must finish joining or leaving"
	}
	// A standby that leads may not have been told of these units, or may have seen them depart first.
	if late, err := c.lateClients(ctx); err != nil || len(late) > 0 {
		return "the primary has yet to hear from every unit"
	}
	return ""
}

// absentLoginUnits lists those that exist and are not in a relation to stay. They can take no new key,
// and may be waiting for srun sessions that need the old one.
func (c *controller) absentLoginUnits(ctx context.Context) ([]string, error) {
	goal, err := c.unit.GoalState(ctx)
	if err != nil {
		return nil, err
	}
	relations, err := c.unit.Relations(ctx, sackdEndpoint)
	if err != nil {
		return nil, err
	}
	absent := maps.Clone(goal.Endpoints[sackdEndpoint].Units)
	for _, relation := range relations {
		view, err := relation.Membership(ctx)
		if err != nil {
			return nil, err
		}
		for _, member := range view.Members {
			if stays(member) && member.Joined {
				delete(absent, member.Unit)
			}
		}
	}
	return slices.Sorted(maps.Keys(absent)), nil
}

// lateClients leaves out units that acknowledge nothing: they run no daemon yet, or are not Muster's.
func (c *controller) lateClients(ctx context.Context) ([]string, error) {
	var late []string
	for _, endpoint := range []string{slurmdEndpoint, sackdEndpoint, slurmdbdEndpoint} {
		err := c.eachStayingUnit(ctx, endpoint, func(unit string, bag juju.Bag) error {
			var node slurmd.Node
			var client shared.Client
			// A bad value elsewhere in the bag leaves the acknowledgement readable.
			_, _ = bag.Decode(&node), bag.Decode(&client)
			if loaded := node.Keys + client.Keys; loaded != "" && loaded != c.auth.State() {
				late = append(late, unit)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return late, nil
}

func (c *controller) eachStayingUnit(ctx context.Context, endpoint string, visit func(unit string, bag juju.Bag) error) error {
	relations, err := c.unit.Relations(ctx, endpoint)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		members, err := relation.Membership(ctx)
		if err != nil {
			return err
		}
		for _, member := range members.Members {
			if !member.Joined || !stays(member) {
				continue
			}
			bag, err := relation.UnitData(ctx, member.Unit)
			if err != nil {
				return err
			}
			if err := visit(member.Unit, bag); err != nil {
				return err
			}
		}
	}
	return nil
}
