package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"golang.org/x/sync/errgroup"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/tests/lab"
)

const (
	demoTimeout = 5 * time.Minute
	demoHint    = `
The cluster is up. Try:

    sudo bin/lab juju status
    sudo bin/lab juju slurm status
    sudo bin/lab shell --user head      # sinfo, srun, sbatch and sacct, as an ordinary user

Take it down with: make demo-down
`
)

// tour is the demo under way. After its first failure, each step does nothing.
type tour struct {
	lab  *lab.Lab
	head *lab.Machine
	err  error
}

func demo(ctx context.Context, name string, args []string) error {
	if _, err := lab.Open(name); err == nil {
		return errors.New("cannot start the demo: it is already up; run `make demo-down` first")
	}
	err := create(ctx, name, func(l *lab.Lab) error {
		t := &tour{lab: l}
		t.err = t.prepare(ctx, args[0])
		t.deploy(ctx)
		t.removeUnderJob(ctx)
		return t.err
	})
	if err == nil {
		fmt.Print(demoHint)
	}
	return err
}

func (t *tour) prepare(ctx context.Context, dist string) error {
	for file, dir := range map[string]string{"slurmctld.charm": "dist", "slurmd.charm": "dist", "slurmdbd.charm": "dist", "juju-slurm": "bin"} {
		if err := t.lab.Share(filepath.Join(dist, file), path.Join(lab.Shared, dir, file)); err != nil {
			return err
		}
	}
	if err := startJuju(ctx, t.lab); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "lab: adding four machines")
	var err error
	t.head, err = t.addMachine(ctx, "head")
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, name := range []string{"worker1", "worker2", "worker3"} {
		group.Go(func() error {
			_, err := t.addMachine(ctx, name)
			return err
		})
	}
	return group.Wait()
}

func (t *tour) addMachine(ctx context.Context, name string) (*lab.Machine, error) {
	machine, err := t.lab.NewMachine(ctx, name, lab.Bare)
	if err == nil {
		_, err = t.lab.Enlist(ctx, "", machine)
	}
	return machine, err
}

func (t *tour) deploy(ctx context.Context) {
	t.juju(ctx, "deploy", lab.Shared+"/dist/slurmctld.charm", "slurmctld", "--to", "0", "--config", "slurm-conf-parameters=MinJobAge=10")
	t.juju(ctx, "deploy", lab.Shared+"/dist/slurmd.charm", "slurmd", "-n", "3", "--to", "1,2,3")
	t.juju(ctx, "deploy", lab.Shared+"/dist/slurmdbd.charm", "slurmdbd", "--to", "0", "--config", "database=local")
	t.juju(ctx, "integrate", "slurmctld", "slurmd")
	t.juju(ctx, "integrate", "slurmctld", "slurmdbd")
	t.await(ctx, "Slurm is installed and has three nodes", "slurmd-[0-2]", "sinfo", "--noheader", "--format=%N")
	t.juju(ctx, "run", "slurmd/0", "slurmd/1", "slurmd/2", "node-configured", "--wait=5m")
	t.await(ctx, "they are in service", "3 idle", "sinfo", "--noheader", "--format=%D %t")
	t.await(ctx, "accounting is on", "muster", "sacctmgr", "--noheader", "--parsable2", "list", "cluster", "format=Cluster")
	t.user(ctx, "srun", "-N3", "hostname")
}

func (t *tour) removeUnderJob(ctx context.Context) {
	t.user(ctx, "sbatch", "-w", "slurmd-2", "--time=2", "-o", "demo.out", "--wrap", "sleep 30; echo finished on $SLURMD_NODENAME")
	t.await(ctx, "the job runs", "RUNNING", "squeue", "--noheader", "--format=%T")
	t.juju(ctx, "slurm", "status")
	t.juju(ctx, "slurm", "remove", "slurmd/2", "--no-prompt")
	t.user(ctx, "cat", "demo.out")
	t.user(ctx, "sacct", "--allocations", "--format=JobID,JobName,NodeList,Elapsed,State")
	t.juju(ctx, "slurm", "status")
}

func (t *tour) show(prompt string, args []string) bool {
	if t.err == nil {
		fmt.Printf("\n%s %s\n", prompt, shellquote.Join(args...))
	}
	return t.err == nil
}

func (t *tour) juju(ctx context.Context, args ...string) {
	if !t.show("$ juju", args) {
		return
	}
	if args[0] == "deploy" {
		_, t.err = t.lab.Juju(ctx, args...)
		return
	}
	t.err = juju(ctx, t.lab, args)
}

func (t *tour) user(ctx context.Context, args ...string) {
	if t.show(lab.User+"@head$", args) {
		t.err = passOn(attached(t.head.UserCommand(ctx, args...)).Run())
	}
}

// await runs a program on the head node until it prints want.
func (t *tour) await(ctx context.Context, what, want string, args ...string) {
	if t.err != nil {
		return
	}
	fmt.Fprintf(os.Stderr, "lab: waiting until %s\n", what)
	ctx, cancel := context.WithTimeout(ctx, demoTimeout)
	defer cancel()
	err := lab.Retry(ctx, host.Poll{Interval: time.Second, Timeout: host.Forever}, func() error {
		out, _ := t.head.Run(ctx, args...)
		if strings.TrimSpace(out) != want {
			return fmt.Errorf("%s prints %q", args[0], out)
		}
		return nil
	})
	if err != nil {
		status, _ := t.lab.Juju(context.WithoutCancel(ctx), "status")
		t.err = fmt.Errorf("cannot wait until %s: %w\n%s", what, err, status)
	}
}
