package jujutest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/disk"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/systemd"
)

// longestRun bounds the wait for a process that a test runs.
const longestRun = 24 * time.Hour

var errNoPower = errors.New("the machine is off")

// Machine is a simulated machine: a disk in memory, fake programs and a small systemd.
// It comes with systemctl and juju-exec, and no other program.
type Machine struct {
	// Zone is the availability zone that units on the machine are told.
	Zone string

	model       *Model
	id, address string
	fs          *disk.Tree
	programs    map[string]host.Runner
	runner      host.Runner
	systemd     *systemd.Manager

	on, removed        bool
	boots              int
	onBoot, onPowerOff []func()

	units     []*Unit
	lockedBy  *Unit
	processes []*loop.Process
	// lockWaiters and lockedOutside are for [Machine.GoLocked].
	lockWaiters   []func(context.Context, host.Host)
	lockedOutside bool
}

// Service is how a test takes part in the life of a systemd service. Any field may be nil.
type Service struct {
	// Start and Reload fail the systemctl command by returning an error.
	Start, Reload func(ctx context.Context) error
	// Stop is called when the service stops, and when it loses power.
	Stop func()
}

// AddMachine adds a running machine, prepared by [Options.Provision].
func (m *Model) AddMachine() *Machine {
	n := len(m.machines)
	machine := &Machine{
		model: m, id: strconv.Itoa(n), address: fmt.Sprintf("10.0.%d.%d", n/200, 10+n%200),
		fs: disk.NewTree(m.loop.Now), on: true,
	}
	machine.runner = host.RunnerFunc(machine.runProgram)
	machine.systemd = systemd.New(m.loop, machine.fs, host.RunnerFunc(machine.execute), machine.run)
	machine.programs = map[string]host.Runner{"systemctl": machine.systemd, "juju-exec": host.RunnerFunc(machine.jujuExec)}
	for _, dir := range []string{"/etc/systemd/system", "/run", "/tmp", "/var/lib", "/var/log", "/usr/local/bin"} {
		_ = machine.fs.MkdirAll(dir, 0o755)
	}
	m.machines = append(m.machines, machine)
	if m.options.Provision != nil {
		m.options.Provision(machine)
	}
	return machine
}

// ID returns the machine's number, as in JUJU_MACHINE_ID.
func (m *Machine) ID() string { return m.id }

// Address returns the machine's IP address.
func (m *Machine) Address() string { return m.address }

// SetAddress changes the machine's IP address. Its units get config-changed, and their databags the
// new address.
func (m *Machine) SetAddress(address string) {
	m.address = address
	for _, u := range m.units {
		for _, view := range u.relations {
			data := writable(view.relation.Data(u.name))
			data["private-address"] = address
			data["ingress-address"] = address
			data["egress-subnets"] = address + "/32"
			view.relation.publish(u.name, data)
		}
		u.configDue = true
		u.wake()
	}
}

// FS returns the machine's disk.
func (m *Machine) FS() afero.Fs { return m.fs }

// Mount has another file system, which several machines can share, serve every path under dir. It gets
// the paths whole. A machine has one such mount, and nil removes it.
func (m *Machine) Mount(dir string, shared afero.Fs) { m.fs.Mount(dir, shared) }

// Install makes a program available under a name, whatever folder it is called in.
// The program may sleep on the model's clock, and a command's timeout then cuts it short.
func (m *Machine) Install(name string, program host.Runner) { m.programs[path.Base(name)] = program }

// Intercept puts a runner in front of all the machine's programs.
func (m *Machine) Intercept(wrap func(next host.Runner) host.Runner) { m.runner = wrap(m.runner) }

// AddService installs a service, stopped and disabled. One that has only a unit file needs no call.
func (m *Machine) AddService(name string, service Service) {
	m.systemd.Add(name, systemd.Hooks(service))
}

// IsActive reports whether a service or a timer is running.
func (m *Machine) IsActive(unit string) bool { return m.systemd.IsActive(unit) }

// Go starts f as a process on the machine, outside any hook, and returns when it ends or first
// sleeps. A power cut kills it. On a machine that is off, nothing happens.
func (m *Machine) Go(f func(ctx context.Context, machine host.Host)) {
	if !m.on {
		return
	}
	process := m.model.loop.NewProcess()
	view := m.guardedHost(func(Operation) error {
		if process.Killed() {
			return ErrKilled
		}
		return nil
	})
	m.run(process, func(ctx context.Context) { f(ctx, view) })
}

