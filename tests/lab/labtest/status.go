package labtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/client/client"
	"github.com/juju/juju/rpc/params"
	"github.com/juju/loggo/v3"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/tests/lab"
)

// Status is `juju status`, with every unit in one place.
type Status struct {
	*params.FullStatus
	Units map[string]Unit
}

// Unit is one line of `juju status`.
type Unit struct {
	// Workload is the status that the charm set, such as "active", and Message its text.
	Workload, Message string
	// Agent is "idle", "executing", "lost" and so on.
	Agent, Version string
	Ports          []string
	Leader         bool
}

// UnitsOf returns the names of an application's units, in order.
func (s Status) UnitsOf(application string) []string {
	return slices.SortedFunc(maps.Keys(s.Applications[application].Units), byNumber)
}

// byNumber orders names that differ only in their number.
func byNumber(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// TryStatus returns the model's status.
func (m *Model) TryStatus() (Status, error) {
	status := Status{Units: map[string]Unit{}}
	err := m.TryAPI(func(ctx context.Context, conn api.Connection) (err error) {
		status.FullStatus, err = client.NewClient(conn, nil).Status(ctx, nil)
		return err
	})
	if err != nil {
		return status, err
	}
	for _, application := range status.Applications {
		for name, unit := range withSubordinates(application.Units) {
			status.Units[name] = Unit{
				Workload: unit.WorkloadStatus.Status, Message: unit.WorkloadStatus.Info, Agent: unit.AgentStatus.Status,
				Version: unit.WorkloadVersion, Ports: unit.OpenedPorts, Leader: unit.Leader,
			}
			if machine := m.machines[unit.Machine]; machine != nil {
				m.units[name] = machine
			}
		}
	}
	return status, nil
}

// withSubordinates adds the units that Juju lists only under their principals.
func withSubordinates(principals map[string]params.UnitStatus) map[string]params.UnitStatus {
	units := maps.Clone(principals)
	for _, principal := range principals {
		maps.Copy(units, principal.Subordinates)
	}
	return units
}

// Status returns the model's status. Juju can fail to give one while something is being removed,
// so it tries a few times.
func (m *Model) Status() Status {
	m.t.Helper()
	var status Status
	err := lab.Retry(context.Background(), host.Poll{Interval: pollInterval, Attempts: 11}, func() (err error) {
		status, err = m.TryStatus()
		return err
	})
	require.NoError(m.t, err)
	return status
}

// Eventually is like the function [Eventually], and gives up early once a hook has failed.
func (m *Model) Eventually(what string, check func() error) {
	m.t.Helper()
	checked := time.Now()
	Eventually(m.t, what, func() error {
		err := check()
		if err != nil && time.Since(checked) > 15*time.Second {
			checked = time.Now()
			if failed, _ := m.FailedHooks(); !m.HooksMayFail {
				require.Empty(m.t, failed, "a hook failed before %s", what)
			}
		}
		return err
	})
}

// WaitStatus waits until check accepts the model's status.
func (m *Model) WaitStatus(what string, check func(Status) error) {
	m.t.Helper()
	m.Eventually(what, func() error {
		status, err := m.TryStatus()
		if err != nil {
			return err
		}
		return check(status)
	})
}

// WaitUnit waits until a unit has that workload status, with a message that contains text.
func (m *Model) WaitUnit(name, workload, text string) {
	m.t.Helper()
	m.WaitStatus(fmt.Sprintf("%s is %s %q", name, workload, text), func(status Status) error {
		unit := status.Units[name]
		m.reconnectIfShownLost(status, name)
		return Expect(unit.Workload == workload && strings.Contains(unit.Message, text), "it is %+v", unit)
	})
}

// WaitActive waits until each of the units, or with none given every unit, is active and idle.
func (m *Model) WaitActive(units ...string) {
	m.t.Helper()
	m.WaitStatus("units are active", func(status Status) (err error) {
		wanted := units
		if len(wanted) == 0 {
			wanted = slices.Sorted(maps.Keys(status.Units))
		}
		for _, name := range wanted {
			unit := status.Units[name]
			m.reconnectIfShownLost(status, name)
			err = errors.Join(err, Expect(unit.Workload == "active" && unit.Agent == "idle", "%s is %+v", name, unit))
		}
		return err
	})
}

// reconnectIfShownLost restarts a running agent that Juju has shown as lost for a minute. Juju 4 forgets an agent when
// any of its connections closes, even one that was replaced long ago, and then hides the unit's status. Juju forgets the
// machine's agent in the same way, so only the lab can say whether the machine is up.
func (m *Model) reconnectIfShownLost(status Status, name string) {
	m.t.Helper()
	machine := m.units[name]
	switch since, noted := m.shownLost[name]; {
	case status.Units[name].Agent != "lost" || machine == nil || !machine.Lab.Running():
		delete(m.shownLost, name)
	case !noted:
		m.shownLost[name] = time.Now()
	case time.Since(since) > time.Minute:
		m.t.Logf("Juju shows %s as lost on a machine that is up, so its agent is restarted", name)
		delete(m.shownLost, name)
		require.NoError(m.t, machine.Lab.RestartAgent(m.t.Context()))
	}
}

// WaitGone waits until Juju no longer shows any of the units or applications.
func (m *Model) WaitGone(names ...string) {
	m.t.Helper()
	m.WaitStatus(strings.Join(names, ", ")+" left Juju", func(status Status) (err error) {
		for _, name := range names {
			unit, isUnit := status.Units[name]
			_, isApplication := status.Applications[name]
			err = errors.Join(err, Expect(!isUnit && !isApplication, "%s is still there %+v", name, unit))
		}
		return err
	})
}

func (m *Model) dump() {
	status, err := m.TryJuju("status", "--relations")
	m.t.Logf("=== %s\n%s%v", m.Name, status, cmp.Or(err, errors.New("")))
	lines, err := m.Log(loggo.INFO)
	m.t.Logf("=== its log\n%s\n%v", strings.Join(lines[max(0, len(lines)-100):], "\n"), cmp.Or(err, errors.New("")))
}

// WaitBlocked waits until a unit's application is blocked, and the unit waits, both with a message that contains text.
func (m *Model) WaitBlocked(name, text string) {
	m.t.Helper()
	application, _, _ := strings.Cut(name, "/")
	m.WaitUnit(name, "waiting", text)
	m.WaitStatus(fmt.Sprintf("%s is blocked", application), func(status Status) error {
		shown := status.Applications[application].Status
		return Expect(shown.Status == "blocked" && strings.Contains(shown.Info, text), "it is %s: %s", shown.Status, shown.Info)
	})
}
