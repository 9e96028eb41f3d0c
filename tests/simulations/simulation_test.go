package simulations

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	controllerApp = clustertest.ControllerApp
	stateDir      = "/var/lib/slurm/slurmctld"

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
	// copied holds the controller units whose state is that of a last backup, which the operator has.
	copied map[string]bool
	// untold holds the compute units that Juju cannot tell of the controller that has been promoted.
	untold map[string]bool
	// controllerRemoved is set once its application is removed. The other two say what was there then.
	controllerRemoved, removedAmongNodes bool
	forced                               map[string]bool
	removedAt, toldAt                    map[string]time.Time
	relatedAtRemoval                     map[string]bool
	// holding has the removed units that have got as far as asking Slurm, and unguarded those that were killed before that.
	holding, unguarded map[string]bool
	// withoutRuntime has the runs of jobs that have lost their subordinate already.
	withoutRuntime map[string]bool

	deployed, reservations int
	parameters             string
	apps                   map[string]*application
	removedUnits, admitted []string
	machines, masked       []*clustertest.Machine
	leaking                map[*clustertest.Machine]bool
	lostLedger, severed    bool
	// largeJobs holds the ids of those that ask for largeJobMemory.
	largeJobs map[string]bool

	// What the operator has done and not undone. In paused, false is a partition that was opened again.
	heldJobs, maintenance, paused map[string]bool
	// mayBePaused holds the partitions whose state a fault may have taken back.
	mayBePaused map[string]bool
	// drainedByPlugin holds the nodes that an upgrade or an autoscaler has asked to drain.
	drainedByPlugin map[string]bool
	// resumed holds the nodes on which Slurm may have kept the operator's words.
	resumed map[string]bool
	// ambushes wait for the charms' requests to Slurm, each for its own number of them.
	ambushes                                          []*ambush
	noGoalState, churned, pairHarmed, stateDiskFilled bool
	// firstRelease is Slurm's at the start, and upgradeTo is zero until the operator names another.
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

	// The rest is the checker's. jobs is keyed by the ids that sbatch gave.
	jobs map[string]*followedJob
	records
	// restoreBegan is zero unless a restore is under way.
	restoreBegan time.Time
	backups      []backup
	// ordered is when the operator last drained or resumed each node, and doubted holds those for which a rollback may have undone that.
	ordered map[string]time.Time
	doubted map[string]bool
	// Slurm's saves may have failed between these times.
	savesFailFrom, savesFailUntil time.Time
	// The controller has been sound since soundSince, and its passes have seen all that happened before seenUntil.
	soundSince, seenUntil time.Time
	rollbacks             []rollback
	deadSince             map[string]time.Time
	// silentSince is when the cluster last worked, or a status said that it did not.
	silentSince time.Time
}

// application is what the operator has asked of one.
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
		removedAt: map[string]time.Time{}, toldAt: map[string]time.Time{}, ordered: map[string]time.Time{}, doubted: map[string]bool{},
		holding: map[string]bool{}, unguarded: map[string]bool{}, withoutRuntime: map[string]bool{},
		copied: map[string]bool{}, untold: map[string]bool{}, inReleasedHook: map[string]bool{},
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

func (sim *simulation) seedDice(seed uint64) { sim.dice = rand.New(rand.NewPCG(sim.run.number, seed)) }

func (sim *simulation) roll(sides int) int   { return sim.dice.IntN(sides) }
func (sim *simulation) oneIn(sides int) bool { return sim.roll(sides) == 0 }

func pick[T any](sim *simulation, choices ...T) T { return choices[sim.roll(len(choices))] }

