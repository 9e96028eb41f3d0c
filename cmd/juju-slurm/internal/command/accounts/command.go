// Package accounts is `juju slurm accounts`, which shows the tree of accounts, or prints the option for it.
package accounts

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/typed"
)

// Command returns the command.
func Command(call *command.Call) *cobra.Command {
	cmd := &cobra.Command{
		Use: "accounts [ACCOUNT]", Short: "Show accounts with their shares, usage and allocations",
		Long: `
Shows what the accounting database has: each account with its shares, its part
of the cluster, its limits and the hours that it has used this month, what is
left of each allocation, and each QOS. Users are listed if they are few. With
--adopt it prints the controller's option accounts for that database instead.`,
		Example: `
    juju slurm accounts physics
    juju slurm accounts --user alice
    juju slurm accounts --adopt >accounts.yaml`,
	}
	var params cluster.AccountsParams
	cmd.Flags().StringVar(&params.User, "user", "", "Only the accounts of the user with this `name`")
	cmd.Flags().BoolVar(&params.Users, "users", false, "List the users, however many there are")
	cmd.Flags().BoolVar(&params.Adopt, "adopt", false, "Print the option accounts for what the database has")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params.Account = strings.Join(args, "")
		switch {
		case len(args) > 1:
			return command.Usagef("accounts takes at most one account")
		case len(args) == 1 && typed.Trim(params.Account) == "", cmd.Flags().Changed("user") && typed.Trim(params.User) == "":
			return command.Usagef("the name of an account or a user cannot be empty")
		case params.Adopt && (params.Account+params.User != "" || call.Format == view.JSON):
			return command.Usagef("--adopt takes no account or user, and prints YAML")
		}
		connected, err := call.Connect(cmd.Context())
		if err != nil {
			return err
		}
		if params.Adopt {
			return adopt(cmd.Context(), call, connected)
		}
		params.Users = params.Users || call.Format != view.Tabular
		tree, err := connected.Accounts(cmd.Context(), params)
		if err != nil {
			return err
		}
		return call.Show(view.Accounts(call.Stdout, tree, call.Name), tree)
	}
	return cmd
}

func adopt(ctx context.Context, call *command.Call, connected *cluster.Cluster) error {
	adoption, err := connected.Adopt(ctx)
	if err != nil {
		return err
	}
	for _, sentence := range adoption.LeftOut {
		call.Stderr.Say("left out: " + sentence)
	}
	if adoption.Warning != "" {
		call.Stderr.Say(adoption.Warning + ".")
	}
	switch {
	case adoption.Option == "":
		call.Stderr.Say("The database has only what Slurm makes by itself, so the option is empty.")
	case !adoption.Differs && adoption.InForce == nil:
		call.Stderr.Say("The option in force describes the whole database already.")
	case len(adoption.SlurmConf) > 0:
		call.Stderr.Say("With accounts set, Muster enforces limits and weighs shares and priorities. " +
			"To keep these as they are, first add to slurm-conf-parameters: " + strings.Join(adoption.SlurmConf, " "))
	}
	_, err = io.WriteString(call.Stdout, adoption.Option)
	return err
}
