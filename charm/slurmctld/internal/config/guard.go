package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Usage is what a change of settings could harm.
type Usage struct {
	// Unknown is set if Slurm has saved state and did not say what is in it.
	Unknown bool
	Nodes   []slurm.Node
	Jobs    []slurm.Job
}

func (u Usage) blank() bool { return !u.Unknown && len(u.Nodes) == 0 && len(u.Jobs) == 0 }

// still reports that no job runs and none can start.
func (u Usage) still() bool {
	for i := range u.Nodes {
		if node := &u.Nodes[i]; len(node.Partitions) > 0 && node.State != slurm.NodeDown && !node.Flags.HasAny(slurm.FlagDrain|slurm.FlagFail) {
			return false
		}
	}
	return !u.Unknown && !u.has(slurm.StageLive) && !u.has(slurm.StageUnknown)
}

func (u Usage) has(stage slurm.Stage) bool {
	for i := range u.Jobs {
		if u.Jobs[i].State.Stage() == stage {
			return true
		}
	}
	return false
}

// records counts each task of an array, as Slurm does against MaxJobCount.
func (u Usage) records() (total int) {
	for i := range u.Jobs {
		tasks, _ := hostlist.Count(u.Jobs[i].ID)
		total += max(tasks, 1)
	}
	return total
}

// trackingKeys choose plugins that a running job and its node must agree on.
var trackingKeys = []string{
	"ProctrackType", "TaskPlugin", "JobAcctGatherType", "JobContainerType", "NamespaceType", "SwitchType", "HashPlugin", "CgroupPlugin",
}

// unsafe says what going from the present values to next waits for, if anything.
func (s *Settings) unsafe(next values) string {
	all := func(v values) slurmconf.Params { return append(v.globals(s.in.Machine), v.cgroup(s.in.Machine)...) }
	before, after, usage := all(s.values), all(next), s.in.Usage
	changes := func(key string) bool {
		return !strings.EqualFold(after.Get(key), before.Get(key)) && !strings.EqualFold(after.Get(key), s.in.Disk.globals.Get(key))
	}
	users := after.Get("ProctrackType") + after.Get("TaskPlugin") + after.Get("JobAcctGatherType")
	if strings.EqualFold(after.Get("CgroupPlugin"), "disabled") && strings.Contains(users, "cgroup") {
		return "CgroupPlugin=disabled would stop every node while ProctrackType, TaskPlugin or JobAcctGatherType uses cgroups"
	}
	for _, param := range next.SlurmConf.Value.Globals {
		if _, known := slurmconf.Global.Canonical(param.Key); !known && s.in.OlderNodes && changes(param.Key) {
			return param.Key + " waits until every node runs the controller's release of Slurm, since an older one may not know it"
		}
	}
	for _, key := range trackingKeys {
		if changes(key) && !usage.still() {
			return "a change of " + key + " would harm running jobs, so it waits until you have drained every node and they are empty"
		}
	}
	if changes("SelectType") && (!usage.still() || usage.has(slurm.StageQueued)) {
		return "a change of SelectType would lose jobs, so it waits until you have drained every node and the queue is empty"
	}
	limit, err := strconv.Atoi(cmp.Or(after.Get("MaxJobCount"), "10000"))
	if changes("MaxJobCount") && err == nil && (usage.Unknown || usage.records() > limit) {
		return fmt.Sprintf("MaxJobCount=%d waits until Slurm is seen to hold no more records than that", limit)
	}
	return ""
}

func (s *Settings) checkSlurmConf(ctx context.Context, v values) error {
	for _, spec := range v.SlurmConf.Value.Partitions {
		if _, taken := s.in.Partitions[spec.Name]; taken {
			return fmt.Errorf("PartitionName %s is an application's partition; use its partition-config", spec.Name)
		}
	}
	if err := s.checkPlugins(v.SlurmConf.Value.Globals); err != nil {
		return err
	}
	text, err := v.globals(s.in.Machine).Lines()
	if err != nil {
		return err
	}
	for _, spec := range v.SlurmConf.Value.Partitions {
		text += bareRecord(spec) + "\n"
	}
	return settings.Reader{Host: s.host}.CheckFile(ctx, text)
}

func (s *Settings) checkPartition(ctx context.Context, spec membership.PartitionSpec) error {
	return settings.Reader{Host: s.host}.CheckRecord(ctx, bareRecord(spec))
}

func bareRecord(spec membership.PartitionSpec) string {
	return strings.TrimSpace("PartitionName=" + spec.Name + " " + spec.Parameters)
}

// nodePlugins gives the kind of plugin for keys that slurmctld takes on trust. A wrong name would
// stop every slurmd, or every job.
var nodePlugins = map[string]string{
	"ProctrackType": "proctrack", "TaskPlugin": "task", "JobAcctGatherType": "jobacct_gather", "JobContainerType": "job_container",
	"NamespaceType": "namespace", "MpiDefault": "mpi", "CliFilterPlugins": "cli_filter", "AcctGatherEnergyType": "acct_gather_energy",
	"AcctGatherFilesystemType": "acct_gather_filesystem", "AcctGatherInterconnectType": "acct_gather_interconnect",
	"AcctGatherProfileType": "acct_gather_profile",
}

func (s *Settings) checkPlugins(globals slurmconf.Params) error {
	found, _ := afero.Glob(s.host.FS, "/usr/lib/*/slurm*/proctrack_linuxproc.so")
	for _, key := range slices.Sorted(maps.Keys(nodePlugins)) {
		kind := nodePlugins[key]
		param, set := globals.Lookup(key)
		if !set || len(found) == 0 {
			continue
		}
		for plugin := range strings.SplitSeq(param.Value, ",") {
			name := strings.TrimPrefix(plugin, kind+"/")
			if name != "none" && !machine.Exists(s.host, path.Dir(found[0])+"/"+kind+"_"+name+".so") {
				return param.Errorf("names the plugin %.60q, which is not installed on the controller", plugin)
			}
		}
	}
	return nil
}
