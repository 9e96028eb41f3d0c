package why

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/lib/slurm"
)

// heldBackBy gives a job of 1 CPU and 10 minutes that Slurm holds back, under science's allocation of 100 CPU-hours.
func heldBackBy(t *testing.T, left int64) (*plight, *Allocation) {
	p := newPlight(t)
	p.setAccounts("accounts:\n  science:\n    allocation: {cpu-hours: 100, renew: monthly}\n")
	p.job.Reason = "AssocGrpCPUMinutesLimit"
	p.Allocations = []Allocation{{Account: "science", TRES: "cpu", Budget: 6000, Left: left, Free: left}}
	return p, &p.Allocations[0]
}

func TestARaisedAllocationCoversTheDebt(t *testing.T) {
	p, a := heldBackBy(t, 0)
	a.Debt = 50 * 60
	p.is(never, "raise cpu-hours of science to 151 or more")
}

func TestAnAllocationNeedsTheDatabase(t *testing.T) {
	p, a := heldBackBy(t, 600)
	p.is(waits, "That is enough")
	p.Entitlements = fact.Failed[slurm.Entitlements](slurm.ErrDatabaseDown)
	p.is(unknown, "once the database is back")

	*a = Allocation{Account: "science", TRES: "cpu", Budget: 6000, Renews: p.Now.Add(time.Hour)}
	p.is(waits, "starts afresh")
	a.Renews = p.Now.Add(-time.Hour)
	p.is(unknown, "once the database is back")
}

func TestARenewalDoesNotLetAnUntimedJobPastOneThatCannotFit(t *testing.T) {
	p, a := heldBackBy(t, 0)
	p.job.TimeLimit = slurm.NoTimeLimit
	a.Renews = p.Now.Add(time.Hour)
	a.Queued = a.Budget + 1
	p.is(unknown, "only once all of those fit")
	a.Budget = 0
	p.is(never, "The allocation of science is 0 CPU-hours.")
}

func TestAnAllocationIsChargedWholeCores(t *testing.T) {
	p, a := heldBackBy(t, 15)
	p.is(waits, "That is enough")
	assert.Equal(t, 1, p.Offers[0].ThreadsPerCore)
	p.Offers[len(p.Offers)-1].ThreadsPerCore = 2
	p.Offers[0].ThreadsPerCore = 2
	p.is(unknown, "which can come to 20 CPU-minutes.\n    To fix: give it a time limit of 7 minutes")
	a.Left = 20
	a.Free = 20
	p.is(waits, "That is enough")
}

func TestOnlyTheAllocationThatIsShortIsNamed(t *testing.T) {
	p, _ := heldBackBy(t, 600)
	p.setAccounts("accounts:\n  science:\n    allocation: {cpu-hours: 100, renew: monthly}\n    accounts:\n      physics:\n        allocation: {cpu-hours: 1, renew: monthly}\n")
	p.Allocations = append(p.Allocations, Allocation{Account: "physics", TRES: "cpu", Budget: 60, Renews: p.Now.Add(time.Hour)})
	p.is(waits, "physics has 0 CPU-hours left")
	assert.NotContains(t, p.answer().Text(), "That is enough")
}

func TestAFreeQOSMayPassAnAllocation(t *testing.T) {
	p, _ := heldBackBy(t, 5)
	entitled, _ := p.Entitlements.Get()
	entitled.Effects["normal"] = slurm.QOSEffect{UsageFactor: 0, LimitFactor: 1}
	p.is(never, "does not renew")
	p.job.Reason = "Priority"
	p.is(unknown, "UsageFactor of 0")
}
