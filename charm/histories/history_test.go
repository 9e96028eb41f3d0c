package histories

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	controllerApp = clustertest.ControllerApp
	stateDir      = "/var/lib/slurm/slurmctld"

	// shortTimers lets a history of some minutes see purges, timeouts and requeues.
	shortTimers = "MinJobAge=10 SlurmdTimeout=120 AuthInfo=cred_expire=10\n"
)

type values = clustertest.Values

var (
	jujuVersions  = []jujutest.Version{jujutest.Juju3, jujutest.Juju4}
	slurmVersions = []slurm.Version{{Major: 23, Minor: 11, Micro: 4}, {Major: 24, Minor: 11}, {Major: 25, Minor: 11}, {Major: 26, Minor: 5}}
)

// history is a cluster, and what has been done to it.
type history struct {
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

	// released is the commit of the charms that the history starts with, or "".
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

func newHistory(r *run, number uint64) *history {
	h := &history{
		run: r, primary: clustertest.Controller, parameters: shortTimers, apps: map[string]*application{},
		leaking: map[*clustertest.Machine]bool{}, largeJobs: map[string]bool{},
		heldJobs: map[string]bool{}, maintenance: map[string]bool{}, paused: map[string]bool{},
		mayBePaused: map[string]bool{}, resumed: map[string]bool{}, relatedAtRemoval: map[string]bool{},
		jobs: map[string]*followedJob{}, forced: map[string]bool{}, drainedByPlugin: map[string]bool{},
		removedAt: map[string]time.Time{}, toldAt: map[string]time.Time{}, ordered: map[string]time.Time{}, doubted: map[string]bool{},
		holding: map[string]bool{}, unguarded: map[string]bool{}, withoutRuntime: map[string]bool{},
		copied: map[string]bool{}, untold: map[string]bool{}, inReleasedHook: map[string]bool{},
	}
	h.seedDice(1)
	h.firstRelease = slurmVersions[number/2%4]
	spec := clustertest.Spec{
		Juju:            jujutest.Options{Juju: jujuVersions[number%2], Seed: h.dice.Uint64(), KeepMachines: h.oneIn(3)},
		Slurm:           slurmtest.Options{Version: h.firstRelease, StrandRequeuedJobs: h.oneIn(3)},
		Controller:      values{"slurm-conf-parameters": shortTimers, "health-check-interval": 60},
		ControllerCharm: h.controllerCharm,
		Compute:         []clustertest.App{h.nextApp(2, "idle")},
	}
	spec.Trace = h.trace
	if playsFamily(number, diskFamily.name) {
		spec.Slurm.JobStateBytes = jobStateBytes
	}
	if h.oneIn(3) {
		spec.Compute = append(spec.Compute, h.anyNextApp())
	}
	r.Logf("Juju %d, Slurm %s, machines kept: %t, requeued jobs strand: %t, %+v",
		spec.Juju.Juju, spec.Slurm.Version, spec.Juju.KeepMachines, spec.Slurm.StrandRequeuedJobs, spec.Compute)
	h.released = h.startFromRelease(&spec)
	h.Cluster = clustertest.New(r, spec)
	h.Fault, h.BeforeFencing = h.springAmbushes, h.beforeFencing
	h.Judge = h.judge
	h.BeforePowerOff = h.beforePowerOff
	h.silentSince = h.Now()
	h.soundSince = h.Now()
	h.watch()
	h.submitJob(time.Hour)
	for range h.roll(3) {
		h.submit()
	}
	if h.released != "" {
		h.refreshFromRelease()
	}
	if h.sharesState() {
		h.becomePair()
	}
	for _, f := range familiesOf(number) {
		h.note("with the moves of %q", f.name)
		if f.begin != nil {
			f.begin(h)
		}
	}
	return h
}

func (h *history) seedDice(seed uint64) { h.dice = rand.New(rand.NewPCG(h.run.number, seed)) }

func (h *history) roll(sides int) int   { return h.dice.IntN(sides) }
func (h *history) oneIn(sides int) bool { return h.roll(sides) == 0 }

func pick[T any](h *history, choices ...T) T { return choices[h.roll(len(choices))] }

// with calls f with one of the choices, if there are any.
func with[T any](h *history, choices []T, f func(T)) {
	if len(choices) > 0 {
		f(pick(h, choices...))
	}
}

func (h *history) note(format string, args ...any) {
	h.notes++
	h.run.Logf("%s "+format, append([]any{h.Now().Format(time.TimeOnly)}, args...)...)
}

// trace logs an operation if asked to, and notes when a unit first looks at the model after its removal.
func (h *history) trace(op jujutest.Operation) {
	if op.Name == "goal-state" && !h.removedAt[op.Unit].IsZero() && h.toldAt[op.Unit].IsZero() {
		h.toldAt[op.Unit] = h.Now()
	}
	if op.Name == "scontrol" && !h.removedAt[op.Unit].IsZero() {
		h.holding[op.Unit] = true
	}
	if h.Cluster != nil && h.run.traced != "" && strings.HasPrefix(op.Unit, h.run.traced) {
		h.run.Logf("%s   %s in %s: %.200s", h.Now().Format(time.TimeOnly), op.Unit, op.Hook, op)
	}
}

// take makes a step's move, and then lets a few hooks or some time go by.
func (h *history) take(s step) {
	h.seedDice(s.seed)
	if h.controllerRemoved {
		s.move = move{make: pick(h, withoutController...)}
	}
	if s.changesModel && len(h.busyNodes()) == 0 {
		h.submit()
	}
	underJob, notes := len(h.busyNodes()) > 0, h.notes
	s.make(h)
	if s.changesModel && underJob && h.notes > notes {
		h.run.reached[jobThroughChange] = true
	}
	for range s.hooks {
		h.Model.Step()
	}
	if s.time > 0 {
		h.Advance(s.time)
		h.noteStandingFeatures()
	}
	h.check()
}

// check adds, to the promises that every cluster is held to, those about holds and partitions.
func (h *history) check() {
	h.Check()
	h.followControl()
	h.followJobs()
	h.endRollbacks()
	h.followRecords()
	h.checkOnlyCopy()
	if h.run.Failed() {
		h.run.Fatalf("%s", h.run.failure)
	}
	if len(h.heldJobs) > 0 {
		for _, job := range h.Slurm.Jobs() {
			if h.heldJobs[job.ID] && job.State.Stage() != slurm.StageFinished && job.Reason != slurm.ReasonHeldByAdmin {
				h.run.Fatalf("broken promise: the hold on job %s was lifted", job.ID)
			}
		}
	}
	for name, paused := range h.paused {
		if state := h.Partition(name).State; paused && (state == slurm.PartitionUp || state == slurm.PartitionDrain) {
			h.run.Fatalf("broken promise: partition %s starts jobs again, though an operator stopped it", name)
		}
	}
}

// act runs an action, and reports whether it has succeeded.
func (h *history) act(unit, action string, params values) bool {
	return h.perform(unit, action, params).Status == jujutest.ActionCompleted
}

func hasEnded(action *jujutest.Action) bool {
	return action.Status != jujutest.ActionPending && action.Status != jujutest.ActionRunning
}

// isIdle reports a unit that would run an action at once.
func (h *history) isIdle(unit string) bool {
	m := h.Model.Unit(unit).Machine()
	busy := slices.ContainsFunc(h.allUnits(), func(other *jujutest.Unit) bool { return other.Machine() == m && other.RunningHook() != "" })
	return h.Model.Unit(unit).Life() == jujutest.Alive && m.IsOn() && !busy
}

// perform runs an action, and returns it however it has ended.
func (h *history) perform(unit, action string, params values) *jujutest.Action {
	h.note("%s on %s %v", action, unit, params)
	run := h.Try(unit, action, params)
	if run.Status != jujutest.ActionCompleted {
		h.run.Logf("         it is %s: %s", run.Status, run.Message)
	}
	return run
}

func appOf(unit string) string { return unit[:strings.IndexByte(unit, '/')] }

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}

