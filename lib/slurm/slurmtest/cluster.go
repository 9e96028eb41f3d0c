package slurmtest

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Options shape a cluster. The zero value is Slurm 24.11.5.
type Options struct {
	Version slurm.Version
	// StrandRequeuedJobs adds a fault that sites report: a job that lost a node stays in BadConstraints,
	// whatever nodes there are, until its node count is stated again.
	StrandRequeuedJobs bool
	// JobStateBytes is the least size of job_state, which also grows by [BytesPerJob].
	JobStateBytes int
}

// Cluster is slurmctld's state, and the machines that it may reach.
type Cluster struct {
	clock host.Clock
	// options has the version of the slurmctld in control, and firstVersion the one that was given.
	options      Options
	firstVersion slurm.Version
	// now trails the clock until the cluster is next used. next is when something is due, or zero.
	now, next time.Time

	machines map[string]*Machine // by address
	// controller is nil while slurmctld is down. config is the last that it loaded.
	controller *Machine
	config     *config
	keys       keySet
	started    time.Time
	// startedInBoot counts the boots of the controller's machine before that start.
	startedInBoot int
	// reconfigured is set if slurmctld last started by a reconfigure.
	reconfigured bool
	// standbys holds the controllers that stand by. beat is when the heartbeat is next written.
	standbys []*standby
	beat     time.Time
	saves    saves
	// stalled is set while slurmctld launches no job, because it has refused a reconfigure.
	stalled bool

	nodes        []*node
	nodeByName   map[string]*node
	partitions   []*partition
	jobs         []*job
	nextID       uint32
	reservations []*reservation
	// retryAt is when slurmctld looks again at the jobs that it has given up on.
	retryAt           time.Time
	accountingBacklog int

	// cache is slurmctld's copy of the database's tables. cacheIsDue is set until it has read them since its start.
	database   *Database
	cache      tables
	cacheIsDue bool
	// used holds the CPU minutes of each association, by its id. They decay.
	used                map[int]float64
	chargeAt, decayedAt time.Time
	unsent              []run

	// These outlive any loss of state. lastLoss is why slurmctld last started from a stale job_state.
	givenIDs    map[uint32]bool
	highestID   uint32
	submissions int64
	lastLoss    Cause

	lastParsed    *config
	keySets       map[string]keySet
	onEvent       func(Event)
	beforeCommand func(*Machine, host.Command) Fault
	// emitting is set while a test is told of an event. What it reads then must not move the cluster on.
	emitting bool
}

// New returns a cluster with no machines.
func New(clock host.Clock, options Options) *Cluster {
	options.Version = cmp.Or(options.Version, slurm.Version{Major: 24, Minor: 11, Micro: 5})
	c := &Cluster{
		clock: clock, options: options, firstVersion: options.Version, now: clock.Now(),
		machines: map[string]*Machine{}, nodeByName: map[string]*node{}, keySets: map[string]keySet{}, givenIDs: map[uint32]bool{},
		cache: newTables(), used: map[int]float64{},
	}
	c.database = &Database{cluster: c, tables: c.cache}
	return c
}

// Fault is what goes wrong with one request to slurmctld. Either fault takes some seconds of the clock.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Unreachable fails a request before it has any effect.
	Unreachable
	// LostReply lets a request take effect, and then times it out.
	LostReply
)

// BeforeCommand has f called before each request that a machine makes of slurmctld, in place of any
// earlier f. To stage a race, f may change the cluster.
func (c *Cluster) BeforeCommand(f func(*Machine, host.Command) Fault) { c.beforeCommand = f }

// Run runs a program for the test, as root, and returns its standard output. It meets no fault and
// takes no time. An exit code other than zero gives a [host.ExitError].
func (c *Cluster) Run(name string, args ...string) (string, error) {
	runner := host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		c.CatchUp()
		call, err := newCall(cmd, c.controller)
		switch {
		case err != nil:
			return host.Output{}, err
		case call.asksDatabase() && c.database.isReached():
			return c.serveDatabase(call), nil
		case call.asksDatabase(), !c.up():
			return call.unanswered(noContact), nil
		}
		return c.serve(call), nil
	})
	out, err := host.Host{Runner: runner}.Run(context.Background(), host.Command{Name: name, Args: args})
	return string(out), err
}

// CatchUp simulates the time since the cluster was last used, as every other method does first.
// Call it before you change a machine's disk, so that earlier saves meet the disk as it was.
func (c *Cluster) CatchUp() {
	if c.emitting {
		return
	}
	now := c.clock.Now()
	for !c.next.IsZero() && !c.next.After(now) {
		c.now = c.next
		c.evolve()
	}
	c.now = now
}

// change applies f at the present time, and then lets slurmctld react.
func (c *Cluster) change(f func()) {
	c.CatchUp()
	f()
	c.evolve()
}

// evolve does all that slurmctld would do now.
func (c *Cluster) evolve() {
	c.next = time.Time{}
	c.failOver()
	if !c.up() {
		return
	}
	for _, n := range c.nodes {
		c.watch(n)
	}
	for _, j := range c.jobs {
		c.progress(j)
	}
	c.purge()
	c.expireReservations()
	c.account()
	c.schedule()
	c.sendRuns()
	c.saveIfDue()
}

// due reports whether a time has come, and otherwise makes sure that the cluster evolves when it does.
func (c *Cluster) due(at time.Time) bool {
	if !at.After(c.now) {
		return true
	}
	if c.next.IsZero() || at.Before(c.next) {
		c.next = at
	}
	return false
}

func (c *Cluster) since(major, minor int) bool {
	return c.options.Version.CompareRelease(slurm.Version{Major: major, Minor: minor}) >= 0
}
