package conffile

import (
	"cmp"
	"math"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Port is where slurmctld listens.
const Port = 6817

// MailProgram is the MailProg of a cluster that has an smtp relation.
const MailProgram = paths.LibexecDir + "/muster-mail"

// TrackByParent is the ProctrackType of a cluster that does without cgroups.
const TrackByParent = "proctrack/linuxproc"

// Controller is what the files say of the controllers' own machines.
type Controller struct {
	// Host is the controller in control, which comes first in slurm.conf.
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
	// ContainsJobs is set while some nodes adopt ssh sessions into jobs, which needs PrologFlags=Contain. CountsGPUs
	// is set once accounting tracks GPUs.
	ContainsJobs bool `json:"contains-jobs,omitempty"`
	CountsGPUs   bool `json:"counts-gpus,omitempty"`
	// TokenKey is a digest of the JWT key, while tokens are accepted.
	TokenKey  string `json:"token-key,omitempty"`
	SendsMail bool   `json:"sends-mail,omitempty"`
	// Accounting is the address of slurmdbd, if there is one, and AccountingStandby that of a second.
	AccountingStandby string `json:"accounting-backup,omitempty"`
	Accounting        string `json:"accounting,omitempty"`
	// Restored changes each time that slurmdbd's database is restored, and the [IDs] change with it.
	Restored  string                                `json:"accounting-restored,omitempty"`
	Accounts  Accounts                              `json:"accounts,omitzero"`
	SlurmConf lastgood.Option[confpolicy.SlurmConf] `json:"slurm-conf"`
	Cgroup    lastgood.Option[slurmconf.Params]     `json:"cgroup"`
	Site      lastgood.Option[sitefiles.Files]      `json:"site-files,omitzero"`
	// SlurmConfWaits and CgroupWaits are set while some keys of that option's text are not yet in its value.
	SlurmConfWaits bool `json:"slurm-conf-waits,omitempty"`
	CgroupWaits    bool `json:"cgroup-waits,omitempty"`
	// Partitions holds each compute application's partition-config.
	Partitions map[string]lastgood.Option[membership.PartitionSpec] `json:"partitions,omitempty"`
}

const defaultLogFile = paths.LogDir + "/slurmctld.log"

// defaultBacklogLimit is ten times Slurm's default. It is no higher because each record takes 16 KiB of slurmctld's
// memory, and all records are lost if slurmctld runs out of memory.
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

// LogFile returns the path of slurmctld's log.
func (v Values) LogFile() string {
	return cmp.Or(v.SlurmConf.Value.Globals.Get("SlurmctldLogFile"), defaultLogFile)
}
