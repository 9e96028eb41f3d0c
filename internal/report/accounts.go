package report

import "time"

// AccountsVersion is the version of the JSON of the action accounts.
const AccountsVersion = 1

// Accounts is the tree of accounts as the database has it.
type Accounts struct {
	Version int `json:"version"`
	// OptionSet says whether the option accounts is in force.
	OptionSet bool `json:"option-set"`
	// Enforce is the value of AccountingStorageEnforce. It is empty while Slurm enforces nothing.
	Enforce string `json:"enforce"`
	// UsedSince is the start of the month that each account's Used covers.
	UsedSince time.Time `json:"used-since"`
	// Accounts lists each parent before its children.
	Accounts []Account    `json:"accounts"`
	QOS      []AccountQOS `json:"qos"`
	// UsersOmitted is set if there are too many users to list them unasked.
	UsersOmitted bool `json:"users-omitted,omitempty"`
	// Notes say which figures could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Ownership says how a record stands to the option accounts.
type Ownership string

// The values of [Ownership].
const (
	InOption Ownership = "option"
	// ByHand is a record that the option does not name.
	ByHand Ownership = "by-hand"
	// Leaving is a record that has left the option, and is deleted once nothing needs it.
	Leaving Ownership = "leaving"
	// BuiltIn is a record that every database has.
	BuiltIn Ownership = "built-in"
)

// Shares is the fair-share of an account or a user.
type Shares struct {
	// Shares is a number, or "parent".
	Shares string `json:"shares"`
	// OfCluster is the part of the whole cluster that the shares stand for, from 0 to 1.
	OfCluster float64 `json:"of-cluster"`
}

// Account is one account. Its figures include the accounts below it.
type Account struct {
	Name      string    `json:"name"`
	Parent    string    `json:"parent,omitempty"`
	Ownership Ownership `json:"ownership"`
	Shares
	// Keys are those of sacctmgr that are set on the account itself, besides Fairshare.
	Keys map[string]string `json:"keys,omitempty"`
	// Used is nil if it could not be read.
	Used         *AccountHours       `json:"used"`
	Allocations  []AllocationBalance `json:"allocations,omitempty"`
	Coordinators []string            `json:"coordinators,omitempty"`
	UserCount    int                 `json:"user-count"`
	Users        []AccountUser       `json:"users,omitempty"`
}

// AccountHours is what jobs have used.
type AccountHours struct {
	CPU float64 `json:"cpu-hours"`
	GPU float64 `json:"gpu-hours"`
}

// AllocationBalance is one TRES of an allocation, in hours.
type AllocationBalance struct {
	TRES   string  `json:"tres"`
	Budget float64 `json:"budget"`
	Spent  float64 `json:"spent"`
	Left   float64 `json:"left"`
	// Committed is the part of Left that running jobs may still use.
	Committed float64 `json:"committed"`
	// Renews is absent if the allocation never does.
	Renews time.Time `json:"renews,omitzero"`
}

// AccountUser is a user's association with an account.
type AccountUser struct {
	Name      string    `json:"name"`
	Partition string    `json:"partition,omitempty"`
	Ownership Ownership `json:"ownership"`
	// Default is set in the user's default account.
	Default bool `json:"default,omitempty"`
	Shares
	// Keys are those of the association besides Fairshare, and the user's AdminLevel.
	Keys map[string]string `json:"keys,omitempty"`
}

// AccountQOS is one QOS.
type AccountQOS struct {
	Name      string            `json:"name"`
	Ownership Ownership         `json:"ownership"`
	Keys      map[string]string `json:"keys,omitempty"`
}

// Adoption is the option accounts for what the database has.
type Adoption struct {
	Version int `json:"version"`
	// Option is the text, which the action returns by itself. It is the option in force, with its comments, if that says it all.
	Option string `json:"-"`
	// InForce is the option in force. It is absent if Option is the same.
	InForce *string `json:"in-force,omitempty"`
	// Differs is set if the database has a record or a value that the option in force does not give.
	Differs bool `json:"differs"`
	// LeftOut has a sentence for each thing that Option lacks.
	LeftOut []string `json:"left-out,omitempty"`
	// SlurmConf has the keys that slurm-conf-parameters needs if setting Option is to change nothing in Slurm.
	SlurmConf []string `json:"slurm-conf,omitempty"`
	// Warning says what setting Option changes in Slurm even so.
	Warning string `json:"warning,omitempty"`
}
