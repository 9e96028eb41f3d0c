// Package completion is `juju slurm completion`, which prints a shell's completion script.
package completion

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	return &cobra.Command{
		Use: "completion SHELL", Short: "Print a script that completes juju-slurm in a shell",
		Long: `
SHELL is bash, zsh or fish. The script completes commands, options, and the
model's compute applications and units. It serves the plugin's own name,
juju-slurm, since the juju client does not hand completion on to its plugins.`,
		Example: `
    source <(juju-slurm completion bash)
    juju-slurm completion fish >~/.config/fish/completions/juju-slurm.fish`,
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch strings.ToLower(strings.Join(args, " ")) {
			case "bash":
				return cmd.Root().GenBashCompletionV2(call.Stdout, true)
			case "zsh":
				return cmd.Root().GenZshCompletion(call.Stdout)
			case "fish":
				return cmd.Root().GenFishCompletion(call.Stdout, true)
			}
			return command.Usagef("name one shell: bash, zsh or fish")
		},
	}
}
