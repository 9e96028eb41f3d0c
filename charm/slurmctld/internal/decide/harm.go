package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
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

// harm says what would be lost by going from the present values to next now, or returns "".
func (o *options) harm(next conffile.Values) string {
	w := o.w
	all := func(v conffile.Values) slurmconf.Params {
		return append(v.Globals(w.Disk.Controller), v.CgroupKeys(w.Disk.Controller)...)
	}
	before, after := all(o.values), all(next)
	changes := func(key string) bool {
		return !strings.EqualFold(after.Get(key), before.Get(key)) && !strings.EqualFold(after.Get(key), w.Disk.Conf.Globals.Get(key))
	}
	users := after.Get("ProctrackType") + after.Get("TaskPlugin") + after.Get("JobAcctGatherType")
	if strings.EqualFold(after.Get("CgroupPlugin"), "disabled") && strings.Contains(users, "cgroup") {
		return "CgroupPlugin=disabled would stop every node while ProctrackType, TaskPlugin or JobAcctGatherType uses cgroups"
	}
	for _, param := range next.SlurmConf.Value.Globals {
		if _, known := slurmconf.Global.Canonical(param.Key); !known && o.compute.older && changes(param.Key) {
			return param.Key + " waits until every node runs the controller's release of Slurm, since an older one may not know it"
		}
	}
	for _, key := range trackingKeys {
		if changes(key) && !allDrained(w) {
			return "a change of " + key + " would harm running jobs, so it waits until you have drained every node and they are empty"
		}
	}
	if changes("SelectType") && (!allDrained(w) || hasQueuedJob(w)) {
		return "a change of SelectType would lose jobs, so it waits until you have drained every node and the queue is empty"
	}
	limit, err := strconv.Atoi(cmp.Or(after.Get("MaxJobCount"), "10000"))
	if changes("MaxJobCount") && err == nil && (jobsUnknown(w) || jobRecords(w) > limit) {
		return fmt.Sprintf("MaxJobCount=%d waits until Slurm is seen to hold no more records than that", limit)
	}
	return ""
}
