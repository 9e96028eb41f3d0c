package confpolicy

import (
	"math"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	nodesComeFromUnits = "is not allowed; nodes come from slurmd units"
	fromUnits          = "is set by the charm from the controller's units; remove it"
	ownKey             = "is set by the charm, which uses auth/slurm and needs no MUNGE; remove it"
	fromAccounting     = "is set by the charm; integrate slurmdbd instead"
	// maxSeconds is below the values that Slurm's 16-bit timers keep for "unset" and "infinite".
	maxSeconds = math.MaxUint16 - 2
)

// globalPolicy is for the keys of slurm.conf outside its node and partition lines.
var globalPolicy = keyrules.Policy{
	Kind: slurmconf.Global,
	Refused: map[string]string{
		"NodeName": "is not allowed here; put it in the node-config of a slurmd application", "FrontendName": nodesComeFromUnits,
		"NodeSet":        "must start its line",
		"MaxNodeCount":   nodesComeFromUnits,
		"SuspendProgram": noPowerSaving, "ResumeProgram": noPowerSaving, "ResumeFailProgram": noPowerSaving, "SuspendRate": noPowerSaving,
		"SuspendTimeout": noPowerSaving, "SuspendExcNodes": noPowerSaving, "SuspendExcParts": noPowerSaving, "SuspendExcStates": noPowerSaving,
		"DownNodes":   "is not allowed; use the set-node-state action",
		"ClusterName": "is set by the charm; use the cluster-name option",

		"HealthCheckInterval":  "is set by the charm; use the health-check-interval option",
		"HealthCheckProgram":   "is set by the charm; use slurmd's health-check-command option",
		"HealthCheckNodeState": keyrules.Owned,

		"AccountingStorageType": fromAccounting, "AccountingStorageHost": fromAccounting,
		"AccountingStoragePort": fromAccounting, "AccountingStorageBackupHost": fromAccounting,
		"AccountingStoragePass": fromAccounting, "AccountingStorageUser": fromAccounting,

		"AuthType": ownKey, "CredType": ownKey, "TLSType": keyrules.Owned, "PluginDir": keyrules.Owned,
		"ReturnToService": "is set by the charm, which returns a node once its checks pass; remove it",
		"SlurmctldHost":   fromUnits, "SlurmctldAddr": fromUnits, "ControlMachine": fromUnits, "ControlAddr": fromUnits,
		"BackupController": fromUnits, "BackupAddr": fromUnits, "SlurmctldPort": keyrules.Owned, "SlurmdPort": keyrules.Owned,
		"SlurmUser": keyrules.Owned, "SlurmdUser": keyrules.Owned, "SlurmctldPidFile": keyrules.Owned, "SlurmdPidFile": keyrules.Owned,
		"StateSaveLocation": keyrules.Owned, "SlurmdSpoolDir": keyrules.Owned,
	},
	Rules: map[string]keyrules.Rule{
		"SlurmdTimeout":           keyrules.Between(10, maxSeconds),
		"MessageTimeout":          keyrules.Between(5, 100),
		"TCPTimeout":              keyrules.Between(1, maxSeconds),
		"BatchStartTimeout":       keyrules.Between(5, maxSeconds),
		"UnkillableStepTimeout":   keyrules.Between(5, maxSeconds),
		"PrologEpilogTimeout":     keyrules.Between(1, maxSeconds+1),
		"MinJobAge":               keyrules.Between(1, math.MaxInt32),
		"MaxJobCount":             keyrules.Between(100, math.MaxInt32),
		"MaxStepCount":            keyrules.AtLeast(1, "no job could run a step"),
		"MaxBatchRequeue":         keyrules.AtLeast(1, "requeued jobs would be held"),
		"JobRequeue":              mustRequeue,
		"SlurmctldLogFile":        keyrules.AbsolutePath,
		"SlurmdLogFile":           keyrules.AbsolutePath,
		"SlurmSchedLogFile":       keyrules.AbsolutePath,
		"ReconfigFlags":           keyrules.Without("a partition could not be closed", "KeepPartInfo", "KeepPartState"),
		"SlurmctldParameters":     keyrules.Without("the charm uses these entries", "muster_"),
		"CommunicationParameters": keyrules.Without("the daemons could not reach each other", "DisableIPv4", "NoCtldInAddrAny", "NoInAddrAny"),
		"AuthInfo":                authInfo,
		"SuspendTime":             neverSuspends,
		"SelectType":              keyrules.NotObsolete, "SchedulerType": keyrules.NotObsolete, "MpiDefault": keyrules.NotObsolete, "JobAcctGatherType": keyrules.NotObsolete,
	},
	Repeatable: []string{"Prolog", "Epilog", "PrologSlurmctld", "EpilogSlurmctld"},
}

func mustRequeue(value string) string {
	if value != "1" {
		return "must be 1, or a lost node would lose its jobs; a job can opt out with --no-requeue"
	}
	return ""
}

func authInfo(value string) string {
	for item := range strings.SplitSeq(value, ",") {
		name, seconds, _ := strings.Cut(strings.ToLower(item), "=")
		if reason := keyrules.Between(5, math.MaxInt32)(seconds); reason != "" && (name == "cred_expire" || name == "ttl") {
			return name + " " + reason
		}
	}
	return keyrules.Without("commands on the controller could not authenticate", "disable_sack")(value)
}

const noPowerSaving = "is for power saving, which would mark nodes as off that Juju keeps running; remove idle units with `juju slurm remove` instead"

func neverSuspends(value string) string {
	if value == "-1" || strings.EqualFold(value, "INFINITE") || strings.EqualFold(value, "UNLIMITED") {
		return ""
	}
	return noPowerSaving
}
