//go:build lab

package integration

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// bundleOverlay puts the bundle on the lab's machines, with the test's own database. That starts
// with no unit, so the cluster has jobs before it has accounting.
const bundleOverlay = `
machines: {"0": {}, "1": {}, "2": {}, "3": {}, "4": {}}
applications:
  slurmctld: {to: ["0"], options: {slurm-conf-parameters: %q}}
  slurmd: {to: ["1", "2"], options: {default-node-state: idle}}
  sackd: {to: ["3"]}
  slurmdbd: {to: ["4"]}
  mysql: {charm: ./dist/mariadb.charm, channel: "", base: ubuntu@%s, num_units: 0}
`

// accountingLab is the bundle's cluster, used from its login node.
type accountingLab struct {
	*labtest.Model
	labtest.Slurm
	t                           *testing.T
	controller, login, database *labtest.Machine
}

func TestAccounting(t *testing.T) {
	t.Parallel()
	model := suite.NewModel(t)
	machines := append(model.AddMachines(lab.Slurm, 4), model.AddMachines(lab.Slurm, 1, lab.Head)...)
	a := accountingLab{Model: model, Slurm: suite.Slurm(machines[3]), t: t, controller: machines[0], login: machines[3], database: machines[4]}
	a.deployBundle(machines)
	a.WaitActive("sackd/0")
	a.WaitIdle("slurmd-0", "slurmd-1")
	// This job runs through every step, until its unit is removed.
	job := a.Submit("-w", "slurmd-1")
	job.WaitRunning()

	early := a.accountingJoinsAClusterThatHasJobs(job)
	a.aResumedNodeLosesItsReason()
	a.aRefusedParameterIsRolledBack()
	a.everyDaemonFollowsARotation()
	a.theLoginNodeSurvivesAReboot()
	a.aRemovalDuringAnOutageLosesNoRecord(job)
	a.aRecordOutlivesItsPartition(early)
	a.unrelatingLosesNoJob()
}

