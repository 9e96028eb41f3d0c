package slurmtest_test

import (
	"context"
	"fmt"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// A partition that leaves slurm.conf takes with it a job that only ever showed another.
func Example() {
	cluster := slurmtest.New(host.Local().Clock, slurmtest.Options{})
	cluster.OnEvent(func(event slurmtest.Event) {
		fmt.Printf("job %s %s %v %q\n", event.Subject, event.Kind, event.Where, event.Cause)
	})
	machine := cluster.AddMachine(slurmtest.MachineSpec{Hostname: "head", Address: "10.0.0.1", CPUs: 2, RealMemory: 1000})
	configure := func(partitions string) {
		conf := "ClusterName=demo\nSlurmctldHost=head\nNodeName=head NodeAddr=10.0.0.1\n" + partitions
		_ = afero.WriteFile(machine.Spec().FS, "/etc/slurm/slurm.conf", []byte(conf), 0o644)
	}
	configure("PartitionName=a Nodes=head\nPartitionName=b Nodes=head\n")
	_ = machine.StartSlurmctld()
	_ = machine.StartSlurmd()

	_, _ = cluster.Run("sbatch", "--partition=a,b", "--wrap=sleep infinity")
	client := slurm.NewClient(host.Host{Runner: machine})
	jobs, _ := client.Jobs(context.Background())
	fmt.Println(jobs[0].State, jobs[0].Partitions)

	configure("PartitionName=a Nodes=head\n")
	_ = client.Reconfigure(context.Background())
	// Output:
	// job 1 started [head] ""
	// RUNNING [a]
	// job 1 killed [b] "partition removed"
}
