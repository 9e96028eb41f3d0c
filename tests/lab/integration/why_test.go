//go:build lab

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

type whyLab struct{ story }

// await asks about a job until the answer has an outlook and some words.
func (w whyLab) await(id string, outlook report.Outlook, says string) (part report.JobPart) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("job %s is %s, with %q", id, outlook, says), func() error {
		printed, err := w.TryJuju("slurm", "why", id, "--format", "json")
		if err != nil {
			return err
		}
		var answer report.Why
		require.NoError(w.t, json.Unmarshal([]byte(printed), &answer), printed)
		part = answer.Parts[0]
		return labtest.Expect(part.Outlook == outlook && strings.Contains(answer.Text(), says), "the answer is\n%s", answer.Text())
	})
	return part
}

// follow types the commands of a remedy. An edit is a script for sed.
func (w whyLab) follow(remedy report.Remedy, edit string) {
	w.t.Helper()
	for _, line := range remedy.Commands {
		line = strings.Replace(line, " editor ", " sed -i '"+edit+"' ", 1)
		if strings.HasPrefix(line, "scontrol ") {
			w.Controller.Run("sh", "-c", line)
		} else {
			w.typeCommand("mkdir -p ~/why && cd ~/why && " + line)
		}
	}
}

// TestWhy gives the commands of docs/why.md to the real client, and then those that the answers name.
func TestWhy(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	w := whyLab{story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Compute:    []labtest.Compute{{Name: "compute", Units: 1}, {Name: "fresh", Units: 1, Config: labtest.Config{"default-node-state": "down"}}},
		Controller: labtest.Config{"slurm-conf-parameters": strings.Replace(labtest.ShortTimers, "MinJobAge=2", "MinJobAge=60", 1)},
	})}}

	w.scene("without accounting", w.withoutAccounting)
	w.scene("a node that waits for node-configured, behind a dependency", func() {
		w.WaitPartition("fresh", "UP")
		first := w.Submit("--partition=fresh")
		second := w.Submit("--partition=compute", "--dependency=after:"+first.ID)
		part := w.await(second.ID, report.Never, "fresh-0 (waiting for node-configured)")
		w.follow(part.Obstacles[0].Remedies[0], "")
		first.WaitRunning()
		second.WaitRunning()
		first.Finish()
		second.Finish()
	})
	w.AddAccounting(w.Controller)
	w.scene("a limit and an allocation of the option accounts", w.withAccounts)
}

func (w whyLab) withoutAccounting() {
	running := w.Submit("--partition=compute", "--exclusive", "--time=30", "--job-name=a|b\n\x1b[2J")
	running.WaitRunning()
	printed := w.typeCommand("juju slurm why " + running.ID)
	assert.Regexp(w.t, `^Job \d+ \("a\|b \[2J", alice\) runs on compute-0\. Its time limit is 30 minutes\.\n  Started: .*\n  Ends by: .* \(in \d+m\)\.\n$`, printed)

	queued := w.Submit("--partition=compute", "--array=1-3")
	part := w.await(queued.ID+"_3", report.Waits, "Place in compute: 3 of 3.")
	assert.Equal(w.t, queued.ID+"_3", part.ID)
	assert.Contains(w.t, w.typeCommand("juju run slurmctld/0 why --string-args job="+queued.ID+"_3"), "nobody has to do anything")
	w.Controller.RunAsUser("scancel", queued.ID)
	w.await(queued.ID, report.Ended, "cancelled before it started, by alice")

	w.Run(ctl, "drain", labtest.Params{"nodename": "compute-0", "reason": "bad fan"})
	w.Run(ctl, "evict", labtest.Params{"nodes": "compute-0"})
	part = w.await(running.ID, report.Never, "Requeued: an operator ran the evict action.")
	assert.Contains(w.t, part.Obstacles[0].Text, `compute-0 (out of service for "bad fan")`)
	w.follow(part.Obstacles[0].Remedies[0], "")
	running.WaitRunning()
	running.Finish()
	w.await(running.ID, report.Ended, "has completed, with exit code 0. It ran on compute-0.")
	assert.Contains(w.t, w.typeCommand("! juju slurm why 99999 2>&1"), "ERROR there is no job 99999; the next job will be")
}

func (w whyLab) withAccounts() {
	const option = `accounts:
  physics:
    MaxWall: "90"
    allocation: {cpu-hours: 2, renew: monthly}
    users: [alice]
`
	file := path.Join(lab.Shared, w.t.Name()+"-accounts.yaml")
	require.NoError(w.t, os.WriteFile(suite.Lab().HostPath(file), []byte(option), 0o644))
	w.Juju("config", labtest.ControllerApp, "accounts=@"+file)
	w.waitSetting("AccountingStorageEnforce", "safe")

	long := w.Submit("--partition=compute", "--time=100")
	part := w.await(long.ID, report.Never, "raise MaxWall to 100, in line 3 of the option accounts")
	w.follow(part.Obstacles[0].Remedies[1], `s/"90"/"300"/`)
	long.WaitRunning()

	short := w.Submit("--partition=fresh", "--time=60")
	w.await(short.ID, report.Waits, "and this asks for 1 CPU-hour")
	long.Finish()
	short.WaitRunning()
	short.Finish()

	huge := w.Submit("--partition=compute", "--time=180")
	part = w.await(huge.ID, report.Never, "more than its whole allocation of 2 CPU-hours")
	startDatabase := w.Controller.StopLocalDatabase()
	w.await(huge.ID, report.Never, "lacks what only the database knows")
	startDatabase()
	w.WaitAccounting()
	w.follow(part.Obstacles[0].Remedies[1], "s/cpu-hours: 2/cpu-hours: 4/")
	huge.WaitRunning()
	w.Controller.Run("scancel", huge.ID)

	w.Eventually("slurmctld to forget job "+long.ID, func() error {
		out, _ := w.Controller.Try("squeue", "--noheader", "--states=all", "--jobs="+long.ID)
		return labtest.Expect(out == "", "it has %s", out)
	})
	w.await(long.ID, report.Ended, "has completed, with exit code 0.")
	w.await(huge.ID, report.Ended, "was cancelled, by root.")
	w.Controller.Run("touch", "/run/muster/drop-database")
}
