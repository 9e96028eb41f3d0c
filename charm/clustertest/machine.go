package clustertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmd"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	// SiteCheck is a value for health-check-command. It ends as [Machine.Check] says.
	SiteCheck = "site-check"

	// clientConfig is where sackd keeps the slurm.conf that the controller last sent it.
	clientConfig = "/run/slurm/conf/slurm.conf"

	exporterService       = "muster-exporter"
	restartDelay          = 3 * time.Second
	defaultHealthInterval = 2 * time.Minute
)

// CheckResult is how [SiteCheck] ends.
type CheckResult int

// The results.
const (
	Passes CheckResult = iota
	Fails
	Hangs
	Crashes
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
	// restarting is set while systemd waits to start a daemon again. gate is what slurmd's
	// ExecStartPre says, which is known only for the moment after it has run.
	restarting bool
	gate       error
	shownSteps []slurmtest.Step
	storage    Storage
	// guards counts the starts and stops of the guard.
	guards int

	// node is the name under which slurmd last started. Its jobs run on while it is down.
	node   string
	checks checkRecord
	// These are what the test has done that can excuse a job.
	forcedUnit, forcedOut, timedUnit *jujutest.Unit
	deadline                         time.Time
	// givenUp is from when the test has allowed all work on the machine to end, or zero.
	givenUp  time.Time
	isolated bool
	// controllerEnd is how slurmctld has ended if it exits now. It is nil after a power cut, when nothing runs.
	controllerEnd map[string]string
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
	for _, program := range []string{"scontrol", "scancel", "sdiag"} {
		machine.Install(program, m.Slurm)
	}
	machine.Install("squeue", host.RunnerFunc(m.squeue))
	machine.Install("sacctmgr", host.RunnerFunc(m.sacctmgr))
	machine.Install("mysql", host.RunnerFunc(m.mysql))
	machine.Install("mysqldump", host.RunnerFunc(m.mysql))
	machine.Install("systemd-run", host.RunnerFunc(m.systemdRun))
	machine.Install(SiteCheck, host.RunnerFunc(m.siteCheck))
	machine.BeforeOpen("/proc", func() { m.showSteps(m.Slurm.Steps()) })
	machine.BeforeOpen(clientConfig, func() {
		if m.System.Running("sackd") && m.Slurm.ReachesController() {
			m.fetchClientConfig()
		}
	})
	machine.OnBoot(m.System.Boot)
	machine.OnBoot(func() { m.givenUp = time.Time{} })
	machine.OnPowerOff(func() {
		m.excuseIfForced()
		if c.BeforePowerOff != nil {
			c.BeforePowerOff(m)
		}
		m.checks = checkRecord{}
		m.controllerEnd = nil
		m.Slurm.PowerOff()
		m.System.PowerOff()
	})
}

// fetchConfig is slurmd -G.
func (m *Machine) fetchConfig(next host.Runner) host.Runner {
	return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name != "slurmd" || !slices.Contains(cmd.Args, "-G") {
			return next.Run(ctx, cmd)
		} else if err := m.Slurm.StartSlurmd(cmd.Args...); err != nil {
			return host.Output{Stderr: []byte("slurmd: fatal: " + err.Error()), ExitCode: 1}, nil //nolint:nilerr // It has run.
		}
		return host.Output{}, nil
	})
}

// NodeOf returns the name of a compute unit's node.
func (c *Cluster) NodeOf(unit string) string {
	if c.watch.apps[path.Dir(unit)].byHostname {
		return c.Machine(unit).Slurm.Spec().Hostname
	}
	return strings.Replace(unit, "/", "-", 1)
}

// UnitOf returns the unit on whose machine Slurm has a node, or else the newest that has its name, or "".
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
func (m *Machine) CachedConf() string {
	return m.ReadFile("/var/lib/slurm/slurmd/conf-cache/slurm.conf")
}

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

// load is systemd's start or reload of a daemon.
func (m *Machine) load(daemon string) (err error) {
	m.followPackage(daemon)
	switch {
	case daemon == "slurmctld":
		err = m.startController()
	case daemon == guardService:
		m.startGuard()
	case daemon == "sackd":
		err = m.startSackd()
	case daemon == "slurmdbd":
		err = m.cluster.accounting.startSlurmdbd()
	case daemon == "slurmrestd", daemon == "muster-rest-tls":
	case daemon == exporterService:
		err = m.Juju.FS().MkdirAll("/run/"+exporterService, 0o755)
	case m.System.Running(daemon) || m.gate == nil:
		_, command, _ := strings.Cut(m.ReadFile("/etc/systemd/system/slurmd.service.d/50-muster.conf"), "ExecStart=/")
		err = m.Slurm.StartSlurmd(strings.Fields(command)...)
		m.node = cmp.Or(m.Slurm.NodeName(), m.node)
	default:
		err = m.gate
	}
	if errors.Is(err, machinetest.ErrStarting) {
		m.restartAfter(0)
	} else if err != nil {
		m.restartAfter(restartDelay)
	}
	return err
}

// followPackage goes by slurmctld where there is one, since the simulated Slurm has one release for each machine.
func (m *Machine) followPackage(daemon string) {
	if m.System.Running("slurmctld") {
		daemon = "slurmctld"
	}
	if version, err := slurm.ParseVersion(m.System.Installed(daemon)); err == nil && m.cluster.upgrades {
		m.Slurm.SetRelease(version)
	}
}

