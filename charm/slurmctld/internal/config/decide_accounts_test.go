package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

func TestWhatIsEnforced(t *testing.T) {
	const all = "associations,limits,qos,safe"
	needs := func(values conffile.Accounts) edit {
		return func(g *given) { g.Accounts = fact.Known(AccountsNeeds{Values: values}) }
	}
	begun := needs(conffile.Accounts{Stage: conffile.EnforcementBegun})
	waits := needs(conffile.Accounts{Stage: conffile.EnforcementWaits})
	safe := needs(conffile.Accounts{Stage: conffile.EnforcementBegun, Safe: true})
	hadBegun := func(g *given) { g.good().Accounts.Stage = conffile.EnforcementBegun }
	moves := func(g *given) { g.good().Accounting = "10.0.0.8" }
	refused := func(g *given) {
		g.Disk.Settings = g.resolve(t).Record
		g.Disk.Settings.Refused = map[state.Option]string{AccountsOption: "no"}
	}
	for _, test := range []struct {
		name  string
		given edits
		want  string
	}{
		{"without the option, nothing", edits{accountingIsOn}, ""},
		{"without the option, the site's own", edits{accountingIsOn, had("AccountingStorageEnforce=limits")}, "limits"},
		{"with it, everything", edits{accountingIsOn, begun}, all},
		{"or what the site says", edits{accountingIsOn, begun, had("AccountingStorageEnforce=qos")}, "qos"},
		{"or nothing, if the site says none", edits{accountingIsOn, begun, had("AccountingStorageEnforce=NONE")}, ""},
		{"the site's own waits for the tree too", edits{accountingIsOn, waits, had("AccountingStorageEnforce=limits,nosteps")}, "nosteps"},
		{"an allocation adds safe", edits{accountingIsOn, safe, had("AccountingStorageEnforce=limits")}, "limits,safe"},
		{"even after a refusal", edits{accountingIsOn, safe, had("AccountingStorageEnforce=limits"), refused}, "limits,safe"},
		{"but no limits that the site has left out", edits{accountingIsOn, safe, had("AccountingStorageEnforce=qos")}, "qos"},
		{"needs that are unknown change nothing", edits{accountingIsOn, hadBegun}, all},
		{"a first database is not enforced", edits{slurmdbdIsRelated, begun}, ""},
		{"nor is one that has never had the cluster", edits{accountingIsOn, hadBegun, begun, moves}, ""},
		{"the same database at a new address is", edits{accountingIsOn, hadBegun, begun, moves, registeredTo("")}, all},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			assert.Equal(t, test.want, g.resolve(t).Values.Globals(g.Self).Get("AccountingStorageEnforce"))
		})
	}
}
