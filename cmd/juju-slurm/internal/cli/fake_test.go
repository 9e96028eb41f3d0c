package cli_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cli"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/command"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	removalTakes = 20 * time.Second
	purgeTakes   = 5 * time.Minute
	commandTakes = 30 * time.Second
	rebootTakes  = 3 * time.Minute
	// drainLag is how long Slurm takes to show a change of maintenance.
	drainLag = 3 * time.Second
)

var noon = time.Date(2030, time.March, 4, 12, 0, 0, 0, time.UTC)

// fake is a model with a Muster cluster, and its clock. It fails the test if a job would be lost.
type fake struct {
	// Model stands for the calls that only an extended fake has.
	cluster.Model
	// program is the name by which the plugin is started, and notAdmin is set if its user may not run commands.
	program  string
	notAdmin bool
	// extended, if set, wraps the fake with more of the model.
	extended cluster.Model
	// readOnly is set if the user may run no action either.
	readOnly bool
	// history is that action's answer, and asked its last parameters.
	history report.History
	asked   cluster.Params

	t     *testing.T
	now   time.Time
	nodes []*node
	jobs  []report.Job
	tasks []*task
	// extra is merged into each plan.
	extra report.Plan
	// described is the model as a bundle.
	described bundle.Bundle

	controllers []cluster.Application
	primary     string
	// olderCharm is set if the controller runs an earlier release of Muster.
	olderCharm bool
	// standbyNamesNobody is set if a standby refuses an action without naming the primary.
	standbyNamesNobody bool
	connectErr         error
	// before and after surround each call. An error from after loses the answer, not the effect.
	before, after func(call string) error
	calls         []string
	events        []event
	interrupt     context.CancelFunc
	stdin         string
	terminal      bool
	// mostOut is the most nodes that were ever out of service at once.
	mostOut int
}

type node struct {
	name, unit          string
	hostname, overrides string
	// slurm is the version that its slurmd runs.
	slurm string
	// operator is the reason of an operator's drain.
	operator                  string
	maintenance               bool
	tag                       string
	changed                   time.Time
	lost, sick, silent, stuck bool
	dying                     time.Time

	// sessions are the srun commands on its machine.
	sessions []string
	// commandFails and commandSickens are the effects of a command there.
	commandFails, commandSickens bool
	// marker is the roll that has done its work there.
	marker  string
	worked  int
	upAgain time.Time
}

type task struct {
	cluster.Task
	node      *node
	due       time.Time
	run       func() cluster.Task
	cancelled bool
}

type event struct {
	at time.Time
	do func()
}

func newFake(t *testing.T, count int) *fake {
	t.Parallel()
	return build(t, count)
}

func build(t *testing.T, count int) *fake {
	f := &fake{t: t, now: noon, primary: "ctl/0", controllers: []cluster.Application{
		{Name: "ctl", Charm: "muster-slurmctld", Units: []cluster.Unit{{Name: "ctl/0", Machine: "0"}}},
	}}
	for i := range count {
		f.nodes = append(f.nodes, &node{name: fmt.Sprint("c-", i), unit: fmt.Sprint("c/", i)})
	}
	return f
}

// job starts a job that ends after d. One with d zero has no time limit, and never ends.
func (f *fake) job(nodes string, d time.Duration) {
	job := report.Job{ID: strconv.Itoa(41 + len(f.jobs)), User: "alice", State: "RUNNING", Nodes: nodes}
	if d > 0 {
		job.End = f.now.Add(d)
	}
	f.jobs = append(f.jobs, job)
}

func (f *fake) in(d time.Duration, do func()) { f.events = append(f.events, event{f.now.Add(d), do}) }

func (f *fake) interruptIn(d time.Duration) { f.in(d, func() { f.interrupt() }) }

type result struct {
	code           int
	stdout, stderr string
}

// run runs the plugin. Its first argument is split at spaces.
func (f *fake) run(line string, more ...string) result {
	ctx, cancel := context.WithCancel(f.t.Context())
	defer cancel()
	f.interrupt = cancel
	var stdout, stderr bytes.Buffer
	code := cli.Run(ctx, append(strings.Fields(line), more...), command.Environment{
		Name: cmp.Or(f.program, "juju slurm"), Stdin: strings.NewReader(f.stdin), Clock: f,
		Stdout: view.Screen{Writer: &stdout, Terminal: f.terminal, Colour: f.terminal},
		Stderr: view.Screen{Writer: &stderr, Terminal: f.terminal, Colour: f.terminal},
		OpenModel: func(_ context.Context, model string) (cluster.Model, error) {
			f.calls = append(f.calls, "connect "+model)
			return cmp.Or[cluster.Model](f.extended, f), f.connectErr
		},
	})
	return result{code, stdout.String(), stderr.String()}
}

