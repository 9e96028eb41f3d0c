package simulations

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/cmd/juju-slurm/plugintest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// duringPlugin holds the moves that can come while the plugin waits.
var duringPlugin = []func(*simulation){
	(*simulation).submit, (*simulation).submit, (*simulation).finishJobs, (*simulation).finishJobs, (*simulation).handleJob,
	(*simulation).crashPass, (*simulation).failRequest, (*simulation).harmMachine, (*simulation).removeUnit, (*simulation).drainOrResume,
}

// pluginRun is one run of `juju slurm`, with the simulated model behind it.
type pluginRun struct {
	// Model is nil. It supplies the methods that no command here calls.
	plugintest.Model
	simulation *simulation
	tasks      []*jujutest.Action
	// ctrlC is when the operator interrupts the command.
	ctrlC     time.Time
	interrupt func()
	// meanwhile is called during each of the command's waits.
	meanwhile func()
}

// plugin runs a `juju slurm` command, interrupts it after limit, and reports whether it has succeeded.
func (sim *simulation) plugin(limit time.Duration, meanwhile func(), args ...string) bool {
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	sim.note("juju slurm %s", strings.Join(args, " "))
	var output strings.Builder
	run := &pluginRun{simulation: sim, ctrlC: sim.Now().Add(limit), interrupt: interrupt, meanwhile: meanwhile}
	code := plugintest.Run(ctx, run, run, &output, args...)
	said := strings.Join(strings.Fields(output.String()), " ")
	sim.note("it exits with %d: ...%s", code, said[max(0, len(said)-200):])
	return code == 0
}

func (sim *simulation) sometimesMove() {
	if sim.oneIn(12) {
		pick(sim, duringPlugin...)(sim)
	}
}

func (p *pluginRun) Now() time.Time { return p.simulation.Now() }

func (p *pluginRun) Sleep(ctx context.Context, d time.Duration) error {
	p.simulation.Advance(max(d, time.Second))
	p.simulation.check()
	p.meanwhile()
	if !p.Now().Before(p.ctrlC) {
		p.interrupt()
	}
	return ctx.Err()
}

func (*pluginRun) Name() string { return "test" }
func (*pluginRun) Close() error { return nil }

// charms gives the charm of each application that is not a compute one, and its endpoint on the controller.
var charms = map[string]string{controllerApp: "slurmctld", loginApp: "sackd", restApp: "slurmrestd", accountingApp: "slurmdbd"}

func (p *pluginRun) Applications(context.Context) (all []plugintest.Application, _ error) {
	sim := p.simulation
	related := map[string][]string{}
	for _, app := range sim.Model.Applications() {
		charm := charms[app]
		if sim.apps[app] != nil {
			charm = "slurmd"
		}
		described := plugintest.Application{Name: app, Charm: "muster-" + charm, Related: map[string][]string{}}
		switch {
		case charm == "":
			described.Charm = app
		case app == controllerApp:
			described.Related = related
		case sim.Model.Relation(controllerApp, app) != nil:
			described.Related[controllerApp] = []string{controllerApp}
			related[charm] = append(related[charm], app)
		}
		for _, unit := range sim.Model.Units(app) {
			described.Units = append(described.Units, plugintest.Unit{
				Name: unit.Name(), Machine: unit.Machine().ID(), Lost: !unit.Machine().IsOn(), Dying: unit.Life() == jujutest.Dying,
				Status: string(unit.Status().Kind), Message: unit.Status().Message, Hook: unit.RunningHook(),
				Version: sim.Machine(unit.Name()).System.Installed(charm),
			})
		}
		all = append(all, described)
	}
	return all, nil
}

func (p *pluginRun) StartAction(_ context.Context, unit, action string, params plugintest.Params) (string, error) {
	if p.simulation.Model.Unit(unit).Life() == jujutest.Gone {
		return "", fmt.Errorf("unit %q not found", unit)
	}
	p.simulation.beforePluginAction(params)
	p.tasks = append(p.tasks, p.simulation.Try(unit, action, params.Values()))
	return strconv.Itoa(len(p.tasks) - 1), nil
}

func (p *pluginRun) Task(_ context.Context, id string) (plugintest.Task, error) {
	index, err := strconv.Atoi(id)
	action := p.tasks[index]
	task := plugintest.Task{Finished: hasEnded(action), Results: action.Results}
	if task.Finished && action.Status != jujutest.ActionCompleted {
		task.Failure = action.Message
	}
	return task, err
}

func (p *pluginRun) CancelTask(_ context.Context, id string) error {
	index, err := strconv.Atoi(id)
	p.simulation.Model.CancelAction(p.tasks[index])
	return err
}

func (p *pluginRun) RemoveUnits(_ context.Context, units []string) error {
	for _, unit := range units {
		p.simulation.run.reached[scaledDown] = true
		p.simulation.remove(unit)
	}
	return nil
}

func (p *pluginRun) AddUnits(_ context.Context, app string, count int, machines []string) (units []string, _ error) {
	sim := p.simulation
	if sim.apps[app].removed {
		return nil, errors.New("the application is being removed")
	}
	sim.run.reached[scaledUp] = true
	for _, m := range sim.Machines() {
		if slices.Contains(machines, m.Juju.ID()) {
			units = append(units, sim.Model.AddUnitOn(app, m.Juju).Name())
		}
	}
	for len(machines) == 0 && len(units) < count {
		units = append(units, sim.Model.AddUnit(app).Name())
	}
	return units, nil
}

func (p *pluginRun) Machines(context.Context) (machines []plugintest.Machine, _ error) {
	for _, m := range p.simulation.Machines() {
		if !m.Juju.IsRemoved() {
			machines = append(machines, plugintest.Machine{ID: m.Juju.ID(), Up: m.Juju.IsOn()})
		}
	}
	return machines, nil
}

// ForceRemoveMachine excuses no job, since the plugin has chosen the removal and not the operator.
func (p *pluginRun) ForceRemoveMachine(_ context.Context, id string) error {
	for _, m := range p.simulation.Machines() {
		if m.Juju.ID() == id {
			p.simulation.note("the plugin removes machine %s by force", id)
			p.simulation.Model.ForceRemoveMachine(m.Juju)
		}
	}
	return nil
}

func (p *pluginRun) Option(_ context.Context, app, name string) (string, error) {
	if name != "default-node-state" {
		return "", fmt.Errorf("the simulations do not know the option %s", name)
	}
	return p.simulation.apps[app].nodeState, nil
}

// beforePluginAction tells the checker what the operator has asked for through the plugin.
func (sim *simulation) beforePluginAction(params plugintest.Params) {
	if params.Upgrade != nil && params.Upgrade.Step == "stop" {
		sim.beforeRestart()
	}
	if params.Maintenance != nil {
		nodes, _ := hostlist.Expand(params.Nodes)
		for _, node := range nodes {
			sim.drainedByPlugin[node] = params.Maintenance.Drain
		}
	}
}
