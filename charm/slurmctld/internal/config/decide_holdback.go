package config

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// takeHarmlessPart puts an option in force, apart from the keys that have to wait. It reports whether it could.
func (r *resolver) takeHarmlessPart(option state.Option, next conffile.Values) bool {
	someKeyWaits := false
	for {
		next.Container = r.Values.Container
		if chosenTracking(next) != chosenTracking(r.Values) {
			next.Container = r.withoutCgroups(next)
		}
		key, problem := r.mustWait(option, next)
		if key == "" {
			break
		}
		r.report(problem)
		rest := r.holdBack(next, key)
		if sameSettings(rest, next) {
			// The operator has not set that key, so it follows from their ProctrackType.
			rest = r.holdBack(next, "ProctrackType")
		}
		if sameSettings(rest, next) {
			return false
		}
		next = rest
		someKeyWaits = true
	}
	// The part that an earlier pass has taken is not on trial again.
	if !someKeyWaits || !sameSettings(next, r.Values) {
		r.Trial = append(r.Trial, option)
	}
	r.Values = next
	return true
}

// mustWait names a key that cannot take its value in next now, with the status that says why.
func (r *resolver) mustWait(option state.Option, next conffile.Values) (key string, problem juju.Status) {
	if key, why := r.harm(next); key != "" {
		return key, juju.Blocked("%s: %s", option.Label(), why)
	}
	if key := r.needsDatabase(next); key != "" {
		return key, juju.Waiting("%s: a change of %s waits until slurmdbd and its database answer", option.Label(), key)
	}
	return "", juju.Status{}
}

// dependents gives the keys that make no sense without a key's new value.
var dependents = map[string][]string{
	"TaskPlugin":        {"TaskPluginParam"},
	"SelectType":        {"SelectTypeParameters"},
	"SwitchType":        {"SwitchParameters"},
	"JobAcctGatherType": {"JobAcctGatherParams"},
	"JobContainerType":  {"PrologFlags"},
	"NamespaceType":     {"PrologFlags"},
}

// holdBack returns next with a key, and the keys that depend on it, as they are now.
func (r *resolver) holdBack(next conffile.Values, key string) conffile.Values {
	held := append([]string{key}, dependents[key]...)

	globals, globalsWait := withKeysOf(next.SlurmConf.Value.Globals, r.Values.SlurmConf.Value.Globals, held)
	next.SlurmConf.Value.Globals = globals
	next.SlurmConfWaits = next.SlurmConfWaits || globalsWait
	for _, param := range globals {
		// A key that stays keeps the file that it needs.
		name := sitefiles.NeededFile(param)
		if next.Site.Value[name] == "" && r.Values.Site.Value[name] != "" {
			kept := sitefiles.Files{name: r.Values.Site.Value[name]}
			maps.Copy(kept, next.Site.Value)
			next.Site.Value = kept
		}
	}

	cgroup, cgroupWaits := withKeysOf(next.Cgroup.Value, r.Values.Cgroup.Value, held)
	next.Cgroup.Value = cgroup
	next.CgroupWaits = next.CgroupWaits || cgroupWaits
	return next
}

// withKeysOf returns wanted with some keys as they are in present, and whether that differs from wanted.
func withKeysOf(wanted, present slurmconf.Params, names []string) (_ slurmconf.Params, differs bool) {
	only := func(params slurmconf.Params) slurmconf.Params {
		return slices.DeleteFunc(slices.Clone(params), func(p slurmconf.Param) bool { return !p.Is(names...) })
	}
	if sameKeys(only(wanted), only(present)) {
		return wanted, false
	}
	return append(wanted.Without(names...), only(present)...), true
}

func sameKeys(a, b slurmconf.Params) bool {
	return slices.EqualFunc(a.Sorted(), b.Sorted(), func(a, b slurmconf.Param) bool { return a.Is(b.Key) && a.Value == b.Value })
}

func sameSettings(a, b conffile.Values) bool {
	return sameKeys(a.SlurmConf.Value.Globals, b.SlurmConf.Value.Globals) &&
		sameKeys(a.Cgroup.Value, b.Cgroup.Value) &&
		slices.Equal(a.SlurmConf.Value.Partitions, b.SlurmConf.Value.Partitions) &&
		maps.Equal(a.Site.Value, b.Site.Value)
}
