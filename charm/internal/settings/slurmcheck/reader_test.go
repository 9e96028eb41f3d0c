package slurmcheck_test

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// newReader has a Slurm that knows one key more than we do, and wants a number for each key that ends in Wait.
func newReader() slurmcheck.Reader {
	h := host.Host{FS: afero.NewMemMapFs()}
	_ = afero.WriteFile(h.FS, "/bin/sh", nil, 0o755)
	h.Runner = host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name != "scontrol" {
			return host.Output{ExitCode: 1}, nil
		}
		probe, err := h.ReadFile(strings.TrimPrefix(cmd.Env[0], "SLURM_CONF="))
		records, _ := slurmconf.Parse(string(probe))
		for _, param := range slices.Concat(records...) {
			if _, known := slurmconf.Global.Canonical(param.Key); !known && !param.Is("MetricsType") {
				return host.Output{ExitCode: 1, Stderr: []byte("scontrol: error: _parse_next_key: Parsing error at unrecognized key: X\n")}, err
			} else if _, bad := strconv.Atoi(param.Value); bad != nil && strings.HasSuffix(param.Key, "Wait") {
				return host.Output{ExitCode: 1, Stderr: []byte("scontrol: error: not a valid number\n")}, err
			}
		}
		return host.Output{}, err
	})
	return slurmcheck.Reader{Host: h, Own: slurmconf.Params{{Key: "SlurmUser", Value: "slurm"}}}
}

func line(t *testing.T, params slurmconf.Params) string {
	t.Helper()
	text, err := params.Line()
	require.NoError(t, err)
	return text
}

const siteConf = "JobAcctGatherFrequency=task=30,network=40\nSlurmctldDebug=debug2 SlurmdDebug=debug2\nPartitionName=all-gpus \\\n Nodes=gpu-[001-002,004] State=DOWN MaxTime=5\n"

func TestSlurmConfAsTyped(t *testing.T) {
	for _, text := range []string{
		siteConf,
		"\ufeff# ours\r\n\r\n" + strings.ReplaceAll(siteConf, "\n", "  \r\n"),
		strings.NewReplacer("SlurmdDebug", "SLURMDDEBUG", "PartitionName", "partitionname", "State=DOWN", "state=down").Replace(siteConf),
		"SlurmctldDebug=info\n" + siteConf,
	} {
		conf, err := newReader().SlurmConf(t.Context(), text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, "JobAcctGatherFrequency=task=30,network=40 SlurmctldDebug=debug2 SlurmdDebug=debug2", line(t, conf.Globals))
		assert.Equal(t, []membership.PartitionSpec{
			{Name: "all-gpus", Site: true, Selector: "gpu-[001-002,004]", State: slurm.PartitionDown, Parameters: "MaxTime=5"},
		}, conf.Partitions)
	}
}

func TestAKeyThatOnlySlurmKnowsWorks(t *testing.T) {
	conf, err := newReader().SlurmConf(t.Context(), "MetricsType=metrics/openmetrics")
	require.NoError(t, err)
	assert.Equal(t, "metrics/openmetrics", conf.Globals.Get("MetricsType"))
}

func TestSlurmConfRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"\nMinJobAeg=5":                           "line 2: MinJobAeg is not a known key; did you mean MinJobAge?",
		"MaxTime=5":                               "line 1: MaxTime does not belong here; set it in partition-config",
		`Prolog=""`:                               "line 1: Prolog has no value",
		"clustername=x":                           "line 1: ClusterName is set by the charm; use the cluster-name option",
		"nodename=x":                              "line 1: nodename is not allowed",
		"MaxJobCount=1k":                          "line 1: MaxJobCount must be a whole number",
		"JobRequeue=0":                            "line 1: JobRequeue must be 1",
		"ReconfigFlags=keeppartstate":             "line 1: ReconfigFlags may not hold KeepPartState",
		"SlurmctldParameters=muster_layout=0":     "line 1: SlurmctldParameters may not hold muster_",
		"SelectType=select/cons_res":              "line 1: SelectType names select/cons_res, which Slurm no longer has; use select/cons_tres",
		"SlurmUser=root":                          "line 1: SlurmUser is set by the charm",
		"SuspendTime=600":                         "line 1: SuspendTime is for power saving",
		"PartitionName=a SuspendTime=600":         "line 1: SuspendTime is for power saving",
		"FastSchedule=1":                          "line 1: FastSchedule is obsolete; a node has its detected hardware",
		"SlurmctldLogFile=/var/log/slurmctld.log": "line 1: SlurmctldLogFile names a file that the user slurm cannot write",
		"TopologyPlugin=topology/tree":            "line 1: TopologyPlugin needs topology.conf; supply it in site-files",
		"JobContainerType=job_container/tmpfs":    "line 1: JobContainerType needs job_container.conf",
		"TaskProlog=task.sh":                      `line 1: TaskProlog names "task.sh", which is not in site-files`,
		"Include /etc/passwd":                     "line 1: Include /etc/passwd is not in site-files",
		"PartitionName=a\nPartitionName=A":        `line 2: PartitionName "A" is defined twice`,
		"KillWait=5 PartitionName=a":              "line 1: PartitionName must start its line",
		"PartitionName=a Nodes=n[1-9][1-999999]":  "line 1: Nodes is not a list of nodes",
		strings.Repeat("#", 5<<20):                "the text is over the limit of 4 MiB",
	} {
		_, err := newReader().SlurmConf(t.Context(), text)
		assert.ErrorContains(t, err, "slurm-conf-parameters: "+want, "%.60q", text)
	}
}

