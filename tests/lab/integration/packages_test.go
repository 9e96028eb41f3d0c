//go:build lab

package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// One node, in a container whose memory is limited, with Slurm from a site's own repository.
func TestSiteRepositoryInALimitedContainer(t *testing.T) {
	notInCI(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{})}
	node := s.AddMachines(lab.Bare, 1)[0]
	script, err := os.ReadFile("testdata/schedmd-repository.sh")
	require.NoError(t, err)
	key := node.Run("sh", "-ec", string(script))
	// LXD shows a container its limit in the same way.
	node.WriteFile("/run/meminfo", "MemTotal: 4194304 kB\nMemAvailable: 4000000 kB\n", 0o644)
	node.Run("mount", "--bind", "/run/meminfo", "/proc/meminfo")

	const repository = "deb file:/srv/schedmd ./\n"
	s.scene("a signed repository is refused without its key", func() {
		s.Deploy(suite.Charm(t, "slurmd"), "compute", labtest.Config{"package-source": repository, "default-node-state": "idle"}, node)
		s.Integrate(labtest.ControllerApp, "compute")
		s.WaitUnit("compute/0", "blocked", "is not signed")
	})

	s.scene("with it, SchedMD's packages run jobs", func() {
		s.Configure("compute", labtest.Config{"package-source": repository + key})
		s.WaitIdle("compute-0")
		assert.Equal(t, "slurm-smd-slurmd: /usr/sbin/slurmd\n", node.Run("dpkg", "--search", "/usr/sbin/slurmd"))
		s.Controller.RunAsUser("srun", "true")
	})

	s.scene("the node has the container's memory, not its host's", func() {
		assert.InDelta(t, 4096, s.Node("compute-0").RealMemory, 41)
	})
}
