package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/report"
)

const (
	oldSlurm        = "24.11.5"
	newSlurm        = "26.05.5"
	conversionTakes = 3 * time.Hour
)

// upgradable is a fake with two slurmdbd, two controllers and a login node. It fails the test if Slurm's order is broken.
type upgradable struct {
	*fake
	units   map[string]*report.Upgrade
	offered []string
	// converted is when slurmdbd begins to serve.
	converted time.Time
	underJobs bool
	// fails gives the failure of such as "install ctl/0".
	fails map[string]string
	steps []string
}

func newUpgradable(f *fake) *upgradable {
	u := &upgradable{fake: f, units: map[string]*report.Upgrade{}, offered: []string{oldSlurm, newSlurm}, fails: map[string]string{}}
	f.extended = u
	f.controllers = nil
	for i, app := range []struct {
		name, charm string
		count       int
	}{{"ctl", "slurmctld", 2}, {"dbd", "slurmdbd", 2}, {"login", "sackd", 1}} {
		application := cluster.Application{Name: app.name, Charm: "muster-" + app.charm}
		for n := range app.count {
			name := fmt.Sprint(app.name, "/", n)
			application.Units = append(application.Units, cluster.Unit{Name: name, Machine: fmt.Sprint(100 + 10*i + n)})
			u.units[name] = &report.Upgrade{Installed: oldSlurm, Leads: n == 0 && app.name != "login"}
		}
		f.controllers = append(f.controllers, application)
	}
	f.controllers[0].Related = map[string][]string{"slurmd": {"c"}, "slurmdbd": {"dbd"}, "sackd": {"login"}}
	for _, n := range f.nodes {
		n.slurm = oldSlurm
		u.units[n.unit] = &report.Upgrade{Installed: oldSlurm}
	}
	return u
}

func (u *upgradable) Applications(ctx context.Context) ([]cluster.Application, error) {
	applications, err := u.fake.Applications(ctx)
	for _, application := range applications {
		for i, unit := range application.Units {
			application.Units[i].Version = u.units[unit.Name].Installed
		}
	}
	return applications, err
}

func (u *upgradable) StartAction(ctx context.Context, unit, action string, params cluster.Params) (string, error) {
	switch {
	case action == "create-backup":
		return u.enqueue(action, &task{run: func() cluster.Task { return cluster.Task{Results: map[string]string{"path": "/b"}} }})
	case action != cluster.UpgradeAction && u.units["ctl/0"].Stopped:
		return u.enqueue(action, &task{run: func() cluster.Task { return cluster.Task{Failure: "stopped"} }})
	case action != cluster.UpgradeAction:
		return u.fake.StartAction(ctx, unit, action, params)
	}
	return u.enqueue(action, &task{run: func() cluster.Task {
		name := string(params.Upgrade.Step) + " " + unit
		if failure := u.fails[name]; failure != "" {
			return cluster.Task{Failure: failure}
		}
		u.steps = append(u.steps, name)
		state := u.units[unit]
		u.take(unit, state, *params.Upgrade)
		state.Offered = u.offered
		state.Up = state.Ran && state.Leads && state.Failure == "" && !u.now.Before(u.converted)
		encoded, _ := json.Marshal(state)
		return cluster.Task{Results: map[string]string{"json": string(encoded)}}
	}})
}

func (u *upgradable) take(unit string, state *report.Upgrade, params cluster.UpgradeParams) {
	app := path.Dir(unit)
	switch params.Step {
	case report.StepStop:
		require.True(u.t, !state.Leads || u.units[app+"/1"].Stopped, "the standby of %s takes over", unit)
		require.True(u.t, app == "dbd" || u.units["dbd/0"].Installed == newSlurm && !u.now.Before(u.converted), "%s is down for the whole conversion", unit)
		state.From = oldSlurm
		state.To = params.Release
		state.Stopped = true
		if state.Leads {
			state.Backup = "/backup-" + app
		}
	case report.StepInstall:
		state.Installed = newSlurm
		if app == "ctl" || app == "dbd" {
			require.True(u.t, state.Stopped, unit)
			return
		}
		require.Equal(u.t, report.Upgrade{Installed: newSlurm, Leads: true, Offered: u.offered}, *u.units["ctl/0"], "%s begins while there is a way back", unit)
		if app == "c" {
			u.unit(unit).slurm = newSlurm
			if !u.underJobs {
				u.requireEmpty(u.unit(unit), "the upgrade")
			}
		}
	case report.StepStart:
		require.True(u.t, state.Leads || state.Ran || u.units[app+"/0"].Up, "%s would convert the data", unit)
		if unit == "dbd/0" && !state.Ran {
			u.converted = u.now.Add(conversionTakes)
		}
		state.Stopped = false
		state.Ran = true
	case report.StepRestore:
		require.True(u.t, !state.Leads || u.units[app+"/1"].Stopped, "the standby of %s takes over", unit)
		state.Stopped = true
		state.Ran = false
	case report.StepRevert:
		state.Installed = oldSlurm
	case report.StepFinish:
		state.UpgradeProgress = report.UpgradeProgress{}
	default:
	}
}

