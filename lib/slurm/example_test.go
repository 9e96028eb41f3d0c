package slurm_test

import (
	"context"
	"fmt"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

func ExampleClient_Drain() {
	// On a real controller, the client's host is host.Local().
	machine := slurmtest.New(host.Local().Clock, slurmtest.Options{}).AddMachine(slurmtest.MachineSpec{Hostname: "head"})
	_ = afero.WriteFile(machine.Spec().FS, "/etc/slurm/slurm.conf", []byte("ClusterName=demo\nSlurmctldHost=head\nNodeName=n[1-2]\n"), 0o644)
	_ = machine.StartSlurmctld()
	client := slurm.NewClient(host.Host{Runner: machine})

	outcome, err := client.Drain(context.Background(), []string{"n1", "n2", "n3"}, "new firmware")
	fmt.Println(outcome.Done, outcome.Skipped, err)
	// Output: [n1 n2] [{n3 not known to Slurm}] <nil>
}
