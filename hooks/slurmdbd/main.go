// The dispatch program of the slurmdbd charm.
package main

import (
	"github.com/muster-hpc/muster/charm/holdlock"
	"github.com/muster-hpc/muster/charm/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() {
	holdlock.RunIfAsked()
	juju.Main(slurmdbd.New())
}
