package tag

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

// A later release must continue what this one has begun.
func TestTagsKeepTheirForm(t *testing.T) {
	tagged := func(tag string) cluster.Node { return cluster.Node{Node: report.Node{Maintenance: true, Tag: tag}} }
	at := time.Unix(1_900_000_000, 0)
	assert.Equal(t, "roll queued reboot-vf7lds", NewRollID(RebootWork, at).At(Queued).Tag)
	assert.Equal(t, "roll draining upgrade-vf7lds", NewRollID(UpgradeWork, at).At(Draining).Tag)
	id, step := RollOf(tagged("roll acting b5bea41b-vf7lds"))
	assert.Equal(t, NewRollID(CommandWork("true"), at), id)
	assert.Equal(t, Acting, step)
	_, step = RollOf(tagged("roll back later"))
	assert.Empty(t, step)

	assert.Equal(t, "remove", ForRemoval(cluster.Node{}).Tag)
	for before, during := range map[string]string{"": "remove after", "new disk": "remove after new disk"} {
		assert.Equal(t, during, ForRemoval(tagged(before)).Tag)
		assert.Equal(t, during, ForRemoval(tagged(during)).Tag)
		assert.Equal(t, cluster.Maintenance{Drain: true, Tag: before}, BeforeRemoval(tagged(during)))
	}
	assert.Len(t, ForRemoval(tagged(strings.Repeat("x", maxLength))).Tag, maxLength)
}
