package slurmdbd_test

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
)

func ExampleDaemon() {
	bag, _ := juju.Encode(slurmdbd.Daemon{Hostname: "192.0.2.2"})
	fmt.Println(bag["hostname"])
	// Output: "192.0.2.2"
}
