package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// jobsUnknown reports that Slurm has saved jobs, and did not say what they are.
func jobsUnknown(w *pass.World) bool { return !w.Slurm.Known && w.Disk.HasJobState }

func hasQueuedJob(w *pass.World) bool {
	return slices.ContainsFunc(w.Slurm.Jobs, func(job slurm.Job) bool { return job.State.Stage() == slurm.StageQueued })
}

// allDrained reports that no job runs and none can start.
func allDrained(w *pass.World) bool {
	return !jobsUnknown(w) &&
		!slices.ContainsFunc(w.Slurm.Nodes, func(node slurm.Node) bool { return len(node.Partitions) > 0 && !node.OutOfService() }) &&
		!slices.ContainsFunc(w.Slurm.Jobs, func(job slurm.Job) bool { return job.State.Alive() })
}

// jobRecords counts each task of an array, as Slurm does against MaxJobCount.
func jobRecords(w *pass.World) (total int) {
	for i := range w.Slurm.Jobs {
		tasks, _ := hostlist.Count(w.Slurm.Jobs[i].ID)
		total += max(tasks, 1)
	}
	return total
}

// trackingKeys choose plugins that a running job and its node must agree on.
var trackingKeys = []string{
	"ProctrackType", "TaskPlugin", "JobAcctGatherType", "JobContainerType", "NamespaceType", "SwitchType", "HashPlugin", "CgroupPlugin",
}

// dependents gives the keys that make no sense without a key's new value.
var dependents = map[string][]string{
	"TaskPlugin": {"TaskPluginParam"}, "SelectType": {"SelectTypeParameters"}, "SwitchType": {"SwitchParameters"},
	"JobAcctGatherType": {"JobAcctGatherParams"}, "JobContainerType": {"PrologFlags"}, "NamespaceType": {"PrologFlags"},
}

// takeHarmlessPart puts an option in force, apart from the keys that have to wait. It reports whether it could.
func (o *options) takeHarmlessPart(option pass.Option, next conffile.Values) bool {
	for waits := false; ; waits = true {
		if next.Container = o.values.Container; chosenTracking(next) != chosenTracking(o.values) {
			next.Container = o.withoutCgroups(next)
		}
		key, why := o.harm(next)
		status := juju.Blocked
		if why == "" {
			key = o.needsDatabase(next)
			why = "a change of " + key + " waits until slurmdbd and its database answer"
			status = juju.Waiting
		}
		if key == "" {
			// The part that an earlier pass has taken is not on trial again.
			if !waits || !sameSettings(next, o.values) {
				o.trial = append(o.trial, option)
			}
			o.values = next
			return true
		}
		o.report(status("%s: %s", option.Label(), why))
		rest := o.holdBack(next, key)
		if sameSettings(rest, next) {
			rest = o.holdBack(next, "ProctrackType")
		}
		if sameSettings(rest, next) {
			return false
		}
		next = rest
	}
}

// holdBack returns next with a key, and those that depend on it, as they are now.
func (o *options) holdBack(next conffile.Values, key string) conffile.Values {
	keys := append([]string{key}, dependents[key]...)
	hold := func(wanted, now slurmconf.Params) (_ slurmconf.Params, differs bool) {
		only := func(params slurmconf.Params) slurmconf.Params {
			return slices.DeleteFunc(slices.Clone(params), func(p slurmconf.Param) bool { return !p.Is(keys...) })
		}
		if sameKeys(only(wanted), only(now)) {
			return wanted, false
		}
		return append(wanted.Without(keys...), only(now)...), true
	}
	globals, globalsDiffer := hold(next.SlurmConf.Value.Globals, o.values.SlurmConf.Value.Globals)
	cgroup, cgroupDiffers := hold(next.Cgroup.Value, o.values.Cgroup.Value)
	next.SlurmConf.Value.Globals, next.SlurmConfWaits = globals, next.SlurmConfWaits || globalsDiffer
	for _, param := range globals {
		// A key that stays keeps the file that it needs.
		if name := settings.NeededFile(param); next.Site.Value[name] == "" && o.values.Site.Value[name] != "" {
			kept := settings.SiteFiles{name: o.values.Site.Value[name]}
			maps.Copy(kept, next.Site.Value)
			next.Site.Value = kept
		}
	}
	next.Cgroup.Value, next.CgroupWaits = cgroup, next.CgroupWaits || cgroupDiffers
	return next
}

