package export

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/internal/report"
)

const (
	accountsOption  = "accounts"
	slurmConfOption = "slurm-conf-parameters"
)

// adopter is the cluster, as far as its accounts go.
type adopter interface {
	Adopt(ctx context.Context) (report.Adoption, error)
}

// carryAccounts makes the option accounts describe the whole database, since the bundle starts with an empty one.
func carryAccounts(ctx context.Context, c adopter, b *bundle.Bundle, controller string) (notes []string, err error) {
	app := b.Applications[controller]
	hasDatabase := func(ends [2]string) bool { return slices.Contains(ends[:], controller+":slurmdbd") }
	if app == nil || !slices.ContainsFunc(b.Relations, hasDatabase) {
		return nil, nil
	}
	adoption, err := c.Adopt(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return withoutDatabase(app, err), nil
	}
	typed, _ := app.Options[accountsOption].(string)
	inForce := adoption.Option
	if adoption.InForce != nil {
		inForce = *adoption.InForce
	}
	if strings.TrimSpace(typed) != strings.TrimSpace(inForce) {
		notes = append(notes, "The value of accounts is not in force, so the bundle has the one that is.")
		setOption(app, accountsOption, inForce)
	}
	if !adoption.Differs {
		return notes, nil
	}
	setOption(app, accountsOption, adoption.Option)
	notes = append(notes, "The database has accounts, users or limits that were made by hand, so the bundle's option accounts describes the whole database.")
	for _, sentence := range adoption.LeftOut {
		notes = append(notes, "Left out of accounts: "+sentence+".")
	}
	if adoption.Warning != "" {
		notes = append(notes, adoption.Warning+".")
	}
	if len(adoption.SlurmConf) > 0 {
		appendLines(app, slurmConfOption, "# As before the option accounts was set\n"+strings.Join(adoption.SlurmConf, "\n")+"\n")
	}
	return notes, nil
}

// withoutDatabase says what a bundle lacks. It leaves enforcement on: the bundle may be a backup that is restored
// together with the database, and a cluster that refuses users is noticed, unlike one that has lost its limits.
func withoutDatabase(app *bundle.Application, cause error) (notes []string) {
	notes = []string{fmt.Sprintf("The bundle lacks any account that was made by hand, since the database cannot be read: %v.", cause)}
	accounts, _ := app.Options[accountsOption].(string)
	slurmConf, _ := app.Options[slurmConfOption].(string)
	siteFiles, _ := app.Options["site-files"].(string)
	if strings.TrimSpace(accounts) == "" && strings.Contains(strings.ToLower(slurmConf+siteFiles), "accountingstorageenforce") {
		notes = append(notes, "With AccountingStorageEnforce, the new cluster may refuse every user until you restore the database or set the option accounts.")
	}
	return notes
}

// leaveOutDatabaseSecrets takes out the id of a secret, which means nothing in another model.
func leaveOutDatabaseSecrets(b *bundle.Bundle) (notes []string) {
	const option = "database-credentials"
	for _, name := range slices.Sorted(maps.Keys(b.Applications)) {
		app := b.Applications[name]
		if cluster.IsMusterCharm(app.Charm) {
			if id, _ := app.Options[option].(string); id != "" {
				delete(app.Options, option)
				notes = append(notes, fmt.Sprintf("The option %s of %s names a secret of this model, and is left out. "+
					"In the new model, add the secret, grant it to %[2]s and set the option.", option, name))
			}
		}
	}
	return notes
}
