package model

import (
	"cmp"
	"context"
	"fmt"

	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Observe reads goal-state afresh, and every related application.
func Observe(ctx context.Context, unit *juju.Unit) Model {
	var m Model
	m.Goal.GoalState, m.Goal.Err = unit.RefreshGoalState(ctx)
	if m.Goal.Err == nil {
		m.Goal.Dying, m.Goal.Err = unit.Dying(ctx)
	}
	var loginErr, accountingErr, restErr error
	m.Compute, m.Err = readRelations(ctx, unit, ComputeEndpoint)
	m.Login, loginErr = readRelations(ctx, unit, LoginEndpoint)
	m.Accounting, accountingErr = readRelations(ctx, unit, AccountingEndpoint)
	m.REST, restErr = readRelations(ctx, unit, RESTEndpoint)
	m.ClientsErr = cmp.Or(loginErr, accountingErr, restErr)
	return m
}

func readRelations(ctx context.Context, unit *juju.Unit, endpoint string) ([]Relation, error) {
	relations, err := unit.Relations(ctx, endpoint)
	found := make([]Relation, len(relations))
	for i, relation := range relations {
		view, err := relation.Membership(ctx)
		if err != nil {
			return nil, err
		}
		found[i] = Relation{Endpoint: endpoint, App: relation.App, ID: relation.ID, Dying: view.Dying, Unsure: view.Err}
		found[i].Err = readApplication(ctx, relation, &found[i])
		found[i].Units = readUnits(ctx, relation, view.Members)
	}
	return found, err
}

func readApplication(ctx context.Context, relation *juju.Relation, into *Relation) error {
	if relation.Endpoint == LoginEndpoint || relation.Endpoint == RESTEndpoint {
		return nil
	}
	bag, err := relation.AppData(ctx)
	if err != nil {
		return err
	}
	if relation.Endpoint == ComputeEndpoint {
		return Decode(bag, slurmd.Version, &into.Partition)
	}
	into.Slurmdbd, err = decodeSlurmdbd(bag)
	return err
}

const maxHostname = 253

func decodeSlurmdbd(bag juju.Bag) (slurmdbd.Daemon, error) {
	if size := bag.Size(); size > maxBagSize {
		return slurmdbd.Daemon{}, tooLarge(size)
	}
	var published slurmdbd.Daemon
	err := bag.Decode(&published)
	hosts := []struct{ key, name string }{{"hostname", published.Hostname}, {"backup_hostname", published.BackupHostname}}
	for _, given := range hosts {
		if err != nil || len(given.name) > maxHostname || given.name != "" && !IsHost(given.name) {
			return slurmdbd.Daemon{}, MalformedError(fmt.Sprintf("published %.80q, which is not a host name or an address", bag[given.key]))
		}
	}
	return published, nil
}

func readUnits(ctx context.Context, relation *juju.Relation, members []juju.Member) []RelatedUnit {
	units := make([]RelatedUnit, 0, len(members))
	for _, member := range members {
		if member.State == juju.MemberLeaving {
			continue
		}
		unit := RelatedUnit{Name: member.Unit, Joined: member.Joined}
		if unit.Joined {
			unit.Node, unit.Err = readNode(ctx, relation, unit.Name)
		}
		units = append(units, unit)
	}
	return units
}

func readNode(ctx context.Context, relation *juju.Relation, unit string) (slurmd.Node, error) {
	bag, err := relation.UnitData(ctx, unit)
	if err != nil {
		return slurmd.Node{}, err
	}
	if relation.Endpoint == ComputeEndpoint {
		var node slurmd.Node
		err := Decode(bag, slurmd.Version, &node)
		return node, err
	}
	if bag.Size() > maxBagSize {
		bag = shortValues(bag)
	}
	var client shared.Client
	// A bad value elsewhere in the databag leaves these fields readable.
	_ = bag.Decode(&client)
	return slurmd.Node{Keys: client.Keys, Problem: client.Problem, Hostname: client.Hostname, Address: client.Address}, nil
}
