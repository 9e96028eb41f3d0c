package importer_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/importer"
	"github.com/muster-hpc/muster/internal/bundle"
)

// imported runs an import on files in /copy, and returns each option of the bundle and the notes.
func imported(t *testing.T, files map[string]string) (options bundle.Options, notes string) {
	t.Helper()
	return importedFrom(t, diskWith(t, files))
}

func diskWith(t *testing.T, files map[string]string) afero.Fs {
	disk := afero.NewMemMapFs()
	for name, text := range files {
		require.NoError(t, disk.MkdirAll(path.Dir("/copy/"+name), 0o755))
		require.NoError(t, afero.WriteFile(disk, "/copy/"+name, []byte(text), 0o644))
	}
	return disk
}

func importedFrom(t *testing.T, disk afero.Fs) (options bundle.Options, notes string) {
	t.Helper()
	result, err := importer.Import(disk, "/copy/slurm.conf")
	require.NoError(t, err)
	options = bundle.Options{"units": result.Bundle.Applications["compute"].Units}
	for _, app := range result.Bundle.Applications {
		maps.Copy(options, app.Options)
	}
	return options, strings.Join(result.Notes, "\n")
}

func siteFiles(t *testing.T, change func(string) string) map[string]string {
	files := map[string]string{}
	site := os.DirFS("testdata/site")
	require.NoError(t, fs.WalkDir(site, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = fs.ReadFile(site, name)
			files[name] = change(string(data))
		}
		return err
	}))
	return files
}

func TestSiteAsItIsKept(t *testing.T) {
	for _, change := range []func(string) string{
		strings.Clone,
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		strings.NewReplacer("NodeName", "nodename", "PartitionName", "PARTITIONNAME", "Include", "include", "Prolog=", "prolog = ", "ClusterName", "clustername").Replace,
	} {
		options, notes := imported(t, siteFiles(t, change))
		assert.Equal(t, bundle.Options{
			"units": 2, "cluster-name": "orion", "node-name": "hostname", "partition": false, "cgroup-parameters": "ConstrainSwapSpace=no\n",
			"slurm-conf-parameters": `SlurmctldLogFile=/var/log/slurm/slurmctld.log
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
Prolog=prolog.sh
TopologyPlugin=topology/tree
NodeSet=roomy Feature=big
PartitionName=DEFAULT MaxTime=1-0 State=UP
PartitionName=all Nodes=ALL OverSubscribe=NO
PartitionName=short Nodes=cn[01-02] MaxTime=60 Default=YES
PartitionName=big Nodes=roomy
`,
			"node-config": "NodeName=DEFAULT CPUs=1 RealMemory=2000 Weight=5\nNodeName=cn01 Features=ib\nNodeName=cn02 Features=ib,big\n",
			"site-files": `prolog.sh: |
    #!/bin/sh
    echo "$SLURM_JOB_ID" >>/var/tmp/prolog-ran
topology.conf: |
    SwitchName=leaf Nodes=cn[01-08]
`,
		}, options)
		for _, note := range []string{
			"left out: slurm.conf line 3: ControlMachine is set by the charm", "line 4: AuthType", "line 5: SlurmUser", "line 6: StateSaveLocation",
			"changed:  slurm.conf line 7: SlurmctldLogFile is now", "line 8: FastSchedule is obsolete", "line 9: SelectType is now select/cons_tres",
			"line 13: AccountingStorageEnforce needs the site's accounts", "line 14: SuspendTime is for power saving",
			"line 16: Epilog /opt/site/epilog.sh was not found", "nodes.conf line 2: NodeAddr", "cgroup.conf line 1: CgroupAutomount is obsolete",
		} {
			assert.Contains(t, notes, note)
		}
	}
}

func TestNodesAreRenamedEverywhereAfterTheirHostnames(t *testing.T) {
	options, notes := imported(t, map[string]string{
		"slurm.conf":    "TopologyPlugin=topology/tree\nNodeName=n[1-2] NodeHostname=a.example.org,b Gres=gpu:1\nPartitionName=p Nodes=n[1-2]\n",
		"gres.conf":     "NodeName=n2 Name=gpu File=/dev/nvidia0\n",
		"topology.conf": "SwitchName=s Nodes=n1\n",
	})
	assert.Contains(t, options["slurm-conf-parameters"], "PartitionName=p Nodes=a,b\n")
	assert.Equal(t, "NodeName=a,b Gres=gpu:1\n", options["node-config"])
	assert.Equal(t, "NodeName=b Name=gpu File=/dev/nvidia0\n", options["gres-config"])
	assert.Contains(t, options["site-files"], "SwitchName=s Nodes=a\n")
	assert.Contains(t, notes, "n[1-2] is now a,b")
}

