package slurmtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// config is a slurm.conf. It never changes once it is parsed.
type config struct {
	text string
	// unreadable stops every program that reads the file. unusable stops only slurmctld.
	unreadable, unusable error

	globals    slurmconf.Params
	hasStandby bool
	nodes      []nodeLine
	nodeOfHost map[string]string
	partitions []partitionLine

	minJobAge, slurmdTimeout, requeueDelay  time.Duration
	healthCheckInterval, acctGatherNodeFreq time.Duration
	firstJobID, maxJobID                    uint32
	memoryPerCPU                            int64
	returnToService                         string

	accounting bool
	enforce    Enforcement
	// halfLife is 0 if usage does not decay.
	halfLife time.Duration
}

type nodeLine struct {
	name, hostname, address string
	hardware
	memory, reserve int64
	state, reason   string
}

// hardware is what cannot change under a running job.
type hardware struct {
	cpus           int
	topology, gres string
}

type partitionLine struct {
	name      string
	nodes     []string
	state     slurm.PartitionState
	isDefault bool
	// memoryPerCPU is 0 unless the partition has a default of its own.
	memoryPerCPU int64
	// defaultTime is DefaultTime, or else MaxTime, or 0.
	defaultTime time.Duration
	// defaultText is DefaultTime as it was given.
	defaultText string
	qos         string
}

func (c *Cluster) readConfig(fs afero.Fs, path string) (*config, error) {
	data, err := afero.ReadFile(fs, path)
	switch {
	case err != nil:
		return nil, err
	case c.config != nil && c.config.text == string(data):
		return c.config, nil
	case c.lastParsed == nil || c.lastParsed.text != string(data):
		c.lastParsed = parseConfig(string(data))
	}
	return c.lastParsed, nil
}

func parseConfig(text string) *config {
	conf := &config{text: text, nodeOfHost: map[string]string{}}
	records, err := slurmconf.Parse(text)
	var nodeDefaults, partitionDefaults slurmconf.Params
	for _, record := range records {
		switch isDefault := strings.EqualFold(record[0].Value, "DEFAULT"); {
		case record[0].Is("NodeName") && isDefault:
			nodeDefaults = nodeDefaults.Merge(record[1:])
		case record[0].Is("NodeName"):
			err = cmp.Or(err, conf.addNodes(slices.Concat(nodeDefaults, record)))
		case record[0].Is("PartitionName") && isDefault:
			partitionDefaults = partitionDefaults.Merge(record[1:])
		case record[0].Is("PartitionName"):
			err = cmp.Or(err, conf.addPartition(slices.Concat(partitionDefaults, record)))
		case record[0].Is("NodeSet", "DownNodes"):
		default:
			err = cmp.Or(err, checkKeys(slurmconf.Global, record))
			conf.globals = append(conf.globals, record...)
		}
	}
	conf.hasStandby = len(conf.hosts()) > 1
	conf.unreadable = cmp.Or(err, conf.readSettings())
	if conf.unreadable == nil {
		slices.SortStableFunc(conf.nodes, func(a, b nodeLine) int { return hostlist.Compare(a.name, b.name) })
		conf.unusable = cmp.Or(conf.checkNames(), conf.checkPlugins())
	}
	return conf
}

var recordKeys = map[slurmconf.Kind]string{slurmconf.Node: "NodeName", slurmconf.Partition: "PartitionName"}

func checkKeys(kind slurmconf.Kind, record slurmconf.Params) error {
	for _, param := range record {
		if _, known := kind.Canonical(param.Key); !known && !param.Is(recordKeys[kind]) {
			return fmt.Errorf("_parse_next_key: Parsing error at unrecognized key: %s", param.Key)
		}
	}
	return nil
}

// numbers reads the numbers of a record, and keeps the first error.
type numbers struct {
	slurmconf.Params
	err error
}

func (r *numbers) get(key string, otherwise int) int {
	param, found := r.Lookup(key)
	if !found {
		return otherwise
	}
	n, err := strconv.Atoi(param.Value)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s value %q is not a valid number", key, param.Value)
	}
	return n
}

func (conf *config) readSettings() error {
	settings := numbers{Params: conf.globals}
	conf.minJobAge = time.Duration(max(settings.get("MinJobAge", 300), 2)) * time.Second
	conf.slurmdTimeout = time.Duration(settings.get("SlurmdTimeout", 300)) * time.Second
	conf.healthCheckInterval = time.Duration(settings.get("HealthCheckInterval", 0)) * time.Second
	conf.acctGatherNodeFreq = time.Duration(settings.get("AcctGatherNodeFreq", 0)) * time.Second
	conf.firstJobID = uint32(settings.get("FirstJobId", 1))
	conf.maxJobID = uint32(settings.get("MaxJobId", 0x03ff0000))
	if conf.firstJobID >= conf.maxJobID {
		return errors.New("FirstJobId must be below MaxJobId")
	}
	conf.memoryPerCPU = int64(settings.get("DefMemPerCPU", 0))
	conf.returnToService = settings.Get("ReturnToService")
	conf.requeueDelay = 121 * time.Second
	for item := range strings.SplitSeq(settings.Get("AuthInfo"), ",") {
		if seconds, err := strconv.Atoi(strings.TrimPrefix(item, "cred_expire=")); err == nil {
			conf.requeueDelay = time.Duration(seconds+1) * time.Second
		}
	}
	for _, key := range []string{"ClusterName", "SlurmctldHost"} {
		if settings.Get(key) == "" {
			return fmt.Errorf("%s needs to be specified", key)
		}
	}
	return cmp.Or(settings.err, conf.readAccounting())
}

