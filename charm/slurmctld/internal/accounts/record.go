// Package accounts makes the accounting database match the option accounts.
//
// Most passes only look at a small [Progress] file. A pass in which a check is due parses the option, resolves its
// groups, and reads the database and the jobs. It saves the [Record] of what Muster owns before it changes anything,
// and a later check finds out what has taken effect.
package accounts

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Stored lies beside the jobs, so that it follows a failover and is in each backup.
var Stored = state.Record[Record]{Name: state.AccountsName, Version: 1}

// Record is what Muster owns in the database, and the option that says so.
type Record struct {
	// Good is the option's last good text.
	Good    string  `json:"good"`
	Entries Entries `json:"entries,omitempty"`
	// Members has the members of each group, as of the last time that it had any.
	Members map[string][]string `json:"members,omitempty"`
	// Removed has the latest records and keys that Muster has taken away, since an older copy of the database would bring them back.
	Removed []Removal `json:"removed,omitempty"`

	// Pending has the changes that were about to be made. The next check gives each that it finds done an event.
	Pending []Change `json:"pending,omitempty"`
	Events  []Event  `json:"events,omitempty"`

	// Database identifies the database of the last check. Refilling is set from when another has taken its place, until
	// that has the tree. Reloaded then changes, which has slurmctld read the tree afresh.
	Database  string `json:"database,omitempty"`
	Refilling bool   `json:"refilling,omitempty"`
	Reloaded  string `json:"reloaded,omitempty"`
	// OnTrial is set from the decision to enforce, until a check under enforcement has found no job stranded by it.
	// Lifted asks for enforcement to end, until it has: that check has found such a job, or the database lacks the tree.
	OnTrial bool `json:"on-trial,omitempty"`
	Lifted  bool `json:"lifted,omitempty"`
}

// Removal is a record that Muster has deleted, or a key that it has given up.
type Removal struct {
	ID slurmdb.ID `json:"id"`
	// Key is empty for a deletion. Value is what Muster left the key at.
	Key   slurmdb.Key `json:"key,omitempty"`
	Value string      `json:"value,omitempty"`
	// Undone is when a check first saw the record or another value there again, in the same database.
	Undone time.Time `json:"undone,omitzero"`
}

// Entry is what Muster owns of one record of the database.
type Entry struct {
	Parent string `json:"parent,omitempty"`
	// Keys are those that the option gives, and Allocated those that keep an account within its allocation. A key that
	// is no longer wanted stays, with the empty value, until the database is seen without it.
	Keys      slurmdb.Values `json:"keys,omitempty"`
	Allocated slurmdb.Values `json:"allocated,omitempty"`
	// Allocation describes the allocation, to tell a change of the option from a routine adjustment of Allocated.
	Allocation string `json:"allocation,omitempty"`
	// Former has the value to put back for each key that a closing or a loan has replaced.
	Former slurmdb.Values `json:"former,omitempty"`
	// Settled is set once the database has been seen to match. From then on, a difference was made by hand.
	Settled bool `json:"settled,omitempty"`
	// KeysOnly is set if Muster owns some keys of the record, and must not delete it.
	KeysOnly bool `json:"keys-only,omitempty"`
	// Awaits names a group that has never had a member, and that may be meant to take the user's place in the option.
	Awaits string `json:"awaits,omitempty"`
	// Leaving is set once the option no longer names the record. Closed is when a check first saw it closed.
	Leaving bool      `json:"leaving,omitempty"`
	Closed  time.Time `json:"closed,omitzero"`
	// WasDefault is set if a leaving association was in its user's default account, which it is again if it comes back.
	WasDefault bool `json:"was-default,omitempty"`
	// Mirrors is set for an association on a partition that Slurm will not delete. It has the keys of the one without a partition.
	Mirrors bool `json:"mirrors,omitempty"`
}

// Entries is stored under keys such as "association physics alice".
type Entries map[slurmdb.ID]Entry

// MarshalJSON gives each entry a key of text.
func (e Entries) MarshalJSON() ([]byte, error) {
	byKey := make(map[string]Entry, len(e))
	for id, entry := range e {
		key := strings.Join([]string{id.Entity.String(), id.QOS, id.Account, id.User, id.Partition}, " ")
		byKey[strings.Join(strings.Fields(key), " ")] = entry
	}
	return json.Marshal(byKey)
}

// UnmarshalJSON undoes [Entries.MarshalJSON].
func (e *Entries) UnmarshalJSON(data []byte) error {
	var byKey map[string]Entry
	if err := json.Unmarshal(data, &byKey); err != nil {
		return err
	}
	*e = make(Entries, len(byKey))
	for key, entry := range byKey {
		id, err := parseKey(key)
		if err != nil {
			return err
		}
		(*e)[id] = entry
	}
	return nil
}

