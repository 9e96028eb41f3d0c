package clustertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// Machine is one machine, as Juju, systemd and Slurm know it. It starts with 4 CPUs and 16000 MiB.
type Machine struct {
	Juju   *jujutest.Machine
	System *machinetest.Machine
	Slurm  *slurmtest.Machine
	Check  CheckResult
	// HangingChecks counts the checks that have begun to hang, and have not yet been given up.
	HangingChecks int

	cluster *Cluster
	// restarting is set while systemd waits to start a daemon again.
	restarting bool
	// gate is the result of slurmd's ExecStartPre. It is valid only just after that has run.
	gate       error
	shownSteps []slurmtest.Step
	storage    Storage
	// guards counts the starts and stops of the guard.
	guards int

	// node is the name under which slurmd last started. Its jobs run on while it is down.
	node   string
	checks checkRecord
	// The test's removals that can excuse a job: a forced removal of a unit, a forced removal of its relation, and a
	// removal with a drain-timeout that ends at deadline.
	forcedUnit, forcedOut, timedUnit *jujutest.Unit
	deadline                         time.Time
	// givenUp is the time from which the test allows all work on the machine to end, or zero.
	givenUp  time.Time
	isolated bool
	// controllerEnd is what systemd would report if slurmctld exited now. It is nil after a power cut, when no
	// ExecStopPost runs.
	controllerEnd map[string]string

	// databases holds the local ones by name. mayLoseDatabase is set once the test has given them up.
	databases       map[string]*database
	mayLoseDatabase bool
	// slurmdbdUses is the login that slurmdbd read as it started.
	slurmdbdUses login
}

// Machine returns the machine that a unit is or was on.
func (c *Cluster) Machine(unit string) *Machine { return c.machines[c.Model.Unit(unit).Machine()] }

// Machines lists every machine that there is or has been.
func (c *Cluster) Machines() []*Machine { return slices.Clip(c.all) }

// AddMachine adds a machine without a unit.
func (c *Cluster) AddMachine() *Machine { return c.machines[c.Model.AddMachine()] }

func (c *Cluster) provision(machine *jujutest.Machine) {
	hostname := cmp.Or(c.NextHostname, "host"+machine.ID())
	c.NextHostname = ""
	m := &Machine{Juju: machine, System: machinetest.New(machine.FS(), hostname), cluster: c, gate: machinetest.ErrStarting}
	m.Slurm = c.Slurm.AddMachine(slurmtest.MachineSpec{FS: machine.FS(), Hostname: hostname, Address: machine.Address(), CPUs: 4, RealMemory: 16000})
	m.databases = map[string]*database{}
	c.machines[machine] = m
	c.bySlurm[m.Slurm] = m
	c.all = append(c.all, m)

	m.System.Slurm = c.slurmVersion()
	m.System.Load = m.load
	m.System.Exit = m.exit
	m.System.Signal = m.onSignal
	m.System.Killed = m.killed
	m.SetStorage(Mounted)
	m.WriteFile("/proc/1/status", "Name:\tsystemd\nPid:\t1\n")
	machine.Intercept(m.System.Runner)
	machine.Intercept(m.fetchConfig)
	machine.Intercept(m.getent)
	for _, program := range []string{"scontrol", "scancel", "sdiag"} {
		machine.Install(program, m.Slurm)
	}
	machine.Install("squeue", host.RunnerFunc(m.squeue))
	m.installDatabaseClients()
	machine.Install("mysql", host.RunnerFunc(m.mysql))
	machine.Install("mysqldump", host.RunnerFunc(m.mysql))
	machine.Install("mariadb", host.RunnerFunc(m.mariadb))
	machine.Install("systemd-run", host.RunnerFunc(m.systemdRun))
	machine.Install(SiteCheck, host.RunnerFunc(m.siteCheck))
	machine.BeforeOpen("/proc", func() { m.showSteps(m.Slurm.Steps()) })
	machine.BeforeOpen(paths.ClientConf, func() {
		if m.System.Running("sackd") && m.Slurm.ReachesController() {
			m.fetchClientConfig()
		}
	})
	machine.OnBoot(m.System.Boot)
	machine.OnBoot(func() { m.givenUp = time.Time{} })
	machine.OnPowerOff(func() {
		m.excuseIfForced()
		m.checkOnlyCopy()
		if c.BeforePowerOff != nil {
			c.BeforePowerOff(m)
		}
		m.checks = checkRecord{}
		m.controllerEnd = nil
		m.Slurm.PowerOff()
		m.System.PowerOff()
	})
}

