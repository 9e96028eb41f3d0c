package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/muster-hpc/muster/tests/lab"
)

const (
	defaultLab = "demo"
	model      = "hpc"
)

func inLab(run func(context.Context, *lab.Lab, []string) error) func(context.Context, string, []string) error {
	return func(ctx context.Context, name string, args []string) error {
		l, err := lab.Open(name)
		if err != nil {
			return err
		}
		return run(ctx, l, args)
	}
}

func cutFlag(args []string, flag string) ([]string, bool) {
	if len(args) > 0 && args[0] == flag {
		return args[1:], true
	}
	return args, false
}

func build(ctx context.Context, _ string, _ []string) error {
	platform, err := lab.ChosenPlatform()
	if err != nil {
		return err
	}
	return lab.Build(ctx, platform, os.Stderr)
}

// create makes a lab, and keeps it only if setUp succeeds.
func create(ctx context.Context, name string, setUp func(*lab.Lab) error) error {
	platform, err := lab.ChosenPlatform()
	if err != nil {
		return err
	}
	if err := lab.Build(ctx, platform, os.Stderr); err != nil {
		return err
	}
	l, err := lab.Create(ctx, name, platform)
	if err != nil {
		return err
	}
	if err := setUp(l); err != nil {
		return errors.Join(err, l.Down())
	}
	return l.Keep()
}

func up(ctx context.Context, name string, args []string) error {
	args, plain := cutFlag(args, "--plain")
	if len(args) > 0 {
		return fmt.Errorf("cannot understand %q: MUSTER_LAB names the lab", args[0])
	}
	return create(ctx, name, func(l *lab.Lab) error {
		if plain {
			return nil
		}
		return startJuju(ctx, l)
	})
}

func startJuju(ctx context.Context, l *lab.Lab) error {
	fmt.Fprintln(os.Stderr, "lab: starting a Juju controller")
	if err := l.Bootstrap(ctx); err != nil {
		return err
	}
	_, err := l.Juju(ctx, "add-model", model)
	return err
}

func add(ctx context.Context, l *lab.Lab, args []string) error {
	image := lab.Bare
	var traits []lab.Trait
	for ; len(args) > 0 && strings.HasPrefix(args[0], "--"); args = args[1:] {
		switch trait := lab.Trait(args[0][2:]); {
		case args[0] == "--slurm":
			image = lab.Slurm
		case slices.Contains([]lab.Trait{lab.VM, lab.DualStack, lab.Head}, trait):
			traits = append(traits, trait)
		default:
			return fmt.Errorf("cannot understand %s: the flags are --slurm, --vm, --dual-stack and --head", args[0])
		}
	}
	if len(args) == 0 {
		return errors.New("cannot add a machine without its name")
	}
	_, noJuju := l.Machine(lab.ClientMachine)
	for _, name := range args {
		machine, err := l.NewMachine(ctx, name, image, traits...)
		if err != nil {
			return err
		}
		if noJuju != nil {
			fmt.Printf("%s is at %s\n", name, machine.Address)
			continue
		}
		id, err := l.Enlist(ctx, "", machine)
		if err != nil {
			return errors.Join(err, machine.Remove())
		}
		fmt.Printf("%s is Juju's machine %s, at %s\n", name, id, machine.Address)
	}
	return nil
}

func juju(ctx context.Context, l *lab.Lab, args []string) error {
	client, err := l.Machine(lab.ClientMachine)
	if err != nil {
		return err
	}
	args = slices.Clone(args)
	uploads := false
	for i, arg := range args {
		file := strings.TrimPrefix(arg, "--path=")
		if path.Ext(file) != ".charm" {
			continue
		}
		uploads = true
		if _, err := os.Stat(file); err == nil {
			inside := path.Join(lab.Shared, "charms", path.Base(file))
			if err := l.Share(file, inside); err != nil {
				return err
			}
			args[i] = strings.TrimSuffix(arg, file) + inside
		}
	}
	for attempt := 1; ; attempt++ {
		var printed strings.Builder
		cmd := attached(client.Command(ctx, slices.Concat([]string{terminal(), "juju"}, args)...))
		if uploads {
			cmd.Stderr = io.MultiWriter(os.Stderr, &printed)
		}
		err := passOn(cmd.Run())
		if err == nil || attempt == lab.UploadAttempts || !l.RespinAfter(printed.String(), "/root", args) {
			return err
		}
		fmt.Fprintln(os.Stderr, "lab: this Juju sometimes loses an upload; trying again")
	}
}

func runOn(ctx context.Context, l *lab.Lab, args []string) error {
	args, asUser := cutFlag(args, "--user")
	if len(args) < 2 {
		return errors.New("cannot run: name a machine and a program")
	}
	machine, err := l.Machine(args[0])
	if err != nil {
		return err
	}
	prepare := machine.Command
	if asUser {
		prepare = machine.UserCommand
	}
	return passOn(attached(prepare(ctx, append([]string{terminal()}, args[1:]...)...)).Run())
}

func shell(ctx context.Context, l *lab.Lab, args []string) error {
	// script gives the shell a terminal that exists on the machine.
	return runOn(ctx, l, append(args, "SHELL=/bin/bash", "script", "--quiet", "--return", "/dev/null"))
}

func terminal() string { return "TERM=" + os.Getenv("TERM") }

// attached connects a program to this one's terminal, from which it gets Ctrl-C itself.
func attached(cmd *exec.Cmd) *exec.Cmd {
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

func passOn(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return passedOnError{exit}
	}
	return err
}

func share(_ context.Context, l *lab.Lab, args []string) error { return l.Share(args[0], args[1]) }

func powerOff(_ context.Context, l *lab.Lab, args []string) error {
	machine, err := l.Machine(args[0])
	if err != nil {
		return err
	}
	return machine.PowerOff()
}

func boot(ctx context.Context, l *lab.Lab, args []string) error {
	machine, err := l.Machine(args[0])
	if err != nil {
		return err
	}
	return machine.Boot(ctx)
}

func list(context.Context, string, []string) error {
	if os.Geteuid() != 0 {
		return errors.New("cannot list the labs: it needs root, so run it with sudo")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LAB\tMACHINE\tADDRESS\tIMAGE\tPOWER")
	for _, name := range lab.Names() {
		l, err := lab.Open(name)
		if err != nil {
			continue
		}
		machines := l.Machines()
		if len(machines) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\n", name)
		}
		for _, machine := range machines {
			power := "off"
			if machine.Running() {
				power = "on"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, machine.Name, machine.Address, machine.Image, power)
		}
	}
	return table.Flush()
}

func down(_ context.Context, name string, _ []string) error {
	l, err := lab.Open(name)
	if errors.Is(err, lab.ErrNotUp) {
		fmt.Fprintf(os.Stderr, "lab: %s is not up\n", name)
		return nil
	}
	if err != nil {
		return err
	}
	return l.Down()
}
