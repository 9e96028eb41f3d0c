package juju

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/juju/internal/codec"
)

// Juju's limits on unit state, in bytes.
const (
	maxStateKey   = 256
	maxStateValue = 64 << 10
)

// State fills the tagged struct that into points at with the unit's state. Juju's controller keeps
// it for as long as the unit lives, and shows it to no other unit.
func (u *Unit) State(ctx context.Context, into any) error {
	if err := u.loadState(ctx); err != nil {
		return err
	}
	return u.state.wanted.Decode(into)
}

// SetState buffers a change to the keys of a tagged struct, and leaves other keys alone. A value
// of more than 64 KiB gives [ErrTooLarge].
func (u *Unit) SetState(ctx context.Context, state any) error {
	values, err := codec.Encode(state)
	if err != nil {
		return err
	}
	for key, value := range values {
		if len(key) > maxStateKey || len(value) > maxStateValue {
			return fmt.Errorf("cannot store %.40q in unit state: %w: Juju takes keys of 256 bytes and values of 64 KiB", key, ErrTooLarge)
		}
	}
	if err := u.loadState(ctx); err != nil {
		return err
	}
	u.state.update(values)
	return nil
}

func (u *Unit) loadState(ctx context.Context) error {
	if u.state != nil {
		return nil
	}
	var stored Bag
	if err := u.query(ctx, &stored, "state-get"); err != nil {
		return err
	}
	u.state = newDraft(stored)
	return nil
}

func (u *Unit) flushState(ctx context.Context) error {
	changes := u.state.changes()
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if changes[key] == "" {
			delete(changes, key)
			if err := u.do(ctx, "state-delete", key); err != nil {
				return err
			}
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return u.send(ctx, changes, "state-set")
}
