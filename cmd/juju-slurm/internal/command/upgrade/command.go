// Package upgrade is `juju slurm upgrade`, which takes a cluster to a later release of Slurm.
package upgrade

import (
	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine/rolling"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "upgrade", Short: "Take the cluster to a later release of Slurm",
		Long: `
Shows the release that each unit has and would get, checks the jump, the disks
and the settings, and asks. It then backs up and upgrades slurmdbd and the
controllers, then the nodes a few at a time, then the login and REST nodes.
First set package-source, on each application, to where the release is.

Run it again to continue an upgrade that has stopped. Until the first node
has begun, --abort puts back the old packages with the backups.`,
		Example: `
    juju slurm upgrade --dry-run
    juju slurm upgrade --to 26.05 --max-unavailable 25%
    juju slurm upgrade --abort`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return command.Usagef("an upgrade is of the whole cluster, and --to names its release")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	var options command.ChangeOptions
	options.Define(flags)
	options.DefineAbort(flags)
	flags.Lookup("abort").Usage = "Put back the old packages, with the backups"
	var req request
	to := flags.String("to", "", "The `release`; by default, the latest on offer")
	limit := flags.String("max-unavailable", "10%", "How many nodes it may drain at once: `N|N%`")
	force := flags.Bool("force", false, "With --abort, go back although that loses jobs")
	flags.BoolVar(&req.underJobs, "under-jobs", false, "Do not wait for a node's jobs; a step may then fail")
	flags.DurationVar(&req.nodeTimeout, "node-timeout", rolling.DefaultNodeTimeout, "How long a node may take for its packages and checks")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		release, badRelease := slurm.ParseVersion(*to)
		req.maxUnavailable, err = command.ParseMaxUnavailable(*limit)
		switch {
		case err != nil:
			return err
		case flags.Changed("to") && badRelease != nil:
			return command.Usagef("--to is %.40q, not a release such as 26.05", *to)
		case *force && !options.Abort:
			return command.Usagef("--force goes only with --abort")
		case req.nodeTimeout <= 0:
			return command.Usagef("--node-timeout must be more than zero")
		case flags.Changed("to"):
			req.release = release.Release()
		}
		for _, name := range []string{"to", "max-unavailable", "under-jobs", "node-timeout"} {
			if flags.Changed(name) {
				req.flags = append(req.flags, "--"+name+"="+flags.Lookup(name).Value.String())
			}
		}
		return call.Change(cmd.Context(), options, func(session engine.Session) (engine.Result, error) {
			if options.Abort {
				return abort(cmd.Context(), session, *force)
			}
			return run(cmd.Context(), session, req)
		})
	}
	return cmd
}
