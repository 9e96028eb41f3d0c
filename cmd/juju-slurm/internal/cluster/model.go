// Package cluster reaches a Muster cluster through its Juju model, with the charms' actions.
package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/internal/report"
)

// ErrDisconnected marks a temporary failure to reach Juju. The call may or may not have taken effect.
var ErrDisconnected = errors.New("the Juju controller does not answer")

// ErrNotAdmin means that the user lacks the access that Juju asks for to run a command.
var ErrNotAdmin = errors.New("Juju runs commands only for an admin of the model; see `juju grant`") //nolint:staticcheck // It is a name.

// ErrReadOnly means that the user lacks the access that Juju asks for to run an action.
var ErrReadOnly = errors.New("Juju runs actions only for a user with write access to the model; see `juju grant`") //nolint:staticcheck // It is a name.

// Model is all that the plugin asks of Juju. A call after ErrDisconnected connects again.
type Model interface {
	Name() string
	Applications(ctx context.Context) ([]Application, error)
	// Describe returns the model as a bundle, with each application's units in the order of their numbers.
	Describe(ctx context.Context) (bundle.Bundle, error)
	// StartAction and StartCommand queue a task on a unit and return its id. A unit runs one at a time.
	StartAction(ctx context.Context, unit, action string, params Params) (string, error)
	StartCommand(ctx context.Context, unit, script string, timeout time.Duration) (string, error)
	// CheckAdmin returns ErrNotAdmin if the user may not run commands on a unit.
	CheckAdmin(ctx context.Context, unit string) error
	Task(ctx context.Context, id string) (Task, error)
	CancelTask(ctx context.Context, id string) error
	// RemoveUnits never forces, and accepts units that are already dying or gone.
	RemoveUnits(ctx context.Context, units []string) error
	// AddUnits adds one unit for each of the machines, or if there are none, count units on new machines.
	AddUnits(ctx context.Context, application string, count int, machines []string) ([]string, error)
	// Machines lists the model's machines and containers.
	Machines(ctx context.Context) ([]Machine, error)
	// ForceRemoveMachine has Juju end the machine's instance, without waiting for its agent. It accepts a machine that has gone.
	ForceRemoveMachine(ctx context.Context, id string) error
	// Option returns the value of an application's option, or its default, as text.
	Option(ctx context.Context, application, name string) (string, error)
	// Charm describes the charm that an application is set to.
	Charm(ctx context.Context, application string) (DeployedCharm, error)
	// SetCharm uploads an archive and refreshes the application to it. Charm then returns digest.
	SetCharm(ctx context.Context, application string, archive []byte, digest string) error
	// DeployIdle deploys, with no unit, an application whose charm does nothing, on the base of another.
	DeployIdle(ctx context.Context, name, like string) error
	Close() error
}

// Application is a Juju application.
type Application struct {
	Name string
	// Charm is the charm's bare name.
	Charm string
	Units []Unit
	// Related gives the applications on each of its endpoints.
	Related map[string][]string
}

// Unit is a Juju unit.
type Unit struct {
	Name    string
	Machine string
	// Lost is set while its agent is not connected to Juju.
	Lost  bool
	Dying bool
	// Status and Message are its workload's, as in `juju status`.
	Status, Message string
	// Version is the version of Slurm that the unit last reported to Juju.
	Version string
	// Trouble is set if its machine could not be made, or a hook has failed.
	Trouble string
	// Hook names the hook that its agent is running, such as config-changed.
	Hook string
	// Allocating is set until its agent has started for the first time.
	Allocating bool
}

// Machine is a Juju machine or container.
type Machine struct {
	ID string
	// Up is set while its agent is connected, and the machine is not being removed.
	Up bool
	// NeverStarted is set until its agent has connected for the first time.
	NeverStarted bool
	// Containers counts the containers on the machine.
	Containers int
}

// DeployedCharm is an application's charm.
type DeployedCharm struct {
	// Architecture and Base, such as ubuntu@24.04, are the application's.
	Architecture, Base string
	Revision           int
	// Tags and Actions are the names in the charm's metadata.
	Tags, Actions []string
	// Digest is what SetCharm was given. It is empty for a charm that came another way.
	Digest string
}

// Params are the parameters of the actions that the plugin runs.
type Params struct {
	Nodes string
	// Target, Job and Since are for history.
	Target, Since string
	Job           int
	// JobRef is the parameter job of why.
	JobRef string
	// Maintenance is nil except for set-maintenance.
	Maintenance *Maintenance
	// Demand is for plan.
	Demand string
	// Upgrade is nil except for upgrade-slurm, and Scaling except for set-scaling.
	Upgrade *UpgradeParams
	Scaling *ScalingParams
	// Accounts is nil except for accounts.
	Accounts *AccountsParams
	// Usage is nil except for usage.
	Usage *UsageParams
}

// Values gives the parameters in the form that Juju's client takes.
func (p Params) Values() map[string]any {
	values := map[string]any{}
	for key, text := range map[string]string{"nodes": p.Nodes, "target": p.Target, "since": p.Since, "demand": p.Demand, "job": p.JobRef} {
		if text != "" {
			values[key] = text
		}
	}
	if p.Job != 0 {
		values["job"] = p.Job
	}
	if m := p.Maintenance; m != nil {
		values["drain"] = m.Drain
		values["tag"] = m.Tag
	}
	if u := p.Upgrade; u != nil {
		values["step"] = string(u.Step)
		values["release"] = u.Release
		values["force"] = u.Force
	}
	if p.Accounts != nil {
		p.Accounts.addTo(values)
	}
	if p.Usage != nil {
		p.Usage.addTo(values)
	}
	if s := p.Scaling; s != nil {
		values["application"] = s.Application
		values["max"] = s.Max
		values["holder"] = s.Holder
		values["release"] = s.Release
		values["memory"] = s.Memory
	}
	return values
}

// UpgradeParams are the parameters of upgrade-slurm.
type UpgradeParams struct {
	Step    report.UpgradeStep
	Release string
	Force   bool
}

// ScalingParams are the parameters of set-scaling.
type ScalingParams struct {
	Application, Holder, Memory string
	Max                         int
	Release                     bool
}

// Maintenance is what set-maintenance records on a node.
type Maintenance struct {
	Drain bool
	Tag   string
}

// Task is an action or a command on one unit.
type Task struct {
	Finished bool
	// Failure says why a finished task did not succeed.
	Failure string
	// Results hold an action's results, or stdout and stderr.
	Results map[string]string
}

// refuses reports whether an action has failed over one of these parameters.
func (t Task) refuses(parameters ...string) bool {
	return slices.Contains(parameters, t.Results["bad-parameter"])
}