// with calls f with one of the choices, if there are any.
func with[T any](sim *simulation, choices []T, f func(T)) {
	if len(choices) > 0 {
		f(pick(sim, choices...))
	}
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

// check adds, to the promises that every cluster is held to, those about holds and partitions.
func (sim *simulation) check() {
	sim.Check()
	sim.followControl()
	sim.followJobs()
	sim.endRollbacks()
	sim.followRecords()
	sim.checkOnlyCopy()
	if sim.run.Failed() {
		sim.run.Fatalf("%s", sim.run.failure)
	}
	if len(sim.heldJobs) > 0 {
		for _, job := range sim.Slurm.Jobs() {
			if sim.heldJobs[job.ID] && job.State.Stage() != slurm.StageFinished && job.Reason != slurm.ReasonHeldByAdmin {
				sim.run.Fatalf("broken promise: the hold on job %s was lifted", job.ID)
			}
		}
	}
	for name, paused := range sim.paused {
		if state := sim.Partition(name).State; paused && (state == slurm.PartitionUp || state == slurm.PartitionDrain) {
			sim.run.Fatalf("broken promise: partition %s starts jobs again, though an operator stopped it", name)
		}
	}
}

// act runs an action, and reports whether it has succeeded.
func (sim *simulation) act(unit, action string, params values) bool {
	return sim.perform(unit, action, params).Status == jujutest.ActionCompleted
}

func hasEnded(action *jujutest.Action) bool {
	return action.Status != jujutest.ActionPending && action.Status != jujutest.ActionRunning
}

// isIdle reports a unit that would run an action at once.
func (sim *simulation) isIdle(unit string) bool {
	m := sim.Model.Unit(unit).Machine()
	busy := slices.ContainsFunc(sim.allUnits(), func(other *jujutest.Unit) bool { return other.Machine() == m && other.RunningHook() != "" })
	return sim.Model.Unit(unit).Life() == jujutest.Alive && m.IsOn() && !busy
}

// perform runs an action, and returns it however it has ended.
func (sim *simulation) perform(unit, action string, params values) *jujutest.Action {
	sim.note("%s on %s %v", action, unit, params)
	run := sim.Try(unit, action, params)
	if run.Status != jujutest.ActionCompleted {
		sim.run.Logf("         it is %s: %s", run.Status, run.Message)
	}
	return run
}

func appOf(unit string) string { return unit[:strings.IndexByte(unit, '/')] }

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}

// computeApps lists those that are alive or dying.
func (sim *simulation) computeApps() []string {
	return slices.DeleteFunc(sim.Model.Applications(), func(app string) bool { return sim.apps[app] == nil })
}

func (sim *simulation) aliveApps() []string {
	return slices.DeleteFunc(sim.computeApps(), func(app string) bool { return sim.apps[app].removed })
}

func (sim *simulation) related(app string) bool {
	relation := sim.Model.Relation(controllerApp, app)
	return relation != nil && relation.Life() == jujutest.Alive
}

// units lists the compute units that are alive or dying.
func (sim *simulation) units() (names []string) {
	for _, app := range sim.computeApps() {
		for _, unit := range sim.Model.Units(app) {
			names = append(names, unit.Name())
		}
	}
	return names
}

// busyNodes lists those that have a job.
func (sim *simulation) busyNodes() (names []string) {
	for _, node := range sim.Slurm.Nodes() {
		if node.State == slurm.NodeAllocated || node.State == slurm.NodeMixed {
			names = append(names, node.Name)
		}
	}
	return names
}

// someUnits is the choice for a move: at times any compute unit, and more often one that has a job.
func (sim *simulation) someUnits() []string {
	units := sim.units()
	nodes := sim.busyNodes()
	busy := slices.DeleteFunc(slices.Clone(units), func(unit string) bool {
		return !slices.ContainsFunc(nodes, func(node string) bool { return sim.UnitOf(node) == unit })
	})
	return append(units, busy...)
}

func (sim *simulation) partitionNames() (names []string) {
	for _, partition := range sim.Slurm.Partitions() {
		names = append(names, partition.Name)
	}
	return names
}

// machine returns a unit's machine, and has it repaired at the end.
func (sim *simulation) machine(unit string) *clustertest.Machine {
	m := sim.Machine(unit)
	if !slices.Contains(sim.machines, m) {
		sim.machines = append(sim.machines, m)
	}
	return m
}

// runsController reports whether a unit is on the machine of one of the controller's.
func (sim *simulation) runsController(unit string) bool {
	return sim.hostsController(sim.Model.Unit(unit).Machine())
}

func (sim *simulation) hostsController(m *jujutest.Machine) bool {
	return slices.ContainsFunc(sim.Model.Units(controllerApp), func(unit *jujutest.Unit) bool { return unit.Machine() == m })
}