// succeeds runs the plugin, which must exit with 0.
func (f *fake) succeeds(line string, more ...string) result {
	f.t.Helper()
	r := f.run(line, more...)
	require.Zero(f.t, r.code, "%s%s", r.stdout, r.stderr)
	return r
}

// refuses runs the plugin, which must print one line and change nothing.
func (f *fake) refuses(code int, line, message string) {
	f.t.Helper()
	f.calls = nil
	assert.Equal(f.t, result{code: code, stderr: "ERROR " + message + "\n"}, f.run(line))
	assert.Empty(f.t, f.changes())
}

var changingCall = regexp.MustCompile(`^(set-maintenance|remove|command)`)

func (f *fake) changes() []string {
	return slices.DeleteFunc(slices.Clone(f.calls), func(call string) bool { return !changingCall.MatchString(call) })
}

// where returns the hostlist of the nodes that fit.
func (f *fake) where(fits func(*node) bool) string {
	var names []string
	for _, n := range f.nodes {
		if fits(n) {
			names = append(names, n.name)
		}
	}
	return hostlist.Compress(names)
}

func (f *fake) drained() string {
	return f.where(func(n *node) bool { return n.maintenance && !f.purged(n) })
}
func (f *fake) tagged() string  { return f.where(func(n *node) bool { return n.tag != "" }) }
func (f *fake) removed() string { return f.where(func(n *node) bool { return !n.dying.IsZero() }) }

func (f *fake) worked() (counts []int) {
	for _, n := range f.nodes {
		counts = append(counts, n.worked)
	}
	return counts
}

var _ host.Clock = (*fake)(nil)

func (f *fake) Now() time.Time { return f.now }

func (f *fake) Sleep(ctx context.Context, d time.Duration) error {
	f.now = f.now.Add(d)
	require.Less(f.t, f.now.Sub(noon), 72*time.Hour, "it waits for ever")
	for i, e := range f.events {
		if e.do != nil && !e.at.After(f.now) {
			f.events[i].do = nil
			e.do()
		}
	}
	return ctx.Err()
}

func (f *fake) gone(n *node) bool {
	return !n.dying.IsZero() && !n.lost && f.now.Sub(n.dying) >= removalTakes
}

func (f *fake) purged(n *node) bool { return f.gone(n) && f.now.Sub(n.dying) >= purgeTakes }

func (f *fake) down(n *node) bool { return n.lost || f.now.Before(n.upAgain) }

func (f *fake) jobsOn(n *node) []report.Job {
	return slices.DeleteFunc(slices.Clone(f.jobs), func(job report.Job) bool {
		there, _ := hostlist.Contains(job.Nodes, n.name)
		return !there || !job.End.IsZero() && !job.End.After(f.now)
	})
}

func (f *fake) describe(n *node) report.Node {
	d := report.Node{
		Name: n.name, Unit: n.unit, Hostname: n.hostname, Overrides: n.overrides, Partition: "c", Phase: "active", State: "IDLE",
		Responding: !f.down(n) && !n.silent, Maintenance: n.maintenance, Tag: n.tag, SlurmVersion: n.slurm,
	}
	for _, job := range f.jobsOn(n) {
		d.Jobs++
		d.FreeBy = job.End
		d.State = "MIXED"
	}
	// For a moment after a change, Slurm still shows what was before.
	if lagging := !n.changed.IsZero() && f.now.Sub(n.changed) < drainLag; n.maintenance != lagging {
		d.Cause = "maintenance"
		d.Holder = "muster"
		d.Reason = strings.TrimSuffix("muster: maintenance: "+n.tag, ": ")
	} else if n.sick || n.stuck {
		d.Cause = "health"
		d.Holder = "muster"
		d.Reason = "muster: health: low memory"
	}
	if n.sick {
		d.Unhealthy = "low memory"
	}
	if n.operator != "" {
		d.Holder = "operator"
		d.Reason = n.operator
	}
	if d.Holder != "" {
		d.State += "+DRAIN"
	}
	if f.gone(n) {
		d.Phase = "purging"
		d.Blockers = []report.Blocker{{Job: &report.Job{ID: "7", User: "ops", State: "COMPLETED"}, Remedy: "wait: Slurm purges the record after MinJobAge"}}
	}
	d.InService = d.Responding && d.Holder == ""
	d.Busy = d.Jobs > 0
	d.Leaving = f.gone(n)
	d.Empty = (n.maintenance || d.Leaving) && d.Holder != "" && !d.Busy
	return d
}

