package confpolicy

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// enforcedBy gives, for each item of AccountingStorageEnforce that a restriction needs, the items that imply it.
var enforcedBy = map[string][]string{
	"associations": {"1", "2", "associations", "limits", "safe", "wckeys", "qos", "all"},
	"qos":          {"qos", "all"},
}

// Unenforced names a key that restricts who may use a partition and that would keep nobody out, and says what
// Slurm needs to enforce it. enforce is the value of AccountingStorageEnforce. Both results are empty if there is no such key.
func Unenforced(partition slurmconf.Params, accounting bool, enforce string) (key, needs string) {
	items := strings.Split(strings.ToLower(enforce), ",")
	for _, param := range partition {
		needed := neededToEnforce(param)
		implies := func(item string) bool { return slices.Contains(enforcedBy[needed], item) }
		switch {
		case needed == "":
		case !accounting:
			return param.Key, "slurmdbd, and AccountingStorageEnforce=" + needed + " in slurm-conf-parameters"
		case !slices.ContainsFunc(items, implies):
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
