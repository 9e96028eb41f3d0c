package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
	"github.com/muster-hpc/muster/internal/report"
)

func troubled(t *testing.T) *fake {
	f := newFake(t, 8)
	f.job("c-[0-2]", time.Hour)
	f.nodes[2].operator = "bad fan"
	f.nodes[5].sick = true
	f.nodes[6].lost = true
	f.nodes[7].dying = noon.Add(-time.Minute)
	f.nodes[7].maintenance = true
	f.nodes[7].tag = "remove"
	f.extra.Stranded = []report.Job{{ID: "9", User: "ops", State: "PENDING"}}
	f.extra.SetAside = []report.Contradiction{{Subject: "node x", Problem: "two units claim it", Remedy: "remove one"}}
	return f
}

func TestStatus(t *testing.T) {
	assert.Equal(t, `Model hpc, controller ctl/0, 8 nodes, at 12:00:00

Blocked    c-7 waits for job 7 (ops, completed); wait: Slurm purges the record
           after MinJobAge
Stranded   job 9 (ops, pending) is stuck, for no node fits it
Set aside  node x: two units claim it; remove one
Lost       Juju has lost the agent of c/6

Partition  State  Nodes  Busy  Idle  Draining  Out
c*         up         8     2     2         1    3  #######-------~~~xxxxxxxxxxx

Nodes      Units      Count  Phase    State        Jobs  Reason
c-[0-1]    c/[0-1]        2  active   mixed           1
c-2        c/2            1  active   mixed+drain     1  operator: bad fan
c-[3-4,6]  c/[3-4,6]      3  active   idle            0
c-5        c/5            1  active   idle+drain      0
    muster: health: low memory
c-7        c/7            1  purging  idle+drain      0
    muster: maintenance: remove
`, troubled(t).succeeds("status").stdout)
}

func TestThousandNodesFitAScreen(t *testing.T) {
	f := newFake(t, 1000)
	for i, n := range f.nodes {
		switch {
		case i%3 == 0:
			f.job(n.name, time.Hour)
		case i%50 == 1:
			n.operator = fmt.Sprintf("ticket %d: %s", i, strings.Repeat("長", i))
		}
	}
	lines := strings.Split(f.succeeds("status").stdout, "\n")
	assert.LessOrEqual(t, len(lines), 24)
	for _, line := range lines {
		assert.LessOrEqual(t, len([]rune(line))+strings.Count(line, "長"), 80, line)
	}
	assert.Contains(t, f.succeeds("status --all").stdout, "ticket 901")
}

func TestStatusOfSomeNodes(t *testing.T) {
	f := troubled(t)
	for _, targets := range []string{"c-1 c-2", "C/1,c/2", "c-[1-2] c/1", "c/[1-2]"} {
		var document view.StatusDocument
		require.NoError(t, json.Unmarshal([]byte(f.succeeds("status --format JSON "+targets).stdout), &document))
		require.Len(t, document.Nodes, 2, targets)
		assert.Equal(t, "bad fan", document.Nodes[1].Reason)
	}
	f.refuses(1, "status c-[7-9]", "cannot find c-[8-9]: the cluster has no such node or unit")
	f.refuses(1, "status ctl/0", "cannot find a node for ctl/0: it is not a compute unit that has joined this cluster")
}

func TestYAMLSaysWhatJSONSays(t *testing.T) {
	f := troubled(t)
	f.nodes[2].operator = "no"
	for _, command := range []string{"status", "plan", "remove c-1 --dry-run"} {
		var fromYAML any
		require.NoError(t, yaml.Unmarshal([]byte(f.succeeds(command+" --format=yaml").stdout), &fromYAML))
		converted, err := json.Marshal(fromYAML)
		require.NoError(t, err)
		assert.JSONEq(t, f.succeeds(command+" --format=json").stdout, string(converted))
	}
}

func TestUnknownIsNotShownAsIdle(t *testing.T) {
	f := newFake(t, 2)
	f.extra.SlurmError = "slurmctld does not answer"
	stdout := f.succeeds("status").stdout
	assert.Contains(t, stdout, "States and jobs are unknown: slurmctld does not answer")
	assert.Regexp(t, `c\* +up +2 +\? +\? +\? +\?\n`, stdout)
}

func TestOnlyThePluginSteersTheTerminal(t *testing.T) {
	f := troubled(t)
	f.nodes[2].operator = "bad\x1b[2J\nfan"
	assert.NotContains(t, f.succeeds("status").stdout, "\x1b")
	f.terminal = true
	stdout := f.succeeds("status").stdout
	assert.Contains(t, stdout, "\x1b[33m")
	assert.NotContains(t, stdout, "\x1b[2J")
}

func TestWatchOutlastsTrouble(t *testing.T) {
	f := newFake(t, 2)
	f.in(7*time.Second, func() { f.controllers[0].Units[0].Lost = true })
	f.in(17*time.Second, func() {
		f.controllers[0].Units[0].Lost = false
		f.nodes[0].operator = "bad fan"
	})
	f.in(22*time.Second, func() { f.nodes = f.nodes[:1] })
	f.interruptIn(27 * time.Second)
	r := f.succeeds("status --watch --format=json c-[0-1]")
	looks := strings.Split(strings.TrimSpace(r.stdout), "\n")
	require.Len(t, looks, 4)
	assert.Contains(t, looks[2], "bad fan")
	assert.NotContains(t, looks[3], `"c-1"`)
	assert.Equal(t, "12:00:10 Trying again: cannot ask the Slurm controller: the agent of ctl/0 is lost\n", r.stderr)
}

func TestPlanIsADiff(t *testing.T) {
	f := newFake(t, 1)
	assert.Equal(t, "The next pass changes nothing.\n", f.succeeds("plan").stdout)
	f.extra.Steps = []report.Step{{Action: "drain", Target: "c-[1-2]", Detail: "muster: leaving"}}
	f.extra.NextPass = []report.PassStep{
		{What: "drain c-[1-2] (muster: leaving)", Why: "their units are leaving"},
		{What: "open the port", Why: "nodes connect to it", Routine: true},
		{What: "reconfigure slurmctld", Why: "slurm.conf has changed"},
	}
	f.extra.Changes = []report.Change{
		{Op: "add", Kind: "nodes", Name: "c-4"}, {Op: "remove", Kind: "nodes", Name: "c-3"}, {Op: "change", Kind: "partition", Name: "c", Detail: "State=DRAIN"},
	}
	assert.Equal(t, `Steps
> drain c-[1-2] (muster: leaving): their units are leaving
> reconfigure slurmctld: slurm.conf has changed

Changes to slurm.conf
+ nodes c-4
- nodes c-3
~ partition c: State=DRAIN

Every pass also
> open the port: nodes connect to it
`, f.succeeds("plan").stdout)
}

func TestStatusSaysWhoIsInControl(t *testing.T) {
	f := newFake(t, 1)
	f.extra.InControl = "ctl/0"
	f.extra.Standbys = []report.Standby{{Unit: "ctl/1", Ready: true}, {Unit: "ctl/2", Problem: "it is off"}}
	assert.Contains(t, f.succeeds("status").stdout, "ctl/0 is in control; backup ctl/1 is ready; backup ctl/2 is not ready")
}