func parseKey(key string) (slurmdb.ID, error) {
	entity, rest, _ := strings.Cut(key, " ")
	name, rest, _ := strings.Cut(rest, " ")
	user, partition, _ := strings.Cut(rest, " ")
	switch entity {
	case slurmdb.QOS.String():
		return slurmdb.QOSID(name), nil
	case slurmdb.Account.String():
		return slurmdb.AccountID(name), nil
	case slurmdb.Association.String():
		return slurmdb.AssociationID(name, user, partition), nil
	case slurmdb.User.String():
		return slurmdb.UserID(name), nil
	case slurmdb.Coordinator.String():
		return slurmdb.CoordinatorID(name, user), nil
	}
	return slurmdb.ID{}, fmt.Errorf("%q names no record", key)
}

// Change is one change to the database, with its reason.
type Change struct {
	Verb   Verb           `json:"verb"`
	ID     slurmdb.ID     `json:"id"`
	Parent string         `json:"parent,omitempty"`
	Values slurmdb.Values `json:"values,omitempty"`
	// Spelling is the name of a new association's user, if that has capitals.
	Spelling string `json:"spelling,omitempty"`
	// KeepsDefault is the record's DefaultQOS, if the change replaces its list of QOS. That takes two commands, and the first clears both.
	KeepsDefault string `json:"keeps-default,omitempty"`
	Why          string `json:"why"`
	// Line is the option's line that asks for the change, or 0.
	Line int `json:"line,omitempty"`
	// Attempts counts how often sacctmgr has taken the change without effect.
	Attempts int `json:"attempts,omitempty"`
}

// Verb is what a [Change] does, in the word that plan uses.
type Verb string

// The verbs. All but Add, Move and Delete set keys.
const (
	Add     Verb = "add"
	Move    Verb = "move"
	Set     Verb = "change"
	PutBack Verb = "put back"
	// Adjust follows an allocation's usage. It is too frequent for the history.
	Adjust Verb = "adjust"
	// Lend lets a user keep a QOS for the jobs that have it.
	Lend   Verb = "lend a QOS to"
	Close  Verb = "close"
	Delete Verb = "delete"
)

// Event is an event for the history. Each has a higher number than the one before it.
type Event struct {
	Number int64        `json:"number"`
	Event  report.Event `json:"event"`
}

// progressFile lies in memory, so that a cluster at rest writes nothing to its state. Without it, a check is due.
var progressFile = stored.File[Progress]{Path: paths.BootDir + "/accounts.json", Version: 1}

// Progress is what a check leaves to the passes that follow it.
type Progress struct {
	// The next check is due at Next, if that is set, or once Inputs or a job in Watched has changed.
	Inputs  string                    `json:"inputs"`
	Checked time.Time                 `json:"checked"`
	Next    time.Time                 `json:"next,omitzero"`
	Watched map[uint32]slurm.JobState `json:"watched,omitempty"`

	// Option is a digest of the option's text, and Compared of the last text that was compared with the database.
	Option   string `json:"option"`
	Compared string `json:"compared,omitempty"`

	Needs     conffile.Accounts `json:"needs,omitzero"`
	QOSDigest string            `json:"qos-digest,omitempty"`
	// HasAllocation is set if the tree has one.
	HasAllocation bool `json:"has-allocation,omitempty"`
	// Problems are those of the option and of reading. Findings are those of the last comparison with the database.
	Problems []juju.Status `json:"problems,omitempty"`
	Findings []juju.Status `json:"findings,omitempty"`
	Events   []Event       `json:"events,omitempty"`

	Groups GroupProgress `json:"groups,omitzero"`
	// Tried counts the first changes of the record's Pending, which sacctmgr has been given.
	Tried   int       `json:"tried,omitempty"`
	Refused []Refusal `json:"refused,omitempty"`
	// Stranded has the queued jobs that a change has left unable to start, and Enforced is what was enforced then.
	Stranded []uint32               `json:"stranded,omitempty"`
	Enforced confpolicy.Enforcement `json:"enforced,omitzero"`
}

// GroupProgress is how far the lookup of the groups has come.
type GroupProgress struct {
	// Due is when all are looked up again. Unread has those for which the last lookup had no time left.
	Due    time.Time `json:"due"`
	Unread []string  `json:"unread,omitempty"`
	// Failures has the cause for each group whose last lookup gave no member. It is "" if the group is empty.
	Failures map[string]string `json:"failures,omitempty"`
}

// Refusal is a change that Slurm would not take. It is not tried again before Until, unless the option changes.
type Refusal struct {
	Verb    Verb       `json:"verb"`
	ID      slurmdb.ID `json:"id"`
	Message string     `json:"message"`
	Until   time.Time  `json:"until"`
	// IsDefault is set if Slurm will not delete an association because it is a default of its user.
	IsDefault bool `json:"is-default,omitempty"`
}
