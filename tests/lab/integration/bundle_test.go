//go:build lab

package integration

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
)

// bundlePlacement only puts the units on the lab's machines.
const bundlePlacement = `machines: {"0": {}, "1": {}, "2": {}, "3": {}, "4": {}}
applications:
  slurmctld: {to: ["0"]}
  slurmd: {to: ["1", "2"], options: {default-node-state: idle}}
  sackd: {to: ["3"]}
  slurmdbd: {to: ["4"]}
`

func TestBundleRecordsAJobWithNoStore(t *testing.T) {
	notInCI(t)
	t.Parallel()
	model := suite.NewModel(t)
	machines := append(model.AddMachines(lab.Slurm, 4), model.AddMachines(lab.Slurm, 1, lab.Head)...)
	var mapped []string
	for i, machine := range machines {
		mapped = append(mapped, fmt.Sprint(i, "=", machine.ID))
	}
	repository, err := lab.Repository()
	require.NoError(t, err)
	bundle, err := os.ReadFile(filepath.Join(repository, "bundle.yaml"))
	require.NoError(t, err)
	overlay := path.Join(lab.Shared, model.Name+"-placement.yaml")
	require.NoError(t, os.WriteFile(suite.Lab().HostPath(overlay), []byte(bundlePlacement), 0o644))
	deployBundle(t, model, string(bundle), "--overlay", overlay, "--map-machines="+strings.Join(mapped, ","))

	a := accountingLab{Model: model, Slurm: suite.Slurm(machines[3]), t: t, login: machines[3]}
	a.WaitActive("sackd/0", "slurmdbd/0")
	a.WaitIdle("slurmd-0", "slurmd-1")
	job := a.Submit("-w", "slurmd-1")
	job.WaitRunning()
	a.awaitAccount(job, "RUNNING slurmd slurmd-1")
	job.FinishUndisturbed()
	a.awaitAccount(job, "COMPLETED slurmd slurmd-1")
}
