package clients

import (
	"context"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Share grants a relation the secrets of some labels, and sets the application's databag to Compute or else Client.
type Share struct {
	Endpoint, App string
	ID            int
	Secrets       []string
	Compute       *slurmd.Controller
	Client        *shared.Controller
}

func (s Share) Describe() step.Description {
	return step.Routine("publish to "+s.App, "its units need the controller's address and key")
}

func (s Share) Do(ctx context.Context, env *step.Env) error {
	relations, err := env.Unit.Relations(ctx, s.Endpoint)
	at := slices.IndexFunc(relations, func(relation *juju.Relation) bool { return relation.ID == s.ID })
	if at < 0 {
		return err
	}
	relation := relations[at]
	for _, label := range s.Secrets {
		secret, err := env.Unit.Secret(ctx, label)
		if err != nil {
			return err
		}
		if err := secret.Grant(ctx, relation); err != nil {
			return err
		}
	}
	if s.Compute != nil {
		return relation.SetAppData(ctx, s.Compute)
	}
	return relation.SetAppData(ctx, s.Client)
}

// WriteHosts lists the submit hosts in the machine's /etc/hosts.
type WriteHosts struct{ Hosts []slurmd.SubmitHost }

func (WriteHosts) Describe() step.Description {
	return step.Routine("list the submit hosts in /etc/hosts", "slurmctld must reach srun without DNS")
}

func (s WriteHosts) Do(ctx context.Context, env *step.Env) error {
	return hosts.Ensure(ctx, env.Host, s.Hosts, hosts.Always)
}
