package confpolicy

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// EnforceKey is the key of slurm.conf that says what slurmctld enforces of the accounting database.
const EnforceKey = "AccountingStorageEnforce"

// DefaultEnforcement is its value in a cluster that has the option accounts.
const DefaultEnforcement = "associations,limits,qos,safe"

// Enforcement is the meaning of a value of [EnforceKey].
type Enforcement struct{ Associations, Limits, QOS, Safe bool }

// ReadEnforcement includes what each item implies.
func ReadEnforcement(value string) Enforcement {
	items := strings.Split(strings.ToLower(value), ",")
	hasAny := func(names ...string) bool {
		return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(names, item) })
	}
	return Enforcement{
		Associations: hasAny("1", "2", "associations", "limits", "safe", "wckeys", "qos", "all"),
		Limits:       hasAny("2", "limits", "safe", "all"),
		QOS:          hasAny("qos", "all"),
		Safe:         hasAny("safe", "all"),
	}
}

// KillsJobs reports whether slurmctld ends a running job that has reached a limit on TRES minutes or on GrpWall.
func (e Enforcement) KillsJobs() bool { return e.Limits && !e.Safe }

// EnforcesNothing reports a value that turns the default off. Slurm has no word for that, so the charm leaves the key out.
func EnforcesNothing(value string) bool { return strings.EqualFold(value, "none") }

// WithoutEnforcement keeps only the items of a value that refuse no job, such as nosteps.
func WithoutEnforcement(value string) string {
	enforces := func(item string) bool { return ReadEnforcement(item).Associations }
	return strings.Join(slices.DeleteFunc(strings.Split(value, ","), enforces), ",")
}

// Unenforced names a key that restricts who may use a partition and that would keep nobody out, and says what
// Slurm needs to enforce it. enforce is the value of [EnforceKey]. Both results are empty if there is no such key.
func Unenforced(partition slurmconf.Params, accounting bool, enforce string) (key, needs string) {
	enforced := ReadEnforcement(enforce)
	isEnforced := map[string]bool{"associations": enforced.Associations, "qos": enforced.QOS}
	for _, param := range partition {
		needed := neededToEnforce(param)
		switch {
		case needed == "":
		case !accounting:
			return param.Key, "slurmdbd, and AccountingStorageEnforce=" + needed + " in slurm-conf-parameters"
		case !isEnforced[needed]:
			return param.Key, "AccountingStorageEnforce=" + needed + " in slurm-conf-parameters"
		}
	}
	return "", ""
}

func neededToEnforce(param slurmconf.Param) string {
	switch {
	case scalar.IsBlank(param.Value), param.Is("AllowAccounts", "AllowQos") && strings.EqualFold(param.Value, "ALL"):
	case param.Is("AllowAccounts", "DenyAccounts"):
		return "associations"
	// Unless qos is enforced, any user may ask for any QOS.
	case param.Is("AllowQos", "DenyQos"):
		return "qos"
	}
	return ""
}
