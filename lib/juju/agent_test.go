package juju_test

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

const (
	timerPath  = "/etc/systemd/system/juju-tick-web-0.timer"
	memoryPath = "/charm/.reconciler.json"
)

// agent is a scripted unit agent and machine for web/0. Unlike the simulator it keeps no state of
// its own, so a test sees exactly the calls that the library makes.
type agent struct {
	t *testing.T
	// answers maps a call, without --format=json, to its output. One that starts with ERROR fails.
	answers map[string]string
	// early holds what a call answers first, once each.
	early map[string][]string
	// calls and commands are those of the latest run. A call ends with its input, if it had any.
	calls, commands []string
	fs              afero.Fs
	now             time.Time
	systemdDown     bool
}

type vars map[string]string

func newAgent(t *testing.T) *agent {
	t.Parallel()
	return &agent{t: t, fs: afero.NewMemMapFs(), now: time.Unix(1_800_000_000, 0), answers: map[string]string{
		"is-leader":                        "true",
		"state-get":                        "{}",
		"action-get":                       "{}",
		"opened-ports":                     "[]",
		"status-get --include-data":        `{"status":"unknown"}`,
		"goal-state":                       `{"units":{"web/0":{"status":"active"}}}`,
		"relation-ids db":                  `["db:3"]`,
		"relation-list -r db:3 --app":      `"pg"`,
		"relation-list -r db:3":            `[]`,
		"relation-model-get -r db:3":       `{"uuid":"model"}`,
		"relation-get -r db:3 - web/0":     `{}`,
		"relation-get -r db:3 --app - web": `{}`,
	}}
}

var writingTool = regexp.MustCompile(`^\S+-(set|add|delete|grant|revoke|remove|port|fail|reboot)\b`)

func (a *agent) Call(_ context.Context, call juju.ToolCall) (host.Output, error) {
	args := slices.DeleteFunc(slices.Clone(call.Args), func(arg string) bool { return arg == "--format=json" })
	input := call.Stdin
	if i := slices.Index(args, "--file"); i >= 0 {
		if args[i+1] != "-" {
			info, err := a.fs.Stat(args[i+1])
			require.NoError(a.t, err)
			require.EqualValues(a.t, 0o600, info.Mode().Perm())
			input, _ = afero.ReadFile(a.fs, args[i+1])
		}
		args = args[:i]
	}
	line := strings.Join(append([]string{call.Name}, args...), " ")
	answer, known := a.answers[line]
	if early := a.early[line]; len(early) > 0 {
		answer = early[0]
		a.early[line] = early[1:]
	}
	if !known && len(args) < len(call.Args) && input == nil {
		a.t.Errorf("no answer for %s", line)
	}
	if input != nil {
		line += " <" + string(input)
	}
	a.calls = append(a.calls, line)
	if strings.HasPrefix(answer, "ERROR") {
		return host.Output{Stderr: []byte(answer + "\n"), ExitCode: 1}, nil
	}
	return host.Output{Stdout: []byte(answer + "\n")}, nil
}

func (a *agent) Run(_ context.Context, cmd host.Command) (host.Output, error) {
	a.commands = append(a.commands, cmd.Name+" "+strings.Join(cmd.Args, " "))
	if a.systemdDown {
		return host.Output{ExitCode: 1}, nil
	}
	return host.Output{}, nil
}

func (a *agent) Now() time.Time { return a.now }

func (a *agent) Sleep(_ context.Context, d time.Duration) error {
	a.now = a.now.Add(d)
	return nil
}

func (a *agent) host() host.Host { return host.Host{FS: a.fs, Runner: a, Clock: a} }

// dispatch runs a charm for a path such as hooks/start.
func (a *agent) dispatch(path string, extra vars, charm juju.Charm) error {
	a.calls = nil
	a.commands = nil
	env := vars{"JUJU_UNIT_NAME": "web/0", "JUJU_MODEL_UUID": "model", "JUJU_CHARM_DIR": "/charm", "JUJU_DISPATCH_PATH": path}
	maps.Copy(env, extra)
	return juju.Dispatch(a.t.Context(), charm, juju.Environment{Getenv: func(key string) string { return env[key] }, Tools: a, Host: a.host()})
}

// hook runs a body in a hook that must succeed.
func (a *agent) hook(name string, extra vars, body func(context.Context, *juju.Unit)) {
	a.t.Helper()
	require.NoError(a.t, a.dispatch("hooks/"+name, extra, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		body(ctx, unit)
		return juju.Result{}, nil
	})))
}

func (a *agent) pass(body func(context.Context, *juju.Unit)) {
	a.t.Helper()
	a.hook("update-status", nil, body)
}

func (a *agent) writes() []string {
	return slices.DeleteFunc(slices.Clone(a.calls), func(call string) bool { return !writingTool.MatchString(call) })
}

func (a *agent) answer(call string, value any) {
	text, err := json.Marshal(value)
	require.NoError(a.t, err)
	a.answers[call] = string(text)
}

// interval returns the timer's, such as "30s", or "" if there is no timer.
func (a *agent) interval() string {
	text, _ := afero.ReadFile(a.fs, timerPath)
	_, rest, _ := strings.Cut(string(text), "OnUnitInactiveSec=")
	interval, _, _ := strings.Cut(rest, "\n")
	return interval
}

func (a *agent) db(ctx context.Context, unit *juju.Unit) *juju.Relation {
	relation, err := unit.Relation(ctx, "db")
	require.NoError(a.t, err)
	return relation
}

func returning(result juju.Result, err error) juju.ReconcileFunc {
	return func(context.Context, *juju.Unit) (juju.Result, error) { return result, err }
}

// must turns an error into a panic, which fails the test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