func (conf *config) readAccounting() error {
	conf.accounting = strings.HasSuffix(conf.globals.Get("AccountingStorageType"), "slurmdbd")
	enforce, badWord := parseEnforcement(conf.globals.Get("AccountingStorageEnforce"))
	if conf.accounting {
		conf.enforce = enforce
	}
	seconds, badTime := slurmdb.ParseSeconds(cmp.Or(conf.globals.Get("PriorityDecayHalfLife"), "7-0"))
	conf.halfLife = time.Duration(seconds) * time.Second
	return cmp.Or(badWord, badTime)
}

func (conf *config) addNodes(record slurmconf.Params) error {
	names, badNames := hostlist.Expand(record.Get("NodeName"))
	hostnames, badHostnames := hostlist.Expand(cmp.Or(record.Get("NodeHostname"), record.Get("NodeName")))
	addresses, badAddresses := hostlist.Expand(cmp.Or(record.Get("NodeAddr"), record.Get("NodeHostname"), record.Get("NodeName")))
	if err := cmp.Or(checkKeys(slurmconf.Node, record), badNames, badHostnames, badAddresses); err != nil {
		return err
	}
	if len(hostnames) < len(names) || len(addresses) < len(names) {
		return errors.New("at least as many NodeHostname and NodeAddr are required as NodeName")
	}
	values := numbers{Params: record}
	sockets := values.get("Sockets", values.get("Boards", 1)*values.get("SocketsPerBoard", 1))
	cores := values.get("CoresPerSocket", 1)
	threads := values.get("ThreadsPerCore", 1)
	line := nodeLine{
		hardware: hardware{cpus: values.get("CPUs", sockets*cores*threads), topology: fmt.Sprint(sockets, cores, threads), gres: record.Get("Gres")},
		memory:   int64(values.get("RealMemory", 1)), reserve: int64(values.get("MemSpecLimit", 0)),
		state: strings.ToUpper(record.Get("State")), reason: record.Get("Reason"),
	}
	for i, name := range names {
		line.name = name
		line.hostname = hostnames[i]
		line.address = addresses[i]
		conf.nodes = append(conf.nodes, line)
		conf.nodeOfHost[line.hostname] = cmp.Or(conf.nodeOfHost[line.hostname], name)
	}
	return values.err
}

func (conf *config) addPartition(record slurmconf.Params) error {
	nodes, err := hostlist.Expand(record.Get("Nodes"))
	state, known := partitionState(cmp.Or(record.Get("State"), "UP"))
	if !known {
		err = fmt.Errorf("bad value %q for State", record.Get("State"))
	}
	values := numbers{Params: record}
	// UNLIMITED is no time.
	seconds, _ := slurmdb.ParseSeconds(cmp.Or(record.Get("DefaultTime"), record.Get("MaxTime")))
	conf.partitions = append(conf.partitions, partitionLine{
		name: record.Get("PartitionName"), nodes: nodes, state: state, isDefault: strings.EqualFold(record.Get("Default"), "YES"),
		memoryPerCPU: int64(values.get("DefMemPerCPU", 0)), defaultTime: time.Duration(seconds) * time.Second,
		defaultText: record.Get("DefaultTime"), qos: strings.ToLower(record.Get("QOS")),
	})
	return cmp.Or(checkKeys(slurmconf.Partition, record), err, values.err)
}

func partitionState(text string) (state slurm.PartitionState, known bool) {
	state = slurm.PartitionState(strings.ToUpper(text))
	return state, slices.Contains([]slurm.PartitionState{slurm.PartitionUp, slurm.PartitionDown, slurm.PartitionDrain, slurm.PartitionInactive}, state)
}

func (conf *config) checkNames() error {
	nodes := make(map[string]bool, len(conf.nodes))
	partitions := map[string]bool{}
	for _, line := range conf.nodes {
		if nodes[line.name] {
			return fmt.Errorf("duplicated NodeName %s in the config file", line.name)
		}
		nodes[line.name] = true
	}
	for _, line := range conf.partitions {
		if partitions[line.name] {
			return fmt.Errorf("duplicate entry for partition %s", line.name)
		}
		partitions[line.name] = true
		for _, name := range line.nodes {
			if !nodes[name] && name != "ALL" {
				return fmt.Errorf("invalid node name %s in partition %s", name, line.name)
			}
		}
	}
	return nil
}

// plugins lists the choices of some settings whose value is checked only when slurmctld loads it.
var plugins = [][]string{
	{"SchedulerType", "sched/backfill", "sched/builtin"},
	{"SelectType", "select/cons_tres", "select/linear"},
	{"PriorityType", "priority/multifactor", "priority/basic"},
}

func (conf *config) checkPlugins() error {
	for _, choices := range plugins {
		if value := conf.globals.Get(choices[0]); value != "" && !slices.Contains(choices[1:], value) {
			return fmt.Errorf("cannot create a context for %s", value)
		}
	}
	return nil
}
