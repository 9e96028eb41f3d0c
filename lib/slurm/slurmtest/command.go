package slurmtest

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// Slurm's words for what went wrong.
const (
	noContact        = "Unable to contact slurm controller (connect failure)"
	timedOut         = "Socket timed out on send/recv operation"
	notAuthenticated = "Protocol authentication error"
	invalidNode      = "Invalid node name specified"
	invalidPartition = "Invalid partition name specified"
	invalidJob       = "Invalid job id specified"
	closedPartition  = "Required partition not available (inactive or drain)"
)

// retryTime is how long Slurm's programs try before they give up.
const retryTime = 10 * time.Second

// call is one run of a program.
type call struct {
	host.Command
	// machine is nil if the test runs the program while slurmctld is down.
	machine *Machine
	// conf is the slurm.conf on the machine's disk, if it has one.
	conf *config
	// words holds the arguments that are not options.
	words []string
}

func newCall(cmd host.Command, m *Machine) (*call, error) {
	cmd.Name = path.Base(cmd.Name)
	if !slices.Contains([]string{"scontrol", "squeue", "scancel", "sbatch", "salloc", "sdiag", "sacctmgr", "sacct", "sreport"}, cmd.Name) {
		return nil, fmt.Errorf("cannot run %s: %w", cmd.Name, exec.ErrNotFound)
	}
	words := slices.DeleteFunc(slices.Clone(cmd.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	return &call{Command: cmd, machine: m, words: words}, nil
}

func (c *call) has(option string) bool { return slices.Contains(c.Args, option) }

func (c *call) word(i int) string {
	if i < len(c.words) {
		return c.words[i]
	}
	return ""
}

// optionOf returns the last value in "name value" or "name=value".
func optionOf(args []string, name string) string {
	for i, arg := range slices.Backward(args) {
		if arg == name && i+1 < len(args) {
			return args[i+1]
		}
		if value, found := strings.CutPrefix(arg, name+"="); found {
			return value
		}
	}
	return ""
}

// settingsOf reads key=value words, with the keys in lower case.
func settingsOf(words []string) map[string]string {
	settings := make(map[string]string, len(words))
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		settings[strings.ToLower(key)] = value
	}
	return settings
}

func printed(text string) host.Output { return host.Output{Stdout: []byte(text)} }
func refused(text string) host.Output { return host.Output{Stderr: []byte(text + "\n"), ExitCode: 1} }

func (c *call) unsupported() host.Output {
	return refused(fmt.Sprintf("the simulated %s does not know %q", c.Name, c.Args))
}

func (c *call) unanswered(why string) host.Output {
	if c.asksDatabase() {
		return refused(c.Name + ": error: Problem talking to the database: Connection refused")
	}
	if c.Name == "scontrol" && c.word(0) == "ping" {
		return host.Output{Stdout: []byte("Slurmctld(primary) at controller is DOWN\n"), ExitCode: 1}
	}
	return refused(c.Name + ": error: " + why)
}

// Run runs one of Slurm's programs on the machine, as root.
func (m *Machine) Run(ctx context.Context, cmd host.Command) (host.Output, error) {
	c := m.cluster
	call, err := newCall(cmd, m)
	if err != nil {
		return host.Output{}, err
	}
	c.CatchUp()
	if out, done := c.runLocally(call); done {
		return out, nil
	}
	fault := NoFault
	if c.beforeCommand != nil {
		fault = c.beforeCommand(m, cmd)
		c.CatchUp()
	}
	if err := ctx.Err(); err != nil {
		return host.Output{}, err
	}
	why := noContact
	switch {
	case fault == Unreachable:
	case m.lacksSackSocket:
		return call.unanswered(notAuthenticated), nil
	case call.asksDatabase() && fault == NoFault:
		return c.serveDatabase(call), nil
	case call.asksDatabase():
		c.serveDatabase(call)
		why = timedOut
	case call.word(0) == "ping" && call.conf != nil && call.conf.hasStandby:
		return c.ping(call), nil
	case m.standsBy() && call.conf != nil && !call.conf.hasStandby && call.conf.indexOf(m) == 0:
		return call.unanswered("Slurm backup controller in standby mode"), nil
	case !c.connected(m, c.keys) || call.conf != nil && call.conf.indexOf(c.controller) < 0:
	case m != c.controller && !m.standsBy() && (m.slurmd == nil || !m.slurmd.keys.agrees(c.keys)):
		return call.unanswered(notAuthenticated), nil
	case fault == LostReply:
		c.serve(call)
		why = timedOut
	default:
		return c.serve(call), nil
	}
	if call.word(0) != "ping" {
		err = c.clock.Sleep(ctx, retryTime)
	}
	return call.unanswered(why), err
}

// serve answers a request that has reached slurmctld.
func (c *Cluster) serve(call *call) (out host.Output) {
	switch {
	case call.Name == "squeue":
		return c.squeue(call)
	case call.Name == "sdiag":
		return c.sdiag()
	case call.Name == "sacctmgr":
		return c.showRunawayJobs()
	case call.Name == "scontrol" && call.word(0) == "ping":
		return printed("Slurmctld(primary) at " + c.controller.spec.Hostname + " is UP\n")
	case call.Name == "scontrol" && call.word(0) == "show":
		return c.show(call)
	case call.Name == "scontrol":
		out = c.control(call)
		c.scheduleSave(call)
	case call.Name == "scancel":
		for _, id := range call.words {
			answer := c.cancel(id)
			out.Stderr = append(out.Stderr, answer.Stderr...)
			out.ExitCode = max(out.ExitCode, answer.ExitCode)
		}
	default:
		out = c.submit(call)
	}
	c.evolve()
	return out
}
