package slurmctld_test

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

func ExampleController() {
	bag, _ := juju.Encode(slurmctld.Controller{Controllers: []string{"192.0.2.1:6817"}})
	fmt.Println(bag["controllers"], bag["jwt_secret_id"])
	// Output: ["192.0.2.1:6817"] ""
}
