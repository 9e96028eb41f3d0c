//go:build lab

package integration

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const siteScripts = `
prolog.sh: |
  #!/bin/sh
  echo "$SLURM_JOB_ID" >>/var/tmp/prolog-ran
task.sh: |
  #!/usr/bin/env bash
  echo "export SCRATCH=/scratch/$SLURM_JOB_ID # of the job"
after.sh: |
  #!/bin/sh
  echo "$SLURM_JOB_ID" >>/var/tmp/job-ended
topology.conf: |
  SwitchName=left Nodes=compute-0,r1n[01-40]
  SwitchName=spine Switches=left,right
`

// submitFilter is a job_submit.lua that starts with some code of the test's.
func submitFilter(start string) string {
	return `
job_submit.lua: |
  ` + start + `
  function slurm_job_submit(job, partitions, uid)
    if job.name == "mining" then
      slurm.log_user("no mining here")
      return slurm.ERROR
    end
    return slurm.SUCCESS
  end
  function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
`
}

func (s story) waitTopology(lines ...string) {
	s.t.Helper()
	s.Eventually("the topology is in force", func() error {
		out, err := s.Controller.Try("scontrol", "show", "topology")
		shown := regexp.MustCompile(`(?m)^SwitchName=(\S+) .* Nodes=(\S+).*$`).ReplaceAllString(strings.TrimSpace(out), "$1:$2")
		return cmp.Or(err, labtest.Expect(slices.Equal(lines, strings.Fields(shown)), "it is\n%s", out))
	})
}

func TestSiteFiles(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	const keys = "Prolog=prolog.sh\nTaskProlog=task.sh\nEpilogSlurmctld=after.sh\n"
	supply := func(files string) { s.Configure(labtest.ControllerApp, labtest.Config{"site-files": files}) }
	requireFiltered := func() {
		_, err := s.TrySubmit("--job-name=mining")
		require.ErrorContains(t, err, "no mining here")
	}
	bystander := s.Submit("--no-requeue", "--mem=10")
	bystander.WaitRunning()
	assert.Equal(t, "none", strings.TrimSpace(s.Controller.Run("sinfo", "--Node", "--noheader", "--format=%E")), "a stale reason")

	s.scene("keys wait for their files, and all problems are told at once", func() {
		s.configureSlurm(keys + "TopologyPlugin=topology/tree\nSelectType=select/cons_res\nKillWait=soon\nSlurmUser=slurm\n")
		s.WaitBlocked(ctl, "6 problems")
		for _, problem := range []string{"prolog.sh", "TopologyPlugin needs topology.conf", "use select/cons_tres", "KillWait is refused"} {
			assert.Contains(t, s.plan().Text(), problem)
		}
		s.configureSlurm(keys)
		supply(siteScripts + submitFilter(""))
		s.waitTopology("left:compute-0", "spine:compute-0")
		s.WaitActive(ctl)
		requireFiltered()
	})

	s.scene("a node that is added afterwards has the scripts and its switch", func() {
		s.Configure("compute", labtest.Config{"node-config": "NodeName=compute-[1-9] Switch=right"})
		added := s.AddMachines(lab.Slurm, 1)[0]
		s.AddUnits("compute", added)
		s.WaitIdle("compute-1")
		s.waitTopology("left:compute-0", "spine:compute-[0-1]", "right:compute-1")
		id, scratch, _ := strings.Cut(strings.TrimSpace(s.Controller.RunAsUser("srun", "-w", "compute-1", "sh", "-c", "echo $SLURM_JOB_ID $SCRATCH")), " ")
		assert.Equal(t, "/scratch/"+id+" # of the job", scratch)
		assert.Equal(t, id+"\n", added.ReadFile("/var/tmp/prolog-ran"))
		s.Eventually("the controller has run its epilog", func() error {
			_, err := s.Controller.Try("grep", "-qx", id, "/var/tmp/job-ended")
			return err
		})
	})

	s.scene("a broken filter is refused, and the old one stays in force", func() {
		supply(siteScripts + submitFilter("if then"))
		s.WaitBlocked(ctl, "site-files: job_submit.lua: ")
		requireFiltered()
		supply(siteScripts + submitFilter(`require("no_such_module")`))
		s.WaitBlocked(ctl, "no_such_module")
		requireFiltered()
		supply(siteScripts + submitFilter(""))
		s.WaitActive(ctl)
	})

	s.scene("systemd alone undoes a trial that was cut short", func() {
		s.Exec(ctl, `set -e; cd /etc/slurm; mkdir muster-fallback; cp -p .muster-site-files slurm.conf cgroup.conf gres.conf $(cat .muster-site-files) muster-fallback
			echo NoSuchKey=1 >acct_gather.conf; echo 'error("no")' >job_submit.lua; printf '\nacct_gather.conf' >>.muster-site-files
			systemctl restart slurmctld || true; timeout 60 sh -c 'until scontrol ping; do :; done'; test ! -e acct_gather.conf`)
		requireFiltered()
	})

	s.scene("a key that has to wait holds back no other", func() {
		s.configureSlurm(keys + "ProctrackType=proctrack/pgid\nKillWait=17\n")
		s.waitSetting("KillWait", "17")
		s.WaitBlocked(ctl, "a change of ProctrackType would harm running jobs")
		s.configureSlurm(keys + "SwitchType=switch/none\n")
		s.WaitActive(ctl)
	})

	s.scene("a job that asks for no memory runs under a limit on it", func() {
		s.Configure("compute", labtest.Config{"partition-config": "MaxMemPerNode=500"})
		s.Eventually("the limit is in force", func() error {
			out, err := s.Controller.Try("scontrol", "show", "partition", "compute")
			return cmp.Or(err, labtest.Expect(strings.Contains(out, "MaxMemPerNode=500"), "it is %s", out))
		})
		s.Submit("-w", "compute-1").FinishUndisturbed()
	})

	s.scene("a switch goes with its last node", func() {
		s.Run(ctl, "drain", labtest.Params{"nodename": "compute-1", "reason": `"B2" failed in slot "7"`})
		s.requireDrained("compute-1", `"B2" failed in slot "7"`)
		s.RemoveUnits("compute/1")
		s.WaitNodesGone("compute-1")
		s.waitTopology("left:compute-0", "spine:compute-0")
		bystander.FinishUndisturbed()
		s.Submit().FinishUndisturbed()
	})
}

