package cli_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

func TestHelpNeedsNoModelAndFitsATerminal(t *testing.T) {
	f := newFake(t, 0)
	assert.Equal(t, "Show a Slurm cluster; remove or maintain its nodes safely\n", f.succeeds("--description").stdout)
	for line, want := range map[string]string{
		"": "Exit codes:", "--help": "Commands:", "help": "Commands:",
		"status -h": "Examples:\n    juju slurm status", "help plan": "Examples:\n    juju slurm plan",
		"remove --help": "--no-prompt", "help remove --count 2": "--no-prompt", "--format=x": "Commands:", "--help roll": "--max-unavailable N|N%",
	} {
		help := f.succeeds(line).stdout
		assert.Contains(t, help, want)
		for text := range strings.Lines(help) {
			assert.LessOrEqual(t, len(text), 81, "%s: %s", line, text)
		}
	}
	assert.Empty(t, f.calls)
}

func TestBadCommandLines(t *testing.T) {
	f := newFake(t, 2)
	const budget = "--max-unavailable: give a number of nodes from 1 up, or a share from 1% to 100%"
	f.refuses(2, "stat", "there is no command \"stat\"; see `juju slurm --help`")
	f.refuses(2, "stat --watch", "there is no command \"stat\"; see `juju slurm --help`")
	f.refuses(2, "--help stat", "there is no command \"stat\"; see `juju slurm --help`")
	f.refuses(2, "help stat", "there is no command \"stat\"; see `juju slurm --help`")
	for line, message := range map[string]string{
		"completion tcsh":                                      "name one shell: bash, zsh or fish",
		"status --wach":                                        "unknown flag: --wach",
		"status --format=xml":                                  `--format is "xml", not tabular, json or yaml`,
		"plan c-0":                                             "plan takes no arguments",
		"remove":                                               "name the units or nodes to remove",
		"remove --count 0 c":                                   "--count must be at least 1",
		"remove --count 1 c d":                                 "--count takes one application",
		"remove c-0 --timeout -1s":                             "--timeout is negative",
		"roll --reboot --max-unavailable 1":                    "name the application or the nodes to roll",
		"roll c --reboot":                                      budget,
		"roll c --reboot --max-unavailable 0":                  budget,
		"roll c --reboot --max-unavailable 101%":               budget,
		"roll c --max-unavailable 1":                           "give either --reboot or --exec",
		"roll c --max-unavailable 1 --reboot --exec true":      "give either --reboot or --exec",
		"roll c --max-unavailable 1 --exec=":                   "--exec has no command",
		"roll c --max-unavailable 1 --reboot --node-timeout 0": "--node-timeout must be more than zero",
	} {
		f.refuses(2, line, message+"; see `juju slurm "+strings.Fields(line)[0]+" --help`")
		assert.Empty(t, f.calls)
	}
}

func TestModelMayBeNamedAnywhere(t *testing.T) {
	f := newFake(t, 1)
	for _, line := range []string{"-m ctl:hpc status", "status -m ctl:hpc", "status c-0 --model=ctl:hpc"} {
		f.calls = nil
		f.succeeds(line)
		assert.Equal(t, "connect ctl:hpc", f.calls[0], line)
	}
}

func TestShellCompletesCommandsOptionsAndTargets(t *testing.T) {
	f := newFake(t, 2)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		assert.Contains(t, f.succeeds("completion "+shell).stdout, "juju-slurm")
	}
	offered := func(line, begun string) (words []string) {
		for offer := range strings.Lines(f.succeeds("__complete "+line, begun).stdout) {
			words = append(words, strings.Fields(offer)[0])
		}
		return words[:len(words)-1]
	}
	assert.Equal(t, []string{"remove", "roll", "refresh"}, offered("", "r"))
	assert.Equal(t, []string{"--dry-run"}, offered("remove", "--dr"))
	assert.Equal(t, []string{"tabular", "json", "yaml"}, offered("plan --format", ""))
	assert.Equal(t, []string{"c", "c/1"}, offered("remove c/0", ""))
	assert.Equal(t, []string{"c", "c/0", "c/1"}, offered("roll", ""))
	assert.Empty(t, f.tasks, "completion ran an action")
	f.connectErr = errors.New("not logged in")
	assert.Empty(t, offered("status", ""))
}

