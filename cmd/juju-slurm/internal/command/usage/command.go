// Package usage is `juju slurm usage`, which shows who had how much of the cluster, and how much of that they used.
package usage

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/typed"
)

type options struct {
	typedPeriod
	by, accounts, users, partitions []string
	sort                            string
	noEfficiency                    bool
}

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "usage [PERIOD]", Short: "Show CPU, memory and GPU hours, and efficiency",
		Long: `
Hours are what jobs were allocated, as sreport counts them, up to this minute.
Efficiency is the part of that which ended jobs used, or ? where Slurm gathered
nothing. A PERIOD is such as 7d, today, last month, 2026-12, 2026-Q4 or 2026,
and this month by default. A date stands for the start of its day, so --until
leaves that day out, as sreport does. The cluster must have accounting.`,
		Example: `
    juju slurm usage
    juju slurm usage last month --by account,user --format=csv
    juju slurm usage --since 7d --by user --account physics
    juju slurm usage --since 2026-10-01 --until 2026-12-15 --by partition`,
	}
	var o options
	flags := cmd.Flags()
	flags.StringVar(&o.since, "since", "", "The period's start, a `time` such as 7d, 2026-12-01 or '2026-12-01 14:00'")
	flags.StringVar(&o.until, "until", "", "The `time` at which the period ends, if not now")
	flags.StringVar(&o.zone, "timezone", "", "The time `zone`, such as UTC or Europe/Oslo, if not this machine's")
	flags.StringArrayVar(&o.by, "by", nil, "The `rows`: account (default), user, partition, or a list of them")
	flags.StringArrayVar(&o.accounts, "account", nil, "Only these `accounts` and those below them")
	flags.StringArrayVar(&o.users, "user", nil, "Only these `users`")
	flags.StringArrayVar(&o.partitions, "partition", nil, "Only these `partitions`")
	flags.StringVar(&o.sort, "sort", string(view.SortByCPU), "The `order`: cpu, memory, gpu or name")
	flags.BoolVar(&o.noEfficiency, "no-efficiency", false, "Leave efficiency out, which is several times quicker")
	_ = cmd.RegisterFlagCompletionFunc("by", command.Choices(report.UsageGroupings))
	_ = cmd.RegisterFlagCompletionFunc("sort", command.Choices(view.UsageOrders))
	call.OfferCSV(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// An empty value is most likely a script's variable that is not set, and must not pass for "everything".
		for name, values := range map[string][]string{
			"since": {o.since}, "until": {o.until}, "timezone": {o.zone}, "by": o.by, "account": o.accounts, "user": o.users, "partition": o.partitions,
		} {
			if flags.Changed(name) && len(items(values)) == 0 {
				return command.Usagef("--%s is empty", name)
			}
		}
		o.whole = strings.Join(args, " ")
		shown, params, err := o.read(call.Clock.Now())
		if err != nil {
			return command.UsageError{Err: err}
		}
		return run(cmd.Context(), call, shown, params)
	}
	return cmd
}

// read returns how to show the usage, and what to ask for.
func (o options) read(now time.Time) (shown view.Usage, params cluster.UsageParams, err error) {
	period, err := o.resolve(now)
	if err != nil {
		return shown, params, err
	}
	shown = view.Usage{
		Zone: period.since.Location(), Order: view.UsageOrder(strings.ToLower(typed.Trim(o.sort))), Efficiency: !o.noEfficiency,
		Accounts: items(o.accounts), Users: items(o.users), Partitions: items(o.partitions), Hint: period.hint,
	}
	if !slices.Contains(view.UsageOrders, shown.Order) {
		return shown, params, command.Usagef("--sort is %q, not cpu, memory, gpu or name", o.sort)
	}
	by := items(o.by)
	if len(by) == 0 {
		by = []string{string(report.ByAccount)}
	}
	for i, name := range by {
		by[i] = strings.TrimSuffix(strings.ToLower(name), "s")
		grouping := report.UsageGrouping(by[i])
		if !slices.Contains(report.UsageGroupings, grouping) {
			return shown, params, command.Usagef("--by is %q, not account, user or partition", name)
		}
		if !slices.Contains(shown.By, grouping) {
			shown.By = append(shown.By, grouping)
		}
	}
	return shown, cluster.UsageParams{
		Since: period.since, Until: period.until, By: strings.Join(by, ","), Efficiency: shown.Efficiency,
		Accounts: strings.Join(shown.Accounts, ","), Users: strings.Join(shown.Users, ","), Partitions: strings.Join(shown.Partitions, ","),
	}, nil
}

// items splits the values of a flag that may be repeated, at commas and at the ends of lines.
func items(values []string) (all []string) {
	for item := range strings.FieldsFuncSeq(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == '\n' }) {
		if trimmed := typed.Trim(item); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

func run(ctx context.Context, call *command.Call, shown view.Usage, params cluster.UsageParams) error {
	connected, err := call.Connect(ctx)
	if err != nil {
		return err
	}
	shown.Sums, err = connected.Usage(ctx, params, func(reached time.Time) {
		call.Progress.Waiting("Reading the jobs before " + reached.In(shown.Zone).Format("2006-01-02 15:04") + ".")
	})
	if err != nil {
		return err
	}
	call.Progress.Clear()
	if call.Format != view.CSV {
		return call.Show(shown.Lines(call.Stdout), shown.Document())
	}
	for _, note := range shown.Notes() {
		call.Stderr.Say(note)
	}
	return view.WriteCSV(call.Stdout, shown.Records())
}