func (a accountingLab) deployBundle(machines []*labtest.Machine) {
	// A machine that Juju failed to add leaves a gap in the ids.
	var mapped []string
	for i, machine := range machines {
		mapped = append(mapped, fmt.Sprint(i, "=", machine.ID))
	}
	dir := path.Join(lab.Shared, "bundle")
	repository, err := lab.Repository()
	require.NoError(a.t, err)
	place := func(from, to string) string {
		content, err := os.ReadFile(from)
		require.NoError(a.t, err)
		to = suite.Lab().HostPath(path.Join(dir, to))
		require.NoError(a.t, os.MkdirAll(filepath.Dir(to), 0o755))
		require.NoError(a.t, os.WriteFile(to, content, 0o644))
		return to
	}
	for _, name := range []string{"bundle.yaml", "accounting.yaml"} {
		place(filepath.Join(repository, name), name)
	}
	packed := []labtest.Charm{suite.Pack(a.t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb")}
	for _, name := range []string{"slurmctld", "slurmd", "sackd", "slurmdbd"} {
		packed = append(packed, suite.Charm(a.t, name))
	}
	var charms []string
	for _, charm := range packed {
		charms = append(charms, place(suite.Lab().HostPath(string(charm)), "dist/"+path.Base(string(charm))))
	}
	overlay := fmt.Appendf(nil, bundleOverlay, labtest.ShortTimers+"PartitionName=extra Nodes=slurmd-0\n", lab.Base)
	require.NoError(a.t, os.WriteFile(suite.Lab().HostPath(dir+"/overlay.yaml"), overlay, 0o644))

	for range lab.UploadAttempts * len(charms) {
		_, err = a.TryJuju("deploy", dir+"/bundle.yaml", "--overlay", dir+"/accounting.yaml", "--overlay", dir+"/overlay.yaml", "--map-machines="+strings.Join(mapped, ","))
		if err == nil || !strings.Contains(err.Error(), "uploading charm") {
			break
		}
		for _, charm := range charms {
			require.NoError(a.t, lab.Respin(charm))
		}
	}
	require.NoError(a.t, err)
}

func (a accountingLab) accountingJoinsAClusterThatHasJobs(running *labtest.Job) (queued *labtest.Job) {
	a.WaitPartition("extra", "UP")
	queued = a.Submit("--hold", "--partition=extra")
	a.AddUnits("mysql", a.database)
	a.WaitUnit("slurmdbd/0", "active", "ready")
	a.awaitAccount(running, "RUNNING slurmd slurmd-1")

	a.login.RunAsUser("scontrol", "release", queued.ID)
	queued.WaitRunning()
	queued.FinishUndisturbed()
	a.Configure(labtest.ControllerApp, labtest.Config{"slurm-conf-parameters": labtest.ShortTimers})
	return queued
}

func (a accountingLab) aRecordOutlivesItsPartition(job *labtest.Job) {
	a.WaitPartition("extra", "")
	a.awaitAccount(job, "COMPLETED extra slurmd-0")
}

// Without accounting, Slurm 24.11 leaves the reason on a node that it resumes.
func (a accountingLab) aResumedNodeLosesItsReason() {
	a.controller.Run("scontrol", "update", "nodename=slurmd-0", "state=drain", "reason=new cable")
	a.Dispatch(labtest.ControllerUnit, "update-status")
	assert.Equal(a.t, "new cable", a.Node("slurmd-0").Reason)
	a.controller.Run("scontrol", "update", "nodename=slurmd-0", "state=resume")
	a.WaitIdle("slurmd-0")
	assert.Empty(a.t, a.Node("slurmd-0").Reason)
}

func (a accountingLab) aRefusedParameterIsRolledBack() {
	a.Configure("slurmdbd", labtest.Config{"slurmdbd-conf-parameters": "PurgeJobAfter=soon"})
	a.WaitUnit("slurmdbd/0", "blocked", "PurgeJobAfter")
	a.awaitSlurmdbd("PurgeJobAfter", "NONE")
	a.Configure("slurmdbd", labtest.Config{"slurmdbd-conf-parameters": "purgejobafter=12months\r\n"})
	a.awaitSlurmdbd("PurgeJobAfter", "12 months")
}

func (a accountingLab) everyDaemonFollowsARotation() {
	const keys = "/etc/slurm/slurm.jwks"
	old := a.controller.ReadFile(keys)
	a.Run(labtest.ControllerUnit, "rotate-auth-key", nil)
	a.Eventually("the new key alone, everywhere", func() error {
		a.login.RunAsUser("squeue")
		now := a.controller.ReadFile(keys)
		done := now != old && strings.Count(now, `"kid"`) == 1 && a.login.ReadFile(keys) == now && a.database.ReadFile(keys) == now
		return labtest.Expect(done, "the rotation is under way")
	})
	a.awaitSlurmdbd("AuthType", "auth/slurm")
}

func (a accountingLab) theLoginNodeSurvivesAReboot() {
	a.WaitActive("sackd/0")
	a.login.PowerOff()
	a.login.Boot()
	a.Eventually("Slurm's commands to work again", func() error {
		_, err := a.login.TryAsUser("sinfo")
		return err
	})
	assert.Equal(a.t, "slurmd-0\n", a.login.RunAsUser("srun", "-w", "slurmd-0", "printenv", "SLURMD_NODENAME"))
}

func (a accountingLab) aRemovalDuringAnOutageLosesNoRecord(job *labtest.Job) {
	a.RemoveUnits("slurmd/1")
	a.WaitUnit("slurmd/1", "maintenance", "waiting for job "+job.ID)
	a.database.Run("systemctl", "stop", "mariadb")
	a.Dispatch("slurmdbd/0", "update-status")
	a.WaitUnit("slurmdbd/0", "waiting", "the database at "+a.database.Address+" does not answer")
	unseen := a.Submit()
	unseen.WaitRunning()
	unseen.FinishUndisturbed()
	job.FinishUndisturbed()
	a.WaitGone("slurmd/1")
	// This takes a purge of the job's record, and reconfigures.
	a.WaitNodesGone("slurmd-1")
	a.login.RunAsUser("srun", "true")

	a.database.Run("systemctl", "start", "mariadb")
	a.WaitUnit("slurmdbd/0", "active", "ready")
	a.awaitAccount(job, "COMPLETED slurmd slurmd-1")
	a.awaitAccount(unseen, "COMPLETED slurmd slurmd-0")
}

func (a accountingLab) unrelatingLosesNoJob() {
	job := a.Submit()
	job.WaitRunning()
	a.RemoveRelation("slurmctld", "slurmdbd")
	a.Eventually("accounting to be off", func() error {
		config, err := a.controller.Try("scontrol", "show", "config")
		return labtest.Expect(err == nil && !strings.Contains(config, "accounting_storage/slurmdbd"), "it is on, or %v", err)
	})
	job.FinishUndisturbed()
	a.login.RunAsUser("srun", "true")
	a.WaitActive(labtest.ControllerUnit)
}

// awaitAccount waits until the user's sacct gives this state, partition and node for a job.
func (a accountingLab) awaitAccount(job *labtest.Job, want string) {
	a.t.Helper()
	a.Eventually("sacct to show job "+job.ID+" as "+want, func() error {
		out, err := a.login.TryAsUser("sacct", "--allocations", "--noheader", "--parsable2", "--delimiter= ", "--format=State,Partition,NodeList", "--jobs", job.ID)
		return labtest.Expect(out == want+"\n", "%q, %v", out, err)
	})
}

func (a accountingLab) awaitSlurmdbd(key, value string) {
	a.t.Helper()
	a.Eventually("slurmdbd to run with "+key+"="+value, func() error {
		out, err := a.login.Try("sacctmgr", "show", "configuration")
		return labtest.Expect(strings.Contains(strings.Join(strings.Fields(out), " "), key+" = "+value), "%q, %v", out, err)
	})
}
