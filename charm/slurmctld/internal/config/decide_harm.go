package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func (f Facts) hasQueuedJob() bool {
	return slices.ContainsFunc(f.Slurm.Jobs, func(job slurm.Job) bool { return job.State.Stage() == slurm.StageQueued })
}

// allDrained reports that no job runs and none can start.
func (f Facts) allDrained() bool {
	takesJobs := func(node slurm.Node) bool { return len(node.Partitions) > 0 && !node.OutOfService() }
	isAlive := func(job slurm.Job) bool { return job.State.Alive() }
	return !f.jobsUnknown() && !slices.ContainsFunc(f.Slurm.Nodes, takesJobs) && !slices.ContainsFunc(f.Slurm.Jobs, isAlive)
}

// jobRecords counts each task of an array, as Slurm does against MaxJobCount.
func (f Facts) jobRecords() (total int) {
	for i := range f.Slurm.Jobs {
		tasks, _ := hostlist.Count(f.Slurm.Jobs[i].ID)
		total += max(tasks, 1)
	}
	return total
}

// trackingKeys choose plugins that a running job and its node must agree on.
var trackingKeys = []string{
	"ProctrackType", "TaskPlugin", "JobAcctGatherType", "JobContainerType", "NamespaceType", "SwitchType", "HashPlugin", "CgroupPlugin",
}

// slurmsDefaults are the values that mean the same as leaving a key out, in the form that [normalised] gives.
var slurmsDefaults = map[string]string{"HashPlugin": "k12", "CgroupPlugin": "autodetect", "MaxJobCount": "10000"}

// normalised is the same for two values that Slurm treats alike.
func normalised(key, value string) string {
	var items []string
	for item := range strings.SplitSeq(strings.ToLower(value), ",") {
		plugin := item[strings.IndexByte(item, '/')+1:]
		if plugin != "" && plugin != "none" && plugin != slurmsDefaults[key] {
			items = append(items, plugin)
		}
	}
	slices.Sort(items)
	return strings.Join(items, ",")
}

// change is the keys of slurm.conf and cgroup.conf: in force, on disk, and as they would be.
type change struct{ before, onDisk, after slurmconf.Params }

// alters reports whether a key's new value differs both from the value in force and from the value on disk.
func (c change) alters(key string) bool {
	wanted := normalised(key, c.after.Get(key))
	return wanted != normalised(key, c.before.Get(key)) && wanted != normalised(key, c.onDisk.Get(key))
}

// harm names a key, and says what would be lost if that key took its value in next now. Both are empty if nothing would be.
func (r *resolver) harm(next conffile.Values) (key, why string) {
	keysOf := func(v conffile.Values) slurmconf.Params { return append(v.Globals(r.Self), v.CgroupKeys(r.Self)...) }
	c := change{before: keysOf(r.Values), onDisk: r.Disk.Conf.Globals, after: keysOf(next)}
	if key, why := r.harmToNodes(c, next.SlurmConf.Value.Globals); key != "" {
		return key, why
	}
	return r.harmToJobs(c)
}

// harmToNodes finds a key with which some slurmd could not run. own is the operator's keys.
func (r *resolver) harmToNodes(c change, own slurmconf.Params) (key, why string) {
	plugins := c.after.Get("ProctrackType") + c.after.Get("TaskPlugin") + c.after.Get("JobAcctGatherType")
	if strings.EqualFold(c.after.Get("CgroupPlugin"), "disabled") && strings.Contains(plugins, "cgroup") {
		return "CgroupPlugin", "CgroupPlugin=disabled would stop every node while ProctrackType, TaskPlugin or JobAcctGatherType uses cgroups"
	}
	for _, param := range own {
		_, isKnown := slurmconf.Global.Canonical(param.Key)
		isNew := c.before.Get(param.Key) != param.Value && c.onDisk.Get(param.Key) != param.Value
		if !isKnown && isNew && r.compute.HasOlderSlurm {
			return param.Key, param.Key + " waits until every node runs the controller's release of Slurm, since an older one may not know it"
		}
		if r.compute.LacksLaunchers && strings.HasPrefix(c.after.Get(param.Key), sitefiles.LauncherDir) && c.alters(param.Key) {
			return param.Key, param.Key + " waits until every compute application is refreshed, since its script could not run there"
		}
	}
	return "", ""
}

func (r *resolver) harmToJobs(c change) (key, why string) {
	for _, key := range trackingKeys {
		if c.alters(key) && !r.allDrained() {
			return key, "a change of " + key + " would harm running jobs, so it waits until you have drained every node and they are empty"
		}
	}
	if c.alters("SelectType") && (!r.allDrained() || r.hasQueuedJob()) {
		return "SelectType", "a change of SelectType would lose jobs, so it waits until you have drained every node and the queue is empty"
	}
	limit, err := strconv.Atoi(cmp.Or(c.after.Get("MaxJobCount"), slurmsDefaults["MaxJobCount"]))
	if c.alters("MaxJobCount") && err == nil && (r.jobsUnknown() || r.jobRecords() > limit) {
		return "MaxJobCount", fmt.Sprintf("MaxJobCount=%d waits until Slurm is seen to hold no more records than that", limit)
	}
	return "", ""
}

// KeepIPv4 returns the controller at its former address, for as long as a job may run. The slurmstepd
// of a job that began without IPv6 could never report its end to an IPv6 address.
func KeepIPv4(f Facts, former string) (conffile.Controller, step.Plan) {
	self := f.Self
	if former == "" || f.allDrained() {
		return self, step.Plan{}
	}
	self.Address = former
	if strings.Contains(self.LoginAddress, ":") {
		self.LoginAddress = former
	}
	problem := juju.Blocked("the move to IPv6 would cut running jobs off, so it waits until you have drained every node and they are empty")
	return self, step.Plan{Problems: []juju.Status{problem}}
}
