package settings

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// SlurmConf is the content of the slurm-conf-parameters option.
type SlurmConf struct {
	Globals slurmconf.Params `json:"globals,omitempty"`
	// Partitions holds the site partitions, as typed.
	Partitions []membership.PartitionSpec `json:"partitions,omitempty"`
}

const (
	nodesComeFromUnits = "is not allowed; nodes come from slurmd units"
	fromUnits          = "is set by the charm from the controller's units; remove it"
	ownKey             = "is set by the charm, which uses auth/slurm and needs no MUNGE; remove it"
	fromAccounting     = "is set by the charm; integrate slurmdbd instead"
	// mostSeconds is below the values that Slurm's 16-bit timers keep for "unset" and "infinite".
	mostSeconds = math.MaxUint16 - 2
)

var globalPolicy = policy{
	kind: slurmconf.Global,
	refused: map[string]string{
		"NodeName": "is not allowed here; put it in the node-config of a slurmd application", "FrontendName": nodesComeFromUnits,
		"NodeSet":        "must start its line",
		"MaxNodeCount":   nodesComeFromUnits,
		"SuspendProgram": noPowerSaving, "ResumeProgram": noPowerSaving, "ResumeFailProgram": noPowerSaving, "SuspendRate": noPowerSaving,
		"SuspendTimeout": noPowerSaving, "SuspendExcNodes": noPowerSaving, "SuspendExcParts": noPowerSaving, "SuspendExcStates": noPowerSaving,
		"DownNodes":   "is not allowed; use the set-node-state action",
		"ClusterName": "is set by the charm; use the cluster-name option",

		"HealthCheckInterval":  "is set by the charm; use the health-check-interval option",
		"HealthCheckProgram":   "is set by the charm; use slurmd's health-check-command option",
		"HealthCheckNodeState": owned,

		"AccountingStorageType": fromAccounting, "AccountingStorageHost": fromAccounting,
		"AccountingStoragePort": fromAccounting, "AccountingStorageBackupHost": fromAccounting,
		"AccountingStoragePass": fromAccounting, "AccountingStorageUser": fromAccounting,

		"AuthType": ownKey, "CredType": ownKey, "TLSType": owned, "PluginDir": owned,
		"ReturnToService": "is set by the charm, which returns a node once its checks pass; remove it",
		"SlurmctldHost":   fromUnits, "SlurmctldAddr": fromUnits, "ControlMachine": fromUnits, "ControlAddr": fromUnits,
		"BackupController": fromUnits, "BackupAddr": fromUnits, "SlurmctldPort": owned, "SlurmdPort": owned,
		"SlurmUser": owned, "SlurmdUser": owned, "SlurmctldPidFile": owned, "SlurmdPidFile": owned,
		"StateSaveLocation": owned, "SlurmdSpoolDir": owned,
	},
	rules: map[string]rule{
		"SlurmdTimeout":           between(10, mostSeconds),
		"MessageTimeout":          between(5, 100),
		"TCPTimeout":              between(1, mostSeconds),
		"BatchStartTimeout":       between(5, mostSeconds),
		"UnkillableStepTimeout":   between(5, mostSeconds),
		"PrologEpilogTimeout":     between(1, mostSeconds+1),
		"MinJobAge":               between(1, math.MaxInt32),
		"MaxJobCount":             between(100, math.MaxInt32),
		"MaxStepCount":            atLeast(1, "no job could run a step"),
		"MaxBatchRequeue":         atLeast(1, "requeued jobs would be held"),
		"JobRequeue":              mustRequeue,
		"SlurmctldLogFile":        absolutePath,
		"SlurmdLogFile":           absolutePath,
		"SlurmSchedLogFile":       absolutePath,
		"ReconfigFlags":           without("a partition could not be closed", "KeepPartInfo", "KeepPartState"),
		"SlurmctldParameters":     without("the charm uses these entries", "muster_"),
		"CommunicationParameters": without("the daemons could not reach each other", "DisableIPv4", "NoCtldInAddrAny", "NoInAddrAny"),
		"AuthInfo":                authInfo,
		"SuspendTime":             neverSuspends,
		"SelectType":              current, "SchedulerType": current, "MpiDefault": current, "JobAcctGatherType": current,
	},
	repeatable: []string{"Prolog", "Epilog", "PrologSlurmctld", "EpilogSlurmctld"},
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
		if reason := between(5, math.MaxInt32)(seconds); reason != "" && (name == "cred_expire" || name == "ttl") {
			return name + " " + reason
		}
	}
	return without("commands on the controller could not authenticate", "disable_sack")(value)
}

// slurmsDefaults are values that the charm relies on without writing them.
var slurmsDefaults = slurmconf.Params{{Key: "SlurmdPort", Value: "6818"}, {Key: "SlurmdUser", Value: "root"}, {Key: "AccountingStoragePort", Value: "6819"}}