func (f *fake) plan(named string) cluster.Task {
	plan := f.extra
	plan.Version = cmp.Or(plan.Version, report.Version)
	plan.Time = f.now
	if f.olderCharm {
		plan.Version = 1
	}
	names, _ := hostlist.Expand(named)
	for _, n := range f.nodes {
		if f.purged(n) {
			continue
		}
		described := f.describe(n)
		if plan.SlurmError != "" {
			described.State = ""
			described.Holder = ""
			described.Jobs = 0
			described.Conclusions = report.Conclusions{Leaving: described.Leaving}
		}
		plan.Nodes = append(plan.Nodes, described)
		for _, job := range f.jobsOn(n) {
			if slices.Contains(names, n.name) && !slices.Contains(plan.Running, job) {
				plan.Running = append(plan.Running, job)
			}
		}
	}
	plan.Partitions = append([]report.Partition{{Name: "c", State: "UP", Default: true, Nodes: f.where(func(n *node) bool { return !f.purged(n) })}}, plan.Partitions...)
	text, err := json.Marshal(plan)
	require.NoError(f.t, err)
	return cluster.Task{Results: map[string]string{"json": string(text)}}
}

func (f *fake) setMaintenance(list string, to cluster.Maintenance) cluster.Task {
	assert.Regexp(f.t, `^[A-Za-z0-9 _.:=/+-]{0,128}$`, to.Tag)
	names, _ := hostlist.Expand(list)
	out := 0
	for _, n := range f.nodes {
		if slices.Contains(names, n.name) {
			assert.False(f.t, !to.Drain && f.now.Before(n.upAgain), "%s is returned to service during its reboot", n.name)
			if n.maintenance != to.Drain {
				n.changed = f.now
			}
			n.maintenance = to.Drain
			n.tag = to.Tag
		}
		if n.maintenance || f.describe(n).Holder != "" {
			out++
		}
	}
	f.mostOut = max(f.mostOut, out)
	return cluster.Task{}
}

// requireEmpty is the promise: nothing happens to a node that has a job or could get one.
func (f *fake) requireEmpty(n *node, what string) {
	require.Empty(f.t, f.jobsOn(n), "%s on %s loses a job", what, n.name)
	require.True(f.t, n.maintenance && f.describe(n).Holder != "", "%s on %s, which is not drained", what, n.name)
}

func (f *fake) unit(name string) *node {
	i := slices.IndexFunc(f.nodes, func(n *node) bool { return n.unit == name })
	require.GreaterOrEqual(f.t, i, 0, "no unit %s", name)
	return f.nodes[i]
}

func (f *fake) call(name string, do func()) error {
	if f.before != nil {
		if err := f.before(name); err != nil {
			return err
		}
	}
	f.calls = append(f.calls, name)
	// Tasks run whether or not anyone asks about them.
	for _, t := range f.tasks {
		if !t.Finished && !t.cancelled && !t.due.After(f.now) && (t.node == nil || !f.down(t.node)) {
			t.Task = t.run()
			t.Finished = true
		}
	}
	do()
	if f.after != nil {
		return f.after(name)
	}
	return nil
}

func (f *fake) enqueue(name string, t *task) (id string, err error) {
	err = f.call(name, func() {
		id = strconv.Itoa(len(f.tasks))
		f.tasks = append(f.tasks, t)
	})
	return id, err
}

func (f *fake) Name() string { return "hpc" }
func (f *fake) Close() error { return nil }

func (f *fake) Applications(context.Context) (applications []cluster.Application, err error) {
	err = f.call("status", func() {
		compute := cluster.Application{Name: "c", Charm: "muster-slurmd"}
		for i, n := range f.nodes {
			if n.unit != "" && !f.gone(n) {
				compute.Units = append(compute.Units, cluster.Unit{
					Name: n.unit, Machine: strconv.Itoa(i + 1), Lost: f.down(n), Dying: !n.dying.IsZero(), Status: "active", Version: n.slurm,
					Message: "node " + n.name + " is " + map[bool]string{true: "ready", false: "out of service: " + n.operator}[n.operator == ""],
				})
			}
		}
		applications = append(slices.Clone(f.controllers), compute)
	})
	return applications, err
}

