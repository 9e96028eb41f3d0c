package juju

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/juju/internal/codec"
)

// UnitData returns the databag of a unit in the relation, which may be this unit.
func (r *Relation) UnitData(ctx context.Context, unit string) (Bag, error) {
	if unit != r.unit.Name() {
		return r.read(ctx, "-", unit)
	}
	if r.unitData == nil {
		stored, err := r.read(ctx, "-", unit)
		if err != nil {
			return nil, err
		}
		r.unitData = newDraft(stored)
	}
	return maps.Clone(r.unitData.wanted), nil
}

// AppData returns the databag of the application on the other side, or the one that peers share.
func (r *Relation) AppData(ctx context.Context) (Bag, error) {
	if r.isPeer() {
		return r.OwnAppData(ctx)
	}
	return r.read(ctx, "--app", "-", r.App)
}

// OwnAppData returns the databag of this unit's application. Outside a peer relation, all units
// but the leader get [ErrNotLeader].
func (r *Relation) OwnAppData(ctx context.Context) (Bag, error) {
	if r.appData == nil {
		if !r.isPeer() {
			if err := r.unit.requireLeader(ctx); err != nil {
				return nil, fmt.Errorf("cannot read the application's data in %s: %w", r, err)
			}
		}
		stored, err := r.read(ctx, "--app", "-", r.unit.App())
		if err != nil {
			return nil, err
		}
		r.appData = newDraft(stored)
	}
	return maps.Clone(r.appData.wanted), nil
}

// SetUnitData buffers a change to this unit's databag. It sets or deletes the keys of a tagged
// struct or a [Bag], and leaves other keys alone. A write to a relation that has just gone is dropped.
func (r *Relation) SetUnitData(ctx context.Context, data any) error {
	values, err := codec.Encode(data)
	if err != nil {
		return err
	}
	if _, err := r.UnitData(ctx, r.unit.Name()); err != nil {
		return unlessGone(err)
	}
	r.unitData.update(values)
	return nil
}

// SetAppData is [Relation.SetUnitData] for the databag of this unit's application. All units but
// the leader get [ErrNotLeader].
func (r *Relation) SetAppData(ctx context.Context, data any) error {
	values, err := codec.Encode(data)
	if err != nil {
		return err
	}
	if err := r.unit.requireLeader(ctx); err != nil {
		return fmt.Errorf("cannot write the application's data in %s: %w", r, err)
	}
	if _, err := r.OwnAppData(ctx); err != nil {
		return unlessGone(err)
	}
	r.appData.update(values)
	return nil
}

// UnitRecord is one unit's databag, decoded.
type UnitRecord[T any] struct {
	Unit string
	Data T
	// Err concerns only this unit: a [DecodeError], or [ErrUnitNotFound] if it has just gone.
	Err error
}

// ReadUnits decodes the databag of each of [Relation.Units]. One unit's bad data does not keep the
// others from being read. Among peers it leaves out those that have been removed, which Juju 4 goes on listing.
func ReadUnits[T any](ctx context.Context, relation *Relation) ([]UnitRecord[T], error) {
	units, err := relation.Units(ctx)
	if err != nil {
		return nil, err
	}
	if relation.isPeer() {
		units = relation.unit.withoutRemovedPeers(ctx, units)
	}
	records := make([]UnitRecord[T], len(units))
	for i, unit := range units {
		record := &records[i]
		bag, err := relation.UnitData(ctx, unit)
		if err == nil {
			err = bag.Decode(&record.Data)
		}
		_, malformed := errors.AsType[*DecodeError](err)
		if err != nil && !malformed && !errors.Is(err, ErrUnitNotFound) {
			return nil, err
		}
		record.Unit = unit
		record.Err = err
	}
	return records, nil
}

// withoutRemovedPeers drops the peers that goal-state no longer lists. It keeps them all if goal-state cannot tell.
func (u *Unit) withoutRemovedPeers(ctx context.Context, peers []string) []string {
	if len(peers) == 0 || u.Principal() != "" || u.onJuju3() {
		return peers
	}
	goal, err := u.GoalState(ctx)
	if err != nil {
		return peers
	}
	return slices.DeleteFunc(peers, func(name string) bool { return goal.Units[name] == "" })
}

func (r *Relation) read(ctx context.Context, args ...string) (Bag, error) {
	var bag Bag
	err := r.unit.query(ctx, &bag, "relation-get", append([]string{"-r", r.String()}, args...)...)
	if errors.Is(err, ErrPermissionDenied) {
		// The library asks only for databags that this unit may read, so a denial means that the relation has gone.
		err = fmt.Errorf("%w: %w", ErrRelationNotFound, err)
	}
	return bag, err
}

func (u *Unit) flushRelations(ctx context.Context) error {
	for _, endpoint := range slices.Sorted(maps.Keys(u.relations)) {
		for _, r := range u.relations[endpoint] {
			if err := r.flush(ctx, r.appData, "--app"); err != nil {
				return err
			}
			if err := r.flush(ctx, r.unitData); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Relation) flush(ctx context.Context, data *draft, flags ...string) error {
	changes := data.changes()
	if len(changes) == 0 {
		return nil
	}
	return unlessGone(r.unit.send(ctx, changes, "relation-set", append([]string{"-r", r.String()}, flags...)...))
}

func unlessGone(err error) error {
	if errors.Is(err, ErrRelationNotFound) {
		return nil
	}
	return err
}
