package juju_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/juju"
)

type login struct {
	Password string `juju:"password"`
}

const secretID = "secret://model/abc"

func withSecret(a *agent, access string) *agent {
	info := `{"abc":{"revision":3,"label":"key","owner":"application","access":[` + access + `]}}`
	a.answers["secret-info-get --label key"] = info
	a.answers["secret-info-get secret:abc"] = info
	a.answers["secret-get "+secretID+" --refresh"] = `{"password":"old"}`
	return a
}

// Juju 4.1 answers so while it deletes any other secret of the same owner.
const listingFailed = "ERROR secret not found (secret not found)"

func TestDeletionOfAnotherSecretHidesNone(t *testing.T) {
	a := withSecret(newAgent(t), "")
	a.answers["secret-get --label key --refresh"] = `{"password":"old"}`
	thrice := slices.Repeat([]string{listingFailed}, 3)
	a.early = map[string][]string{"secret-info-get --label key": thrice, "secret-get --label key --refresh": thrice}
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		var content login
		require.NoError(t, unit.ReadSecretByLabel(ctx, "key", &content))
		assert.Equal(t, "old", content.Password)
		secret, err := unit.Secret(ctx, "key")
		require.NoError(t, err)
		assert.Equal(t, secretID, secret.ID)
	})
}

func TestOnlyAMissingSecretIsNotFound(t *testing.T) {
	a := newAgent(t)
	for answer, missing := range map[string]bool{
		listingFailed:                  false,
		`ERROR secret "key" not found`: true,
		"ERROR getting latest secret revision: secret not found": true,
	} {
		a.answers["secret-info-get --label key"] = answer
		a.pass(func(ctx context.Context, unit *juju.Unit) {
			_, err := unit.Secret(ctx, "key")
			require.Error(t, err)
			assert.Equal(t, missing, errors.Is(err, juju.ErrSecretNotFound), answer)
		})
	}
}

func TestAddSecret(t *testing.T) {
	a := newAgent(t)
	const add = "secret-add --label key --owner unit --description d --rotate daily --expire 2030-01-01T00:00:00Z"
	a.answers["is-leader"] = "false"
	a.answers["secret-info-get --label key"] = `ERROR secret "key" not found`
	a.answers[add] = "secret:abc"
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		_, err := unit.Secret(ctx, "key")
		require.ErrorIs(t, err, juju.ErrSecretNotFound)
		_, err = unit.AddSecret(ctx, juju.SecretSpec{Label: "key"}, login{"x"})
		assert.ErrorIs(t, err, juju.ErrNotLeader)

		spec := juju.SecretSpec{Label: "key", UnitOwned: true, Description: "d", Rotate: juju.RotateDaily, Expire: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
		_, err = unit.AddSecret(ctx, spec, juju.Bag{"id": "x"})
		assert.ErrorContains(t, err, `the key "id"`)
		_, err = unit.AddSecret(ctx, spec, login{})
		assert.ErrorContains(t, err, "no content")

		secret := must(unit.AddSecret(ctx, spec, login{"hunter2"}))
		assert.Equal(t, secretID, secret.ID)
		assert.Same(t, secret, must(unit.Secret(ctx, "key")))
		var content login
		require.NoError(t, unit.ReadSecretByLabel(ctx, "key", &content))
		assert.Equal(t, "hunter2", content.Password)
	})
	assert.Equal(t, []string{add + ` <{"password":"hunter2"}`}, a.writes(), "the content is in no argument")
	assert.Empty(t, must(afero.ReadDir(a.fs, "/run")))
}

func TestFailedTickTakesItsSecretBack(t *testing.T) {
	a := newAgent(t)
	a.answers["secret-add --label key"] = secretID
	require.Error(t, a.dispatch("hooks/tick", nil, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		require.NoError(t, must(unit.AddSecret(ctx, juju.SecretSpec{Label: "key"}, login{"x"})).Grant(ctx, a.db(ctx, unit)))
		return juju.Result{}, errors.New("broken")
	})))
	assert.Equal(t, []string{`secret-add --label key <{"password":"x"}`, "secret-remove " + secretID}, a.writes())
}

