package apply

import (
	"context"
	"errors"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/interfaces/mountinfo"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// tellJuju buffers a write. Juju commits them all when the hook ends.
func (a *applier) tellJuju(ctx context.Context, step pass.Step) error {
	switch step := step.(type) {
	case pass.OpenPort:
		a.unit.SetPorts(juju.TCP(conffile.Port))
		return nil
	case pass.SetState:
		return a.unit.SetState(ctx, step.State)
	case pass.SetComputeState:
		return a.unit.SetState(ctx, step.State)
	case pass.NamePrimary:
		peers, err := a.unit.Relation(ctx, pass.PeerEndpoint)
		if err != nil {
			return err
		}
		step.Version = pass.PeerVersion
		return peers.SetAppData(ctx, step.PeerApp)
	case pass.RequestMount:
		mount, err := a.unit.Relation(ctx, pass.MountEndpoint)
		if err != nil {
			return err
		}
		return mount.SetAppData(ctx, mountinfo.Request{Mountpoint: pass.Mountpoint, NoSUID: true, NoDev: true})
	case pass.Announce:
		peers, err := a.unit.Relation(ctx, pass.PeerEndpoint)
		if err != nil {
			return err
		}
		return peers.SetUnitData(ctx, step.Data)
	case pass.Remember:
		peers, err := a.unit.Relation(ctx, pass.PeerEndpoint)
		if err != nil {
			return err
		}
		if step.ForApplication {
			return peers.SetAppData(ctx, step.Remembered)
		}
		return peers.SetUnitData(ctx, step.Remembered)
	case pass.AddSecret:
		return a.addSecret(ctx, juju.SecretSpec{Label: step.Label})
	case pass.ReplaceTokenKey:
		return a.replaceTokenKey(ctx)
	case pass.SetKeys:
		secret, err := a.unit.Secret(ctx, shared.AuthKeysLabel)
		if err != nil {
			return err
		}
		if step.NewNext {
			next := keys.NewAuth()
			step.Keys.NextKey, step.Keys.NextKeyID = next.Key, next.KeyID
		}
		return secret.Set(ctx, step.Keys)
	case pass.Share:
		return a.share(ctx, step)
	}
	return a.runHelper(ctx, step)
}

// Problem tells the leader what needs an operator on this unit. The unit's own status has it too, so a failure is only logged.
func Problem(ctx context.Context, unit *juju.Unit, problem pass.PeerProblem) {
	peers, err := unit.Relation(ctx, pass.PeerEndpoint)
	if err == nil {
		err = peers.SetUnitData(ctx, problem)
	}
	if err != nil && !errors.Is(err, juju.ErrRelationNotFound) {
		unit.Log().Warn("cannot tell the leader of this unit's status", "cause", err)
	}
}

func (a *applier) addSecret(ctx context.Context, spec juju.SecretSpec) error {
	if spec.Label == shared.AuthKeysLabel {
		_, err := a.unit.AddSecret(ctx, spec, keys.NewAuth())
		return err
	}
	key, err := keys.NewJWT()
	if err == nil {
		_, err = a.unit.AddSecret(ctx, spec, key)
	}
	return err
}

func (a *applier) share(ctx context.Context, step pass.Share) error {
	relations, err := a.unit.Relations(ctx, step.Endpoint)
	at := slices.IndexFunc(relations, func(relation *juju.Relation) bool { return relation.ID == step.ID })
	if at < 0 {
		return err
	}
	for _, label := range step.Secrets {
		secret, err := a.unit.Secret(ctx, label)
		if err == nil {
			err = secret.Grant(ctx, relations[at])
		}
		if err != nil {
			return err
		}
	}
	if step.Compute != nil {
		return relations[at].SetAppData(ctx, step.Compute)
	}
	return relations[at].SetAppData(ctx, step.Client)
}

func (a *applier) replaceTokenKey(ctx context.Context) error {
	secret, err := a.unit.Secret(ctx, shared.JWTKeyLabel)
	if err != nil {
		return err
	}
	key, err := keys.NewJWT()
	if err != nil {
		return err
	}
	return secret.Set(ctx, key)
}