func TestEachFailureIsOneLine(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*fake)
		message string
	}{
		"no login": {func(f *fake) { f.connectErr = errors.New("not logged in") }, "not logged in"},
		"no charm": {
			func(f *fake) { f.controllers[0].Charm = "slurmctld" },
			"cannot find the cluster in model hpc: no application runs the charm muster-slurmctld",
		},
		"no unit": {func(f *fake) { f.controllers[0].Units = nil }, "cannot find the cluster in model hpc: ctl has no units"},
		"two clusters": {
			func(f *fake) {
				f.controllers = append(f.controllers, cluster.Application{Name: "other", Charm: "muster-slurmctld"})
			},
			"cannot find the cluster in model hpc: choose one of ctl, other with --cluster",
		},
		"lost controller": {func(f *fake) { f.controllers[0].Units[0].Lost = true }, "cannot ask the Slurm controller: the agent of ctl/0 is lost"},
		"newer charm":     {func(f *fake) { f.extra.Version = 3 }, newerCharmMessage},
		"older charm":     {func(f *fake) { f.olderCharm = true }, olderCharmMessage},
		"refusal":         {func(f *fake) { f.before = func(string) error { return errors.New("permission\ndenied") } }, "permission denied"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, 2)
			c.arrange(f)
			for _, line := range []string{"status", "status --watch", "plan", "remove c-0", "remove --abort", "roll c --reboot --max-unavailable 1", "roll c --abort"} {
				f.refuses(1, line, c.message)
			}
		})
	}
}

func TestClusterIsChosenByName(t *testing.T) {
	f := newFake(t, 1)
	f.controllers = append(f.controllers, cluster.Application{Name: "other", Charm: "muster-slurmctld"})
	assert.Contains(t, f.succeeds("status --cluster ctl").stdout, "controller ctl/0")
	f.refuses(1, "status --cluster x", `cannot find the cluster in model hpc: --cluster is "x", not one of ctl, other`)
}

func TestStandbyPointsToThePrimary(t *testing.T) {
	f := newFake(t, 1)
	f.controllers[0].Units = append(f.controllers[0].Units, cluster.Unit{Name: "ctl/1"})
	f.primary = "ctl/1"
	f.succeeds("remove c-0 --no-prompt")
	assert.Equal(t, []string{"set-maintenance ctl/1 c-0", "remove c/0"}, f.changes())
}

func TestPrimaryIsFoundByItsNameOrByAskingEachUnit(t *testing.T) {
	for names, asked := range map[bool]int{true: 2, false: 3} {
		f := build(t, 1)
		f.controllers[0].Units = append(f.controllers[0].Units, cluster.Unit{Name: "ctl/1"}, cluster.Unit{Name: "ctl/2"})
		f.primary = "ctl/2"
		f.standbyNamesNobody = !names
		assert.Contains(t, f.succeeds("status").stdout, "controller ctl/2")
		assert.Len(t, f.tasks, asked)
	}
}

func TestEveryRefusalIsShownIfNoUnitNamesThePrimary(t *testing.T) {
	f := newFake(t, 1)
	f.controllers[0].Units = append(f.controllers[0].Units, cluster.Unit{Name: "ctl/1"})
	f.primary = "ctl/7"
	f.standbyNamesNobody = true
	assert.Regexp(t, "plan failed on ctl/0: .*; plan failed on ctl/1: ", f.run("status").stderr)
}

func TestStatusThatFailsOnceIsReadAgain(t *testing.T) {
	f := newFake(t, 1)
	f.before = atCall(1, func() error { return errors.New(`unit "c/9" not found`) })
	assert.Empty(t, f.succeeds("status").stderr)
}

func TestActionOfAnAgentThatIsLostMeanwhileIsCancelled(t *testing.T) {
	f := newFake(t, 1)
	f.after = atCall(2, func() error {
		f.tasks[0].due = noon.Add(time.Hour)
		f.controllers[0].Units[0].Lost = true
		return nil
	})
	f.refuses(1, "status", "cannot ask the Slurm controller: the agent of ctl/0 is lost")
	assert.True(t, f.tasks[0].cancelled)
}

func TestStandbyIsAskedOnceJujuFindsThatTheFirstControllerIsLost(t *testing.T) {
	f := newFake(t, 1)
	f.controllers[0].Units = append(f.controllers[0].Units, cluster.Unit{Name: "ctl/1"})
	f.primary = "ctl/1"
	f.after = atCall(2, func() error {
		f.tasks[0].due = noon.Add(time.Hour)
		f.controllers[0].Units[0].Lost = true
		return nil
	})
	assert.Contains(t, f.succeeds("status").stdout, "controller ctl/1")
	assert.True(t, f.tasks[0].cancelled)
}

func TestConnectionThatStaysDownIsGivenUp(t *testing.T) {
	f := newFake(t, 1)
	f.job("c-0", time.Hour)
	f.in(time.Minute, func() { f.before = func(string) error { return errDropped } })
	r := f.run("remove c-0 --no-prompt")
	assert.Equal(t, 1, r.code)
	assert.Contains(t, r.stderr, `Lost the connection to Juju; trying again.
ERROR cannot reconnect after 5 minutes: the Juju controller does not answer: connection is shut down
  c-0  draining; running jobs go on, and no new one starts
To continue: juju slurm remove c-0
`)
}
