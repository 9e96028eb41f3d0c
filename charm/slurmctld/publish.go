package slurmctld

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// ensureSecrets has the leader make the keys. The one for users' tokens waits until slurmdbd needs it.
func (c *controller) ensureSecrets(ctx context.Context) (err error) {
	c.authSecret, err = c.ensureSecret(ctx, shared.AuthKeysLabel, func() (any, error) { return keys.NewAuth(), nil })
	if err != nil {
		return err
	}
	accounting, err := c.unit.Relations(ctx, slurmdbdEndpoint)
	if err != nil || len(accounting) == 0 {
		return err
	}
	c.jwtSecret, err = c.ensureSecret(ctx, shared.JWTKeyLabel, func() (any, error) { return keys.NewJWT() })
	return err
}

func (c *controller) ensureSecret(ctx context.Context, label string, generate func() (any, error)) (*juju.Secret, error) {
	secret, err := c.unit.Secret(ctx, label)
	if !errors.Is(err, juju.ErrSecretNotFound) {
		return secret, err
	}
	content, err := generate()
	if err != nil {
		return nil, err
	}
	return c.unit.AddSecret(ctx, juju.SecretSpec{Label: label}, content)
}

// publish has the leader tell every related application how to reach the primary.
func (c *controller) publish(ctx context.Context) error {
	primary := c.primaryData(ctx)
	if primary.Address == "" {
		return nil
	}
	controllers := []string{net.JoinHostPort(primary.Address, strconv.Itoa(config.Port))}
	accounting := shared.Controller{AuthSecretID: c.authSecret.ID}
	if c.jwtSecret != nil {
		accounting.JWTSecretID = c.jwtSecret.ID
	}
	return errors.Join(
		c.publishOn(ctx, slurmdEndpoint, slurmd.Controller{
			Version: slurmd.Version, Controllers: controllers, AuthSecretID: c.authSecret.ID, SlurmVersion: primary.SlurmVersion,
		}, c.authSecret),
		c.publishOn(ctx, sackdEndpoint, shared.Controller{AuthSecretID: c.authSecret.ID, Controllers: controllers}, c.authSecret),
		c.publishOn(ctx, slurmdbdEndpoint, accounting, c.authSecret, c.jwtSecret),
	)
}

func (c *controller) publishOn(ctx context.Context, endpoint string, data any, secrets ...*juju.Secret) error {
	relations, err := c.unit.Relations(ctx, endpoint)
	if err != nil {
		return err
	}
	for _, relation := range relations {
		members, err := relation.Membership(ctx)
		if err != nil {
			return err
		}
		// Juju fails the whole hook over a grant to a relation that is going.
		if members.Dying || endpoint == slurmdEndpoint && errors.Is(members.Err, juju.ErrCrossModel) {
			continue
		}
		for _, secret := range secrets {
			if err := secret.Grant(ctx, relation); err != nil {
				return err
			}
		}
		if err := relation.SetAppData(ctx, data); err != nil {
			return err
		}
	}
	return nil
}
