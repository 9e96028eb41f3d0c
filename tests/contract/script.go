package contract

import (
	"encoding/json"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/tests/contract/probe"
)

// step is a hook tool call, with what it must answer.
type step struct {
	juju.ToolCall
	code int
	// exact is the output, unless pattern is set. For a failure, pattern is about the error.
	exact, pattern string
}

// tool makes a call from a line whose words hold no spaces, and any further arguments. It must
// succeed and print nothing.
func tool(line string, more ...string) step {
	words := strings.Fields(line)
	return step{ToolCall: juju.ToolCall{Name: words[0], Args: append(words[1:], more...)}}
}

// query is like tool, with --format=json.
func query(line string, more ...string) step { return tool(line, append(more, "--format=json")...) }

func (s step) given(stdin string) step {
	s.Stdin = []byte(stdin)
	return s
}

func (s step) prints(output string) step {
	s.exact = output
	return s
}

func (s step) matches(pattern string) step {
	s.pattern = pattern
	return s
}

func (s step) fails(code int, pattern string) step {
	s.code = code
	s.pattern = pattern
	return s
}

// script makes the calls in one hook context of a unit, and returns what each printed.
func (s *suite) script(unit string, steps ...step) []string {
	s.t.Helper()
	s.perform(unit, steps)
	return s.collect(steps)
}

// try makes one call, and leaves the judgement to its caller.
func (s *suite) try(unit string, call step) host.Output {
	s.t.Helper()
	s.perform(unit, []step{call})
	return s.outputs(1)[0]
}

func (s *suite) perform(unit string, steps []step) {
	s.t.Helper()
	s.leave(steps)
	var out host.Output
	run := func() error {
		out = s.Run("juju-exec", "-u", unit, probe.ScriptCommand)
		return expect(!strings.Contains(string(out.Stderr), "dialing juju run socket"), "%s", out.Stderr)
	}
	// Juju restarts a unit's agent for reasons of its own. A script that could not reach it has not run.
	if run() != nil {
		s.Eventually("the agent of "+unit+" is back", run)
	}
	require.Zero(s.t, out.ExitCode, "the script failed on %s: %s", unit, out.Stderr)
}

func (s *suite) leave(steps []step) {
	var script probe.Script
	for _, step := range steps {
		s.used[step.Name] = true
		script.Calls = append(script.Calls, step.ToolCall)
	}
	data, err := json.Marshal(script)
	require.NoError(s.t, err)
	s.WriteFile(probe.ScriptFile, string(data))
}

func (s *suite) outputs(count int) []host.Output {
	s.t.Helper()
	var reply probe.Reply
	require.NoError(s.t, json.Unmarshal([]byte(s.ReadFile(probe.ReplyFile)), &reply))
	require.Len(s.t, reply.Outputs, count)
	return reply.Outputs
}

func (s *suite) collect(steps []step) []string {
	s.t.Helper()
	outputs := s.outputs(len(steps))
	printed := make([]string, len(steps))
	for i, step := range steps {
		out := outputs[i]
		line := step.Name + " " + strings.Join(step.Args, " ")
		printed[i] = strings.TrimSuffix(string(out.Stdout), "\n")
		switch {
		case !assert.Equal(s.t, step.code, out.ExitCode, "%.200s: %s%s", line, out.Stdout, out.Stderr):
		case step.code != 0:
			assert.Regexp(s.t, step.pattern, string(out.Stderr), "%.200s", line)
		case step.pattern != "":
			assert.Regexp(s.t, step.pattern, printed[i], "%.200s", line)
		default:
			assert.Equal(s.t, step.exact, printed[i], "%.200s", line)
		}
	}
	return printed
}
