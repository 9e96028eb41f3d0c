package slurmdb

import (
	"fmt"
	"slices"
	"strings"
)

// Key is one of sacctmgr's keys, in the spelling of [Keys]. A limit on TRES has a Key for each resource, which
// [Key.For] makes, so that one resource can be set, owned and cleared without the others.
type Key string

// The keys that other packages name.
const (
	AdminLevel     Key = "AdminLevel"
	Comment        Key = "Comment"
	DefaultAccount Key = "DefaultAccount"
	DefaultQOS     Key = "DefaultQOS"
	DefaultWCKey   Key = "DefaultWCKey"
	Description    Key = "Description"
	Fairshare      Key = "Fairshare"
	Flags          Key = "Flags"
	GrpSubmitJobs  Key = "GrpSubmitJobs"
	GrpTRESMins    Key = "GrpTRESMins"
	MaxSubmitJobs  Key = "MaxSubmitJobs"
	Organization   Key = "Organization"
	Preempt        Key = "Preempt"
	// QOSLevel is the list of QOS that an association may use.
	QOSLevel Key = "QOS"
	// WCKeys are workload keys that a user has at least. Slurm adds others as jobs name them.
	WCKeys Key = "WCKeys"
)

// For returns the key of one resource in a limit on TRES, as "GrpTRES[gres/gpu]".
func (k Key) For(tres string) Key { return k + "[" + Key(tres) + "]" }

// Split undoes [Key.For]. The resource is empty for any other key.
func (k Key) Split() (base Key, tres string) {
	name, rest, _ := strings.Cut(string(k), "[")
	return Key(name), strings.TrimSuffix(rest, "]")
}

// KeyInfo is one row of the table of keys.
type KeyInfo struct {
	Key  Key
	Kind Kind
	// Aliases are the other names that sacctmgr takes or prints for the key.
	Aliases []string
	// Shorthands are the names that set one resource of a limit on TRES, as GrpCPUs does.
	Shorthands map[string]string
	// Default is what the database holds when the key is not set.
	Default string
}

// The limits that a QOS and an association share.
var sharedKeys = []KeyInfo{
	{Key: "GrpJobs", Kind: Count},
	{Key: "GrpJobsAccrue", Kind: Count},
	{Key: GrpSubmitJobs, Kind: Count, Aliases: []string{"GrpSubmit"}},
	{Key: "GrpTRES", Kind: TRESList, Shorthands: map[string]string{"GrpCPUs": "cpu", "GrpMemory": "mem", "GrpMem": "mem", "GrpNodes": "node"}},
	{Key: GrpTRESMins, Kind: TRESList, Shorthands: map[string]string{"GrpCPUMins": "cpu"}},
	{Key: "GrpTRESRunMins", Kind: TRESList, Shorthands: map[string]string{"GrpCPURunMins": "cpu"}},
	{Key: "GrpWall", Kind: Minutes},
	{
		Key: "MaxTRESPerJob", Kind: TRESList, Aliases: []string{"MaxTRES", "MaxTRESPJ"},
		Shorthands: map[string]string{"MaxCPUsPerJob": "cpu", "MaxCPUs": "cpu", "MaxNodesPerJob": "node", "MaxNodes": "node"},
	},
	{
		Key: "MaxTRESMinsPerJob", Kind: TRESList, Aliases: []string{"MaxTRESMins", "MaxTRESMinsPJ"},
		Shorthands: map[string]string{"MaxCPUMinsPerJob": "cpu", "MaxCPUMins": "cpu"},
	},
	{Key: "MaxTRESPerNode", Kind: TRESList, Aliases: []string{"MaxTRESPN"}},
	{Key: "MaxWall", Kind: Minutes, Aliases: []string{"MaxWallDurationPerJob", "MaxWallDuration"}},
	{Key: "MinPrioThreshold", Kind: Count, Aliases: []string{"MinPrioThresh", "MinPrioThres"}},
}

var associationKeys = slices.Concat(sharedKeys, []KeyInfo{
	{Key: Comment, Kind: Text},
	{Key: DefaultQOS, Kind: QOSName},
	{Key: Fairshare, Kind: Shares, Aliases: []string{"Shares", "Share"}, Default: "1"},
	{Key: "MaxJobs", Kind: Count},
	{Key: "MaxJobsAccrue", Kind: Count},
	{Key: MaxSubmitJobs, Kind: Count, Aliases: []string{"MaxSubmit"}},
	{Key: "MaxTRESRunMins", Kind: TRESList, Shorthands: map[string]string{"MaxCPURunMins": "cpu"}},
	{Key: "Priority", Kind: Count},
	{Key: QOSLevel, Kind: QOSLevels, Aliases: []string{"QOSLevel"}},
})

var accountKeys = slices.Concat(associationKeys, []KeyInfo{
	{Key: Description, Kind: Text, Aliases: []string{"Descr"}},
	{Key: Flags, Kind: AccountFlags},
	{Key: Organization, Kind: Text, Aliases: []string{"Org"}},
})

