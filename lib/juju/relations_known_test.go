package juju_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func TestANewUnitKnowsAllRelationsOnlyAfterItsInstallation(t *testing.T) {
	// known has, for each number of relations that a pass has listed, whether a pass took them for all.
	known := map[int]bool{}
	model := jujutest.New(t, jujutest.Options{})
	model.Deploy("web", jujutest.NewCharm(t, juju.ReconcileFunc(func(ctx context.Context, unit *juju.Unit) (juju.Result, error) {
		databases, _ := unit.Relations(ctx, "db")
		peers, _ := unit.Relations(ctx, "peer")
		count := len(databases) + len(peers)
		known[count] = known[count] || unit.KnowsAllRelations()
		return juju.Result{}, nil
	}), "name: web\nrequires: {db: db}\npeers: {peer: peer}"))
	model.Deploy("db", jujutest.NewCharm(t, nil, "name: db\nprovides: {db: db}"))
	model.Integrate("web", "db")
	model.Settle()
	assert.Equal(t, map[int]bool{0: false, 2: true}, known)
}
