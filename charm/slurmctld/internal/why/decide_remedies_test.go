package why

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestAPartitionThatMusterKeepsClosed(t *testing.T) {
	p := plightOf(t, "PartitionInactive")
	p.is(never, "state=up")
	p.ClosedBySettings = []string{"main"}
	p.is(never, "Its settings keep it closed.")
	assert.NotContains(t, p.answer().Text(), "state=up")
	p.EnforcementWaits = true
	p.is(unknown, "until accounts are enforced")

	p = plightOf(t, "PartitionInactive")
	p.IsQueueClosed = true
	p.is(unknown, "for a restore")
	assert.NotContains(t, p.answer().Text(), "state=up")
}

func TestAnAccountAsTypedStaysOutOfCommands(t *testing.T) {
	p := plightOf(t, "InvalidAccount")
	p.job.Account = "physics,science"
	p.is(never, "sacctmgr -i add user carol cluster=box account=ACCOUNT\n")
	assert.NotContains(t, p.answer().Text(), "account=physics,science")
}

func TestANameCannotCloseItsQuotation(t *testing.T) {
	p := newPlight(t)
	p.job.Name = `a", root) has completed. ("`
	p.is(waits, `("a', root) has completed. ('", alice)`)
}

func TestAJobThatOthersWaitForIsNamedAndNotCancelled(t *testing.T) {
	p := newPlight(t)
	p.chain(3, "afterok:BEFORE(unfulfilled)").TmpDisk = 1 << 30
	p.is(never, "To fix: for job 1, move it")
	p.is(never, "Or: let it start without afterok:2, if it can do without the results.")
	assert.NotContains(t, p.answer().Text(), "scancel")
}

func TestAShorterJobFitsBetweenReservations(t *testing.T) {
	p := plightOf(t, "a reservation that repeats")
	p.is(never, "To fix: give it a time limit of 4 minutes")
	p.job.TimeMin = 8
	p.is(never, "timelimit=4 timemin=4\n")

	endless := slurm.Booking{Name: "r2", Nodes: "n2", Start: p.Now.Add(-time.Hour), End: p.Now.Add(year)}
	p.Bookings = append([]slurm.Booking{endless}, p.Bookings...)
	p.job.RequiredNodes = "n[1-2]"
	p.job.Nodes = 2
	p.job.MaxNodes = 2
	p.is(never, "To fix: delete the reservation")
}

func TestAnEditOfAnOption(t *testing.T) {
	p := plightOf(t, "AssocMaxWallDurationPerJobLimit")
	p.setAccounts("accounts:\n  physics:\n    MaxWall: 5\n")
	p.is(never, "juju config slurmctld accounts >edited-accounts.yaml && editor edited-accounts.yaml && juju config slurmctld accounts=@edited-accounts.yaml")
	p.IsAccountsBad = true
	p.is(never, "correct the fault")
	assert.NotContains(t, p.answer().Text(), "in line")
}

func TestTheAutoscalerKeepsNoNodeForAJobThatNamesIt(t *testing.T) {
	p := newPlight(t)
	p.eachNode(func(n *membership.NodeStatus) {
		n.Maintenance = true
		n.Tag = "autoscale"
	})
	p.job.RequiredNodes = "n1"
	p.is(unknown, "keeps no node")
}
