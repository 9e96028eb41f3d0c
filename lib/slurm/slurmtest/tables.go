package slurmtest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// row is one record of the database. It never changes, so slurmctld's copy can share it.
type row struct {
	ID slurmdb.ID
	// Number is the id of an association or a QOS.
	Number int            `json:",omitzero"`
	Parent string         `json:",omitzero"`
	Values slurmdb.Values `json:",omitzero"`
}

// with returns the row with these keys set, and without those whose value is empty.
func (r *row) with(values slurmdb.Values) *row {
	changed := *r
	changed.Values = slurmdb.Values{}
	maps.Copy(changed.Values, r.Values)
	maps.Copy(changed.Values, values)
	maps.DeleteFunc(changed.Values, func(_ slurmdb.Key, value string) bool { return value == "" })
	return &changed
}

// limit returns a number that the row sets itself. A time is in minutes. A nil row sets none.
func (r *row) limit(key slurmdb.Key) (limit int64, set bool) {
	if r == nil || r.Values[key] == "" {
		return 0, false
	}
	if strings.Contains(r.Values[key], ":") {
		seconds, err := slurmdb.ParseSeconds(r.Values[key])
		return seconds / int64(time.Minute.Seconds()), err == nil
	}
	limit, err := strconv.ParseInt(r.Values[key], 10, 64)
	return limit, err == nil
}

// tables are the accounts, users, QOS and associations of the one cluster.
type tables map[slurmdb.ID]*row

func newTables() tables {
	t := tables{}
	t.put(&row{ID: slurmdb.QOSID(slurmdb.NormalQOS), Number: 1, Values: slurmdb.Values{slurmdb.Description: "Normal QOS default"}})
	t.put(&row{
		ID: slurmdb.AccountID(slurmdb.Root), Number: 1,
		Values: slurmdb.Values{slurmdb.Description: "default root account", slurmdb.QOSLevel: slurmdb.NormalQOS},
	})
	t.put(&row{ID: slurmdb.AssociationID(slurmdb.Root, slurmdb.Root, ""), Number: 2})
	t.put(&row{ID: slurmdb.UserID(slurmdb.Root), Values: slurmdb.Values{slurmdb.AdminLevel: "Administrator", slurmdb.DefaultAccount: slurmdb.Root}})
	return t
}

func (t tables) put(r *row) { t[r.ID] = r }

// rows returns the rows of some entities, in order.
func (t tables) rows(entities ...slurmdb.Entity) (rows []*row) {
	for _, r := range t {
		if slices.Contains(entities, r.ID.Entity) {
			rows = append(rows, r)
		}
	}
	slices.SortFunc(rows, func(a, b *row) int { return a.ID.Compare(b.ID) })
	return rows
}

// associations returns those of the accounts and of the users.
func (t tables) associations() []*row { return t.rows(slurmdb.Account, slurmdb.Association) }

func (t tables) parent(r *row) *row {
	if r.ID.Entity == slurmdb.Association {
		return t[slurmdb.AccountID(r.ID.Account)]
	}
	return t[slurmdb.AccountID(r.Parent)]
}

// lineage returns an association and those above it. It ends even if a move has made a cycle.
func (t tables) lineage(r *row) (rows []*row) {
	for r != nil && !slices.Contains(rows, r) {
		rows = append(rows, r)
		r = t.parent(r)
	}
	return rows
}

// isUnder reports whether an association is the other one, or lies below it.
func (t tables) isUnder(r, other *row) bool { return slices.Contains(t.lineage(r), other) }

// source returns the nearest association that sets a key, from r upwards, or nil.
func (t tables) source(r *row, key slurmdb.Key) *row {
	for _, above := range t.lineage(r) {
		if above.Values[key] != "" {
			return above
		}
	}
	return nil
}

func (t tables) inherited(r *row, key slurmdb.Key) string {
	if source := t.source(r, key); source != nil {
		return source.Values[key]
	}
	return ""
}

// allowedQOS returns the QOS that an association may use, in order.
func (t tables) allowedQOS(r *row) []string {
	allowed := map[string]bool{}
	for _, above := range slices.Backward(t.lineage(r)) {
		list := itemsOf(above.Values[slurmdb.QOSLevel])
		if len(list) > 0 && !isRelative(list[0]) {
			clear(allowed)
		}
		for _, item := range list {
			if name, removed := strings.CutPrefix(item, "-"); removed {
				delete(allowed, name)
			} else {
				allowed[strings.TrimPrefix(item, "+")] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(allowed))
}

func isRelative(item string) bool {
	return strings.HasPrefix(item, "+") || strings.HasPrefix(item, "-")
}

func itemsOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// defaultQOS is the QOS of a job that names none. The association may be nil.
func (t tables) defaultQOS(r *row) string {
	if name := t.inherited(r, slurmdb.DefaultQOS); name != "" {
		return name
	}
	if allowed := t.allowedQOS(r); len(allowed) == 1 {
		return allowed[0]
	}
	return cmp.Or(t.inherited(t[slurmdb.AccountID(slurmdb.Root)], slurmdb.DefaultQOS), slurmdb.NormalQOS)
}

// lookUp finds a user's association, or nil. Without an account, the user's default serves.
func (t tables) lookUp(user, account, partition string) *row {
	if record := t[slurmdb.UserID(user)]; account == "" && record != nil {
		account = record.Values[slurmdb.DefaultAccount]
	}
	return cmp.Or(t[slurmdb.AssociationID(account, user, partition)], t[slurmdb.AssociationID(account, user, "")])
}

// numbered finds a user's association by its id, or nil.
func (t tables) numbered(number int) *row {
	if number == 0 {
		return nil
	}
	for _, r := range t {
		if r.Number == number && r.ID.Entity == slurmdb.Association {
			return r
		}
	}
	return nil
}
