package clustertest

import (
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func (m *Machine) showSteps(steps []slurmtest.Step) {
	if slices.Equal(steps, m.shownSteps) {
		return
	}
	pid := func(step slurmtest.Step) uint32 { return 1000 + 2*step.Job }
	for _, step := range m.shownSteps {
		for _, name := range []string{"%d/status", "%d/cmdline", "%d"} {
			_ = m.Juju.FS().Remove(fmt.Sprintf("/proc/"+name, pid(step)))
			_ = m.Juju.FS().Remove(fmt.Sprintf("/proc/"+name, pid(step)+1))
		}
	}
	for _, step := range steps {
		m.WriteFile(fmt.Sprintf("/proc/%d/status", pid(step)), fmt.Sprintf("Name:\tslurmstepd\nPid:\t%d\nPPid:\t1\n", pid(step)))
		m.WriteFile(fmt.Sprintf("/proc/%d/cmdline", pid(step)), fmt.Sprintf("slurmstepd: [%d.batch]", step.Job))
		if !step.Exited {
			m.WriteFile(fmt.Sprintf("/proc/%d/status", pid(step)+1), fmt.Sprintf("Name:\tsleep\nPid:\t%d\nPPid:\t%d\n", pid(step)+1, pid(step)))
		}
	}
	m.shownSteps = steps
}
