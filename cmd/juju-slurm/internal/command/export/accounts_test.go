package export

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/internal/report"
)

type cannedAdoption struct {
	report.Adoption
	err error
}

func (c cannedAdoption) Adopt(context.Context) (report.Adoption, error) { return c.Adoption, c.err }

func TestBundleHasTheWholeTreeAndItsEnforcement(t *testing.T) {
	const (
		typed    = "accounts: {a: } # mine\n"
		adopted  = "accounts:\n  a:\n  b:\n"
		enforced = "KillWait=5 accountingstorageenforce = limits\n"
	)
	down := cannedAdoption{err: errors.New("it is down")}
	for _, test := range []struct {
		name          string
		before, after bundle.Options
		answer        cannedAdoption
		note          string
	}{
		{
			name:   "an option that says it all stays as typed",
			before: bundle.Options{"accounts": typed}, after: bundle.Options{"accounts": typed},
			answer: cannedAdoption{Adoption: report.Adoption{Option: typed}},
		},
		{
			name:   "a refused value gives way to the one in force",
			before: bundle.Options{"accounts": "oops"}, after: bundle.Options{"accounts": typed},
			answer: cannedAdoption{Adoption: report.Adoption{Option: typed}}, note: "is not in force",
		},
		{
			name:   "what was made by hand is taken in",
			before: bundle.Options{"accounts": typed}, after: bundle.Options{"accounts": adopted},
			answer: cannedAdoption{Adoption: report.Adoption{Option: adopted, InForce: new(typed), Differs: true, LeftOut: []string{"account c+d"}}},
			note:   "Left out of accounts: account c+d.",
		},
		{
			name:   "a cluster without the option schedules as it did",
			before: bundle.Options{"slurm-conf-parameters": enforced},
			after:  bundle.Options{"accounts": adopted, "slurm-conf-parameters": enforced + "# As before the option accounts was set\nPriorityWeightQOS=0\n"},
			answer: cannedAdoption{Adoption: report.Adoption{Option: adopted, InForce: new(""), Differs: true, SlurmConf: []string{"PriorityWeightQOS=0"}, Warning: "Mind"}},
			note:   "describes the whole database.\nMind.",
		},
		{
			name:   "accounts that cannot be read are still enforced",
			before: bundle.Options{"slurm-conf-parameters": enforced}, after: bundle.Options{"slurm-conf-parameters": enforced},
			answer: down, note: "may refuse every user",
		},
		{
			name:   "and the option stays as typed",
			before: bundle.Options{"accounts": typed, "slurm-conf-parameters": enforced}, after: bundle.Options{"accounts": typed, "slurm-conf-parameters": enforced},
			answer: down, note: "cannot be read: it is down",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := bundle.Bundle{
				Applications: map[string]*bundle.Application{"ctl": {Options: test.before}},
				Relations:    [][2]string{{"acct:slurmctld", "ctl:slurmdbd"}},
			}
			notes, err := carryAccounts(t.Context(), test.answer, &b, "ctl")
			require.NoError(t, err)
			assert.Equal(t, test.after, b.Applications["ctl"].Options)
			assert.Contains(t, strings.Join(notes, "\n"), test.note)
			assert.Equal(t, test.note == "", len(notes) == 0)
		})
	}
}

func TestSecretOfTheDatabaseIsLeftOutAndNamed(t *testing.T) {
	options := bundle.Options{"database": "db.example.org:3306", "database-credentials": "secret:d0ek2jmq0nmc7d3aovfg"}
	notes := leaveOutDatabaseSecrets(&bundle.Bundle{Applications: map[string]*bundle.Application{"acct": {Charm: "./dist/slurmdbd.charm", Options: options}}})
	assert.Equal(t, bundle.Options{"database": "db.example.org:3306"}, options)
	require.Len(t, notes, 1)
	assert.Contains(t, notes[0], "grant it to acct")
}
