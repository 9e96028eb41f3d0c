package simulations

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	controllerApp = clustertest.ControllerApp
	stateDir      = paths.StateSaveLocation

	// shortTimers lets a simulation of some minutes see purges, timeouts and requeues.
	shortTimers = "MinJobAge=10 SlurmdTimeout=120 AuthInfo=cred_expire=10\n"
)

type values = clustertest.Values

var (
	jujuVersions  = []jujutest.Version{jujutest.Juju3, jujutest.Juju4}
	slurmVersions = []slurm.Version{{Major: 23, Minor: 11, Micro: 4}, {Major: 24, Minor: 11}, {Major: 25, Minor: 11}, {Major: 26, Minor: 5}}
)

// simulation is a cluster, and what has been done to it.
type simulation struct {
	*clustertest.Cluster
	run  *run
	dice *rand.Rand
	// notes counts the lines logged, which tells whether a move did anything.
	notes int

	// primary is the controller's unit that has the state, or had it last.
	primary string
	succession
	// copied holds the controller units whose state the operator has in a last backup.
	copied map[string]bool
	// missedPromotion holds the compute units that were not related when a controller was promoted.
	missedPromotion map[string]bool
	// controllerRemoved is set once the controller's application is removed.
	controllerRemoved bool
	// removedAmongNodes is set if there were compute units at that time.
	removedAmongNodes bool
	// relatedAtRemoval holds the compute applications that were related, and had units, at that time.
	relatedAtRemoval map[string]bool

	// forced holds the units that were removed with --force.
	forced map[string]bool
	// removedAt is when each unit was removed, and toldAt when it next read goal-state.
	removedAt, toldAt map[string]time.Time
	// holding holds the removed units that have got as far as asking Slurm.
	holding map[string]bool
	// unguarded holds the removed units whose hook was killed before it asked Slurm.
	unguarded map[string]bool
	// withoutRuntime holds the runs of jobs that have already lost their subordinate.
	withoutRuntime map[string]bool

	deployed, reservations int
	parameters             string
	apps                   map[string]*application
	removedUnits, admitted []string
	machines, masked       []*clustertest.Machine
	leaking                map[*clustertest.Machine]bool
	lostLedger, severed    bool
	// largeJobs holds the ids of the jobs that ask for largeJobMemory.
	largeJobs map[string]bool

	// What the operator has done and not undone. In paused, false is a partition that was opened again.
	heldJobs, maintenance, paused map[string]bool
	// mayBePaused holds the partitions whose state a fault may have rolled back.
	mayBePaused map[string]bool
	// drainedByPlugin holds the nodes that an upgrade or an autoscaler has asked to drain.
	drainedByPlugin map[string]bool
	// resumed holds the resumed nodes, on which Slurm may have kept the operator's reason.
	resumed map[string]bool
	// ambushes holds the faults and moves that wait for the charms' requests to Slurm.
	ambushes                                          []*ambush
	noGoalState, churned, pairHarmed, stateDiskFilled bool
	// firstRelease is Slurm's release at the start. upgradeTo is zero until the operator begins an upgrade.
	firstRelease, upgradeTo slurm.Version
	upgraded                bool

	// released is the commit of the charms that the simulation starts with, or "".
	released string
	// unrefreshed lists the applications that still have a released charm.
	unrefreshed []string
	// inReleasedHook holds the compute units that are in a hook of that charm, which no refresh can reach.
	inReleasedHook map[string]bool
	// clients lists the login and REST applications that have not been removed.
	clients  []string
	sessions []*session
	lastPID  int

	// The other fields are the checker's.
	// jobs is keyed by the ids that sbatch gave.
	jobs map[string]*followedJob
	records
	// site is nil unless the simulation has accounts.
	site *site
	// restoreBegan is zero unless a restore is under way.
	restoreBegan time.Time
	backups      []backup
	// ordered is when the operator last drained or resumed each node.
	ordered map[string]time.Time
	// mayBeDrained holds the nodes whose drain or resume a rollback may have undone.
	mayBeDrained map[string]bool
	// Slurm's saves may have failed between these times.
	savesFailFrom, savesFailUntil time.Time
	// The controller has been sound since soundSince, and its passes have seen all that happened before seenUntil.
	soundSince, seenUntil time.Time
	rollbacks             []rollback
	deadSince             map[string]time.Time
	// silentSince is when the cluster last worked, or a status said that it did not.
	silentSince time.Time
}

// application is what the operator has asked of a compute application.
type application struct {
	removed, mistyped, scaled bool
	nodeState                 string
	// drainTimeout is zero if there is none.
	drainTimeout time.Duration
}

