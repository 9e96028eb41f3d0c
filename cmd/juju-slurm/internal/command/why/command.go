// Package why is `juju slurm why`, which explains one job.
package why

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/engine"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "why JOB", Short: "Say what a job waits for, or how it ended",
		Long: `
Says what a queued job waits for, its place in the queue and its expected start.
It says "never" if the job cannot start until someone acts, and names the
action. For a running job it says where and until when, and for one that has
ended, how. JOB is such as 41, 41_3, 41_[1-5] or 41+1; an array is summed up.`,
		Example: `
    juju slurm why 41
    juju slurm why 57_3 --format json`,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Usagef("name a job, such as 41")
		}
		job, err := slurm.ParseJobRef(strings.Join(args, " "))
		if err != nil {
			return command.UsageError{Err: err}
		}
		connected, err := call.Connect(cmd.Context())
		if err != nil {
			return err
		}
		answer, err := connected.Why(cmd.Context(), job.String())
		if err != nil {
			return err
		}
		// The root command has defined the flag.
		if model, _ := cmd.Flags().GetString("model"); model != "" {
			nameModel(answer, model)
		}
		return call.Show(view.Why(call.Stdout, answer, connected.Now()), answer)
	}
	return cmd
}

// nameModel adds -m to the remedies' juju commands, which would otherwise change the current model.
func nameModel(answer report.Why, model string) {
	for _, part := range answer.Parts {
		for _, obstacle := range part.Obstacles {
			for _, remedy := range obstacle.Remedies {
				for i, line := range remedy.Commands {
					remedy.Commands[i] = inModel(line, model)
				}
			}
		}
	}
}

func inModel(line, model string) string {
	if !strings.HasPrefix(line, "juju ") {
		return line
	}
	commands := strings.Split(line, " && ")
	for i, each := range commands {
		if rest, isJuju := strings.CutPrefix(each, "juju "); isJuju {
			verb, args, _ := strings.Cut(rest, " ")
			commands[i] = "juju " + verb + " -m " + engine.Quote(model) + " " + args
		}
	}
	return strings.Join(commands, " && ")
}
