package allocations

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/lib/slurm"
)

// month plays slurmctld's rule for GrpTRESMins minute by minute, with a counter that decays and lags.
type month struct {
	*site
	random *rand.Rand
	// used is slurmctld's decayed counter, and uncounted is what it has yet to move there from the running jobs.
	used      float64
	uncounted int64
	spent     int64
	next      time.Time
	writes    int
}

const (
	halfLife   = 7 * 24 * 60
	calcPeriod = 5
)

func (m *month) committed() (sum int64) {
	for _, job := range m.reading.Jobs {
		if job.State == slurm.Running {
			sum += secondsOf(job, cpu) / 60
		}
	}
	return sum
}

func (m *month) submit(number uint32) {
	job := queued(1+m.random.Int64N(300), "None")
	job.Number = number
	job.TRES[cpu] = 1 + m.random.Int64N(8)
	m.reading.Jobs = append(m.reading.Jobs, job)
}

func (m *month) schedule() {
	limit, _ := strconv.ParseInt(m.limitOf("physics"), 10, 64)
	for i := range m.reading.Jobs {
		job := &m.reading.Jobs[i]
		switch {
		case job.State != slurm.Pending:
		case int64(m.used) >= limit || secondsOf(*job, cpu)/60+m.committed()+m.uncounted > limit-int64(m.used):
			job.Reason = heldBack
		default:
			job.State = slurm.Running
		}
	}
}

func (m *month) runOneMinute(minute int) {
	for i := range m.reading.Jobs {
		if job := &m.reading.Jobs[i]; job.State == slurm.Running {
			job.TimeLeft -= time.Minute
			m.spent += job.TRES[cpu]
			m.uncounted += job.TRES[cpu]
		}
	}
	m.reading.Jobs = slices.DeleteFunc(m.reading.Jobs, func(job slurm.Claim) bool {
		return job.State == slurm.Running && (job.TimeLeft == 0 || m.random.IntN(200) == 0)
	})
	if minute%calcPeriod == 0 {
		m.used = m.used*math.Exp2(-float64(calcPeriod)/halfLife) + float64(m.uncounted)
		m.uncounted = 0
	}
	m.Now = m.Now.Add(time.Minute)
}

// pass makes a check if one is due, and a second if the first has changed the limit.
func (m *month) pass(t *testing.T) {
	var jobs []slurm.Job
	for _, job := range m.reading.Jobs {
		jobs = append(jobs, slurm.Job{Number: job.Number, State: job.State, Reason: job.Reason})
	}
	if m.Now.Before(m.next) && !m.Record.WantsCheck(jobs) {
		return
	}
	m.spend("physics", m.spent)
	m.count(Counters{Used: int64(m.used), Running: m.committed() + m.uncounted})
	before := m.limitOf("physics")
	m.next = m.check().Next
	if after := m.limitOf("physics"); after != before {
		m.writes++
		require.Equal(t, after, m.limit(), "a second check changes nothing")
	}
}

func TestDecayNeitherRefundsABudgetNorCausesManyWrites(t *testing.T) {
	const budget = 60_000
	for seed := range uint64(4) {
		// The counter begins with what earlier months have left in it.
		m := &month{site: newSite(), random: rand.New(rand.NewPCG(seed, 0)), used: budget}
		m.allocate("physics", accounttree.Monthly, map[string]int64{cpu: budget})
		for minute := range 10 * 24 * 60 {
			m.pass(t)
			if len(m.reading.Jobs) < 12 && m.random.IntN(50) == 0 {
				m.submit(uint32(minute + 1))
			}
			m.schedule()
			m.runOneMinute(minute)
		}
		// The counter holds at most two budgets, and loses 0.035% of that between two checks.
		const bound = 2*budget*35/100_000 + noise
		assert.LessOrEqual(t, m.spent+m.committed(), int64(budget+bound), "seed %d", seed)
		for _, job := range m.reading.Jobs {
			assert.Greater(t, secondsOf(job, cpu)/60, budget-m.spent, "seed %d: a job that fits still waits", seed)
		}
		assert.Less(t, m.writes, 200, "seed %d: writes in 2,880 checks", seed)
	}
}
