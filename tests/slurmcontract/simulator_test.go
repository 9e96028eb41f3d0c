package slurmcontract_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
	"github.com/muster-hpc/muster/tests/slurmcontract"
)

func TestSimulatorKeepsTheContract(t *testing.T) {
	for _, version := range []slurm.Version{{Major: 24, Minor: 11, Micro: 5}, {Major: 25, Minor: 11, Micro: 2}, {Major: 26, Minor: 5, Micro: 5}} {
		t.Run(version.String(), func(t *testing.T) { runOn(t, version) })
	}
}

func runOn(t *testing.T, version slurm.Version) {
	slurmcontract.Run(t, func(t *testing.T) slurmcontract.Site {
		model := jujutest.New(t, jujutest.Options{})
		clock := &steppedClock{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
		cluster := slurmtest.New(clock, slurmtest.Options{Version: version})
		add := func(n int) simulated {
			return simulated{cluster.AddMachine(slurmtest.MachineSpec{
				FS: model.NewDisk(), Hostname: fmt.Sprint("host", n), Address: fmt.Sprint("10.0.0.", n), CPUs: 2, RealMemory: 4000,
			})}
		}
		return slurmcontract.Site{Controller: add(1), Workers: [2]slurmcontract.Machine{add(2), add(3)}, Clock: clock}
	})
}

type steppedClock struct{ now time.Time }

func (c *steppedClock) Now() time.Time { return c.now }

func (c *steppedClock) Sleep(_ context.Context, d time.Duration) error {
	c.now = c.now.Add(d)
	return nil
}

type simulated struct{ *slurmtest.Machine }

func (m simulated) Hostname() string { return m.Spec().Hostname }
func (m simulated) Address() string  { return m.Spec().Address }

func (m simulated) WriteFile(path, content string) error {
	return afero.WriteFile(m.Spec().FS, path, []byte(content), 0o644)
}

func (m simulated) ReadFile(path string) ([]byte, error) {
	m.ReachesController() // Saves that are due reach the disk when the cluster is used.
	return afero.ReadFile(m.Spec().FS, path)
}

func (m simulated) SetFreeBytes(free int64) error {
	m.Spec().FS.(jujutest.Disk).SetFreeBytes(free)
	return nil
}

func (m simulated) Kill(string) error {
	m.KillSlurmctld()
	return nil
}

func (m simulated) Start(daemon string) error {
	if daemon == "slurmd" {
		return m.StartSlurmd()
	}
	return m.StartSlurmctld()
}

func (m simulated) Stop(daemon string) error {
	if daemon == "slurmd" {
		m.StopSlurmd()
	} else {
		m.StopSlurmctld()
	}
	return nil
}

func (m simulated) PowerOff() error {
	m.Machine.PowerOff()
	return nil
}