func TestSecretIsSetOnlyOnChange(t *testing.T) {
	a := withSecret(newAgent(t), "")
	for password, want := range map[string][]string{"old": {}, "new": {"secret-set " + secretID + ` <{"password":"new"}`}} {
		a.pass(func(ctx context.Context, unit *juju.Unit) {
			secret := must(unit.Secret(ctx, "key"))
			require.NoError(t, secret.Set(ctx, login{password}))
			var content login
			require.NoError(t, secret.Read(ctx, &content))
			assert.Equal(t, password, content.Password)
			assert.Empty(t, a.writes())
		})
		assert.Equal(t, want, a.writes())
	}
}

func TestSecretIsGrantedOnce(t *testing.T) {
	a := newAgent(t)
	for access, want := range map[string]int{
		``: 1,
		`{"target":"application-pg","scope":"relation-web.db#pg.client"}`:    0,
		`{"target":"application-pg","scope":"relation-web.other#pg.client"}`: 1,
		`{"target":"application-my","scope":"relation-web.db#my.client"}`:    1,
	} {
		withSecret(a, access).pass(func(ctx context.Context, unit *juju.Unit) {
			for range 2 {
				require.NoError(t, must(unit.Secret(ctx, "key")).Grant(ctx, a.db(ctx, unit)))
			}
		})
		assert.Len(t, a.writes(), want, access)
	}
}

func TestRevokeAndRemove(t *testing.T) {
	a := withSecret(newAgent(t), `{"target":"application-pg","scope":"relation-web.db#pg.client"}`)
	a.hook("secret-expired", vars{"JUJU_SECRET_ID": "secret:abc", "JUJU_SECRET_REVISION": "3"}, func(ctx context.Context, unit *juju.Unit) {
		secret := must(unit.Secret(ctx, "key"))
		assert.True(t, secret.Expired())
		assert.False(t, secret.RotationDue())
		require.NoError(t, errors.Join(secret.Revoke(ctx, a.db(ctx, unit)), secret.Remove(ctx)))
		assert.ErrorIs(t, secret.Read(ctx, new(login)), juju.ErrSecretNotFound)
	})
	assert.Equal(t, []string{"secret-revoke " + secretID + " -r db:3", "secret-remove " + secretID}, a.writes())
}

func TestOnlyOldRevisionsArePruned(t *testing.T) {
	a := withSecret(newAgent(t), "")
	for revision, want := range map[string][]string{"2": {"secret-remove " + secretID + " --revision 2"}, "3": {}, "": nil} {
		a.hook("secret-remove", vars{"JUJU_SECRET_ID": "secret:abc", "JUJU_SECRET_REVISION": revision}, func(context.Context, *juju.Unit) {})
		assert.ElementsMatch(t, want, a.writes())
	}
}

func TestMalformedSecretIsNotQuoted(t *testing.T) {
	a := newAgent(t)
	a.answers["secret-get --label key --refresh"] = `{"count":"hunter2"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		assert.EqualError(t, unit.ReadSecretByLabel(ctx, "key", new(counter)), `cannot decode "count": the secret's value is malformed`)
	})
}

func TestTextFromADatabagCannotNameASecretByItsLabel(t *testing.T) {
	a := withSecret(newAgent(t), "")
	a.answers["secret-get --label key --refresh"] = `{"password":"own"}`
	a.answers["secret-get --label key --peek"] = `{"password":"own"}`
	a.pass(func(ctx context.Context, unit *juju.Unit) {
		var content login
		assert.ErrorIs(t, unit.ReadSecret(ctx, "key", &content), juju.ErrNotSecretID)
		assert.ErrorIs(t, unit.PeekSecret(ctx, "key", &content), juju.ErrNotSecretID)
		assert.ErrorContains(t, unit.ReadSecretByLabel(ctx, secretID, &content), "not a label")
		assert.Empty(t, content.Password)
		require.NoError(t, unit.PeekSecretByLabel(ctx, "key", &content))
		assert.Equal(t, "own", content.Password)
	})
}
