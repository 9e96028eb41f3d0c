package conffile

import (
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Globals returns the keys of slurm.conf, with the operator's settings laid over the charm's.
func (v Values) Globals(machine Controller) slurmconf.Params {
	own := v.charmKeys(machine)
	theirs := v.withScriptPaths()
	if strings.HasSuffix(strings.ToLower(theirs.Get("SelectType")), "linear") {
		own = own.With("SelectTypeParameters", "CR_Memory")
	}
	merged := v.withEnforcement(own.Merge(theirs))
	// These keys hold lists, and the operator's items are added to the charm's instead of replacing them.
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

// OwnGlobals returns the keys of slurm.conf as they would be without the operator's settings and the site's files.
func (v Values) OwnGlobals(machine Controller) slurmconf.Params {
	v.SlurmConf.Value.Globals = nil
	v.Site.Value = nil
	return v.Globals(machine)
}

// charmKeys returns the keys that the charm sets, before the operator's are merged in.
func (v Values) charmKeys(machine Controller) slurmconf.Params {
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
		"SlurmdLogFile", paths.LogDir+"/slurmd.log",
		"RebootProgram", "/usr/sbin/reboot",
		// ResumeTimeout also limits `scontrol reboot`, and few servers boot within the default of a minute.
		"ResumeTimeout", "900",
		"SelectType", "select/cons_tres",
		"SelectTypeParameters", "CR_CPU_Memory",
		// The charm resumes a node itself, once the node's health checks have passed.
		"ReturnToService", "0",
		// This makes slurmctld contact every node each 20 seconds, so the charm can tell when a silent node last
		// answered.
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
	own = append(own, v.priorityWeights()...)
	own = append(own, v.tokenKeys(machine)...)
	if v.SendsMail {
		own = own.With("MailProg", MailProgram)
	}
	return append(own, v.sitePlugins()...)
}

// tokenKeys turns tokens on, unless the operator has done that with a key of their own.
func (v Values) tokenKeys(machine Controller) slurmconf.Params {
	if v.TokenKey == "" || strings.Contains(v.SlurmConf.Value.Globals.Get("AuthAltTypes"), "jwt") {
		return nil
	}
	return pairs("AuthAltTypes", "auth/jwt", "AuthAltParameters", "jwt_key="+StateDir(machine.SharedDir)+"/"+TokenKeyFile+",max_token_lifespan=86400")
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

func pairs(keysAndValues ...string) (params slurmconf.Params) {
	for i := 0; i < len(keysAndValues); i += 2 {
		params = append(params, slurmconf.Param{Key: keysAndValues[i], Value: keysAndValues[i+1]})
	}
	return params
}
