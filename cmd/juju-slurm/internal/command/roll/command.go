// Package roll is `juju slurm roll`, which reboots nodes or runs a command on them, a few at a time.
package roll

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "roll TARGET...", Short: "Reboot nodes or run a command on them, a few at a time",
		Long: `
Drains some nodes, waits for their jobs, does the work, waits until they pass
their checks, and returns them to service; then the next. Nodes that are
already out of service count against --max-unavailable. An operator's drain
stays. The first failure stops the roll, and leaves that node drained.
A TARGET is a unit, a node, a hostlist or an application.

Run the same command again to continue a roll that has stopped. A node on which
the work has succeeded does not get it twice.`,
		Example: `
    juju slurm roll compute --max-unavailable 10% --reboot
    juju slurm roll 'r1n[01-40]' --max-unavailable 1 --exec 'apt-get -y upgrade'
    juju slurm roll compute --abort`,
		ValidArgsFunction: call.CompleteTargets,
	}
	flags := cmd.Flags()
	var options command.ChangeOptions
	options.Define(flags)
	options.DefineAbort(flags)
	var req request
	limit := flags.String("max-unavailable", "", "How many nodes may be out of service at once: `N|N%`")
	rebooting := flags.Bool("reboot", false, "Reboot each machine")
	script := flags.String("exec", "", "Run a `command` with bash, as root, on each machine")
	flags.DurationVar(&req.nodeTimeout, "node-timeout", rolling.DefaultNodeTimeout, "How long a node may take for its work and its checks")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx := cmd.Context()
		if len(args) == 0 {
			return command.Usagef("name the application or the nodes to roll")
		}
		if options.Abort {
			return call.Change(ctx, options, func(session engine.Session) (engine.Result, error) { return abort(ctx, session, args) })
		}
		req.targets = args
		req.maxUnavailable, err = command.ParseMaxUnavailable(*limit)
		switch {
		case err != nil:
			return err
		case *rebooting == flags.Changed("exec"):
			return command.Usagef("give either --reboot or --exec")
		case !*rebooting && strings.TrimSpace(*script) == "":
			return command.Usagef("--exec has no command")
		case req.nodeTimeout <= 0:
			return command.Usagef("--node-timeout must be more than zero")
		case *rebooting:
			req.work = reboot{}
		default:
			req.work = shellCommand(*script)
		}
		return call.Change(ctx, options, func(session engine.Session) (engine.Result, error) { return roll(ctx, session, req) })
	}
	return cmd
}
