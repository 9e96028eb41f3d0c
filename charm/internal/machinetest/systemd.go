package machinetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

var daemonNames = []string{"mariadb", "muster-mariadb", "slurmdbd", "muster-guard", "slurmctld", "slurmd", "sackd", "slurmrestd", "muster-exporter", "muster-rest-tls"}

// ErrStarting is what [Machine.Load] returns for a start that takes time. The journal keeps the last failure.
var ErrStarting = errors.New("starting")

type daemon struct {
	enabled, masked bool
	// wanted is set while systemd runs the daemon or keeps trying to.
	wanted bool
	pid    int
	fatal  error
	// hasRun is set once the daemon has been up in this boot.
	hasRun bool
}

// Running reports whether a daemon is up.
func (m *Machine) Running(name string) bool {
	return m.daemons[name] != nil && m.daemons[name].pid != 0
}

// Starting reports whether systemd is trying to start a daemon that is not up.
func (m *Machine) Starting(name string) bool {
	return m.daemons[name] != nil && m.daemons[name].wanted && !m.Running(name)
}

// Retry starts the daemons that have exited, as systemd does every few seconds.
// Every query of a service's state does so too.
func (m *Machine) Retry() {
	for _, name := range daemonNames {
		if d := m.daemons[name]; d != nil && d.wanted && d.pid == 0 {
			m.start(name)
		}
	}
}

// Crash ends a daemon's process. systemd starts it again at the next [Machine.Retry].
func (m *Machine) Crash(name string) {
	if m.Running(name) && m.Killed != nil {
		m.Killed(name)
	}
	m.end(name)
}

func (m *Machine) end(name string) {
	if !m.Running(name) {
		return
	}
	m.daemons[name].pid = 0
	m.listSockets()
	if m.Exit != nil {
		m.Exit(name)
	}
}

// Mask stops and masks an installed daemon, or unmasks it.
func (m *Machine) Mask(name string, masked bool) {
	m.daemons[name].masked = masked
	if masked {
		m.stop(name)
	}
}

// PowerOff ends every daemon and empties Muster's folder in /run.
func (m *Machine) PowerOff() {
	for _, name := range daemonNames {
		if m.daemons[name] != nil {
			m.stop(name)
			m.daemons[name].hasRun = false
		}
	}
	_ = m.FS.RemoveAll("/run/muster")
}

// Boot starts the enabled daemons.
func (m *Machine) Boot() {
	for name, d := range m.daemons {
		d.wanted = d.enabled && !d.masked && m.conditionsHold(name)
	}
	m.Retry()
}

// conditionsHold knows ConditionPathExists in a service's drop-ins.
func (m *Machine) conditionsHold(name string) bool {
	dropIns, _ := afero.Glob(m.FS, "/etc/systemd/system/"+name+".service.d/*.conf")
	for _, dropIn := range dropIns {
		for line := range strings.Lines(m.ReadFile(dropIn)) {
			path, isCondition := strings.CutPrefix(strings.TrimSpace(line), "ConditionPathExists=")
			if exists, _ := afero.Exists(m.FS, path); isCondition && path != "" && !exists {
				return false
			}
		}
	}
	return true
}

func (m *Machine) systemctl(words, args []string) (out host.Output, known bool) {
	if len(words) == 2 && m.daemons[words[1]] == nil && slices.Contains(daemonNames, words[1]) && m.ReadFile("/etc/systemd/system/"+words[1]+".service") != "" {
		m.daemons[words[1]] = &daemon{}
	}
	if len(words) != 2 || m.daemons[words[1]] == nil {
		return out, len(words) == 1 && words[0] == "daemon-reload"
	}
	verb := words[0]
	name := words[1]
	d := m.daemons[words[1]]
	switch {
	case verb == "show":
		m.Retry()
		return d.show(), true
	case d.masked && verb != "stop":
		return host.Output{Stderr: []byte("Unit " + name + ".service is masked.\n"), ExitCode: 1}, true
	case verb == "enable" || verb == "disable":
		d.enabled = verb == "enable"
		return out, true
	case verb == "kill" && slices.Contains(args, "--signal=KILL"):
		m.Signal("KILL")
		m.Crash(name)
	case verb == "kill" && slices.Contains(args, "--signal=STOP"):
		m.Signal("STOP")
	case verb == "kill":
		m.Signal("CONT")
	case verb == "stop":
		m.stop(name)
	case verb == "restart":
		m.stop(name)
		m.start(name)
	case verb == "reload" && d.pid == 0:
		return host.Output{Stderr: []byte(name + ".service is not active, cannot reload.\n"), ExitCode: 1}, true
	case verb == "reload":
		// The old process carries on if the new one fails.
		m.start(name)
	default:
		return out, false
	}
	m.Changes = append(m.Changes, verb+" "+name)
	return out, true
}

func (m *Machine) start(name string) {
	d := m.daemons[name]
	d.wanted = true
	var err error
	if m.Load != nil {
		err = m.Load(name)
	}
	if !errors.Is(err, ErrStarting) {
		d.fatal = err
	}
	if err == nil {
		m.lastPID++
		d.pid = m.lastPID
		d.hasRun = true
	}
	m.listSockets()
}

// listSockets shows the ports that a charm waits for, which are slurmdbd's and slurmrestd's.
func (m *Machine) listSockets() {
	if m.daemons["slurmdbd"] == nil && m.daemons["slurmrestd"] == nil {
		return
	}
	table := "  sl  local_address rem_address   st\n"
	for i, name := range []string{"slurmdbd", "slurmrestd"} {
		if m.Running(name) || name == "slurmrestd" && m.Running("muster-rest-tls") {
			table += fmt.Sprintf("   0: 00000000:%04X 00000000:0000 0A\n", 6819+i)
		}
	}
	m.write("/proc/net/tcp", table)
	const restSocket = "/run/muster-rest/slurmrestd.socket"
	if m.Running("slurmrestd") {
		m.write(restSocket, "")
	} else {
		_ = m.FS.Remove(restSocket)
	}
}

func (m *Machine) stop(name string) {
	m.daemons[name].wanted = false
	m.end(name)
}

func (d *daemon) show() host.Output {
	load := "loaded"
	active := "inactive"
	file := "disabled"
	if d.pid != 0 {
		active = "active"
	} else if d.wanted {
		active = "activating"
	}
	if d.masked {
		load = "masked"
		file = "masked"
	} else if d.enabled {
		file = "enabled"
	}
	entered := 0
	if d.hasRun {
		entered = 1
	}
	const properties = "MainPID=%d\nLoadState=%s\nActiveState=%s\nUnitFileState=%s\nActiveEnterTimestampMonotonic=%d\n"
	return printed(fmt.Sprintf(properties, d.pid, load, active, file, entered))
}
