package simulations

import (
	"context"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// One simulation in plannedEvery runs the plan action just before each pass. The number is prime, so these simulations
// cover every version of Juju and Slurm. So does one in three of those with accounts.
const plannedEvery = 13

func (sim *simulation) controllerCharm() jujutest.Charm {
	charm := clustertest.ControllerCharm()
	if dispatch := charm.Dispatch; sim.run.number%plannedEvery == 0 || playsFamily(sim.run.number, accountsName) && sim.run.number%3 == 0 {
		charm.Dispatch = func(ctx context.Context, env juju.Environment) error { return sim.comparePlan(ctx, env, dispatch) }
	}
	return charm
}

// comparePlan fails the simulation unless a hook's first pass does to Slurm exactly what plan said it would. It skips a
// hook that a pending fault could reach, since the plan and the pass would observe different facts.
func (sim *simulation) comparePlan(ctx context.Context, env juju.Environment, dispatch func(context.Context, juju.Environment) error) error {
	if sim.Cluster == nil || len(sim.ambushes) > 0 || sim.BeforeOperation != nil || !strings.HasPrefix(env.Getenv("JUJU_DISPATCH_PATH"), "hooks/") {
		return dispatch(ctx, env)
	}
	// A unit that is being removed makes another kind of pass, while no action can reach it.
	if sim.Model.Unit(env.Getenv("JUJU_UNIT_NAME")).Life() != jujutest.Alive {
		return dispatch(ctx, env)
	}
	// Only a write shows that the storage is full, and plan makes none.
	if sim.Machine(env.Getenv("JUJU_UNIT_NAME")).Storage() == clustertest.Full {
		return dispatch(ctx, env)
	}
	start := sim.Now()
	plan, planned := runPlan(ctx, env, dispatch)
	said := commandsOf(plan)
	planned = planned && sim.Now().Equal(start)

	did := &firstPass{Runner: env.Host.Runner}
	// A pass that installs Slurm does nothing else, and plan describes the pass after it.
	if !clustertest.SlurmctldIsInstalled(env.Host) {
		did.installs = true
	}
	env.Host.Runner = did
	notes := sim.notes
	var written []slurmdb.ID
	if sim.site != nil {
		sim.site.onWrite = func(id slurmdb.ID) {
			if did.readings == 1 {
				written = append(written, id)
			}
		}
	}
	err := dispatch(ctx, env)
	// A move can come while the pass waits for a save.
	if !planned || sim.notes != notes || did.readings == 0 || ctx.Err() != nil {
		return err
	}
	// A release that can die of SIGTERM is reconfigured as part of its restart.
	if last := len(did.commands) - 1; did.restarted && last >= 0 && slices.Contains(said, "start") {
		did.commands[last] = "start"
	}
	if !slices.Equal(said, did.commands) {
		sim.run.Errorf("broken promise: plan said %q, and the pass did %q", said, did.commands)
	}
	if len(said) > 0 {
		sim.run.reached[planFollowed] = true
	}
	sim.compareAccountsPlan(plan.Accounts, written)
	return err
}

// planAction answers for Juju, so that the action can run within a hook.
type planAction struct {
	juju.Tools
	json string
}

func (p *planAction) Call(ctx context.Context, call juju.ToolCall) (host.Output, error) {
	if !strings.HasPrefix(call.Name, "action-") {
		return p.Tools.Call(ctx, call)
	}
	for _, arg := range call.Args {
		if text, found := strings.CutPrefix(arg, "json="); found {
			p.json = text
		}
	}
	return host.Output{Stdout: []byte("{}")}, nil
}

func runPlan(ctx context.Context, env juju.Environment, dispatch func(context.Context, juju.Environment) error) (plan report.Plan, answered bool) {
	action := &planAction{Tools: env.Tools}
	getenv := env.Getenv
	env.Tools = action
	env.Getenv = func(key string) string {
		if key == "JUJU_DISPATCH_PATH" {
			return "actions/plan"
		}
		return getenv(key)
	}
	_ = dispatch(ctx, env)
	plan, err := report.Decode(action.json)
	return plan, err == nil
}

// commandsOf returns the commands that a plan stands for, in the form that [firstPass] gives them.
func commandsOf(plan report.Plan) (commands []string) {
	for _, step := range plan.Steps {
		// Slurm has no command to make a node register, but does so after an undrain.
		action := strings.Replace(step.Action, "register", "undrain", 1)
		commands = append(commands, strings.TrimSpace(action+" "+step.Target+" "+step.Detail))
	}
	if plan.Load != nil {
		commands = append(commands, strings.TrimPrefix(plan.Load.Action, "re"))
	}
	return commands
}

// firstPass notes what a hook tells Slurm and systemd, until it has loaded files or begins to observe again.
type firstPass struct {
	host.Runner
	readings           int
	askedAgain, loaded bool
	// installs is set until the pass that only installs is over. restarted is set if a restart has followed the load.
	installs, restarted bool
	commands            []string
}

func (f *firstPass) Run(ctx context.Context, cmd host.Command) (host.Output, error) {
	line := cmd.Name + " " + strings.Join(cmd.Args, " ")
	// Stopping slurmctld also runs "show config", but only an observation goes on to "show nodes".
	request := line + string(cmd.Stdin)
	if strings.Contains(request, "show config") {
		f.askedAgain = f.readings > 0
		f.readings = max(f.readings, 1)
	}
	if f.askedAgain && strings.Contains(request, "show nodes") {
		f.readings++
	}
	if f.installs && f.readings == 2 {
		*f = firstPass{Runner: f.Runner, readings: 1}
	}
	f.restarted = f.restarted || f.readings == 1 && f.loaded && line == "systemctl restart slurmctld"
	if f.readings == 1 && !f.loaded {
		f.note(line, cmd.Args)
	}
	// A release that can die of SIGTERM is reconfigured as part of its stop.
	if last := len(f.commands) - 1; f.readings == 1 && line == "systemctl stop slurmctld" && last >= 0 && f.commands[last] == "configure" {
		f.commands[last] = "start"
	}
	return f.Runner.Run(ctx, cmd)
}

func (f *firstPass) note(line string, args []string) {
	set := map[string]string{}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		set[key] = value
	}
	var command string
	switch {
	case line == "scontrol reconfigure":
		command = "configure"
		f.loaded = true
	// A move of the state stops the daemon, and the next pass starts it.
	case line == "systemctl restart slurmctld", line == "systemctl stop slurmctld":
		command = "start"
		f.loaded = true
	case set["nodename"] != "":
		command = strings.TrimSpace(set["state"] + " " + set["nodename"] + " " + strings.TrimSuffix(set["reason"], "none "))
	case set["partitionname"] != "":
		command = "set-partition-state " + set["partitionname"] + " " + set["state"]
	case set["numnodes"] != "":
		command = "restate-job " + set["jobid"]
	case set["jobid"] != "":
		command = "retry-job " + set["jobid"]
	default:
		return
	}
	f.commands = append(f.commands, command)
}
