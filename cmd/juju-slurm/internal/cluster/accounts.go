package cluster

import (
	"context"

	"github.com/muster-hpc/muster/internal/report"
)

// AccountsParams are the parameters of accounts.
type AccountsParams struct {
	Account, User string
	Users, Adopt  bool
}

func (p AccountsParams) addTo(values map[string]any) {
	values["account"] = p.Account
	values["user"] = p.User
	values["users"] = p.Users
	values["adopt"] = p.Adopt
}

// Accounts returns the tree of accounts, or the part that params ask for.
func (c *Cluster) Accounts(ctx context.Context, params AccountsParams) (tree report.Accounts, err error) {
	_, err = c.askAccounts(ctx, params, &tree, &tree.Version)
	return tree, err
}

// Adopt returns the option accounts for what the database has.
func (c *Cluster) Adopt(ctx context.Context) (adoption report.Adoption, err error) {
	task, err := c.askAccounts(ctx, AccountsParams{Adopt: true}, &adoption, &adoption.Version)
	adoption.Option = task.Results["option"]
	return adoption, err
}

// askAccounts decodes the action's JSON into document, of which version is a field.
func (c *Cluster) askAccounts(ctx context.Context, params AccountsParams, document any, version *int) (Task, error) {
	controller, _, err := c.Units(ctx)
	if err != nil {
		return Task{}, err
	}
	return c.askForJSON(ctx, controller, "accounts", Params{Accounts: &params}, versioned{document, version, report.AccountsVersion})
}
