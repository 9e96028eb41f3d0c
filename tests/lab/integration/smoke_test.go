//go:build lab

package integration

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// quickStart returns the README's juju commands, in blocks.
func quickStart(t *testing.T) (blocks [][]string) {
	readme, err := os.ReadFile(repository + "/README.md")
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), -1) {
		if commands := regexp.MustCompile(`(?m)^juju .*`).FindAllString(block[1], -1); commands != nil {
			blocks = append(blocks, commands)
		}
	}
	return blocks
}

// The README's commands as they are typed, and a removal under a job. CI runs this on each platform.
func TestSmoke(t *testing.T) {
	notInCI(t) // On the default platform, that is. `make test-smoke` runs it on two others.
	t.Parallel()
	suite.Charm(t, "slurmctld")
	suite.Charm(t, "slurmd")
	model := suite.NewModel(t)
	machines := model.AddMachines(lab.Bare, 3)
	s := story{t: t, Cluster: &labtest.Cluster{Model: model, Slurm: suite.Slurm(machines[0]), Controller: machines[0]}}
	blocks := quickStart(t)
	require.Len(t, blocks, 2)

	// The lab has no cloud that would start machines, so each deploy is told where to go.
	placements := []string{machines[0].ID, machines[1].ID + "," + machines[2].ID}
	for _, line := range blocks[0] {
		if words := strings.Fields(line); words[1] == "deploy" {
			s.Juju(append(words[1:], "--to", placements[0])...)
			placements = placements[1:]
		} else {
			s.typeCommand(line)
		}
	}
	s.WaitActive()
	assert.ElementsMatch(t, []string{machines[1].Hostname, machines[2].Hostname}, strings.Fields(s.typeCommand(blocks[1][0])))

	s.configureSlurm("")
	job := s.Submit("--no-requeue", "-w", "slurmd-1")
	job.WaitRunning()
	s.RemoveUnits("slurmd/1")
	s.WaitUnit("slurmd/1", "maintenance", "waiting for job "+job.ID)
	job.FinishUndisturbed()
	s.WaitGone("slurmd/1")
	s.WaitNodesGone("slurmd-1")
}
