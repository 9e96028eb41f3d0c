package labtest

import (
	"errors"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/muster-hpc/muster/tests/lab"
)

// ReleasedCharm is like [Suite.Charm], for a release that tests/compat has recorded, such as "11a6acd".
func (s *Suite) ReleasedCharm(t testing.TB, release, name string) Charm {
	t.Helper()
	tree := path.Join(lab.Shared, "released", release)
	dir := s.lab.HostPath(tree)
	s.once(t, tree, func() error {
		return errors.Join(os.MkdirAll(dir, 0o755), s.inRepository("tar", "-xzf", "tests/compat/testdata/charms/"+release+".tar.gz", "-C", dir))
	})
	target := path.Join("dist", name+".charm")
	file := path.Join(tree, target)
	s.once(t, file, func() error { return s.inRepository("make", "-C", dir, "DIST=dist", target) })
	return Charm(file)
}

// NewReleasedCluster deploys a release's charms with the juju client, each under its own name: slurmctld, two
// units of slurmd and one of sackd. Its [Slurm] is the login node's.
func (s *Suite) NewReleasedCluster(t testing.TB, release string) *Cluster {
	t.Helper()
	controller := s.ReleasedCharm(t, release, "slurmctld")
	compute := s.ReleasedCharm(t, release, "slurmd")
	login := s.ReleasedCharm(t, release, "sackd")
	model := s.NewModel(t)
	machines := model.AddMachines(lab.Slurm, 4)
	c := &Cluster{Model: model, Slurm: s.Slurm(machines[3]), Controller: machines[0]}
	c.eventually = model.Eventually

	c.Juju("deploy", string(controller), ControllerApp, "--to", c.Controller.ID, "--config", "slurm-conf-parameters="+ShortTimers)
	c.Juju("deploy", string(compute), "slurmd", "-n", "2", "--to", machines[1].ID+","+machines[2].ID, "--config", "default-node-state=idle")
	c.Juju("deploy", string(login), "sackd", "--to", machines[3].ID)
	c.Juju("integrate", ControllerApp, "slurmd")
	c.Juju("integrate", ControllerApp, "sackd")
	c.WaitActive("sackd/0")
	c.WaitIdle("slurmd-0", "slurmd-1")
	return c
}

// RefreshUnit refreshes a unit's application, and waits until that unit has run the new charm and
// has no hook left to run.
func (m *Model) RefreshUnit(unit string, packed Charm) {
	m.t.Helper()
	machine := m.Machine(unit)
	revision := "/var/lib/juju/agents/unit-" + strings.ReplaceAll(unit, "/", "-") + "/charm/.juju-charm"
	before := machine.ReadFile(revision)
	m.Refresh(path.Dir(unit), packed)
	m.Eventually(unit+" has the new charm", func() error {
		now, err := machine.Try("cat", revision)
		return errors.Join(err, Expect(now != before, "it has %s", now))
	})
	m.Eventually(unit+" takes commands", func() error { // Juju 4 can restart the uniter after a refresh, and its socket with it.
		_, err := machine.Try("juju-exec", "-u", unit, "true")
		return err
	})
	// Juju can still show the agent as idle from before the refresh.
	m.Dispatch(unit, "update-status")
	m.WaitStatus(unit+" is idle", func(status Status) error {
		return Expect(status.Units[unit].Agent == "idle", "it is %+v", status.Units[unit])
	})
}
