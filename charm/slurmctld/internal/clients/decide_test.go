package clients

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// newFacts is the leader of a primary and a standby, which login nodes reach in a space of their own.
func newFacts(m model.Model) Facts {
	return Facts{
		Leader: true,
		Model:  &m,
		Primary: peers.Announcement{
			Hostname: "head2", Address: "10.0.0.2", LoginAddress: "10.1.0.2", SlurmVersion: "26.05.5",
			Standbys: []conffile.Host{{Hostname: "head1", Address: "10.0.0.1", LoginAddress: "10.1.0.1"}},
		},
		SecretIDs: map[string]string{shared.AuthKeysLabel: "secret:auth", shared.JWTKeyLabel: "secret:jwt"},
	}
}

func TestEachClientIsToldWhatItNeeds(t *testing.T) {
	onlyAuth := []string{shared.AuthKeysLabel}
	for _, test := range []struct {
		name, endpoint       string
		controllers, secrets []string
		jwt                  string
	}{
		{"a login node gets the addresses in its own space", model.LoginEndpoint, []string{"10.1.0.1:6817", "10.1.0.2:6817"}, onlyAuth, ""},
		{"slurmrestd gets the nodes' addresses, and no JWT key", model.RESTEndpoint, []string{"10.0.0.1:6817", "10.0.0.2:6817"}, onlyAuth, ""},
		{"only slurmdbd gets the JWT key", model.AccountingEndpoint, nil, []string{shared.AuthKeysLabel, shared.JWTKeyLabel}, "secret:jwt"},
	} {
		t.Run(test.name, func(t *testing.T) {
			share, isDue := shareWith(newFacts(model.Model{}), model.Relation{Endpoint: test.endpoint}, nil)
			require.True(t, isDue)
			assert.Equal(t, test.secrets, share.Secrets)
			assert.Equal(t, &shared.Controller{AuthSecretID: "secret:auth", JWTSecretID: test.jwt, SlurmVersion: "26.05.5", Controllers: test.controllers}, share.Client)
		})
	}
}

func TestLeaderPublishesOnlyWhereThatIsSafe(t *testing.T) {
	for _, test := range []struct {
		name string
		edit func(*Facts)
		want []string
	}{
		{"every relation is told", func(*Facts) {}, []string{"c", "dbd"}},
		{"only the leader publishes", func(f *Facts) { f.Leader = false }, nil},
		{"the primary must have announced its address", func(f *Facts) { f.Primary = peers.Announcement{} }, nil},
		{"a dying relation gets no grant", func(f *Facts) { f.Model.Compute[0].Dying = true }, []string{"dbd"}},
		{"nodes in another model get no key", func(f *Facts) { f.Model.Compute[0].Unsure = juju.ErrCrossModel }, []string{"dbd"}},
		{"slurmdbd waits for the JWT key", func(f *Facts) { delete(f.SecretIDs, shared.JWTKeyLabel) }, []string{"c"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFacts(model.Model{
				Compute:    []model.Relation{{Endpoint: model.ComputeEndpoint, App: "c"}},
				Accounting: []model.Relation{{Endpoint: model.AccountingEndpoint, App: "dbd"}},
			})
			test.edit(&f)
			var told []string
			for _, next := range Decide(f).Final {
				if share, isShare := next.(Share); isShare {
					told = append(told, share.App)
				}
			}
			assert.Equal(t, test.want, told)
		})
	}
}

func TestSubmitHostsAreValidSortedAndListedOnce(t *testing.T) {
	login := model.RelatedUnit{Node: slurmd.Node{Hostname: "front", Address: "10.0.0.5"}}
	bad := model.RelatedUnit{Node: slurmd.Node{Hostname: "localhost", Address: "10.0.0.6"}}
	plan := Decide(newFacts(model.Model{
		Compute: []model.Relation{{Endpoint: model.ComputeEndpoint, App: "c"}},
		Login:   []model.Relation{{Units: []model.RelatedUnit{login, bad, {}}}},
		REST:    []model.Relation{{Units: []model.RelatedUnit{login}}},
	}))
	want := []slurmd.SubmitHost{{Name: "front", Address: "10.0.0.5"}, {Name: "head1", Address: "10.0.0.1"}, {Name: "head2", Address: "10.0.0.2"}}
	written, _ := step.Find[WriteHosts](plan.Final)
	assert.Equal(t, want, written.Hosts)
	share, _ := step.Find[Share](plan.Final)
	require.NotNil(t, share.Compute)
	assert.Equal(t, want, share.Compute.SubmitHosts)
}

func TestHostsFileStaysWhileRelationsCannotBeListed(t *testing.T) {
	plan := Decide(newFacts(model.Model{ClientsErr: errors.New("cannot run relation-ids")}))
	assert.Equal(t, step.Plan{Problems: []juju.Status{juju.Waiting("cannot run relation-ids")}, Poll: true}, plan)
}

func TestHostnameThatLooksLikeAUnitsNodeMayClash(t *testing.T) {
	for _, test := range []struct {
		node slurmd.Node
		want bool
	}{
		{slurmd.Node{Name: "c-12", ByHostname: true}, true},
		{slurmd.Node{Name: "c-12"}, false},
		{slurmd.Node{Name: "c-big", ByHostname: true}, false},
		{slurmd.Node{Name: "gpu-12", ByHostname: true}, false},
	} {
		assert.Equal(t, test.want, namesMayClash([]model.Relation{{Units: []model.RelatedUnit{{Node: test.node}}}}, "c"), test.node.Name)
	}
}
