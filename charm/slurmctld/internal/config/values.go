// Package config owns the controller's files in /etc/slurm and the daemon that loads them.
//
// [Resolve] judges the options and keeps the last good value of any that is bad. [Settings.Render]
// joins them with a layout, and [Candidate.Load] makes slurmctld run that or restores what it had.
package config

import (
	"cmp"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Port is where slurmctld listens.
const Port = 6817

// values is all that the files depend on, apart from the layout and the machine.
type values struct {
	ClusterName    string `json:"cluster-name"`
	HealthInterval int    `json:"health-interval"`
	// Container is set while jobs are tracked without cgroups.
	Container bool `json:"container,omitempty"`
	// Accounting is the address of slurmdbd, if there is one.
	Accounting string                                     `json:"accounting,omitempty"`
	SlurmConf  typed[settings.SlurmConf]                  `json:"slurm-conf"`
	Cgroup     typed[slurmconf.Params]                    `json:"cgroup"`
	Partitions map[string]typed[membership.PartitionSpec] `json:"partitions,omitempty"`
}

// typed is an option with its reading, so that one that has not changed needs no judging.
type typed[T any] struct {
	Text  string `json:"text,omitempty"`
	Value T      `json:"value"`
}

// record lies beside the job state, so that a restored controller starts with the settings it had.
type record struct {
	// Good is what slurmctld last accepted.
	Good *values `json:"good,omitempty"`
	// Pushed is the digest of the files that a reconfigure last sent to the nodes. A restart sends none.
	Pushed string `json:"pushed,omitempty"`
	// MayStall is the start time of a slurmctld that launches no more jobs if it has refused a reconfigure,
	// from the moment that it is asked for one.
	MayStall time.Time `json:"may-stall,omitzero"`
	// Inputs is a digest of the options. What follows holds only until it changes.
	Inputs string `json:"inputs"`
	// Refused gives the message for each option that is bad.
	Refused map[string]string `json:"refused,omitempty"`
	// Careful is set once several changes have failed together. They are then tried one at a time.
	Careful bool `json:"careful,omitempty"`
}

var recordFile = stored.File[record]{Path: settings.StateSaveLocation + "/muster-settings.json", Version: 1}

const (
	defaultLogFile = "/var/log/slurm/slurmctld.log"
	trackByParent  = "proctrack/linuxproc"
)

func pairs(keysAndValues ...string) (params slurmconf.Params) {
	for i := 0; i < len(keysAndValues); i += 2 {
		params = append(params, slurmconf.Param{Key: keysAndValues[i], Value: keysAndValues[i+1]})
	}
	return params
}

// globals lays the operator's settings over the charm's.
func (v values) globals(machine Machine) slurmconf.Params {
	own := pairs(
		"ClusterName", v.ClusterName,
		"SlurmctldHost", machine.Hostname+"("+machine.Address+")",
		"SlurmctldPort", strconv.Itoa(Port),
		"SlurmUser", "slurm",
		"AuthType", "auth/slurm",
		"CredType", "cred/slurm",
		"AuthInfo", "use_client_ids",
		"SlurmctldParameters", "enable_configless",
		"StateSaveLocation", settings.StateSaveLocation,
		"SlurmdSpoolDir", settings.SlurmdSpoolDir,
		"SlurmctldPidFile", "/run/slurmctld/slurmctld.pid",
		"SlurmctldLogFile", defaultLogFile,
		"SlurmdLogFile", "/var/log/slurm/slurmd.log",
		"RebootProgram", "/usr/sbin/reboot",
		// It also bounds `scontrol reboot`, and few servers boot in the default minute.
		"ResumeTimeout", "900",
		"SelectType", "select/cons_tres",
		"SelectTypeParameters", "CR_CPU_Memory",
		// The charm returns a node itself, once its checks have passed.
		"ReturnToService", "0",
	)
	if v.Container {
		own = append(own, pairs("ProctrackType", trackByParent, "JobAcctGatherType", "jobacct_gather/linux")...)
	} else {
		own = append(own, pairs("ProctrackType", "proctrack/cgroup", "JobAcctGatherType", "jobacct_gather/cgroup",
			"TaskPlugin", "task/cgroup,task/affinity")...)
	}
	if v.HealthInterval > 0 {
		own = append(own, pairs("HealthCheckProgram", settings.HealthCheckProgram,
			"HealthCheckInterval", strconv.Itoa(v.HealthInterval), "HealthCheckNodeState", "ANY")...)
	}
	if v.Accounting != "" {
		own = append(own, pairs("AccountingStorageType", "accounting_storage/slurmdbd", "AccountingStorageHost", v.Accounting)...)
	}
	theirs := v.SlurmConf.Value.Globals
	merged := own.Merge(theirs)
	for _, key := range []string{"AuthInfo", "SlurmctldParameters"} {
		merged = merged.With(key, settings.MergeLists(own.Get(key), theirs.Get(key)))
	}
	return merged
}

func (v values) cgroup(machine Machine) slurmconf.Params {
	own := pairs("ConstrainCores", "yes", "ConstrainDevices", "yes", "ConstrainRAMSpace", "yes", "ConstrainSwapSpace", "yes")
	if v.Container {
		own = nil
		if version, err := slurm.ParseVersion(machine.SlurmVersion); err != nil || version.CanDisableCgroups() {
			own = pairs("CgroupPlugin", "disabled")
		}
	}
	return own.Merge(v.Cgroup.Value)
}

func (v values) logFile() string {
	return cmp.Or(v.SlurmConf.Value.Globals.Get("SlurmctldLogFile"), defaultLogFile)
}
