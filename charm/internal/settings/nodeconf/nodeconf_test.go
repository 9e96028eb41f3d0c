package nodeconf_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

func TestADatabagCannotAddToTheFile(t *testing.T) {
	good := slurmd.Node{Hostname: "h", Address: "10.0.0.1", Parameters: "CPUs=2 RealMemory=900"}
	_, err := nodeconf.Define(good)
	require.NoError(t, err)
	for _, spoil := range []func(*slurmd.Node){
		func(n *slurmd.Node) { n.Hostname = "h\nProlog=/x" },
		func(n *slurmd.Node) { n.Hostname = "h,i" },
		func(n *slurmd.Node) { n.Address = "10.0.0.1 State=IDLE" },
		func(n *slurmd.Node) { n.Address = "fe80::1%a b" },
		func(n *slurmd.Node) { n.Parameters += "\nNodeName=other" },
		func(n *slurmd.Node) { n.Gres = []string{"Name=a\nNodeName=b Name=c"} },
	} {
		node := good
		spoil(&node)
		_, err := nodeconf.Define(node)
		assert.Error(t, err, "%+v", node)
	}
}

func TestGPUsThatAreOnlyCountedAreRefused(t *testing.T) {
	_, err := nodeconf.GresSettings("Name=gpu Count=2 Flags=CountOnly", nil)
	assert.ErrorContains(t, err, "line 1: Name starts a line of GPUs without File, which Slurm ignores")
	_, err = nodeconf.GresSettings("Name=accel Count=2 Flags=CountOnly", nil)
	assert.NoError(t, err)
}