func sameKeys(a, b slurmconf.Params) bool {
	return slices.EqualFunc(a.Sorted(), b.Sorted(), func(a, b slurmconf.Param) bool { return a.Is(b.Key) && a.Value == b.Value })
}

func sameSettings(a, b conffile.Values) bool {
	return sameKeys(a.SlurmConf.Value.Globals, b.SlurmConf.Value.Globals) && sameKeys(a.Cgroup.Value, b.Cgroup.Value) &&
		slices.Equal(a.SlurmConf.Value.Partitions, b.SlurmConf.Value.Partitions) && maps.Equal(a.Site.Value, b.Site.Value)
}

// slurmsDefaults are the values that mean the same as leaving a key out, as [meaning] gives them.
var slurmsDefaults = map[string]string{"HashPlugin": "k12", "CgroupPlugin": "autodetect", "MaxJobCount": "10000"}

// meaning is the same for two values that Slurm treats alike.
func meaning(key, value string) string {
	var items []string
	for item := range strings.SplitSeq(strings.ToLower(value), ",") {
		if item = item[strings.IndexByte(item, '/')+1:]; item != "" && item != "none" && item != slurmsDefaults[key] {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}

// harm names a key, and says what would be lost by going from its present value to that in next now.
// Both are empty if nothing would.
func (o *options) harm(next conffile.Values) (key, why string) {
	w := o.w
	all := func(v conffile.Values) slurmconf.Params {
		return append(v.Globals(w.Disk.Controller), v.CgroupKeys(w.Disk.Controller)...)
	}
	before, after := all(o.values), all(next)
	changes := func(key string) bool {
		wanted := meaning(key, after.Get(key))
		return wanted != meaning(key, before.Get(key)) && wanted != meaning(key, w.Disk.Conf.Globals.Get(key))
	}
	users := after.Get("ProctrackType") + after.Get("TaskPlugin") + after.Get("JobAcctGatherType")
	if strings.EqualFold(after.Get("CgroupPlugin"), "disabled") && strings.Contains(users, "cgroup") {
		return "CgroupPlugin", "CgroupPlugin=disabled would stop every node while ProctrackType, TaskPlugin or JobAcctGatherType uses cgroups"
	}
	for _, param := range next.SlurmConf.Value.Globals {
		if _, known := slurmconf.Global.Canonical(param.Key); !known && o.compute.older && before.Get(param.Key) != param.Value && w.Disk.Conf.Globals.Get(param.Key) != param.Value {
			return param.Key, param.Key + " waits until every node runs the controller's release of Slurm, since an older one may not know it"
		}
		if o.compute.cannotLaunch && strings.HasPrefix(after.Get(param.Key), settings.LauncherDir) && changes(param.Key) {
			return param.Key, param.Key + " waits until every compute application is refreshed, since its script could not run there"
		}
	}
	for _, key := range trackingKeys {
		if changes(key) && !allDrained(w) {
			return key, "a change of " + key + " would harm running jobs, so it waits until you have drained every node and they are empty"
		}
	}
	if changes("SelectType") && (!allDrained(w) || hasQueuedJob(w)) {
		return "SelectType", "a change of SelectType would lose jobs, so it waits until you have drained every node and the queue is empty"
	}
	limit, err := strconv.Atoi(cmp.Or(after.Get("MaxJobCount"), slurmsDefaults["MaxJobCount"]))
	if changes("MaxJobCount") && err == nil && (jobsUnknown(w) || jobRecords(w) > limit) {
		return "MaxJobCount", fmt.Sprintf("MaxJobCount=%d waits until Slurm is seen to hold no more records than that", limit)
	}
	return "", ""
}

// keepIPv4 returns the world with the controller at its former address, for as long as a job may run.
// The slurmstepd of a job that began without IPv6 could never report its end to an IPv6 address.
func keepIPv4(w *pass.World) (_ *pass.World, waits bool) {
	if w.Disk.FormerIPv4 == "" || !w.IsPrimary() || allDrained(w) {
		return w, false
	}
	kept := *w
	if kept.Disk.Controller.Address = w.Disk.FormerIPv4; strings.Contains(w.Disk.Controller.LoginAddress, ":") {
		kept.Disk.Controller.LoginAddress = w.Disk.FormerIPv4
	}
	return &kept, true
}
