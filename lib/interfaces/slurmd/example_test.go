package slurmd_test

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

func ExampleNode() {
	var node slurmd.Node
	err := juju.Bag{"version": "1", "name": slurmd.NodeName("compute/3"), "health": "healthy"}.Decode(&node)
	fmt.Println(node.Name, node.Health == slurmd.Healthy, err)
	// Output: compute-3 true <nil>
}
