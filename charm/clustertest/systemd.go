package clustertest

import (
	"cmp"
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The drop-ins in which the charms set the daemons' commands.
const (
	controllerDropIn = paths.SystemdDir + "/slurmctld.service.d/50-muster.conf"
	// SlurmdDropIn has slurmd's command line.
	SlurmdDropIn = paths.SystemdDir + "/slurmd.service.d/50-muster.conf"
)

const (
	guardService    = "muster-guard"
	exporterService = "muster-exporter"
	restartDelay    = 3 * time.Second
)

// load simulates systemd's start or reload of a daemon.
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
		err = m.cluster.accounting.startSlurmdbd(m)
	case daemon == localService && m.System.Installed("mariadb-server-core") == "":
		err = errors.New("Unable to locate executable mariadbd") //nolint:staticcheck // systemd's words.
	case daemon == "slurmrestd", daemon == "muster-rest-tls", daemon == localService:
	case daemon == exporterService:
		err = m.Juju.FS().MkdirAll("/run/"+exporterService, 0o755)
	case m.System.Running(daemon) || m.gate == nil:
		_, command, _ := strings.Cut(m.ReadFile(SlurmdDropIn), "ExecStart=/")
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

// followPackage gives the machine the release of Slurm that the daemon's package has. The simulated Slurm has one
// release for each machine, so a running slurmctld takes precedence.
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
		_ = afero.WriteFile(m.Juju.Disk(), paths.ClientConf, []byte(controller.ReadFile(paths.SlurmConf)), 0o644)
	}
}

// fetchConfig simulates slurmd -G, which fetches the controller's files.
func (m *Machine) fetchConfig(next host.Runner) host.Runner {
	return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name != "slurmd" || !slices.Contains(cmd.Args, "-G") {
			return next.Run(ctx, cmd)
		}
		if err := m.Slurm.StartSlurmd(cmd.Args...); err != nil {
			return host.Output{Stderr: []byte("slurmd: fatal: " + err.Error()), ExitCode: 1}, nil //nolint:nilerr // A failed program is no error of the runner's.
		}
		return host.Output{}, nil
	})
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

// restoreFallback simulates the ExecStopPost of slurmctld, which deletes the listed files and moves the last good ones
// back.
func (m *Machine) restoreFallback() {
	const dir = paths.ConfDir + "/"
	command := regexp.MustCompile(`xargs rm -f (\S+); find (\S+) `).FindStringSubmatch(m.ReadFile(controllerDropIn))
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

// restartAfter simulates systemd's Restart=always, including the ExecStartPre of slurmd.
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

// systemdRun simulates the two programs that a charm starts with systemd-run: the holder of the machine lock, and the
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
