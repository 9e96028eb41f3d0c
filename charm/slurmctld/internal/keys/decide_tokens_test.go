package keys

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

func restRelations(ids ...int) edit {
	return func(g *given) {
		for _, id := range ids {
			g.Model.REST = append(g.Model.REST, model.Relation{ID: id})
		}
	}
}

// tokenKey gives a JWT key whose newest slurmrestd relation has this id.
func tokenKey(relation string) edit {
	return func(g *given) { g.Secrets.Token = shared.JWTKey{Key: "pem", Relation: relation} }
}

func TestTokensEndWithTheLastSlurmrestdRelation(t *testing.T) {
	unheardOf := func(g *given) {
		g.Model.Goal.Endpoints[model.RESTEndpoint] = juju.EndpointGoal{Apps: map[string]juju.Goal{"rest": "joined"}}
	}
	const (
		replace   = "replace the JWT key"
		accepted  = "accepted"
		refused   = "refused"
		unchanged = "as they were"
	)
	for _, test := range []struct {
		name         string
		given        edits
		step, tokens string
	}{
		{"a first relation waits for the key", edits{restRelations(5)}, "", unchanged},
		{"a new key is tied to its relation", edits{tokenKey(""), restRelations(5)}, "tie the JWT key to relation 5", accepted},
		{"a key that is tied stays", edits{tokenKey("5"), restRelations(5)}, "", accepted},
		{"a second relation shares the key", edits{tokenKey("5"), restRelations(5, 6)}, "tie the JWT key to relation 6", accepted},
		{"the key stays while an earlier relation does", edits{tokenKey("6"), restRelations(5)}, "", accepted},
		{"the key goes with the last relation", edits{tokenKey("5")}, replace, refused},
		{"a relation that was removed and added revives no token", edits{tokenKey("5"), restRelations(6)}, replace, unchanged},
		{"only the leader replaces the key", edits{tokenKey("5"), notLeader}, "", refused},
		{"relations that cannot be listed have not gone", edits{tokenKey("5"), relationsUnreadable}, "", unchanged},
		{"a relation that only goal-state lists has not gone", edits{tokenKey("5"), unheardOf}, "", refused},
		{"the key stays while goal-state fails", edits{tokenKey("5"), func(g *given) { g.Model.Goal.Err = errUnreadable }}, "", refused},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := test.given.apply(oldOnly).Facts
			assert.Equal(t, test.step, stepsOf(TieTokenKey(f)))
			digest, err := TokenKeyForSlurm(f).Get()
			assert.Equal(t, test.tokens == unchanged, err != nil, "slurm.conf stays as it is")
			assert.Equal(t, test.tokens == accepted, digest != "", "slurmctld accepts tokens")
		})
	}
}

func stepsOf(plan step.Plan) string {
	var described []string
	for _, next := range plan.All() {
		described = append(described, next.Describe().What)
	}
	return strings.Join(described, "; ")
}

func secretsExist(labels ...string) edit {
	return func(g *given) {
		g.Secrets.IDs = map[string]string{}
		for _, label := range labels {
			g.Secrets.IDs[label] = "secret:" + label
		}
	}
}

func TestOnlyAKeyThatIsNeededAndMissingIsMade(t *testing.T) {
	for _, test := range []struct {
		name  string
		given edits
		want  string
	}{
		{"a new cluster needs the authentication key", nil, "make the authentication key"},
		{"slurmrestd needs the JWT key", edits{secretsExist(shared.AuthKeysLabel), restRelations(5)}, "make the JWT key"},
		{"keys that exist are kept", edits{secretsExist(shared.AuthKeysLabel, shared.JWTKeyLabel), restRelations(5)}, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			plan := Create(test.given.apply(oldOnly).Facts)
			assert.Equal(t, test.want, stepsOf(plan))
			assert.Equal(t, test.want != "", plan.Again)
		})
	}
}

func TestLeaderReplacesAJWTKeyThatExists(t *testing.T) {
	exists := secretsExist(shared.JWTKeyLabel)
	assert.Equal(t, "replace the JWT key", stepsOf(RotateTokenKey(edits{exists}.apply(oldOnly).Facts).Plan))
	assert.ErrorContains(t, RotateTokenKey(edits{exists, notLeader}.apply(oldOnly).Facts).Err, "only the leader")
	assert.ErrorContains(t, RotateTokenKey(edits{}.apply(oldOnly).Facts).Err, "no JWT key is in use")
}
