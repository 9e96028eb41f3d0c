// Package keys makes the cluster's secrets, rotates the authentication key, and ties the JWT key to the slurmrestd relations.
package keys

import (
	"context"
	"errors"
	"time"

	keyfile "github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/host"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Secrets is the cluster's secrets in Juju.
type Secrets struct {
	Err  error
	Auth shared.AuthKeys
	// Token is read only while slurmrestd or slurmdbd is related.
	Token shared.JWTKey
	// IDs gives the id for the label of each secret that exists. Only the leader can look them up.
	IDs map[string]string
}

// Observe reads the secrets.
func Observe(ctx context.Context, unit *juju.Unit, leader bool) Secrets {
	rest, _ := unit.Relations(ctx, model.RESTEndpoint)
	accounting, _ := unit.Relations(ctx, model.AccountingEndpoint)
	usesTokens := len(rest)+len(accounting) > 0 || unit.BreakingRelation(model.RESTEndpoint) != nil
	if leader {
		return observeAsOwner(ctx, unit, usesTokens)
	}
	var secrets Secrets
	if err := unit.ReadSecretByLabel(ctx, shared.AuthKeysLabel, &secrets.Auth); err != nil {
		secrets.Err = juju.Waiting("waiting for the leader's key: %v", err)
	}
	if usesTokens {
		// Until the leader has made the JWT key, tokens stay as they are.
		_ = unit.ReadSecretByLabel(ctx, shared.JWTKeyLabel, &secrets.Token)
	}
	return secrets
}

func observeAsOwner(ctx context.Context, unit *juju.Unit, usesTokens bool) Secrets {
	secrets := Secrets{IDs: map[string]string{}}
	err := readOwned(ctx, unit, shared.AuthKeysLabel, &secrets.Auth, secrets.IDs)
	if err == nil && usesTokens {
		err = readOwned(ctx, unit, shared.JWTKeyLabel, &secrets.Token, secrets.IDs)
	}
	if err != nil {
		return Secrets{Err: err}
	}
	return secrets
}

// readOwned reads a secret and notes its id. A secret that does not exist yet is no error.
func readOwned[T any](ctx context.Context, unit *juju.Unit, label string, content *T, ids map[string]string) error {
	secret, err := unit.Secret(ctx, label)
	if errors.Is(err, juju.ErrSecretNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	ids[label] = secret.ID
	return secret.Read(ctx, content)
}

// ObserveFile returns the authentication keys in the form in which the installed Slurm reads them.
func ObserveFile(ctx context.Context, h host.Host, secrets Secrets, slurmVersion string) (host.File, error) {
	owner, err := machine.SlurmUser(ctx, h)
	if err != nil {
		return host.File{}, err
	}
	return keyfile.AuthFile(secrets.Auth, slurmVersion, owner)
}

// ObserveStepmgr gives the start of each job that uses stepmgr, but asks only while a rotation could harm such a job.
// Slurm grants stepmgr only under PrologFlags=Contain, which several other flags imply.
func ObserveStepmgr(ctx context.Context, h host.Host, secrets Secrets, reading *live.Slurm, globals slurmconf.Params) fact.Of[map[uint32]time.Time] {
	if !secrets.IsRotating() || len(reading.Jobs) == 0 || !reading.Version.StepmgrKeepsKeys() || globals.Get("PrologFlags") == "" {
		return fact.Known(map[uint32]time.Time{})
	}
	return fact.From(slurm.NewClient(h).StepmgrJobs(ctx))
}
