// The dispatch program of the sackd charm.
package main

import (
	"github.com/muster-hpc/muster/charm/sackd"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() { juju.Main(sackd.New()) }
