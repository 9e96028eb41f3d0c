package slurmctld

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/failover"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/scaling"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju"
)

type planParams struct {
	// Nodes asks for the jobs that run on these nodes.
	Nodes string `juju:"nodes"`
	// Demand names a compute application, for an autoscaler.
	Demand string `juju:"demand"`
}

type planResult struct {
	Text string `juju:"text"`
	JSON string `juju:"json"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
}

// showPlan decides a pass, and shows it instead of applying it.
func showPlan(ctx context.Context, unit *juju.Unit, params planParams) (planResult, error) {
	// Programs ask about nodes and demand every few seconds, and need nothing of the accounts.
	f := observePlan(ctx, unit, params == planParams{})
	f.demand = params.Demand
	result := planResult{Primary: f.primary()}
	named, err := f.namedNodes(params.Nodes)
	if err := cmp.Or(err, f.whyNoCluster()); err != nil {
		return result, err
	}
	p := decidePass(f)
	// What is shown after an installation is the pass that follows it.
	if p.role != failover.Upgrading {
		p.plan.AddFirst(step.Of(f.packages.Step()))
	}
	plan := report.Plan{Version: report.Version, Time: f.now.UTC(), Steps: []report.Step{}}
	addSteps(&plan, p.plan)
	if p.cluster == nil {
		result.Text = plan.Text()
		// The passes that follow a restore plan no nodes, and have not failed either.
		return result, cmp.Or(p.plan.Err, errors.New("there is no plan yet; see the unit's status"))
	}
	p.describeCluster(&plan, named)
	if params.Demand != "" && f.slurm.Known {
		queue, err := scaling.ObserveQueue(ctx, unit.Host(), &f.slurm, f.model.Compute, params.Demand)
		if err != nil {
			return result, err
		}
		plan.Demand = scaling.Demand(f.forScaling(p.cluster.compute), queue, p.cluster.nodes.Layout, f.slurm.Jobs)
	}
	encoded, err := json.Marshal(plan)
	result.Text = plan.Text()
	result.JSON = string(encoded)
	return result, err
}

func (f *facts) namedNodes(text string) ([]string, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return f.disk.NodeNames("nodes", text)
}

// addSteps lists every step in words, and gives those that a program may act on in fields of their own.
func addSteps(into *report.Plan, plan step.Plan) {
	for _, next := range plan.All() {
		described := []report.PassStep{next.Describe()}
		switch next := next.(type) {
		case nodes.Commands:
			into.Steps = next.Report()
			described = nil
			for _, command := range into.Steps {
				described = append(described, command.InWords())
			}
		case *config.Load:
			into.Load = &report.Step{Action: string(next.How), Target: "slurmctld", Why: next.Why}
		case *failover.MoveState:
			into.Load = &report.Step{Action: "restart", Target: "slurmctld", Why: "its state moves to " + conffile.StateDir(next.Place.Directory)}
		case keys.SetAuthKeys:
			into.KeyStep = next.Why
		}
		into.NextPass = append(into.NextPass, described...)
	}
}

func (p *pass) describeCluster(into *report.Plan, named []string) {
	c := p.cluster
	into.InControl = p.primary()
	into.SharedState = p.storage.Place.Directory
	into.Standbys = c.controllers.Describe()
	into.Changes = c.loading.Changes(p.disk.Conf, c.wanted, c.nodes.Layout)
	into.LoadWaits = c.loading.Waits
	into.Accounts = c.accounts.Describe()
	c.nodes.Describe(into, p.model.Compute, named)
	if p.slurm.Err != nil {
		into.SlurmError = p.slurm.Err.Error()
	}
	into.Problems = []string{}
	if p.packages.Err != nil {
		into.Problems = append(into.Problems, p.packages.Err.Error())
	}
	// SlurmError already says that Slurm did not answer.
	if _, isSilent := errors.AsType[live.NoAnswerError](p.plan.Err); p.plan.Err != nil && !isSilent {
		into.Problems = append(into.Problems, p.plan.Err.Error())
	}
	for _, problem := range p.plan.Problems {
		into.Problems = append(into.Problems, problem.Message)
	}
}
