package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
)

func (o *Observer) peers(ctx context.Context) pass.Peers {
	relation, err := o.unit.Relation(ctx, pass.PeerEndpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return pass.Peers{Err: juju.Waiting("waiting for the peer relation")}
	} else if err != nil {
		return pass.Peers{Err: err}
	}
	bag, err := relation.AppData(ctx)
	if err != nil {
		return pass.Peers{Err: err}
	}
	var app pass.PeerApp
	if err := decode(bag, pass.PeerVersion, &app); err != nil {
		return pass.Peers{Err: fmt.Errorf("the peer data %w", err)}
	} else if app.Primary == "" {
		return pass.Peers{}
	}
	peers := pass.Peers{PeerApp: app}
	_ = bag.Decode(&peers.Remembered)
	var announced pass.PeerUnit
	primaryBag, err := relation.UnitData(ctx, app.Primary)
	if err != nil || decode(primaryBag, pass.PeerVersion, &announced) != nil {
		return peers
	}
	peers.PrimaryData = announced
	var remembered pass.Remembered
	// A unit that is the primary for a second time still shows what it remembered the first time.
	if primaryBag.Decode(&remembered) == nil && remembered.Unit != "" && announced.Term >= app.Term {
		peers.Remembered = remembered
	}
	return peers
}

// otherPeers returns the databag of each other controller unit that can be read.
func (o *Observer) otherPeers(ctx context.Context) map[string]juju.Bag {
	relation, err := o.unit.Relation(ctx, pass.PeerEndpoint)
	if err != nil {
		return nil
	}
	bags := map[string]juju.Bag{}
	names, _ := relation.Units(ctx)
	for _, name := range names {
		if bag, err := relation.UnitData(ctx, name); err == nil {
			bags[name] = bag
		}
	}
	return bags
}

// latestAnnouncement finds the unit that has most recently taken control.
func latestAnnouncement(bags map[string]juju.Bag) (unit string, latest pass.PeerUnit) {
	for _, name := range slices.Sorted(maps.Keys(bags)) {
		var announced pass.PeerUnit
		if decode(bags[name], pass.PeerVersion, &announced) == nil && announced.Term > latest.Term {
			unit = name
			latest = announced
		}
	}
	return unit, latest
}

func peerProblems(bags map[string]juju.Bag) map[string]string {
	problems := map[string]string{}
	for name, bag := range bags {
		var told pass.PeerProblem
		if bag.Decode(&told) == nil && told.Problem != "" {
			problems[name] = told.Problem
		}
	}
	return problems
}
