package conffile

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Port is where slurmctld listens.
const Port = 6817

// MailProgram is the MailProg of a cluster that has an smtp relation.
const MailProgram = "/usr/local/libexec/muster-mail"

// TrackByParent is the ProctrackType of a cluster that does without cgroups.
const TrackByParent = "proctrack/linuxproc"

// Controller is what the files say of the controllers' own machines.
type Controller struct {
	// Host is the one in control, which comes first in slurm.conf.
	Host
	Standbys []Host
	// SharedDir is the StateSaveLocation, if that is on shared storage.
	SharedDir string
}

// Values is all that the files depend on, apart from the layout and the [Controller].
type Values struct {
	ClusterName    string `json:"cluster-name"`
	HealthInterval int    `json:"health-interval"`
	// Container is set while jobs are tracked without cgroups.
	Container bool `json:"container,omitempty"`
	// ContainsJobs is set while some nodes adopt ssh sessions, and CountsGPUs once accounting knows of GPUs.
	ContainsJobs bool `json:"contains-jobs,omitempty"`
	CountsGPUs   bool `json:"counts-gpus,omitempty"`
	// TokenKey is a digest of the JWT key, while tokens are accepted.
	TokenKey  string `json:"token-key,omitempty"`
	SendsMail bool   `json:"sends-mail,omitempty"`
	// Accounting is the address of slurmdbd, if there is one, and AccountingStandby that of a second.
	AccountingStandby string `json:"accounting-backup,omitempty"`
	Accounting        string `json:"accounting,omitempty"`
	// Restored is a digest of slurmdbd's mark of its latest restore.
	Restored  string                                `json:"accounting-restored,omitempty"`
	SlurmConf lastgood.Option[confpolicy.SlurmConf] `json:"slurm-conf"`
	Cgroup    lastgood.Option[slurmconf.Params]     `json:"cgroup"`
	Site      lastgood.Option[sitefiles.Files]      `json:"site-files,omitzero"`
	// SlurmConfWaits and CgroupWaits are set while some keys of that option's text are not yet in its value.
	SlurmConfWaits bool `json:"slurm-conf-waits,omitempty"`
	CgroupWaits    bool `json:"cgroup-waits,omitempty"`
	// Partitions holds each compute application's partition-config.
	Partitions map[string]lastgood.Option[membership.PartitionSpec] `json:"partitions,omitempty"`
}

const defaultLogFile = "/var/log/slurm/slurmctld.log"

func pairs(keysAndValues ...string) (params slurmconf.Params) {
	for i := 0; i < len(keysAndValues); i += 2 {
		params = append(params, slurmconf.Param{Key: keysAndValues[i], Value: keysAndValues[i+1]})
	}
	return params
}

// Globals returns the keys of slurm.conf, with the operator's settings laid over the charm's.
func (v Values) Globals(machine Controller) slurmconf.Params {
	own := pairs("ClusterName", v.ClusterName)
	for _, host := range machine.Hosts() {
		own = append(own, pairs(hostKey, host.Entry())...)
	}
	own = append(own, pairs(
		"SlurmctldPort", strconv.Itoa(Port),
		"SlurmUser", "slurm",
		"AuthType", "auth/slurm",
		"CredType", "cred/slurm",
		"AuthInfo", "use_client_ids",
		"SlurmctldParameters", "enable_configless",
		"StateSaveLocation", StateDir(machine.SharedDir),
		"SlurmdSpoolDir", paths.SlurmdSpoolDir,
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
		// slurmctld then contacts every node this often, so the charm can tell when a silent one last answered.
		"AcctGatherNodeFreq", "20",
	)...)
	if v.Container {
		own = append(own, pairs("ProctrackType", TrackByParent, "JobAcctGatherType", "jobacct_gather/linux")...)
	} else {
		own = append(own, pairs("ProctrackType", "proctrack/cgroup", "JobAcctGatherType", "jobacct_gather/cgroup",
			"TaskPlugin", "task/cgroup,task/affinity")...)
	}
	if v.HealthInterval > 0 {
		own = append(own, pairs("HealthCheckProgram", paths.HealthCheckProgram,
			"HealthCheckInterval", strconv.Itoa(v.HealthInterval), "HealthCheckNodeState", "ANY")...)
	}
	if v.Accounting != "" {
		own = append(own, pairs("AccountingStorageType", "accounting_storage/slurmdbd", "AccountingStorageHost", v.Accounting)...)
		own = own.With("MaxDBDMsgs", strconv.Itoa(v.BacklogLimit()))
	}
	if v.AccountingStandby != "" {
		own = own.With("AccountingStorageBackupHost", v.AccountingStandby)
	}
	if v.ContainsJobs {
		own = own.With("PrologFlags", "Contain")
	}
	if v.CountsGPUs {
		own = own.With("AccountingStorageTRES", "gres/gpu")
	}
	own = append(own, v.tokenKeys(machine)...)
	if v.SendsMail {
		own = own.With("MailProg", MailProgram)
	}
	theirs := v.withScriptPaths()
	own = append(own, v.sitePlugins()...)
	if strings.HasSuffix(strings.ToLower(theirs.Get("SelectType")), "linear") {
		own = own.With("SelectTypeParameters", "CR_Memory")
	}
	merged := own.Merge(theirs)
	for _, key := range []string{"AuthInfo", "AuthAltTypes", "AuthAltParameters", "SlurmctldParameters", "PrologFlags", "AccountingStorageTRES"} {
		if own.Get(key) != "" {
			merged = merged.With(key, scalar.MergeLists(own.Get(key), theirs.Get(key)))
		}
	}
	if len(machine.Standbys) > 0 {
		merged = merged.With(timeoutKey, strconv.Itoa(int(takeoverTimeout(theirs.Get(timeoutKey)).Seconds())))
	}
	return confpolicy.WithIPv6(merged, machine.Address, machine.LoginAddress, v.Accounting)
}