// SlurmConf reads the slurm-conf-parameters option, with the site files that it includes. It reports every problem at once.
func (r Reader) SlurmConf(ctx context.Context, text string) (SlurmConf, error) {
	const option = "slurm-conf-parameters"
	records, faults := ScanWithin(text, r.Site.open)
	if count := len(slices.Concat(records...)); count > maxParams {
		return SlurmConf{}, fmt.Errorf("%s: the text is over the limit of %d keys", option, maxParams)
	}
	c := confReader{Reader: r, problems: faults, sets: map[string]nodeSet{}, partitionNames: map[string]bool{}}
	for _, record := range records {
		if record[0].Is("NodeSet") {
			set, err := readNodeSet(record)
			c.sets[strings.ToLower(record[0].Value)] = set
			c.problems.add(err)
		}
	}
	for _, record := range records {
		c.readRecord(ctx, record)
	}
	c.problems = slices.Concat(c.problems, r.checkPlugins(c.conf.Globals), r.checkNeededFiles(ctx, c.conf.Globals))
	// A text with no other problem is checked whole by the caller.
	if len(c.problems) > 0 {
		c.findRefused(ctx, nil, c.conf.Globals)
	}
	if err := c.problems.of(option); err != nil {
		return SlurmConf{}, err
	}
	return c.conf, nil
}

// confReader is one reading of slurm-conf-parameters.
type confReader struct {
	Reader
	conf           SlurmConf
	problems       Problems
	sets           map[string]nodeSet
	partitionNames map[string]bool
	// defaults is the sum of the PartitionName=DEFAULT lines so far.
	defaults slurmconf.Params
	// questions counts the programs that have been run.
	questions int
}

func (c *confReader) readRecord(ctx context.Context, record slurmconf.Params) {
	switch start := slices.IndexFunc(record, func(param slurmconf.Param) bool { return param.Is("PartitionName") }); {
	case record[0].Is("NodeSet"):
	case record[0].Is("NodeName", "FrontendName", "DownNodes"):
		c.problems.add(globalPolicy.judge(record[0]))
	case start > 0:
		c.problems.add(record[start].Errorf("must start its line"))
	case start == 0:
		c.readPartition(ctx, record)
	default:
		for _, param := range record {
			own := slurmsDefaults.Merge(c.Own).Get(param.Key)
			if globalPolicy.refused[spelled(param.Key)] != "" && own != "" && strings.EqualFold(own, param.Value) {
				continue
			}
			if param, good := c.check(ctx, globalPolicy, param); good && param.Is(globalPolicy.repeatable...) {
				c.conf.Globals = append(c.conf.Globals, param)
			} else if good {
				c.conf.Globals = c.conf.Globals.Merge(slurmconf.Params{param})
			}
		}
	}
}

func spelled(key string) string {
	key, _ = slurmconf.Global.Canonical(key)
	return key
}

// check notes what is wrong with a key, and asks the installed Slurm about one that is not in the tables.
func (c *confReader) check(ctx context.Context, p policy, param slurmconf.Param) (_ slurmconf.Param, good bool) {
	var known bool
	param.Key, known = p.kind.Canonical(param.Key)
	err := p.judge(param)
	if err == nil && !known {
		if c.questions++; c.questions > maxUnknown {
			err = unknownKey(p.kind, param)
		} else {
			err = c.checkKeys(ctx, p.kind, slurmconf.Params{param})
		}
	}
	c.problems.add(err)
	return param, err == nil
}

func (c *confReader) readPartition(ctx context.Context, record slurmconf.Params) {
	name := record[0]
	keys := slices.DeleteFunc(slices.Clone(record[1:]), func(param slurmconf.Param) bool {
		if param.Is("Nodes") {
			return false
		}
		_, good := c.check(ctx, sitePolicy, param)
		return !good
	})
	switch {
	case strings.EqualFold(name.Value, "DEFAULT"):
		c.defaults = c.defaults.Merge(keys)
	case c.partitionNames[strings.ToLower(name.Value)]:
		c.problems.add(name.Errorf("%s is defined twice", shown(name.Value)))
	default:
		c.partitionNames[strings.ToLower(name.Value)] = true
		spec, err := sitePartition(append(slurmconf.Params{name}, c.defaults.Merge(keys)...), c.sets)
		c.conf.Partitions = append(c.conf.Partitions, spec)
		c.problems.add(err)
	}
}

// FindRefused returns each of the keys that the installed Slurm refuses beside the others, or nil.
func (r Reader) FindRefused(ctx context.Context, globals slurmconf.Params) error {
	c := confReader{Reader: r}
	c.findRefused(ctx, nil, globals)
	return c.problems.of("slurm-conf-parameters")
}

// findRefused halves the keys until it has each bad one, since Slurm stops at the first. It returns the good ones.
func (c *confReader) findRefused(ctx context.Context, accepted, keys slurmconf.Params) slurmconf.Params {
	const mostQuestions = 150
	all := slices.Concat(accepted, keys)
	if c.questions++; len(keys) == 0 || c.questions > mostQuestions {
		return all
	}
	text, _ := c.Own.Without("ClusterName", "SlurmctldHost", "AuthType", "CredType").Merge(all).Lines()
	complaint, refused := errors.AsType[Complaint](c.CheckRecord(ctx, text))
	switch {
	case !refused:
		return all
	case len(keys) == 1:
		c.problems.add(keys[0].Errorf("is refused; %v", complaint))
		return accepted
	}
	return c.findRefused(ctx, c.findRefused(ctx, accepted, keys[:len(keys)/2]), keys[len(keys)/2:])
}
