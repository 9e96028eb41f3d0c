package slurmdb

import (
	"fmt"
	"slices"
	"strings"
)

// Remaining returns the part of a change that the database does not have yet, and reports whether there is any.
// What remains of adding a record that exists is to modify it.
func (d Database) Remaining(c Change) (Change, bool) {
	record, exists := d.Records[c.ID]
	switch {
	case c.Op == Delete:
		return c, exists
	case !exists:
		return c, true
	case c.Parent != "" && c.Parent != record.Parent:
		return Change{Op: Move, ID: c.ID, Parent: c.Parent}, true
	}
	different := Differences(c.ID, c.Values, record.Values)
	return Change{Op: Modify, ID: c.ID, Values: different}, len(different) > 0
}

// CheckReferences returns [ErrNoSuchRecord] or [ErrUnknownTRES] if a change needs something that the database lacks.
func (d Database) CheckReferences(c Change) error {
	for _, id := range c.references() {
		if !d.Has(id) {
			return fmt.Errorf("%w: the database has no %s", ErrNoSuchRecord, id)
		}
	}
	for _, key := range c.Values.Keys() {
		_, tres := key.Split()
		if tres != "" && c.Values[key] != "" && !slices.Contains(d.TRES, tres) {
			return fmt.Errorf("%w: %s is not among %s", ErrUnknownTRES, tres, strings.Join(d.TRES, ", "))
		}
	}
	return nil
}

func (c Change) references() []ID {
	var ids []ID
	switch {
	case c.Op != Add:
		ids = append(ids, c.ID)
	case c.ID.Entity == Association:
		ids = append(ids, AccountID(c.ID.Account))
	case c.ID.Entity == Coordinator:
		ids = append(ids, AccountID(c.ID.Account), UserID(c.ID.User))
	}
	if c.Parent != "" {
		ids = append(ids, AccountID(c.Parent))
	}
	for _, name := range c.Values.QOSNames() {
		ids = append(ids, QOSID(name))
	}
	return ids
}