func newSimulation(r *run, number uint64) *simulation {
	sim := &simulation{
		run: r, primary: clustertest.Controller, parameters: shortTimers, apps: map[string]*application{},
		leaking: map[*clustertest.Machine]bool{}, largeJobs: map[string]bool{},
		heldJobs: map[string]bool{}, maintenance: map[string]bool{}, paused: map[string]bool{},
		mayBePaused: map[string]bool{}, resumed: map[string]bool{}, relatedAtRemoval: map[string]bool{},
		jobs: map[string]*followedJob{}, forced: map[string]bool{}, drainedByPlugin: map[string]bool{},
		removedAt: map[string]time.Time{}, toldAt: map[string]time.Time{}, ordered: map[string]time.Time{}, mayBeDrained: map[string]bool{},
		holding: map[string]bool{}, unguarded: map[string]bool{}, withoutRuntime: map[string]bool{},
		copied: map[string]bool{}, missedPromotion: map[string]bool{}, inReleasedHook: map[string]bool{},
	}
	sim.seedDice(1)
	sim.firstRelease = slurmVersions[number/2%4]
	spec := clustertest.Spec{
		Juju:            jujutest.Options{Juju: jujuVersions[number%2], Seed: sim.dice.Uint64(), KeepMachines: sim.oneIn(3)},
		Slurm:           slurmtest.Options{Version: sim.firstRelease, StrandRequeuedJobs: sim.oneIn(3)},
		Controller:      values{"slurm-conf-parameters": shortTimers, "health-check-interval": 60},
		ControllerCharm: sim.controllerCharm,
		Compute:         []clustertest.App{sim.nextApp(2, "idle")},
	}
	spec.Trace = sim.trace
	if playsFamily(number, diskFamily.name) {
		spec.Slurm.JobStateBytes = jobStateBytes
	}
	if playsFamily(number, accountsName) {
		spec.Juju.Start = newYear.Add(-pick(sim, 8*time.Minute, 20*time.Minute, 48*time.Hour))
	}
	if sim.oneIn(3) {
		spec.Compute = append(spec.Compute, sim.anyNextApp())
	}
	r.Logf("Juju %d, Slurm %s, machines kept: %t, requeued jobs strand: %t, %+v",
		spec.Juju.Juju, spec.Slurm.Version, spec.Juju.KeepMachines, spec.Slurm.StrandRequeuedJobs, spec.Compute)
	sim.released = sim.startFromRelease(&spec)
	sim.Cluster = clustertest.New(r, spec)
	sim.Fault = sim.springAmbushes
	sim.BeforeFencing = sim.beforeFencing
	sim.Judge = sim.judge
	sim.BeforePowerOff = sim.beforePowerOff
	sim.silentSince = sim.Now()
	sim.soundSince = sim.Now()
	sim.watch()
	sim.submitJob(time.Hour)
	for range sim.roll(3) {
		sim.submit()
	}
	if sim.released != "" {
		sim.refreshFromRelease()
	}
	if sim.sharesState() {
		sim.becomePair()
	}
	for _, f := range familiesOf(number) {
		sim.note("with the moves of %q", f.name)
		if f.begin != nil {
			f.begin(sim)
		}
	}
	return sim
}

func (sim *simulation) note(format string, args ...any) {
	sim.notes++
	sim.run.Logf("%s "+format, append([]any{sim.Now().Format(time.TimeOnly)}, args...)...)
}

// trace logs an operation if asked to, and notes when a unit first looks at the model after its removal.
func (sim *simulation) trace(op jujutest.Operation) {
	if op.Name == "goal-state" && !sim.removedAt[op.Unit].IsZero() && sim.toldAt[op.Unit].IsZero() {
		sim.toldAt[op.Unit] = sim.Now()
	}
	if op.Name == "scontrol" && !sim.removedAt[op.Unit].IsZero() {
		sim.holding[op.Unit] = true
	}
	if sim.Cluster != nil && sim.run.traced != "" && strings.HasPrefix(op.Unit, sim.run.traced) {
		sim.run.Logf("%s   %s in %s: %.200s", sim.Now().Format(time.TimeOnly), op.Unit, op.Hook, op)
	}
}

// take makes a step's move, and then lets a few hooks or some time go by.
func (sim *simulation) take(s step) {
	sim.seedDice(s.seed)
	if sim.controllerRemoved {
		s.move = move{make: pick(sim, withoutController...)}
	}
	if s.changesModel && len(sim.busyNodes()) == 0 {
		sim.submit()
	}
	underJob := len(sim.busyNodes()) > 0
	notes := sim.notes
	s.make(sim)
	if s.changesModel && underJob && sim.notes > notes {
		sim.run.reached[jobThroughChange] = true
	}
	for range s.hooks {
		sim.Model.Step()
	}
	if s.time > 0 {
		sim.Advance(s.time)
		sim.noteStandingFeatures()
	}
	sim.check()
}

// machine returns a unit's machine, and notes it for repair when the faults stop.
func (sim *simulation) machine(unit string) *clustertest.Machine {
	m := sim.Machine(unit)
	if !slices.Contains(sim.machines, m) {
		sim.machines = append(sim.machines, m)
	}
	return m
}
