package juju

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Relation joins one of the charm's endpoints to an application.
type Relation struct {
	// ID is never used again in the model, so a relation that was removed and added has a new one.
	ID       int
	Endpoint string
	// App is the application on the other side. In a peer relation it is the unit's own.
	App string

	unit              *Unit
	members           []string
	unitData, appData *draft
}

// Relations returns the relations of an endpoint, oldest first. One whose relation-broken hook is
// running is left out. An endpoint that the charm does not declare is an error.
func (u *Unit) Relations(ctx context.Context, endpoint string) ([]*Relation, error) {
	if relations, ok := u.relations[endpoint]; ok {
		return slices.Clone(relations), nil
	}
	var ids []string
	if err := u.query(ctx, &ids, "relation-ids", endpoint); err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		if err := u.checkEndpoint(endpoint); err != nil {
			return nil, err
		}
	}
	var relations []*Relation
	for _, id := range ids {
		if id == u.trigger.relationID && u.trigger.isRelation("broken") {
			continue
		}
		number, err := strconv.Atoi(id[strings.LastIndexByte(id, ':')+1:])
		if err != nil {
			return nil, fmt.Errorf("cannot parse the relation id %q", id)
		}
		relation := &Relation{ID: number, Endpoint: endpoint, unit: u}
		err = u.query(ctx, &relation.App, "relation-list", "-r", id, "--app")
		if errors.Is(err, ErrRelationNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		relations = append(relations, relation)
	}
	slices.SortFunc(relations, func(a, b *Relation) int { return cmp.Compare(a.ID, b.ID) })
	u.relations[endpoint] = relations
	return slices.Clone(relations), nil
}

// Relation returns the oldest relation of an endpoint, or [ErrRelationNotFound]. It suits peer
// endpoints and those with a limit of one.
func (u *Unit) Relation(ctx context.Context, endpoint string) (*Relation, error) {
	relations, err := u.Relations(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	if len(relations) == 0 {
		return nil, fmt.Errorf("cannot use the endpoint %s: %w", endpoint, ErrRelationNotFound)
	}
	return relations[0], nil
}

// OptionalRelation is like [Unit.Relation], and returns nil and no error if there is none.
func (u *Unit) OptionalRelation(ctx context.Context, endpoint string) (*Relation, error) {
	relations, err := u.Relations(ctx, endpoint)
	if len(relations) == 0 {
		return nil, err
	}
	return relations[0], nil
}

// BreakingRelation returns the relation of an endpoint whose relation-broken hook is running, or nil.
// For as long as this pass lasts, Juju keeps that relation, and does not delete this unit.
func (u *Unit) BreakingRelation(endpoint string) *Relation {
	id, ours := strings.CutPrefix(u.trigger.relationID, endpoint+":")
	number, err := strconv.Atoi(id)
	if !ours || err != nil || !u.trigger.isRelation("broken") {
		return nil
	}
	return &Relation{ID: number, Endpoint: endpoint, App: u.env.Getenv("JUJU_REMOTE_APP"), unit: u}
}

// Deleted asks Juju's controller whether the relation has gone during this pass, as
// `juju remove-relation --force` makes it do.
func (r *Relation) Deleted(ctx context.Context) bool {
	// Every other tool answers from what the agent knew when the hook began.
	_, err := r.Network(ctx)
	// Juju 4 denies access to a relation that it no longer has.
	return errors.Is(err, ErrRelationNotFound) || errors.Is(err, ErrPermissionDenied)
}

// String returns Juju's name for the relation, such as "db:3".
func (r *Relation) String() string { return r.Endpoint + ":" + strconv.Itoa(r.ID) }

func (r *Relation) isPeer() bool { return r.App == r.unit.App() }

// Units returns the other units whose joining this unit has been told of, by number. That is not the
// set that should exist: it grows from empty on a new unit, shrinks to empty on a dying one, and
// may keep a unit that has gone. Before acting on an absence, see [Relation.Membership].
func (r *Relation) Units(ctx context.Context) ([]string, error) {
	if r.members == nil {
		var names []string
		if err := r.unit.query(ctx, &names, "relation-list", "-r", r.String()); err != nil {
			return nil, err
		}
		// Juju 4.1 has a subordinate join every principal.
		if principal := r.unit.Principal(); appOf(principal) == r.App && r.unit.hasContainerScope(r.Endpoint) {
			names = slices.DeleteFunc(names, func(name string) bool { return name != principal })
		}
		slices.SortFunc(names, compareUnits)
		r.members = append([]string{}, names...)
	}
	return slices.Clone(r.members), nil
}

// CrossModel reports whether the other side is in another model. Before Juju 3.6.2 it gives [ErrUnsupported].
func (r *Relation) CrossModel(ctx context.Context) (bool, error) {
	var model struct {
		UUID string `json:"uuid"`
	}
	if err := r.unit.query(ctx, &model, "relation-model-get", "-r", r.String()); err != nil {
		return false, err
	}
	return model.UUID != "" && model.UUID != r.unit.ModelUUID(), nil
}

// compareUnits orders the units of one application by number.
func compareUnits(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}
