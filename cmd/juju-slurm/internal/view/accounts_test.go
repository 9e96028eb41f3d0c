package view

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/report"
)

func TestAccountsAreATreeWithAllocationsAndQOS(t *testing.T) {
	april := time.Date(2027, time.April, 1, 0, 0, 0, 0, time.UTC)
	one := report.Shares{Shares: "1", OfCluster: 0.0001}
	tree := report.Accounts{
		OptionSet: true, Enforce: "safe", UsedSince: april.AddDate(0, -1, 0),
		Accounts: []report.Account{
			{Name: "root", Shares: report.Shares{Shares: "1", OfCluster: 1}, UserCount: 2, Used: &report.AccountHours{CPU: 1200.4, GPU: 1.25}},
			{
				Name: "physics", Parent: "root", Shares: report.Shares{Shares: "50", OfCluster: 0.5}, UserCount: 2, Coordinators: []string{"alice"},
				Keys:        map[string]string{"QOS": "short", "Description": "long"},
				Allocations: []report.AllocationBalance{{TRES: "cpu", Budget: 2000, Spent: 1996, Left: 4, Committed: 0.5, Renews: april}, {TRES: "gres/gpu"}},
				Users: []report.AccountUser{
					{Name: "alice", Shares: one, Default: true, Ownership: report.Leaving},
					{Name: "b\x1bob", Partition: "gpu", Shares: one, Ownership: report.ByHand, Keys: map[string]string{"MaxJobs": "2"}},
				},
			},
		},
		QOS: []report.AccountQOS{{Name: "short", Keys: map[string]string{"MaxWall": "00:30:00"}}},
	}
	assert.Equal(t, `Account          Shares    Part  Users  CPU-hours  GPU-hours  Settings
root                  1  100.0%      2       1200       1.25
 physics             50   50.0%      2          ?          ?  QOS=short coordinators=alice
  - alice             1   <0.1%                               (leaving)
  - b ob on gpu       1   <0.1%                               (by hand) MaxJobs=2 (not the default account)

Allocation  Of         Budget  Spent  Left  Committed  Renews
physics     CPU-hours    2000   1996     4        0.5  2027-04-01
physics     GPU-hours       0      0     0          0  never

QOS    Settings
short  MaxWall=00:30:00

Hours are those used since 2027-03-01, and include the accounts below.`, strings.Join(Accounts(Screen{}, tree, "juju slurm"), "\n"))

	tree.OptionSet = false
	tree.Enforce = ""
	text := strings.Join(Accounts(Screen{}, tree, "juju slurm"), "\n")
	assert.NotContains(t, text, "by hand")
	assert.Contains(t, text, "Slurm enforces no account and no limit now.\nThe option accounts is unset. `juju slurm accounts --adopt`")
}