// startSackd fetches slurm.conf from the controller in control.
func (m *Machine) startSackd() error {
	if !m.Slurm.ReachesController() {
		return errors.New("failed to fetch remote configs: Unable to contact slurm controller (connect failure)")
	}
	m.fetchClientConfig()
	return nil
}

func (m *Machine) fetchClientConfig() {
	if controller := m.cluster.bySlurm[m.cluster.Slurm.InControl()]; controller != nil {
		_ = afero.WriteFile(m.Juju.Disk(), clientConfig, []byte(controller.ReadFile("/etc/slurm/slurm.conf")), 0o644)
	}
}

func (m *Machine) killed(daemon string) {
	if daemon == "slurmctld" {
		m.controllerEnd = endedKilled
		m.Slurm.KillSlurmctld()
		m.cluster.accounting.stop(m, true)
	}
}

func (m *Machine) exit(daemon string) {
	switch daemon {
	case "slurmctld":
		m.Slurm.StopSlurmctld()
		m.cluster.accounting.stop(m, !m.Juju.IsOn())
		m.afterControllerEnds(m.controllerEnd)
	case guardService:
		m.guards++
	case exporterService:
		_ = m.Juju.FS().Remove("/run/" + exporterService)
	case "slurmd":
		m.Slurm.StopSlurmd()
	}
	m.restartAfter(restartDelay)
}

// restoreFallback is the ExecStopPost of slurmctld, which deletes the listed files and moves the last good ones back.
func (m *Machine) restoreFallback() {
	const dir = "/etc/slurm/"
	command := regexp.MustCompile(`xargs rm -f (\S+); find (\S+) `).FindStringSubmatch(m.ReadFile("/etc/systemd/system/slurmctld.service.d/50-muster.conf"))
	if command == nil || m.System.Running("slurmctld") || m.ReadFile(command[2]+"/slurm.conf") == "" {
		return
	}
	for _, name := range append(strings.Fields(m.ReadFile(dir+command[1])), command[1]) {
		_ = m.Juju.FS().Remove(dir + name)
	}
	files, _ := afero.Glob(m.Juju.FS(), command[2]+"/*")
	for _, file := range files {
		_ = m.Juju.FS().Rename(file, dir+path.Base(file))
	}
}

// restartAfter is Restart=always, with the ExecStartPre of slurmd.
func (m *Machine) restartAfter(delay time.Duration) {
	if m.restarting {
		return
	}
	m.restarting = true
	m.cluster.Model.Clock().AfterFunc(delay, func() {
		m.restarting = m.Juju.IsOn()
		m.Juju.Go(func(ctx context.Context, h host.Host) {
			gate := machinetest.ErrStarting
			if m.System.Starting("slurmd") {
				gate = m.runHealth(ctx, h, []string{"gate"})
			}
			m.gate = gate
			m.restarting = false
			m.System.Retry()
			m.gate = machinetest.ErrStarting
		})
	})
}

func (m *Machine) runHealth(ctx context.Context, h host.Host, args []string) error {
	if choose := m.cluster.spec.Health; choose != nil {
		return choose(m)(ctx, h, args)
	}
	return slurmd.RunHealth(ctx, h, args)
}

// scheduleHealthChecks is slurmctld having each slurmd run the HealthCheckProgram.
func (c *Cluster) scheduleHealthChecks(delay time.Duration) {
	c.Model.Clock().AfterFunc(delay, func() {
		config, _ := c.Slurm.Run("scontrol", "show", "config")
		_, setting, _ := strings.Cut(config, "HealthCheckInterval = ")
		setting, _, _ = strings.Cut(setting, "\n")
		if seconds, _ := strconv.Atoi(setting); seconds > 0 {
			delay = time.Duration(seconds) * time.Second
			for _, m := range c.all {
				if m.Slurm.NodeName() != "" {
					m.Juju.Go(func(ctx context.Context, h host.Host) { _ = m.runHealth(ctx, h, nil) })
				}
			}
		}
		c.scheduleHealthChecks(delay)
	})
}

// systemdRun knows the two programs that a charm starts this way: the keeper of the machine lock, and the
// health program with one argument.
func (m *Machine) systemdRun(_ context.Context, cmd host.Command) (host.Output, error) {
	if strings.Contains(cmd.Args[len(cmd.Args)-1], hold.LockArgument) {
		m.Juju.GoLocked(func(ctx context.Context, h host.Host) { _ = hold.KeepLock(ctx, h) })
		return host.Output{}, nil
	}
	m.cluster.Model.Clock().AfterFunc(0, func() {
		m.Juju.Go(func(ctx context.Context, h host.Host) { _ = m.runHealth(ctx, h, cmd.Args[len(cmd.Args)-1:]) })
	})
	return host.Output{}, nil
}

func (m *Machine) siteCheck(ctx context.Context, _ host.Command) (out host.Output, err error) {
	result := m.Check
	start := m.cluster.Now()
	switch result {
	case Passes:
	case Fails:
		out = host.Output{Stderr: []byte("scratch is not mounted\n"), ExitCode: 1}
	case Hangs:
		m.HangingChecks++
		defer func() { m.HangingChecks-- }()
		err = m.cluster.Model.Clock().Sleep(ctx, time.Hour)
	case Crashes:
		out.ExitCode = -1
	}
	if !errors.Is(err, jujutest.ErrKilled) {
		m.checks.note(result, start, m.cluster.Now())
	}
	return out, err
}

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