func TestImportedConfigurationRunsAJob(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	model := suite.NewModel(t)
	head := model.AddMachines(lab.Slurm, 1)[0]
	nodes := machinesNamed(model, "cn01", "cn02")
	s := story{t: t, Cluster: &labtest.Cluster{Model: model, Slurm: suite.Slurm(head), Controller: head}}
	dir := path.Join(lab.Shared, model.Name)
	require.NoError(t, os.CopyFS(suite.Lab().HostPath(dir+"/etc"), os.DirFS(repository+"/charm/importer/testdata/site")))
	imported := s.Juju("slurm", "import", dir+"/etc/slurm.conf")
	t.Log(imported)

	// The lab has no cloud, so an overlay names the machines.
	placement := fmt.Sprintf("machines: {'%s': {}, '%s': {}, '%s': {}}\napplications:\n  slurmctld: {to: ['%[1]s']}\n  compute: {to: ['%[2]s', '%[3]s']}\n", head.ID, nodes[0].ID, nodes[1].ID)
	require.NoError(t, os.WriteFile(suite.Lab().HostPath(dir+"/machines.yaml"), []byte(placement), 0o644))
	deployBundle(t, model, imported, "--overlay", dir+"/machines.yaml", "--map-machines=existing")
	for _, unit := range []string{"compute/0", "compute/1"} {
		s.WaitUnit(unit, "waiting", "new node")
		s.Run(unit, "node-configured", nil)
	}
	s.WaitIdle("cn01", "cn02")
	s.WaitActive(ctl)
	assert.Equal(t, map[string]string{
		"cn01 all": "1 ib 5 1-00:00:00", "cn02 all": "1 ib,big 5 1-00:00:00", "cn01 short*": "1 ib 5 1:00:00", "cn02 short*": "1 ib,big 5 1:00:00",
		"cn02 big": "1 ib,big 5 1-00:00:00",
	}, s.shape())
	s.waitTopology("leaf:cn[01-02]")
	job := s.Submit("-p", "big")
	job.FinishUndisturbed()
	assert.Equal(t, job.ID+"\n", nodes[1].ReadFile("/var/tmp/prolog-ran"))
}
