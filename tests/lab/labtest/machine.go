package labtest

import (
	"context"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/muster-hpc/muster/tests/lab"
)

// Machine is a lab machine that belongs to one test.
type Machine struct {
	// ID is Juju's id for the machine, if it is in a model.
	ID       string
	Hostname string
	Address  string
	// Lab is the machine itself, for commands that need input or run in the background.
	Lab *lab.Machine
	t   testing.TB
}

// NewMachines boots n machines that Juju does not know. They are deleted when the test ends.
func (s *Suite) NewMachines(t testing.TB, image lab.Image, n int, traits ...lab.Trait) []*Machine {
	t.Helper()
	ctx, cancel := withTimeout()
	defer cancel()
	machines := make([]*Machine, n)
	var group errgroup.Group
	for i := range machines {
		name := s.name("host")
		group.Go(func() error {
			booted, err := s.lab.NewMachine(ctx, name, image, traits...)
			if err != nil {
				return err
			}
			machines[i] = &Machine{Hostname: name, Address: booted.Address.String(), Lab: booted, t: t}
			t.Cleanup(machines[i].dispose)
			return nil
		})
	}
	require.NoError(t, group.Wait())
	return machines
}

func (m *Machine) dispose() {
	if m.t.Failed() {
		m.dump()
		if keepFailures() {
			return
		}
	}
	assert.NoError(m.t, m.Lab.Remove())
}

const machineDump = `
show() { echo "--- $1"; shift; timeout 15 "$@" 2>&1 | tail -n 40 | cut -c 1-300; }
show 'failed units' systemctl --failed --no-legend
show journal journalctl --no-pager --quiet --lines=25 --unit='slurm*' --unit='sackd*' --unit='*tick*'
[ -e /run/muster/guard.json ] && show guard journalctl --no-pager --quiet --unit=muster-guard
for log in /var/log/slurm/*.log; do [ -s "$log" ] && show "$log" cat "$log"; done
if systemctl --quiet is-active slurmctld; then
	show slurm.conf grep -E '^(NodeName|PartitionName)' /etc/slurm/slurm.conf
	show sinfo sinfo --all --Node --format='%N %P %a %T %E'
	show squeue squeue --all --states=all --format='%i %P %T %r %N'
fi
`

func (m *Machine) dump() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	out, err := m.Lab.Run(ctx, "sh", "-c", machineDump)
	if err != nil {
		out += err.Error()
	}
	m.t.Logf("=== %s (Juju's machine %q)\n%s", m.Hostname, m.ID, out)
}

// Try runs a program as root and returns its standard output. An error quotes what it printed.
func (m *Machine) Try(argv ...string) (string, error) {
	ctx, cancel := withTimeout()
	defer cancel()
	return m.Lab.Run(ctx, argv...)
}

// TryAsUser is like [Machine.Try], for [lab.User].
func (m *Machine) TryAsUser(argv ...string) (string, error) {
	ctx, cancel := withTimeout()
	defer cancel()
	return m.Lab.RunAsUser(ctx, argv...)
}

// Run runs a program as root and returns its standard output.
func (m *Machine) Run(argv ...string) string {
	m.t.Helper()
	out, err := m.Try(argv...)
	require.NoError(m.t, err)
	return out
}

// RunAsUser is like [Machine.Run], for [lab.User].
func (m *Machine) RunAsUser(argv ...string) string {
	m.t.Helper()
	out, err := m.TryAsUser(argv...)
	require.NoError(m.t, err)
	return out
}

// ReadFile returns the content of a file.
func (m *Machine) ReadFile(path string) string {
	m.t.Helper()
	content, err := m.Lab.ReadFile(m.t.Context(), path)
	require.NoError(m.t, err)
	return string(content)
}

// WriteFile replaces a file, making its directories.
func (m *Machine) WriteFile(path, content string, mode fs.FileMode) {
	m.t.Helper()
	require.NoError(m.t, m.Lab.WriteFile(m.t.Context(), path, []byte(content), mode))
}

// SetHostname renames the machine until its next boot. The lab keeps its own name for it.
func (m *Machine) SetHostname(name string) {
	m.t.Helper()
	m.Run("hostname", name)
	m.Run("sh", "-c", `echo "$0 $1" >>/etc/hosts`, m.Address, name)
}

// PowerOff cuts the machine's power.
func (m *Machine) PowerOff() {
	m.t.Helper()
	require.NoError(m.t, m.Lab.PowerOff())
}

// Boot starts the machine again, with its disk.
func (m *Machine) Boot() {
	m.t.Helper()
	require.NoError(m.t, m.Lab.Boot(m.t.Context()))
}