func (u *upgradable) requireAll(version string) {
	u.t.Helper()
	for unit, state := range u.units {
		require.Equal(u.t, version, state.Installed, unit)
		require.Zero(u.t, state.UpgradeProgress, unit)
	}
	require.Empty(u.t, u.tagged())
}

func TestUpgradeKeepsSlurmsOrderAndWaitsForJobs(t *testing.T) {
	u := newUpgradable(newFake(t, 4))
	u.job("c-1", 5*time.Hour)
	u.nodes[2].operator = "bad fan"
	u.nodes[3].sick = true
	assert.Contains(t, u.succeeds("upgrade --dry-run").stdout, "Unit       Has      Gets\ndbd/[0-1]  24.11.5  26.05.5\n")
	u.requireAll(oldSlurm)
	r := u.succeeds("upgrade --no-prompt")
	u.requireAll(newSlurm)
	assert.Contains(t, r.stderr, "Backed up dbd/0 to /backup-dbd")
	assert.Contains(t, r.stderr, "Waiting for job 41")
	assert.Equal(t, "install login/0", u.steps[len(u.steps)-1])
	assert.LessOrEqual(t, u.mostOut, 3, "one at a time, beside the two that were out")
	assert.Contains(t, u.succeeds("upgrade").stdout, "There is nothing to upgrade")
}

func TestUpgradeUnderJobsDoesNotWait(t *testing.T) {
	u := newUpgradable(newFake(t, 2))
	u.job("c-[0-1]", 0)
	u.underJobs = true
	u.units["login/0"].Sessions = []string{"srun (pid 7)"}
	u.succeeds("upgrade --no-prompt --under-jobs --to", " 26.05.5\r")
	u.requireAll(newSlurm)
}

func TestUpgradeWaitsForTheSessionsOnEachMachine(t *testing.T) {
	for unit, shownAs := range map[string]string{"login/0": "login/0", "ctl/1": "ctl/1", "c/0": "c-0"} {
		u := newUpgradable(build(t, 1))
		u.units[unit].Sessions = []string{"srun (pid 7)"}
		r := u.run("upgrade --no-prompt --timeout 9h")
		assert.Contains(t, r.stderr, "Waiting for srun (pid 7) on "+shownAs)
		assert.Equal(t, oldSlurm, u.units[unit].Installed)
	}
}

func TestUpgradeWaitsForSessionsAgainAfterABackupHasFailed(t *testing.T) {
	u := newUpgradable(build(t, 1))
	u.units["ctl/0"].UpgradeProgress = report.UpgradeProgress{From: oldSlurm, To: "26.05"}
	u.units["ctl/0"].Sessions = []string{"srun (pid 7)"}
	r := u.run("upgrade --no-prompt --timeout 9h")
	assert.Contains(t, r.stderr, "Waiting for srun (pid 7) on ctl/0")
	assert.Equal(t, oldSlurm, u.units["ctl/0"].Installed)
}

func TestUpgradeBringsAStoppedSlurmdbdBackBeforeItWaitsForTheControllers(t *testing.T) {
	u := newUpgradable(build(t, 1))
	for _, unit := range []string{"dbd/0", "dbd/1"} {
		u.units[unit].UpgradeProgress = report.UpgradeProgress{From: oldSlurm, To: "26.05", Stopped: true, Backup: "/backup-dbd"}
	}
	u.units["ctl/0"].Sessions = []string{"salloc (pid 7)"}
	r := u.run("upgrade --no-prompt --timeout 9h")
	assert.Contains(t, r.stderr, "Waiting for salloc (pid 7) on ctl/0")
	assert.True(t, u.units["dbd/0"].Up)
	assert.Equal(t, oldSlurm, u.units["ctl/0"].Installed)
}