// computeApps lists those that are alive or dying.
func (h *history) computeApps() []string {
	return slices.DeleteFunc(h.Model.Applications(), func(app string) bool { return h.apps[app] == nil })
}

func (h *history) aliveApps() []string {
	return slices.DeleteFunc(h.computeApps(), func(app string) bool { return h.apps[app].removed })
}

func (h *history) related(app string) bool {
	relation := h.Model.Relation(controllerApp, app)
	return relation != nil && relation.Life() == jujutest.Alive
}

// units lists the compute units that are alive or dying.
func (h *history) units() (names []string) {
	for _, app := range h.computeApps() {
		for _, unit := range h.Model.Units(app) {
			names = append(names, unit.Name())
		}
	}
	return names
}

// busyNodes lists those that have a job.
func (h *history) busyNodes() (names []string) {
	for _, node := range h.Slurm.Nodes() {
		if node.State == slurm.NodeAllocated || node.State == slurm.NodeMixed {
			names = append(names, node.Name)
		}
	}
	return names
}

// someUnits is the choice for a move: at times any compute unit, and more often one that has a job.
func (h *history) someUnits() []string {
	units, nodes := h.units(), h.busyNodes()
	busy := slices.DeleteFunc(slices.Clone(units), func(unit string) bool {
		return !slices.ContainsFunc(nodes, func(node string) bool { return h.UnitOf(node) == unit })
	})
	return append(units, busy...)
}

func (h *history) partitionNames() (names []string) {
	for _, partition := range h.Slurm.Partitions() {
		names = append(names, partition.Name)
	}
	return names
}

// machine returns a unit's machine, and has it repaired at the end.
func (h *history) machine(unit string) *clustertest.Machine {
	m := h.Machine(unit)
	if !slices.Contains(h.machines, m) {
		h.machines = append(h.machines, m)
	}
	return m
}

// runsController reports whether a unit is on the machine of one of the controller's.
func (h *history) runsController(unit string) bool {
	return h.hostsController(h.Model.Unit(unit).Machine())
}

func (h *history) hostsController(m *jujutest.Machine) bool {
	return slices.ContainsFunc(h.Model.Units(controllerApp), func(unit *jujutest.Unit) bool { return unit.Machine() == m })
}