func TestWhatWouldLeakOrStopTheClusterIsLeftOut(t *testing.T) {
	options, notes := imported(t, map[string]string{
		"slurm.conf":       "JobSubmitPlugins=lua\nAccountingStoragePass=hunter2\nJobCompPass=hunter2\nInclude gone.conf\nwhat is this\nKillWait=5\n",
		"acct_gather.conf": "ProfileInfluxDBPass=hunter2\nProfileInfluxDBHost=db\n",
		"plugstack.conf":   "required /opt/x.so a=1\n",
	})
	assert.NotContains(t, fmt.Sprint(options, notes), "hunter2")
	assert.Equal(t, "KillWait=5\n", options["slurm-conf-parameters"])
	assert.Contains(t, options["site-files"], "optional /opt/x.so a=1")
	for _, note := range []string{"JobSubmitPlugins needs job_submit.lua", "line 4: Include gone.conf was not found", "line 5: ", "ProfileInfluxDBPass is a password"} {
		assert.Contains(t, notes, note)
	}
}

func TestFileThatIsNoConfigurationIsRefused(t *testing.T) {
	disk := afero.NewMemMapFs()
	require.NoError(t, afero.WriteFile(disk, "/empty", []byte("# nothing\n"), 0o644))
	for name, want := range map[string]string{"/empty": "it has no settings", "/absent": "cannot read /absent", "/": "it must be a file"} {
		_, err := importer.Import(disk, name)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatCannotBeCarriedOverExactlyIsPointedOut(t *testing.T) {
	options, notes := imported(t, map[string]string{
		"slurm.conf": `PreemptMode=REQUEUE
PreemptType=preempt/qos
JobSubmitPlugins=lua,require_timelimit
Prolog=/etc/slurm/prolog.d/*
Epilog=/opt/site/epilog.sh
NodeName=n[1-2] NodeHostname=192.0.2.[1-2]
NodeName=c[1-100] State=CLOUD
PartitionName=p Nodes=ALL PreemptMode=CANCEL
`,
		"epilog.sh": "#!/bin/sh\n. /etc/slurm/common.sh # \xe9\n",
	})
	assert.Equal(t, "JobSubmitPlugins=require_timelimit\nEpilog=epilog.sh\nPartitionName=p Nodes=ALL\n", options["slurm-conf-parameters"])
	assert.Equal(t, "NodeName=n[1-2]\nNodeName=c[1-100]\n", options["node-config"])
	assert.Equal(t, 2, options["units"])
	for _, note := range []string{
		"line 1: PreemptMode needs the site's accounts", "prolog.d/* is a pattern", "so epilog.sh, beside slurm.conf, stands in", "epilog.sh has bytes that are not UTF-8",
		"epilog.sh uses /etc/slurm/common.sh", "the machine of n2 must get that hostname", "c[1-100] gets no units",
	} {
		assert.Contains(t, notes, note)
	}
}

func TestWhatOthersCouldNotReadIsLeftOutAndNamed(t *testing.T) {
	const script = "#!/bin/sh\ncurl -u hunter2\n"
	disk := diskWith(t, map[string]string{
		"slurm.conf": "Prolog=prolog.sh\nEpilog=/etc/slurm/root/epilog.sh\nMailProg=mail.sh\nTaskProlog=task.sh\nJobSubmitPlugins=lua\n",
		"prolog.sh":  script, "root/epilog.sh": script, "mail.sh": script, "task.sh": "#!/bin/sh\n", "job_submit.lua": "-- hunter2",
		"oci.conf": "RunTimeRun=hunter2\n", "mpi.conf": "Include pmix.conf\n", "pmix.conf": "PMIxEnv=hunter2\n",
		"plugstack.conf": "include spank.d/*\n", "spank.d/site.conf": "optional site.so token=hunter2\n",
	})
	for name, mode := range map[string]fs.FileMode{
		"": 0o700, "prolog.sh": 0o700, "root": 0o750, "mail.sh": 0o751, "job_submit.lua": 0o640, "oci.conf": 0o600, "pmix.conf": 0o600, "spank.d/site.conf": 0o600,
	} {
		require.NoError(t, disk.Chmod(path.Join("/copy", name), mode))
	}
	options, notes := importedFrom(t, disk)
	assert.NotContains(t, fmt.Sprint(options, notes), "hunter2")
	assert.Equal(t, "TaskProlog=task.sh\n", options["slurm-conf-parameters"])
	for _, name := range []string{"prolog.sh", "epilog.sh", "mail.sh", "job_submit.lua, which", "oci.conf", "pmix.conf", "site.conf"} {
		assert.Contains(t, notes, name+" is not readable by every user")
	}
}

func TestRestrictedPartitionIsNotOpened(t *testing.T) {
	const partitions = "PartitionName=admin AllowAccounts=admin\nPartitionName=any AllowAccounts=ALL\n"
	options, notes := imported(t, map[string]string{"slurm.conf": partitions})
	assert.Equal(t, partitions, options["slurm-conf-parameters"])
	assert.Contains(t, notes, "the partition admin stays closed until its AllowAccounts is enforced")
	assert.NotContains(t, notes, "partition any")
}

func TestIncludesAreLimitedWhileTheyAreRead(t *testing.T) {
	large := strings.Repeat("KillWait=5\n", 36_000)
	for _, files := range []map[string]string{
		{"slurm.conf": strings.Repeat("Include large.conf\n", 1000)},
		{"slurm.conf": "KillWait=5\n", "plugstack.conf": strings.Repeat("include large.conf\n", 1000)},
	} {
		files["large.conf"] = large
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := importer.Import(diskWith(t, files), "/copy/slurm.conf")
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, "over the limit")
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(400<<20))
	}
}
