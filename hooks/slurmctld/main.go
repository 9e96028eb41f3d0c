// The dispatch program of the slurmctld charm.
package main

import (
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() { juju.Main(slurmctld.New()) }
