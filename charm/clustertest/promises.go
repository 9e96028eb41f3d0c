package clustertest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// watch holds what the checker needs to tell a broken promise from a loss that the test has caused.
type watch struct {
	broken    []string
	hooksSeen int

	// nextOperation is the scontrol or scancel that a charm is about to run.
	nextOperation jujutest.Operation
	// byHand is set while the test runs a command as an operator.
	byHand bool
	// asked is what the charm's latest request may do to jobs, because an operator's action has asked for it.
	asked slurmtest.Cause
	// mayCancel is set once an evict action has been told to cancel jobs.
	mayCancel bool

	excusedRuns []excusedRun
	excused     map[Excuse]int
	tolerated   []slurmtest.Cause

	apps map[string]appSettings
	// units lists every compute unit that has run a hook.
	units []string
	// admitted holds the units on which node-configured has been run.
	admitted map[string]bool
	// drains holds the reason of each operator's drain, by node.
	drains map[string]string
	// staying holds, for each controller unit, the nodes whose units were alive and related when it last read goal-state.
	staying map[string]map[string]bool
}

func newWatch() watch {
	return watch{
		excused: map[Excuse]int{}, apps: map[string]appSettings{}, admitted: map[string]bool{},
		drains: map[string]string{}, staying: map[string]map[string]bool{},
	}
}

// appSettings is what the options of a compute application, as it was deployed, mean for the promises.
type appSettings struct {
	waitsForOperator, byHostname bool
	// checked is set if the application's nodes run [SiteCheck].
	checked bool
	// limited is set if health-drain-limit may keep a failing node in service.
	limited bool
}

func (c *Cluster) appOf(node string) appSettings { return c.watch.apps[path.Dir(c.UnitOf(node))] }

func (w *watch) noteUnit(unit string) {
	if _, computes := w.apps[path.Dir(unit)]; computes && !slices.Contains(w.units, unit) {
		w.units = append(w.units, unit)
	}
}

// UnitIsConfigured reports whether a unit's node may enter service.
func (c *Cluster) UnitIsConfigured(unit string) bool {
	return c.watch.admitted[unit] || !c.watch.apps[path.Dir(unit)].waitsForOperator
}

func (c *Cluster) breach(format string, args ...any) {
	c.watch.broken = append(c.watch.broken, "broken promise: "+fmt.Sprintf(format, args...))
}

// Check ends the test if a promise has been broken. [Cluster.Advance] and [Cluster.Until] call it.
func (c *Cluster) Check() {
	c.t.Helper()
	if broken := c.broken(); len(broken) > 0 {
		c.t.Fatalf("%s", broken[0])
	}
}

func (c *Cluster) broken() []string {
	history := c.Model.History()
	for _, run := range history[c.watch.hooksSeen:] {
		if run.Err != nil && run.Kind != jujutest.ForAction && !errors.Is(run.Err, jujutest.ErrKilled) {
			c.breach("a hook failed: %v", run)
		}
	}
	c.watch.hooksSeen = len(history)
	for _, node := range c.Slurm.Nodes() {
		// Only a node in an active partition counts. Muster drains a returning node before it enters a partition, and a
		// restored node before its partitions open.
		if reason, drained := c.watch.drains[node.Name]; drained && !isOutFor(node, reason) && slices.ContainsFunc(node.Partitions, c.isActive) {
			c.breach("an operator's drain was touched: %s is %s %q, not %q", node.Name, node.StateText, node.Reason, reason)
		}
	}
	return c.watch.broken
}

func (c *Cluster) isActive(partition string) bool {
	return c.Partition(partition).State != slurm.PartitionInactive
}

// DrainedByOperator reports whether the test has taken a node out of service and not let it back in.
func (c *Cluster) DrainedByOperator(node string) bool { return c.watch.drains[node] != "" }

// ForgetDrain stops checking an operator's drain, which a fault may have undone.
func (c *Cluster) ForgetDrain(node string) { delete(c.watch.drains, node) }

// Configured reports whether a node may enter service.
func (c *Cluster) Configured(node string) bool { return c.UnitIsConfigured(c.UnitOf(node)) }