func TestUpgradeBringsBackAStoppedSlurmdbdThatSharesAControllersMachine(t *testing.T) {
	u := newUpgradable(build(t, 1))
	u.controllers[1].Units[0].Machine = u.controllers[0].Units[0].Machine
	for _, unit := range []string{"dbd/0", "dbd/1"} {
		u.units[unit].UpgradeProgress = report.UpgradeProgress{From: oldSlurm, To: "26.05", Stopped: true, Backup: "/backup-dbd"}
	}
	u.units["ctl/0"].Sessions = []string{"salloc (pid 7)"}
	r := u.run("upgrade --no-prompt --timeout 9h")
	assert.Contains(t, r.stderr, "Waiting for salloc (pid 7) on ctl/0")
	assert.Zero(t, u.units["dbd/0"].UpgradeProgress, "it runs, and will need a new backup")
	assert.Equal(t, oldSlurm, u.units["dbd/0"].Installed)
}

func TestUpgradeDoesNotLeaveTheJobsOfARemovedUnitBehind(t *testing.T) {
	u := newUpgradable(newFake(t, 2))
	u.units["c/1"].Installed = "24.05.8"
	u.nodes[1].dying = noon
	assert.Contains(t, u.run("upgrade --no-prompt").stderr, "c/1: it may still have jobs on Slurm 24.05, which 26.05 cannot talk to")
	assert.NotContains(t, u.steps, "stop dbd/1")
}

func TestLoginNodesAreNeverNewerThanANode(t *testing.T) {
	u := newUpgradable(newFake(t, 2))
	u.nodes[1].lost = true
	r := u.run("upgrade --no-prompt")
	assert.Contains(t, r.stderr, "cannot upgrade c/1: lost, not in the cluster, or in other maintenance. The login and REST nodes wait for that")
	assert.Equal(t, newSlurm, u.units["c/0"].Installed)
	assert.Equal(t, oldSlurm, u.units["login/0"].Installed)
	u.nodes[1].lost = false
	u.succeeds("upgrade --no-prompt")
	u.requireAll(newSlurm)
}

func TestUpgradeRefusesBeforeItChangesAnything(t *testing.T) {
	u := newUpgradable(newFake(t, 2))
	u.units["c/1"].Installed = "24.05.1"
	u.units["ctl/0"].Refusal = "/ has 3 MiB free"
	r := u.run("upgrade --no-prompt --to 26.05")
	assert.Contains(t, r.stderr, "ctl/0: / has 3 MiB free; c/1: Slurm cannot go from 24.05 to 26.05 in one step")
	u.controllers[0].Units[1].Lost = true
	assert.Contains(t, u.run("upgrade --no-prompt").stderr, "while ctl/1 is lost")
	assert.NotRegexp(t, "stop|install", strings.Join(u.steps, " "))
	u.refuses(2, "upgrade --to latest", "--to is \"latest\", not a release such as 26.05; see `juju slurm upgrade --help`")
}

func TestFailedUpgradeSaysWhatRunsWhereAndCanBeGivenUp(t *testing.T) {
	u := newUpgradable(newFake(t, 2))
	u.units["ctl/0"].Failure = "fatal: no such plugin"
	r := u.run("upgrade --no-prompt --max-unavailable 2")
	assert.Contains(t, r.stderr, `ERROR ctl/0 does not start on Slurm 26.05.5: fatal: no such plugin
  ctl/0,dbd/[0-1]  Slurm 26.05.5
  ctl/1            Slurm 24.11.5; stopped
  c/[0-1],login/0  Slurm 24.11.5
To continue: juju slurm upgrade --max-unavailable=2
To give up:  juju slurm upgrade --abort
`)
	u.units["dbd/0"].Losses = "lose a record"
	assert.Contains(t, u.run("upgrade --abort --no-prompt").stderr, "going back would lose a record; continue the upgrade, or give --force")
	require.Equal(t, newSlurm, u.units["dbd/0"].Installed)
	u.succeeds("upgrade --abort --no-prompt --force")
	u.requireAll(oldSlurm)
}

func TestUpgradeContinuesAfterAnInterruptionAtAnyCall(t *testing.T) {
	t.Parallel()
	interrupted := true
	for n := 1; interrupted; n++ {
		u := newUpgradable(build(t, 2))
		u.before = atCall(n, func() error { u.interrupt(); return context.Canceled })
		// The conversion is left short, to keep the calls few.
		u.after = func(string) error { u.converted = time.Time{}; return nil }
		interrupted = u.run("upgrade --no-prompt").code != 0
		u.before = nil
		u.succeeds("upgrade --no-prompt")
		u.requireAll(newSlurm)
	}
}
