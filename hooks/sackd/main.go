// The dispatch program of the sackd charm.
package main

import (
	"github.com/muster-hpc/muster/charm/holdlock"
	"github.com/muster-hpc/muster/charm/sackd"
	"github.com/muster-hpc/muster/lib/juju"
)

func main() {
	holdlock.RunIfAsked()
	juju.Main(sackd.New())
}