var qosKeys = slices.Concat(sharedKeys, []KeyInfo{
	{Key: Description, Kind: Text, Aliases: []string{"Descr"}},
	{Key: Flags, Kind: QOSFlags},
	{Key: "GraceTime", Kind: Seconds, Default: "0"},
	{Key: "LimitFactor", Kind: Factor},
	{Key: "MaxJobsAccruePerAccount", Kind: Count, Aliases: []string{"MaxJobsAccruePA"}},
	{Key: "MaxJobsAccruePerUser", Kind: Count, Aliases: []string{"MaxJobsAccruePU"}},
	{Key: "MaxJobsPerAccount", Kind: Count, Aliases: []string{"MaxJobsPA"}},
	{Key: "MaxJobsPerUser", Kind: Count, Aliases: []string{"MaxJobsPU", "MaxJobs"}},
	{Key: "MaxSubmitJobsPerAccount", Kind: Count, Aliases: []string{"MaxSubmitJobsPA", "MaxSubmitPA"}},
	{Key: "MaxSubmitJobsPerUser", Kind: Count, Aliases: []string{"MaxSubmitJobsPU", "MaxSubmitPU", "MaxSubmitJobs", "MaxSubmit"}},
	{Key: "MaxTRESPerAccount", Kind: TRESList, Aliases: []string{"MaxTRESPA"}},
	{
		Key: "MaxTRESPerUser", Kind: TRESList, Aliases: []string{"MaxTRESPU"},
		Shorthands: map[string]string{"MaxCPUsPerUser": "cpu", "MaxCPUsPU": "cpu", "MaxNodesPerUser": "node", "MaxNodesPU": "node"},
	},
	{Key: "MaxTRESRunMinsPerAccount", Kind: TRESList, Aliases: []string{"MaxTRESRunMinsPA", "MaxTRESRunMinsPerAcct"}},
	{Key: "MaxTRESRunMinsPerUser", Kind: TRESList, Aliases: []string{"MaxTRESRunMinsPU"}},
	{Key: "MinTRESPerJob", Kind: TRESList, Aliases: []string{"MinTRES"}, Shorthands: map[string]string{"MinCPUsPerJob": "cpu", "MinCPUs": "cpu"}},
	{Key: Preempt, Kind: QOSList},
	{Key: "PreemptExemptTime", Kind: Duration},
	{Key: "PreemptMode", Kind: PreemptMode, Default: "cluster"},
	{Key: "Priority", Kind: Count, Default: "0"},
	{Key: "UsageFactor", Kind: Factor, Default: "1"},
	{Key: "UsageThreshold", Kind: Factor, Aliases: []string{"UsageThres"}},
})

var userKeys = []KeyInfo{
	{Key: AdminLevel, Kind: Level, Aliases: []string{"Admin"}, Default: "None"},
	{Key: DefaultAccount, Kind: AccountName},
	{Key: DefaultWCKey, Kind: WCKeyName},
	{Key: WCKeys, Kind: WCKeyList, Aliases: []string{"WCKey"}},
}

// notSettings are keys of sacctmgr that describe no lasting value, each with the reason.
var notSettings = map[string]string{
	"rawusage": "it resets usage once; run sacctmgr for that",
	"newname":  "it renames a user once; run sacctmgr for that",
	"name":     "a record is named by its place",
	"parent":   "an account's parent is the account that it is listed under",
	"cluster":  "the cluster is always this one",
}

// Keys returns the keys of an entity. An account has its own, and those of an association. The caller must not change them.
func Keys(entity Entity) []KeyInfo {
	switch entity {
	case QOS:
		return qosKeys
	case Account:
		return accountKeys
	case Association:
		return associationKeys
	case User:
		return userKeys
	}
	return nil
}

// spelling is what one name of a key stands for.
type spelling struct {
	info KeyInfo
	// tres is the resource of a shorthand.
	tres string
}

// spellings has, for each entity, every name of every key: as the table spells it, and in lower case.
var spellings = func() map[Entity]map[string]spelling {
	all := map[Entity]map[string]spelling{}
	for _, entity := range []Entity{QOS, Account, Association, User} {
		names := map[string]spelling{}
		for _, info := range Keys(entity) {
			names[string(info.Key)] = spelling{info: info}
			names[strings.ToLower(string(info.Key))] = spelling{info: info}
			for _, alias := range info.Aliases {
				names[strings.ToLower(alias)] = spelling{info: info}
			}
			for shorthand, tres := range info.Shorthands {
				names[strings.ToLower(shorthand)] = spelling{info: info, tres: tres}
			}
		}
		all[entity] = names
	}
	return all
}()

// Lookup finds a key by any of its names, in any letter case. It also takes a key that [Key.For] has made.
func Lookup(entity Entity, name string) (KeyInfo, bool) {
	base, _ := Key(name).Split()
	found, ok := spell(entity, string(base))
	return found.info, ok
}

func spell(entity Entity, name string) (spelling, bool) {
	found, ok := spellings[entity][name]
	if !ok {
		found, ok = spellings[entity][strings.ToLower(name)]
	}
	return found, ok
}

// UnknownKeyError is a name that is no key of the entity.
type UnknownKeyError struct {
	Entity Entity
	Name   string
}

func (e *UnknownKeyError) Error() string {
	if reason, found := notSettings[strings.ToLower(e.Name)]; found {
		return fmt.Sprintf("%s cannot be given here: %s", e.Name, reason)
	}
	text := fmt.Sprintf("sacctmgr has no key %.80q for %s", e.Name, withArticle(e.Entity))
	for _, other := range []Entity{Account, QOS, User} {
		if _, found := spell(other, e.Name); found {
			return fmt.Sprintf("%s; it is a key of %s", text, withArticle(other))
		}
	}
	return text
}

func withArticle(entity Entity) string {
	if entity == Account || entity == Association {
		return "an " + entity.String()
	}
	return "a " + entity.String()
}