// NodeOf returns the name of a compute unit's node.
func (c *Cluster) NodeOf(unit string) string {
	if c.watch.apps[path.Dir(unit)].byHostname {
		return c.Machine(unit).Slurm.Spec().Hostname
	}
	return strings.Replace(unit, "/", "-", 1)
}

// UnitOf returns the unit of a node, or "". Of several units with that node name, it prefers the one at the address that
// Slurm has, and then the newest.
func (c *Cluster) UnitOf(node string) (found string) {
	isThere := func(unit string) bool { return c.Machine(unit).Juju.Address() == c.Node(node).Address }
	for _, unit := range c.watch.units {
		if c.NodeOf(unit) == node && (found == "" || !isThere(found) || isThere(unit)) {
			found = unit
		}
	}
	return found
}

// ReadFile returns a file's content, or "" if there is none.
func (m *Machine) ReadFile(name string) string {
	data, _ := afero.ReadFile(m.Juju.FS(), name)
	return string(data)
}

// CachedConf returns the slurm.conf that slurmd has last fetched or been sent.
func (m *Machine) CachedConf() string { return m.ReadFile(paths.CachedConf) }

// WriteFile replaces a file, making its folders.
func (m *Machine) WriteFile(name, content string) {
	fs := m.Juju.FS()
	if err := errors.Join(fs.MkdirAll(path.Dir(name), 0o755), afero.WriteFile(fs, name, []byte(content), 0o644)); err != nil {
		m.cluster.t.Fatalf("cannot write %s: %v", name, err)
	}
}

// Ping returns nil if a client on the machine reaches slurmctld.
func (m *Machine) Ping() error {
	return slurm.NewClient(host.Host{Runner: m.Slurm}).Ping(context.Background())
}

// PowerOff cuts the power, which excuses the loss of the jobs that are there.
func (m *Machine) PowerOff() {
	m.Excuse(PowerLost)
	m.Juju.PowerOff()
}

// Reboot is [Machine.PowerOff], and a boot at once.
func (m *Machine) Reboot() {
	m.PowerOff()
	m.Juju.PowerOn()
}

// ForceRemove is juju remove-machine --force.
func (m *Machine) ForceRemove() {
	m.Excuse(Forced)
	m.mayLoseDatabase = true
	m.cluster.Model.ForceRemoveMachine(m.Juju)
}

// Resize reboots the machine with other hardware.
func (m *Machine) Resize(cpus, mib int) {
	m.PowerOff()
	spec := m.Slurm.Spec()
	spec.CPUs = cpus
	spec.RealMemory = int64(mib)
	m.Slurm.SetSpec(spec)
	m.System.Hardware = fmt.Sprintf("CPUs=%d Boards=1 SocketsPerBoard=1 CoresPerSocket=%[1]d ThreadsPerCore=1 RealMemory=%d", cpus, mib)
	m.System.SetAvailableMemory(mib - mib/32)
	m.Juju.PowerOn()
}

// SetAddress gives the machine another IP address.
func (m *Machine) SetAddress(address string) {
	spec := m.Slurm.Spec()
	spec.Address = address
	m.Slurm.SetSpec(spec)
	m.Juju.SetAddress(address)
}
