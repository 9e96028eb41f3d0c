// Command lab runs a real Juju controller and real systemd machines on this host. It needs root.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/muster-hpc/muster/tests/lab"
)

const many = 1 << 20

const usageNotes = `
The flags of add: --slurm has Slurm installed, --vm is a virtual machine, --dual-stack has IPv6 and a
second network, and --head has the newer Slurm in a mixed lab.

MUSTER_LAB names the lab (default %q); several can run side by side.
MUSTER_LAB_JUJU (4, 3.6) and MUSTER_LAB_SLURM (stable, next, mixed, or a folder of .deb files)
choose what build, up and demo use.
`

type command struct {
	name, operands, help string
	least, most          int
	run                  func(ctx context.Context, name string, args []string) error
}

func commands() []command {
	return []command{
		{"build", "", "make the images and Juju, unless they are cached", 0, 0, build},
		{"up", "[--plain]", "start a lab with a controller and the model hpc; --plain leaves Juju out", 0, 1, up},
		{"add", "[FLAG...] MACHINE...", "boot machines and add them to the current model", 1, many, inLab(add)},
		{"juju", "ARG...", "run the juju client; a .charm file of this host is copied in", 0, many, inLab(juju)},
		{"run", "[--user] MACHINE PROGRAM ARG...", "run a program as root, or as " + lab.User, 2, many, inLab(runOn)},
		{"shell", "[--user] MACHINE", "open a shell", 1, 2, inLab(shell)},
		{"share", "FILE PATH", "copy a file to a path under /shared; /shared/bin is on the PATH", 2, 2, inLab(share)},
		{"poweroff", "MACHINE", "cut a machine's power", 1, 1, inLab(powerOff)},
		{"boot", "MACHINE", "start it again, with its disk", 1, 1, inLab(boot)},
		{"list", "", "show every lab's machines", 0, 0, list},
		{"down", "", "delete the lab and its machines", 0, 0, down},
		{"demo", "DIR", "bring up a Slurm cluster from the charms in DIR, run jobs and remove a unit", 1, 1, demo},
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := dispatch(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

// passedOnError is the failure of a program that has already explained itself.
type passedOnError struct{ *exec.ExitError }

func dispatch(ctx context.Context, args []string) int {
	for _, c := range commands() {
		if len(args) == 0 || args[0] != c.name {
			continue
		}
		if n := len(args) - 1; n < c.least || n > c.most {
			fmt.Fprintf(os.Stderr, "usage: lab %s %s\n", c.name, c.operands)
			return 2
		}
		err := c.run(ctx, cmp.Or(os.Getenv("MUSTER_LAB"), defaultLab), args[1:])
		if exit, ok := errors.AsType[passedOnError](err); ok {
			return exit.ExitCode()
		}
		switch {
		case err == nil:
			return 0
		case ctx.Err() != nil:
			fmt.Fprintln(os.Stderr, "lab: interrupted")
		default:
			fmt.Fprintln(os.Stderr, "lab:", err)
		}
		return 1
	}
	table := tabwriter.NewWriter(os.Stderr, 0, 0, 2, ' ', 0)
	for _, c := range commands() {
		fmt.Fprintf(table, "lab %s %s\t%s\n", c.name, c.operands, c.help)
	}
	table.Flush()
	fmt.Fprintf(os.Stderr, usageNotes, defaultLab)
	return 2
}