// Run runs a program on the machine for the test, and runs the model until it has ended.
func (m *Machine) Run(name string, args ...string) (out host.Output, err error) {
	if !m.on {
		return out, errNoPower
	}
	done := false
	m.Go(func(ctx context.Context, machine host.Host) {
		out, err = machine.Runner.Run(ctx, host.Command{Name: name, Args: args})
		done = true
	})
	if !done {
		m.model.AdvanceUntil(longestRun, func() bool { return done })
	}
	if !done {
		m.model.t.Helper()
		m.model.t.Fatalf("%s is still running on machine %s after %v", name, m.id, longestRun)
	}
	return out, err
}

// IsOn reports whether the machine has power.
func (m *Machine) IsOn() bool { return m.on }

// IsRemoved reports whether Juju has destroyed the machine.
func (m *Machine) IsRemoved() bool { return m.removed }

// OnPowerOff has f called whenever the machine loses power or is destroyed.
func (m *Machine) OnPowerOff(f func()) { m.onPowerOff = append(m.onPowerOff, f) }

// OnBoot has f called whenever the machine comes back, before its services start.
func (m *Machine) OnBoot(f func()) { m.onBoot = append(m.onBoot, f) }

// PowerOff cuts the power. Processes die, /run is emptied, and no other unit is told. A hook that was
// running counts as failed, and is retried after the next boot. A leader loses the lead after a minute.
func (m *Machine) PowerOff() {
	if !m.on {
		return
	}
	m.on = false
	m.boots++
	m.lockWaiters = nil
	m.killProcesses()
	m.systemd.Halt()
	for _, u := range m.units {
		u.dropExecs()
		m.model.loop.After(leaderLease, func() { m.model.electIfVacant(u.app) })
	}
	entries, _ := afero.ReadDir(m.fs, "/run")
	for _, entry := range entries {
		_ = m.fs.RemoveAll("/run/" + entry.Name())
	}
	for _, f := range m.onPowerOff {
		f()
	}
}

// PowerOn boots the machine, unless it has been destroyed. Enabled services and timers start, and
// each unit runs the start hook.
func (m *Machine) PowerOn() {
	if m.on || m.removed {
		return
	}
	m.on = true
	for _, f := range m.onBoot {
		f()
	}
	m.systemd.Boot()
	for _, u := range m.units {
		u.rebooted = true
		u.restartAgent()
		if u.app.leader == nil {
			m.model.electIfVacant(u.app)
		}
	}
}

// Reboot is [Machine.PowerOff] and then [Machine.PowerOn].
func (m *Machine) Reboot() {
	m.PowerOff()
	m.PowerOn()
}

func (m *Machine) run(process *loop.Process, body func(context.Context)) {
	m.processes = slices.DeleteFunc(m.processes, (*loop.Process).Done)
	m.processes = append(m.processes, process)
	process.Start(body)
}

func (m *Machine) killProcesses() {
	for _, process := range slices.Clone(m.processes) {
		process.Kill()
	}
}

// execute runs a command for the current process.
func (m *Machine) execute(ctx context.Context, cmd host.Command) (host.Output, error) {
	if err := ctx.Err(); err != nil {
		return host.Output{}, err
	}
	process := m.model.loop.Current()
	if cmd.Timeout > 0 {
		deadline := m.model.loop.Now().Add(cmd.Timeout)
		outer := process.Deadline
		defer func() { process.Deadline = outer }()
		if outer.IsZero() || deadline.Before(outer) {
			process.Deadline = deadline
		}
	}
	out, err := m.runner.Run(ctx, cmd)
	if errors.Is(err, context.DeadlineExceeded) {
		return host.Output{ExitCode: -1, Group: out.Group}, fmt.Errorf("%s did not finish: %w", cmd.Name, context.DeadlineExceeded)
	}
	return out, err
}

func (m *Machine) runProgram(ctx context.Context, cmd host.Command) (host.Output, error) {
	program := m.programs[path.Base(cmd.Name)]
	if program == nil {
		return host.Output{}, fmt.Errorf("cannot run %s: %w", cmd.Name, exec.ErrNotFound)
	}
	return program.Run(ctx, cmd)
}