// defaultBacklogLimit is ten times Slurm's. Each record takes 16 KiB of slurmctld's memory, and all are lost if that runs out.
const defaultBacklogLimit = 200_000

const defaultMaxJobCount = 10_000

// BacklogLimit returns MaxDBDMsgs: how many records slurmctld keeps while slurmdbd is away, before it discards some.
func (v Values) BacklogLimit() int {
	typed := v.SlurmConf.Value.Globals
	// Slurm's own default grows with MaxJobCount too.
	limit := max(defaultBacklogLimit, 4*number(typed.Get("MaxJobCount"), defaultMaxJobCount))
	return int(number(typed.Get("MaxDBDMsgs"), min(limit, math.MaxInt32)))
}

// PartitionKeys returns the keys of every partition's settings, in one list.
func (v Values) PartitionKeys() (keys slurmconf.Params) {
	for _, spec := range v.SlurmConf.Value.Partitions {
		keys = append(keys, KeysOf(spec)...)
	}
	for _, good := range v.Partitions {
		keys = append(keys, KeysOf(good.Value)...)
	}
	return keys
}

// KeysOf returns the keys of one partition's settings.
func KeysOf(spec membership.PartitionSpec) slurmconf.Params { return parseLine(spec.Parameters) }

// TokenKeyFile lies beside the state, where every controller reads it.
const TokenKeyFile = "jwt-muster.key"

// tokenKeys turns tokens on, unless the operator has done that with a key of their own.
func (v Values) tokenKeys(machine Controller) slurmconf.Params {
	if v.TokenKey == "" || strings.Contains(v.SlurmConf.Value.Globals.Get("AuthAltTypes"), "jwt") {
		return nil
	}
	return pairs("AuthAltTypes", "auth/jwt", "AuthAltParameters", "jwt_key="+StateDir(machine.SharedDir)+"/"+TokenKeyFile+",max_token_lifespan=86400")
}

// OwnGlobals returns what the charm sets, whatever the operator does.
func (v Values) OwnGlobals(machine Controller) slurmconf.Params {
	v.SlurmConf.Value.Globals = nil
	v.Site.Value = nil
	return v.Globals(machine)
}

// CgroupKeys returns the keys of cgroup.conf.
func (v Values) CgroupKeys(machine Controller) slurmconf.Params {
	own := pairs("ConstrainCores", "yes", "ConstrainDevices", "yes", "ConstrainRAMSpace", "yes", "ConstrainSwapSpace", "yes")
	if v.Container {
		own = nil
		if version, err := slurm.ParseVersion(machine.SlurmVersion); err != nil || version.CanDisableCgroups() {
			own = pairs("CgroupPlugin", "disabled")
		}
	}
	return own.Merge(v.Cgroup.Value)
}

// LogFile returns the path of slurmctld's log.
func (v Values) LogFile() string {
	return cmp.Or(v.SlurmConf.Value.Globals.Get("SlurmctldLogFile"), defaultLogFile)
}
