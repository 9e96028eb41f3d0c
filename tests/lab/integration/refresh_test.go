//go:build lab

package integration

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const (
	firstRelease = "f7a4bac"
	lastRelease  = "11a6acd"
)

func TestRefreshFromTheRelease(t *testing.T) {
	t.Parallel()
	refreshFrom(t, lastRelease)
}

func TestRefreshFromTheFirstRelease(t *testing.T) {
	slow(t)
	t.Parallel()
	refreshFrom(t, firstRelease)
}

func refreshFrom(t *testing.T, release string) {
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewReleasedCluster(t, release)}
	daemons := map[string]string{ctl: "slurmctld", "slurmd/0": "slurmd", "slurmd/1": "slurmd", "sackd/0": "sackd"}
	charms := []string{"slurmctld", "slurmd", "sackd"}
	if *withSlow {
		charms = append(charms, s.addReleasedServices(release)...)
		daemons["slurmdbd/0"] = "slurmdbd"
	}
	folder := s.writeRelease(charms)
	staying := s.Submit("-w", "slurmd-0")
	leaving := s.Submit("-w", "slurmd-1")
	staying.WaitRunning()
	leaving.WaitRunning()
	const reason = "spare parts"
	var queued *labtest.Job

	s.scene("the released charms drain one node, and start to remove the other", func() {
		s.Run(ctl, "drain", labtest.Params{"nodename": "slurmd/0", "reason": reason})
		s.RemoveUnits("slurmd/1")
		s.WaitUnit("slurmd/1", "maintenance", "job "+leaving.ID)
		s.WaitDrained("slurmd-1", "muster: leaving")
		queued = s.Submit()
		s.pass()
		s.settle()
	})

	invocations := func() map[string]string {
		ids := map[string]string{}
		for unit, daemon := range daemons {
			ids[unit] = starts(s.Machine(unit), daemon)
			require.Regexp(t, `=[0-9a-f]{32}`, ids[unit], "%s runs on %s", daemon, unit)
		}
		return ids
	}
	started := invocations()

	s.scene("the manual's commands refresh every application, and disturb nothing", func() {
		commands := refreshCommands(t)
		var printed string
		for _, command := range commands {
			printed += s.typeCommand(fmt.Sprintf("cd %s && echo y | %s 2>&1", folder, command))
		}
		t.Log(printed)
		assert.Contains(t, printed, "The charms match")
		assert.Regexp(t, `(?s)Refreshing slurmctld.*Refreshing slurmd\n.*Refreshing sackd.*Every application has its charm.*slurmd/1 takes no new charm`, printed)
		for _, name := range charms {
			assert.Contains(t, s.Exec(name+"/0", "cat metadata.yaml"), "muster-release-", name)
		}
		s.pass()
		s.settle()
		assert.Equal(t, started, invocations(), "no daemon was restarted")
		assert.Equal(t, "RUNNING", staying.Record().State)
		assert.Equal(t, "RUNNING", leaving.Record().State)
		assert.Equal(t, "PENDING", queued.Record().State)
		s.requireDrained("slurmd-0", reason)
		s.WaitUnit("slurmd/1", "maintenance", "job "+leaving.ID)
	})

	s.scene("a second refresh finds nothing to do, and there is no way back", func() {
		assert.Contains(t, s.Juju("slurm", "refresh", folder+"/dist"), "Every application is already set to its charm")
		_, err := s.TryJuju("slurm", "refresh", "--no-prompt", path.Dir(string(suite.ReleasedCharm(t, release, "slurmd"))))
		assert.ErrorContains(t, err, "cannot read what that has stored")
	})

	s.scene("the removal finishes, and the operator's drain outlasts it", func() {
		leaving.FinishUndisturbed()
		s.WaitGone("slurmd/1")
		s.WaitNodesGone("slurmd-1")
		s.settle()
		s.requireDrained("slurmd-0", reason)
		assert.Empty(t, queued.Starts(), "neither node took a job")

		s.Run(ctl, "resume", labtest.Params{"nodename": "slurmd/0"})
		staying.FinishUndisturbed()
		queued.FinishUndisturbed()
	})

	for _, name := range charms {
		s.WaitActive(name + "/0")
	}
	delete(daemons, "slurmd/1")
	delete(started, "slurmd/1")
	assert.Equal(t, started, invocations(), "nor was a daemon restarted later")
}

// addReleasedServices deploys accounting, and the REST API if the release has it. It returns their charms.
func (s story) addReleasedServices(release string) []string {
	charms := []string{"slurmdbd"}
	if release != firstRelease {
		charms = append(charms, "slurmrestd")
	}
	machines := s.AddMachines(lab.Slurm, len(charms))
	s.Deploy(suite.Pack(s.t, "tests/lab/integration/testdata/mariadb", "tests/lab/integration/testdata/mariadb"), "mysql", nil, machines[0])
	for i, name := range charms {
		s.Juju("deploy", string(suite.ReleasedCharm(s.t, release, name)), name, "--to", machines[i].ID)
		s.Juju("integrate", labtest.ControllerApp, name)
	}
	s.Juju("integrate", "slurmdbd", "mysql")
	for _, name := range charms {
		s.WaitActive(name + "/0")
	}
	s.waitSetting("AccountingStorageType", "slurmdbd")
	s.settle()
	return charms
}

// writeRelease returns a folder whose dist has this tree's charms, with checksums. They are copies, since a failed
// upload in another test changes the bytes of the originals.
func (s story) writeRelease(charms []string) string {
	folder := path.Join(lab.Shared, "refresh-"+s.Name)
	for _, name := range charms {
		s.typeCommand(fmt.Sprintf("install -D -t %s/dist %s", folder, suite.Charm(s.t, name)))
	}
	s.typeCommand(fmt.Sprintf("cd %s/dist && sha256sum *.charm >SHA256SUMS", folder))
	return folder
}

// refreshCommands returns the commands for a refresh that the manual shows.
func refreshCommands(t *testing.T) (commands []string) {
	repository, err := lab.Repository()
	require.NoError(t, err)
	page, err := os.ReadFile(path.Join(repository, "docs/upgrading.md"))
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m)^\$ (juju slurm refresh .*)$`).FindAllStringSubmatch(string(page), -1) {
		commands = append(commands, match[1])
	}
	require.NotEmpty(t, commands)
	return commands
}
