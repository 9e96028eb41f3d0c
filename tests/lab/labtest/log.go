package labtest

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/juju/juju/api"
	"github.com/juju/juju/api/common"
	"github.com/juju/loggo/v3"
	"github.com/stretchr/testify/assert"
)

// Log returns what the model's units have logged so far, at that level or above.
func (m *Model) Log(level loggo.Level) ([]string, error) {
	return m.readLog(common.DebugLogParams{IncludeEntity: []string{"unit-*"}, Level: level})
}

// WaitLogged waits until a line of the model's log, from an agent or from Juju's controller, matches pattern.
func (m *Model) WaitLogged(pattern string) {
	m.t.Helper()
	m.Eventually("Juju logs "+pattern, func() error {
		lines, err := m.readLog(common.DebugLogParams{Level: loggo.INFO})
		return errors.Join(err, Expect(slices.ContainsFunc(lines, regexp.MustCompile(pattern).MatchString), "it has not"))
	})
}

func (m *Model) readLog(filter common.DebugLogParams) (lines []string, err error) {
	filter.Replay = true
	filter.NoTail = true
	err = m.TryAPI(func(ctx context.Context, conn api.Connection) error {
		messages, err := common.StreamDebugLog(ctx, conn, filter)
		if err != nil {
			return err
		}
		for message := range messages {
			lines = append(lines, fmt.Sprintf("%s %s %s %s",
				message.Timestamp.UTC().Format(time.TimeOnly), message.Entity, message.Severity, message.Message))
		}
		return nil
	})
	return lines, err
}

var hookFailure = regexp.MustCompile(`hook "[^"]+" \(via .*\) failed: `)

// notTheCharms matches a hook that was stopped along with its agent, and one that has succeeded but
// whose unit was removed while Juju 4 was saving its changes.
var notTheCharms = regexp.MustCompile(`(signal: terminated|signal: killed|failed: unit life predicate failed)$`)

// FailedHooks returns the log's line for each hook that has failed, even if it passed when Juju ran it again.
func (m *Model) FailedHooks() ([]string, error) {
	lines, err := m.Log(loggo.ERROR)
	var failed []string
	for _, line := range lines {
		if hookFailure.MatchString(line) && !notTheCharms.MatchString(line) {
			failed = append(failed, line)
		}
	}
	return failed, err
}

func (m *Model) checkHooks() {
	m.t.Helper()
	if m.HooksMayFail {
		return
	}
	failed, err := m.FailedHooks()
	assert.NoError(m.t, err, "cannot read the model's log")
	assert.Empty(m.t, failed, "no hook may fail")
}
