package simulations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// feature is a hard case that a simulation can reach. A run counts how many simulations reach each.
type feature string

const (
	jobThroughChange feature = "a job runs through a change of the model"
	waitingHold      feature = "a hold waits for a job"
	timeoutRanOut    feature = "drain-timeout runs out"
	healthDrain      feature = "a node is drained for its health"
	strandedRetry    feature = "a stranded job is retried"
	rejectedSetting  feature = "a setting is rejected"
	keyRotation      feature = "the key is rotated"
	promotion        feature = "a standby is promoted"
	nameReused       feature = "a new machine takes the name of one that leaves"
	nameCollides     feature = "two machines have one name"
	takeover         feature = "a standby takes over"
	charmRefresh     feature = "a charm is refreshed"
	passKilled       feature = "a pass is killed halfway"
	planFollowed     feature = "a pass does what plan said, and that is something"

	lastControllerLeft     feature = "the last unit that has the state leaves"
	controllerAppRemoved   feature = "the controller's application is removed"
	stateLost              feature = "a controller is promoted without state"
	churnWithDeadNode      feature = "the model keeps changing beside a dead node"
	removalUnderSession    feature = "a unit is removed under a session"
	clusterOutage          feature = "no job can be submitted, started or recorded"
	leavingPrimaryBackedUp feature = "a controller is backed up while it waits"
	diskNearlyFull         feature = "the state's disk is nearly full"
	stateRestored          feature = "the controller's state is restored with force"
	databaseOutage         feature = "the database is down"
	databaseRestored       feature = "the database is restored with force"
	subordinateStops       feature = "a subordinate tears down"
	slurmUpgraded          feature = "Slurm is upgraded"
	scaledUp               feature = "the autoscaler adds a unit"
	scaledDown             feature = "the autoscaler removes a unit"

	accountsEnforced  feature = "accounts are enforced"
	closedUnderJob    feature = "a user, an account or a QOS leaves under a job"
	handMadeReverted  feature = "a change by hand to an owned key is put back"
	groupUnresolved   feature = "a group is empty or cannot be resolved"
	heldByAllocation  feature = "an allocation holds a job back"
	allocationRenewed feature = "a period ends under an allocation"
	accountsPlanned   feature = "a pass changes accounts as plan said"
)

// leastPercent is the share of a run's simulations that must reach each feature.
var leastPercent = map[feature]int{
	jobThroughChange: 90, waitingHold: 2, timeoutRanOut: 2, healthDrain: 2, strandedRetry: 2,
	rejectedSetting: 2, keyRotation: 2, promotion: 2, takeover: 2,
	nameReused: 2, nameCollides: 2, charmRefresh: 2, passKilled: 2, planFollowed: 2,
	lastControllerLeft: 2, controllerAppRemoved: 1, stateLost: 1, churnWithDeadNode: 2, removalUnderSession: 2, clusterOutage: 2,
	diskNearlyFull: 2, stateRestored: 1, databaseOutage: 2, subordinateStops: 2, slurmUpgraded: 2, scaledUp: 1,
}

// rareFeatures must be reached at least once. Too few simulations have accounts for a share to mean much.
var rareFeatures = []feature{accountsEnforced, closedUnderJob, groupUnresolved, heldByAllocation, accountsPlanned}

// noteStandingFeatures records the features that can be seen only while they last.
func (sim *simulation) noteStandingFeatures() {
	for _, node := range sim.busyNodes() {
		if unit := sim.Model.Unit(sim.UnitOf(node)); unit.Life() == jujutest.Dying && unit.RunningHook() != "" {
			sim.run.reached[waitingHold] = true
		}
	}
	if strings.HasPrefix(sim.controllerStatus(), "blocked: slurm-conf-parameters") {
		sim.run.reached[rejectedSetting] = true
	}
}

// noteFeatures records, at the end, the features that the charms' requests and hooks show.
func (sim *simulation) noteFeatures() {
	reached := sim.run.reached
	for _, request := range sim.Changes() {
		if request.Has("reason=muster: health") {
			reached[healthDrain] = true
		}
		if request.Has(" requeue=") || request.Has(" numnodes=") {
			reached[strandedRetry] = true
		}
	}
	reached[charmRefresh] = slices.ContainsFunc(sim.Model.History(), func(run jujutest.HookRun) bool { return run.Name == "upgrade-charm" })
	excused := sim.Excused()
	reached[timeoutRanOut] = excused[clustertest.TimedOut] > 0
	for excuse := range excused {
		reached["a job is excused: "+feature(excuse)] = true
	}
}

// coverage counts the simulations that have reached each feature.
type coverage struct {
	simulations int
	reached     map[feature]int
}

func (c *coverage) add(reached map[feature]bool) {
	c.simulations++
	if c.reached == nil {
		c.reached = map[feature]int{}
	}
	for f, did := range reached {
		if did {
			c.reached[f]++
		}
	}
}

func (c coverage) shortfalls() (shortfalls []string) {
	for _, f := range slices.Sorted(maps.Keys(leastPercent)) {
		if c.reached[f]*100 < leastPercent[f]*c.simulations {
			shortfalls = append(shortfalls, fmt.Sprintf("%s in %d of %d simulations, which is under %d%%", f, c.reached[f], c.simulations, leastPercent[f]))
		}
	}
	for _, f := range rareFeatures {
		if c.reached[f] == 0 {
			shortfalls = append(shortfalls, fmt.Sprintf("%s in no simulation", f))
		}
	}
	return shortfalls
}

func (c coverage) String() string {
	text := fmt.Sprintf("of %d simulations:", c.simulations)
	for _, f := range slices.Sorted(maps.Keys(c.reached)) {
		text += fmt.Sprintf("\n%5.1f%%  %s", float64(c.reached[f])*100/float64(c.simulations), f)
	}
	return text
}

func TestCoverageThatFallsIsReported(t *testing.T) {
	var c coverage
	for i := range 100 {
		reached := map[feature]bool{}
		for f := range leastPercent {
			reached[f] = i < 2
		}
		for _, f := range rareFeatures {
			reached[f] = i < 1 && f != closedUnderJob
		}
		reached[jobThroughChange] = i < 89
		reached[promotion] = i < 1
		c.add(reached)
	}
	assert.Equal(t, []string{
		"a job runs through a change of the model in 89 of 100 simulations, which is under 90%",
		"a standby is promoted in 1 of 100 simulations, which is under 2%",
		"a user, an account or a QOS leaves under a job in no simulation",
	}, c.shortfalls())
}