func TestPartition(t *testing.T) {
	spec, err := newReader().Partition(t.Context(), "gpu", "maxtime=1:00:00 DefaultTime=45:00\nOverSubscribe=FORCE default=yes")
	require.NoError(t, err)
	assert.Equal(t, membership.PartitionSpec{Name: "gpu", Default: true, Parameters: "DefaultTime=45:00 MaxTime=1:00:00 OverSubscribe=FORCE"}, spec)

	_, err = newReader().Partition(t.Context(), "gpu", "Nodes=ALL")
	require.ErrorContains(t, err, "partition-config: line 1: Nodes is always the application's nodes")
	_, err = newReader().Partition(t.Context(), "default", "")
	require.ErrorContains(t, err, `"default" is reserved by Slurm`)
}

func TestCgroup(t *testing.T) {
	params, err := newReader().Cgroup(t.Context(), "constraincores=no")
	require.NoError(t, err)
	assert.Equal(t, "ConstrainCores=no", line(t, params))
	_, err = newReader().Cgroup(t.Context(), "ConstrainCore=no")
	require.ErrorContains(t, err, "cgroup-parameters: line 1: ConstrainCore is not a known key; did you mean ConstrainCores?")
}

func TestNodeConfig(t *testing.T) {
	hardware, err := nodeconf.ParseHardware("NodeName=h CPUs=8 Boards=1 SocketsPerBoard=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=9000\nUpTime=1\n")
	require.NoError(t, err)
	merge := func(text string) (slurmconf.Params, error) {
		over, err := newReader().NodeConfig(t.Context(), text)
		if err != nil {
			return nil, err
		}
		return nodeconf.Merge(hardware.Params, over)
	}
	merged, err := merge("weight=100 memspeclimit=1000 Gres=gpu:tesla:1,bandwidth:lustre:no_consume:4G")
	require.NoError(t, err)
	assert.Equal(t, 1000, nodeconf.MemoryPerCPU(merged))
	_, labels, err := nodeconf.SplitParams(merged)
	require.NoError(t, err)
	assert.Equal(t, "Weight=100", labels)
	gres, err := nodeconf.DeriveGres(merged.Get("Gres"), nodeconf.GPUs{Files: []string{"/dev/nvidia0"}}, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"Name=gpu Type=tesla File=/dev/nvidia0", "Name=bandwidth Type=lustre Count=4G Flags=CountOnly"}, gres)

	for text, want := range map[string]string{
		"OverSubscribe=FORCE": "does not belong on a node",
		"State=DOWN":          "would be applied again at every reconfigure",
		"RealMemory=4G":       "whole number of megabytes",
		"MemSpecLimit=9000":   "must be below RealMemory (9000)",
		"Gres=gpu:1,gpu:a:1":  "both with and without a type",
	} {
		_, err := merge(text)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzWhatIsAcceptedIsOneLine(f *testing.F) {
	f.Add(siteConf)
	f.Add("CPUs=2 RealMemory=900 Features=a,b")
	f.Add("n[1-3],compute/3")
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := newReader().Partition(t.Context(), "p", text); err == nil {
			require.NotContains(t, spec.Parameters, "\n")
		}
		if resources, labels, err := nodeconf.Split(text); err == nil {
			sameResources, sameLabels, err := nodeconf.Split(resources + " " + labels)
			require.NoError(t, err)
			require.Equal(t, resources+"\n"+labels, sameResources+"\n"+sameLabels)
		}
		names, _ := scalar.NodeList("nodes", text)
		require.False(t, strings.ContainsAny(strings.Join(names, ""), " \n,=[]"))
	})
}
