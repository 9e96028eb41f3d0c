package keys

import (
	"context"

	keyfile "github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// AddAuthKey makes the secret with the authentication key.
type AddAuthKey struct{}

func (AddAuthKey) Describe() step.Description {
	return step.Change("make the authentication key", "the daemons need a key to sign with")
}

func (AddAuthKey) Do(ctx context.Context, env *step.Env) error {
	_, err := env.Unit.AddSecret(ctx, juju.SecretSpec{Label: shared.AuthKeysLabel}, keyfile.NewAuth())
	return err
}

// SetAuthKeys gives that secret new content. With NewNext, it makes the next key.
type SetAuthKeys struct {
	Why     string
	Keys    shared.AuthKeys
	NewNext bool
}

func (s SetAuthKeys) Describe() step.Description { return step.Change("change the key", s.Why) }

func (s SetAuthKeys) Do(ctx context.Context, env *step.Env) error {
	if s.NewNext {
		next := keyfile.NewAuth()
		s.Keys.NextKey = next.Key
		s.Keys.NextKeyID = next.KeyID
	}
	return setSecret(ctx, env.Unit, shared.AuthKeysLabel, s.Keys)
}

// AddTokenKey makes the secret with the JWT key.
type AddTokenKey struct{}

func (AddTokenKey) Describe() step.Description {
	return step.Change("make the JWT key", "users' tokens need a key")
}

func (AddTokenKey) Do(ctx context.Context, env *step.Env) error {
	key, err := keyfile.NewJWT()
	if err != nil {
		return err
	}
	_, err = env.Unit.AddSecret(ctx, juju.SecretSpec{Label: shared.JWTKeyLabel}, key)
	return err
}

// ReplaceTokenKey gives the JWT secret a new key.
type ReplaceTokenKey struct{ Why string }

func (s ReplaceTokenKey) Describe() step.Description {
	return step.Change("replace the JWT key", s.Why)
}

func (ReplaceTokenKey) Do(ctx context.Context, env *step.Env) error {
	key, err := keyfile.NewJWT()
	if err != nil {
		return err
	}
	return setSecret(ctx, env.Unit, shared.JWTKeyLabel, key)
}

// SetTokenKey notes in the JWT secret the newest relation that its key serves.
type SetTokenKey struct{ Key shared.JWTKey }

func (s SetTokenKey) Describe() step.Description {
	return step.Change("tie the JWT key to relation "+s.Key.Relation, "the key must end with the relations that it has served")
}

func (s SetTokenKey) Do(ctx context.Context, env *step.Env) error {
	return setSecret(ctx, env.Unit, shared.JWTKeyLabel, s.Key)
}

func setSecret[T any](ctx context.Context, unit *juju.Unit, label string, content T) error {
	secret, err := unit.Secret(ctx, label)
	if err != nil {
		return err
	}
	return secret.Set(ctx, content)
}
