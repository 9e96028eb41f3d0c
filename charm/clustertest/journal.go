package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// Request is a command on its way from a machine to slurmctld.
type Request struct {
	Time    time.Time
	Machine *Machine
	// Unit names the unit whose hook or action runs the command, if any. It is known only for scontrol and scancel.
	Unit string
	host.Command
}

// String returns the command line.
func (r Request) String() string { return r.Name + " " + strings.Join(r.Args, " ") }

// Has reports whether the command line holds the text.
func (r Request) Has(text string) bool { return strings.Contains(r.String(), text) }

// Changes reports whether the command is more than a query.
func (r Request) Changes() bool {
	return !slices.Contains([]string{"squeue", "sdiag", "sacct", "sreport"}, r.Name) && !slices.Contains(r.Args, "show") && !slices.Contains(r.Args, "ping")
}

// Changes returns every request of the charms so far that was more than a query.
func (c *Cluster) Changes() []Request { return slices.Clip(c.changes) }

// Events returns what has happened to jobs so far.
func (c *Cluster) Events() []slurmtest.Event {
	c.Slurm.Reservations() // Any query brings the cluster up to date.
	return slices.Clip(c.events)
}

func (c *Cluster) onRequest(machine *slurmtest.Machine, cmd host.Command) (fault slurmtest.Fault) {
	request := Request{Time: c.Now(), Machine: c.bySlurm[machine], Command: cmd}
	// A program outside any hook, such as the health check, makes no operation.
	if op := c.watch.nextOperation; op.Name == cmd.Name && slices.Equal(op.Args, cmd.Args) {
		request.Unit = op.Unit
	}
	c.watch.nextOperation = jujutest.Operation{}
	if c.Fault != nil {
		fault = c.Fault(request)
	}
	if request.Changes() {
		c.changes = append(c.changes, request)
		c.watchRequest(request, fault)
	}
	return fault
}

func (c *Cluster) onOperation(op jujutest.Operation) {
	if c.spec.Trace != nil {
		c.spec.Trace(op)
	}
	if c.BeforeOperation != nil {
		c.BeforeOperation(op)
	}
	// onRequest learns from this operation which unit's hook has sent the request.
	if op.Name == "scontrol" || op.Name == "scancel" {
		c.watch.nextOperation = op
	}
	c.noteJoining(op)
	if op.Index == 1 {
		c.watch.noteUnit(op.Unit)
	}
	if op.Name == "goal-state" && strings.HasPrefix(op.Unit, ControllerApp+"/") {
		c.noteDepartures(op)
	}
}

// Writes runs the cluster for a while, and returns all that the charms changed meanwhile: in Slurm, in
// Juju, and on the controller's disk.
func (c *Cluster) Writes(d time.Duration) (writes []string) {
	c.t.Helper()
	before := len(c.changes)
	outer := c.BeforeOperation
	c.BeforeOperation = func(op jujutest.Operation) {
		if outer != nil {
			outer(op)
		}
		if isWrite(op) {
			writes = append(writes, op.Unit+": "+op.String())
		}
	}
	c.Advance(d)
	c.BeforeOperation = outer
	for _, request := range c.changes[before:] {
		writes = append(writes, request.String())
	}
	return writes
}

// isWrite reports whether an operation changes Juju's data, one of Slurm's services, or a lasting file of the controller.
func isWrite(op jujutest.Operation) bool {
	switch {
	case op.Kind == jujutest.FileOperation:
		return strings.HasPrefix(op.Unit, ControllerApp+"/") && !strings.HasPrefix(op.Args[0], "/run/")
	case op.Name == "systemctl":
		namesSlurm := slices.ContainsFunc(op.Args, func(arg string) bool { return strings.HasPrefix(arg, "slurm") })
		return namesSlurm && op.Args[0] != "show"
	default:
		return slices.Contains([]string{"relation-set", "state-set", "secret-set", "secret-add"}, op.Name)
	}
}

// journal lists the latest changes to Slurm and events of jobs, in order of time.
func (c *Cluster) journal() string {
	const most = 80
	type entry struct {
		at   time.Time
		line string
	}
	var entries []entry
	for _, request := range c.changes {
		entries = append(entries, entry{request.Time, fmt.Sprintf("%s machine %s: %s", request.Time.Format(time.TimeOnly), request.Machine.Juju.ID(), request)})
	}
	for _, event := range c.events {
		entries = append(entries, entry{event.Time, event.String()})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, latest := range entries[max(0, len(entries)-most):] {
		text.WriteString(latest.line + "\n")
	}
	return text.String()
}