func (f *fake) StartAction(_ context.Context, unit, action string, params cluster.Params) (string, error) {
	t := &task{}
	switch {
	case f.readOnly:
		return "", cluster.ErrReadOnly
	case action == "check-health":
		t.node = f.unit(unit)
		t.run = func() cluster.Task {
			return cluster.Task{Results: map[string]string{"healthy": fmt.Sprint(!t.node.sick)}}
		}
	case action == cluster.UpgradeAction:
		t.node = f.unit(unit)
		t.run = func() cluster.Task {
			encoded, _ := json.Marshal(report.Upgrade{Sessions: t.node.sessions})
			return cluster.Task{Results: map[string]string{"json": string(encoded)}}
		}
	case unit != f.primary:
		t.run = func() cluster.Task {
			refusal := cluster.Task{Failure: "this unit stands by; run the action on " + f.primary}
			if !f.standbyNamesNobody {
				refusal.Results = map[string]string{"primary": f.primary}
			}
			return refusal
		}
	case action == "history" && params.Since == "soon":
		t.run = func() cluster.Task {
			return cluster.Task{Failure: "since: no such time", Results: map[string]string{"bad-parameter": "since"}}
		}
	case action == "history":
		encoded, _ := json.Marshal(f.history)
		f.asked = params
		t.run = func() cluster.Task { return cluster.Task{Results: map[string]string{"json": string(encoded)}} }
	case action == "plan":
		t.run = func() cluster.Task { return f.plan(params.Nodes) }
	case f.extra.SlurmError != "":
		t.run = func() cluster.Task { return cluster.Task{Failure: f.extra.SlurmError} }
	default:
		t.run = func() cluster.Task { return f.setMaintenance(params.Nodes, *params.Maintenance) }
	}
	return f.enqueue(action+" "+unit+" "+params.Nodes, t)
}

var rollMarker = regexp.MustCompile(`echo (\S+) >/var/lib/muster-roll`)

func (f *fake) StartCommand(_ context.Context, unit, script string, _ time.Duration) (string, error) {
	n := f.unit(unit)
	marker := rollMarker.FindStringSubmatch(script)[1]
	t := &task{node: n, due: f.now.Add(commandTakes)}
	t.run = func() cluster.Task {
		reboot := strings.Contains(script, "systemctl reboot")
		if n.marker == marker {
			return cluster.Task{Results: map[string]string{"stdout": map[bool]string{true: "rebooted\n"}[reboot]}}
		}
		f.requireEmpty(n, "the work")
		require.False(f.t, reboot && len(n.sessions) > 0, "the reboot of %s ends a session", n.name)
		if n.commandFails {
			return cluster.Task{Failure: "exit status 100", Results: map[string]string{"stdout": "refused\n", "stderr": "Reading\nE: no such package\n"}}
		}
		n.marker = marker
		n.sick = n.commandSickens
		n.worked++
		if reboot {
			n.upAgain = f.now.Add(rebootTakes)
		}
		return cluster.Task{}
	}
	return f.enqueue("command "+unit, t)
}

func (f *fake) CheckAdmin(context.Context, string) error {
	if f.notAdmin {
		return cluster.ErrNotAdmin
	}
	return nil
}

func (f *fake) task(id string) *task {
	i, err := strconv.Atoi(id)
	require.NoError(f.t, err)
	return f.tasks[i]
}

func (f *fake) Task(_ context.Context, id string) (task cluster.Task, err error) {
	err = f.call("task", func() { task = f.task(id).Task })
	return task, err
}

func (f *fake) CancelTask(_ context.Context, id string) error {
	return f.call("cancel", func() { f.task(id).cancelled = true })
}

func (f *fake) RemoveUnits(_ context.Context, units []string) error {
	return f.call("remove "+strings.Join(units, " "), func() {
		for _, unit := range units {
			if n := f.unit(unit); n.dying.IsZero() {
				f.requireEmpty(n, "the removal")
				n.dying = f.now
			}
		}
	})
}

var errDropped = fmt.Errorf("%w: %w", cluster.ErrDisconnected, errors.New("connection is shut down"))

// atCall returns a function for before or after that acts on the nth call from now, and on no other.
func atCall(n int, act func() error) func(string) error {
	return func(string) error {
		n--
		if n == 0 {
			return act()
		}
		return nil
	}
}

func (f *fake) Describe(context.Context) (bundle.Bundle, error) { return f.described, nil }
