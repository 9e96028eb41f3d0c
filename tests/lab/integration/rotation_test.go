//go:build lab

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

func TestRotationDoesNotWaitForAUnitThatHasGone(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Controller: labtest.Config{"slurm-conf-parameters": "MinJobAge=3600"},
		Compute:    []labtest.Compute{{Name: "compute", Units: 1}},
	})}
	s.Submit().Finish()
	s.RemoveUnits("compute/0")
	s.WaitGone("compute/0")

	const keys = "/etc/slurm/slurm.jwks"
	old := s.Controller.ReadFile(keys)
	began := time.Now()
	s.Juju("run", ctl, "rotate-auth-key", "--wait=3m")
	s.Eventually("the rotation ends", func() error {
		now := s.Controller.ReadFile(keys)
		return labtest.Expect(now != old && strings.Count(now, `"kid"`) == 1, "the status is %q", s.Status().Units[ctl].Message)
	})
	t.Logf("the rotation took %s", time.Since(began).Round(time.Second))
	assert.Equal(t, "compute-0\n", s.Controller.Run("sinfo", "--noheader", "--format=%N"), "a job's record still names the node")
}
