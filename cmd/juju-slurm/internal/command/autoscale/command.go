// Package autoscale is `juju slurm autoscale`, which runs an autoscaler on the terminal.
package autoscale

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/autoscaler"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

var machineID = regexp.MustCompile(`^\d+(/[a-z]+/\d+)?$`)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "autoscale APPLICATION", Short: "Add and remove compute units as the queue needs them",
		Long: `
Adds units for the jobs that more nodes would start, and safely removes those
that have been idle for a while. It runs until it is stopped, and prints each
decision with its reason. It can be stopped and started at any moment.

From its first run until --off, the application's partitions accept the jobs
that --max nodes could run, even while there is no node.`,
		Example: `
    juju slurm autoscale compute --min 0 --max 20 --idle-for 10m
    juju slurm autoscale compute --max 4 --to 3,4,7-8 --once
    juju slurm autoscale compute --off`,
		ValidArgsFunction: call.CompleteTargets,
	}
	flags := cmd.Flags()
	var spec autoscaler.Spec
	flags.IntVar(&spec.Min, "min", 0, "Keep at least `N` nodes")
	flags.IntVar(&spec.Max, "max", 0, "Never have more than `N` units")
	flags.DurationVar(&spec.IdleFor, "idle-for", 10*time.Minute, "Remove a node that has been idle this long")
	flags.DurationVar(&spec.Interval, "interval", 30*time.Second, "The time between two looks at the queue")
	flags.DurationVar(&spec.StartTimeout, "start-timeout", 30*time.Minute, "Give up on a unit that takes this long")
	flags.BoolVar(&spec.Once, "once", false, "Look once, act, and exit")
	pool := flags.StringSlice("to", nil, "Use only these existing `machines`")
	flags.BoolVar(&spec.DryRun, "dry-run", false, "Look once, and change nothing")
	off := flags.Bool("off", false, "Stop accepting jobs for nodes that do not exist")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		spec.Pool, err = parsePool(*pool)
		switch {
		case len(args) != 1:
			return command.Usagef("name one compute application")
		case *off:
		case err != nil || flags.Changed("to") && len(spec.Pool) == 0:
			return command.Usagef("--to takes the ids of machines, such as 3,4,7-8")
		case spec.Max < 1 || spec.Max > report.MaxScale:
			return command.Usagef("give --max, from 1 to %d", report.MaxScale)
		case spec.Min < 0 || spec.Min > spec.Max:
			return command.Usagef("--min must be from 0 to --max")
		case spec.IdleFor < 0 || spec.Interval < time.Second || spec.StartTimeout <= 0:
			return command.Usagef("--idle-for must not be negative, --interval must be at least 1s, and --start-timeout more than zero")
		}
		spec.Application = args[0]
		// The decisions are the command's output.
		call.Progress.Screen = call.Stdout
		ctx := cmd.Context()
		return call.Change(ctx, command.ChangeOptions{}, func(session engine.Session) (engine.Result, error) {
			if *off {
				return nil, autoscaler.New(session.Cluster, spec, session.Preview.Say).TurnOff(ctx)
			}
			return nil, autoscaler.New(session.Cluster, spec, call.Progress.Event).Run(ctx)
		})
	}
	return cmd
}

func parsePool(items []string) (machines []string, err error) {
	for item := range strings.FieldsSeq(strings.ToLower(strings.Join(items, " "))) {
		if !machineID.MatchString(item) {
			item = "[" + item + "]"
		}
		ids, err := hostlist.Expand(item)
		if err != nil || len(machines)+len(ids) > report.MaxScale {
			return nil, errors.Join(err, errors.New("not a list of machines"))
		}
		machines = append(machines, ids...)
	}
	slices.SortFunc(machines, hostlist.Compare)
	return slices.Compact(machines), nil
}