// isOutFor reports whether a node is out of service for a reason.
func isOutFor(node slurm.Node, reason string) bool {
	return (node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain|slurm.FlagFail)) && strings.HasPrefix(node.Reason, reason)
}

func (c *Cluster) onEvent(event slurmtest.Event) {
	c.events = append(c.events, event)
	w := &c.watch
	excused := c.Judge != nil && c.Judge(event)
	switch cause := event.Cause; {
	case event.Kind == slurmtest.Started:
		c.beginRun(event)
		c.watchStart(event)
	case cause == "", excused, slices.Contains(w.tolerated, cause):
	case w.byHand && (cause == slurmtest.Requested || cause == slurmtest.NodeSetDown):
	case cause == w.asked && (cause != slurmtest.Requested || event.Kind == slurmtest.Requeued || w.mayCancel):
	case w.excuses(event):
	case event.Kind == slurmtest.Orphaned:
		c.breach("slurm.conf dropped what was still named: %v", event)
	default:
		c.breach("a job was lost: %v", event)
	}
}

func (c *Cluster) noteDepartures(op jujutest.Operation) {
	staying := map[string]bool{}
	c.watch.staying[op.Unit] = staying
	// In relation-joined, Juju lists the joining unit before the simulator counts it as a member.
	joining := strings.HasSuffix(op.Hook, "-relation-joined")
	for _, app := range c.Model.Applications() {
		// goal-state does not show that a relation is dying, so only the departed hooks tell of that.
		if relation := c.Model.Relation(ControllerApp, app); relation != nil {
			for _, unit := range c.Model.Units(app) {
				related := relation.Life() == jujutest.Alive || joining || slices.Contains(relation.Members(op.Unit), unit.Name())
				node := c.NodeOf(unit.Name())
				staying[node] = staying[node] || related && unit.Life() == jujutest.Alive
			}
		}
	}
}

// watchRequest judges a change that a charm is about to make.
func (c *Cluster) watchRequest(request Request, fault slurmtest.Fault) {
	hook := ""
	if path.Dir(request.Unit) == ControllerApp {
		hook = c.Model.Unit(request.Unit).RunningHook()
	}
	nodes, state, reason := readUpdate(request.Args)
	switch {
	case hook == "evict":
		c.watch.asked = slurmtest.Requested
	case hook == "set-node-state" && !strings.HasPrefix(reason, "muster: "):
		c.watch.asked = slurmtest.NodeSetDown
	default:
		c.watch.asked = ""
	}
	lifts := state == "resume" || state == "undrain"
	if hook != "" && lifts {
		if at := slices.IndexFunc(nodes, func(node string) bool { return !c.watch.staying[request.Unit][node] }); at >= 0 {
			c.breach("a departed node was resumed: %s", request)
		}
	}
	if lifts && hook != "set-node-state" {
		c.watchLift(request, nodes)
	}
	// The pass that follows an action runs under the action's name, and only its reasons start with "muster: ".
	switch ours := strings.HasPrefix(reason, "muster: "); {
	case fault == slurmtest.Unreachable || !request.Machine.Slurm.ReachesController():
	case hook == "resume" && (lifts || ours), hook == "set-node-state" && lifts:
		for _, node := range nodes {
			delete(c.watch.drains, node)
		}
	case (hook == "drain" || hook == "set-node-state") && !ours:
		c.watch.noteUpdate(request.Args, c.Slurm.Nodes())
	}
}

// noteUpdate keeps track of the nodes that an operator takes out of service and lets back in.
func (w *watch) noteUpdate(args []string, known []slurm.Node) {
	names, state, reason := readUpdate(args)
	for _, node := range known {
		switch {
		case !slices.Contains(names, node.Name) || state == "":
		case reason == "" || state == "resume" || state == "undrain":
			delete(w.drains, node.Name)
		default:
			w.drains[node.Name] = reason
		}
	}
}

func readUpdate(args []string) (nodes []string, state, reason string) {
	for _, arg := range args {
		switch key, value, _ := strings.Cut(arg, "="); key {
		case "nodename":
			nodes, _ = hostlist.Expand(value)
		case "state":
			state = value
		case "reason":
			reason = value
		}
	}
	return nodes, state, reason
}
