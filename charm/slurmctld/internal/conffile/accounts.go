package conffile

import (
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Accounts is what the option accounts needs of slurm.conf. It is the zero value for a cluster without the option.
type Accounts struct {
	Stage EnforcementStage `json:"stage,omitempty"`
	// Safe is set while the option may have a limit in the database for which Slurm would otherwise kill running jobs.
	Safe bool `json:"safe,omitempty"`
	// Each of these is set if the option gives a key that has no effect while its weight is 0.
	WeighsShares       bool `json:"weighs-shares,omitempty"`
	WeighsQOS          bool `json:"weighs-qos,omitempty"`
	WeighsAssociations bool `json:"weighs-associations,omitempty"`
	// Reloaded changes once the tree has been put into another database, and the [IDs] change with it.
	Reloaded string `json:"reloaded,omitempty"`
}

// EnforcementStage says whether the option accounts lets Slurm enforce anything yet.
type EnforcementStage string

// The stages. Without the option there is none, and the site's AccountingStorageEnforce applies as it is.
const (
	EnforcementWaits EnforcementStage = "waits"
	EnforcementBegun EnforcementStage = "begun"
)

// defaultWeight leaves a site room for weights above and below it.
const defaultWeight = "10000"

// Enforcement returns what slurmctld enforces with these values.
func (v Values) Enforcement() confpolicy.Enforcement {
	if v.Accounting == "" {
		return confpolicy.Enforcement{}
	}
	return confpolicy.ReadEnforcement(v.EnforceValue())
}

// OnceEnforced returns the values for when the tree of the option accounts is in the database.
func (v Values) OnceEnforced() Values {
	v.Accounts.Stage = EnforcementBegun
	return v
}

// EnforceValue returns the value of AccountingStorageEnforce, or "" to leave the key out.
func (v Values) EnforceValue() string {
	site, isGiven := v.SlurmConf.Value.Globals.Lookup(confpolicy.EnforceKey)
	value := site.Value
	switch {
	case confpolicy.EnforcesNothing(value):
		return ""
	case v.Accounts.Stage == EnforcementWaits:
		return confpolicy.WithoutEnforcement(value)
	case v.Accounts.Stage == EnforcementBegun && !isGiven && v.Accounting != "":
		return confpolicy.DefaultEnforcement
	case v.Accounts.Safe && confpolicy.ReadEnforcement(value).KillsJobs():
		return value + ",safe"
	}
	return value
}

func (v Values) withEnforcement(keys slurmconf.Params) slurmconf.Params {
	value := v.EnforceValue()
	if value == "" {
		return keys.Without(confpolicy.EnforceKey)
	}
	return keys.With(confpolicy.EnforceKey, value)
}

// priorityWeights gives shares and priorities an effect. Slurm's own weights are 0.
func (v Values) priorityWeights() (keys slurmconf.Params) {
	if v.Accounting == "" {
		return nil
	}
	if v.Accounts.WeighsShares {
		keys = keys.With("PriorityWeightFairshare", defaultWeight)
	}
	if v.Accounts.WeighsQOS {
		keys = keys.With("PriorityWeightQOS", defaultWeight)
	}
	if v.Accounts.WeighsAssociations {
		keys = keys.With("PriorityWeightAssoc", defaultWeight)
	}
	return keys
}

// KeepsUsagePrivate reports whether the site hides accounts or their usage from its users.
func (f Files) KeepsUsagePrivate() bool {
	private := strings.ToLower(f.Line("PrivateData"))
	names := func(word string) bool { return strings.Contains(private, word) }
	return names("usage") || names("account") || names("all")
}
