package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
)

func TestUsageWithoutAccountingSaysWhatToDo(t *testing.T) {
	t.Parallel()
	cluster := clustertest.New(t, clustertest.Spec{Compute: []clustertest.App{{Name: "compute", Units: 1}}})
	refused := cluster.Try(clustertest.Controller, "usage", values{"since": "2001-01-01T00:00:00Z"})
	assert.Contains(t, refused.Message, "accounting is off; deploy slurmdbd")
	assert.Equal(t, clustertest.Controller, refused.Results["primary"], "by this the plugin knows that no other unit can answer")
}
