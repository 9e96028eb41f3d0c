package clustertest

import (
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
)

// How slurmctld has ended, as systemd's EXIT_CODE and EXIT_STATUS.
var (
	endedCleanly = map[string]string{"EXIT_CODE": "exited", "EXIT_STATUS": "0"}
	endedFatally = map[string]string{"EXIT_CODE": "exited", "EXIT_STATUS": "1"}
	endedKilled  = map[string]string{"EXIT_CODE": "killed", "EXIT_STATUS": "KILL"}
)

// runsAround reports whether slurmctld's service runs the charm's program with this argument, before or after the
// daemon.
func (m *Machine) runsAround(argument string) bool {
	return strings.Contains(m.ReadFile(controllerDropIn), slurmctld.Program+" "+argument+"\n")
}

func (m *Machine) systemHost() host.Host {
	return host.Host{FS: m.Juju.FS(), Clock: m.cluster.Model.Clock()}
}

// beforeControllerStarts simulates the ExecStartPre that keeps job ids from being reused.
func (m *Machine) beforeControllerStarts() error {
	if m.System.Running("slurmctld") || !m.runsAround("starting") {
		return nil
	}
	m.controllerEnd = endedCleanly
	return slurmctld.BeforeStart(m.systemHost())
}

// afterControllerEnds simulates the ExecStopPost that records how slurmctld ended.
func (m *Machine) afterControllerEnds(how map[string]string) {
	if how != nil && m.runsAround("stopped") {
		_ = slurmctld.AfterStop(m.systemHost(), func(name string) string { return how[name] })
	}
}
