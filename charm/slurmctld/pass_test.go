package slurmctld

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/install"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/nodes"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// newFacts is a primary whose slurmctld answers, and has not yet loaded what the charm would write.
func newFacts() *facts {
	return &facts{
		now:      time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC),
		unit:     model.Unit{Name: "slurmctld/0", App: "slurmctld"},
		options:  config.Options{ClusterName: "hpc"},
		packages: install.Facts{Version: "26.05.5", UpToDate: true},
		peers:    peers.Data{App: peers.App{Primary: "slurmctld/0"}},
		secrets:  keys.Secrets{Auth: shared.AuthKeys{Key: "a2V5", KeyID: "1"}},
		self:     conffile.Controller{Host: conffile.Host{Hostname: "head", Address: "10.0.0.1"}},
		slurm:    live.Slurm{Observed: membership.Observed{Known: true, Version: slurm.Version{Major: 26, Minor: 5}}},
	}
}

// setParameter gives slurm-conf-parameters one key, which the installed Slurm accepts.
func setParameter(f *facts, key, value string) {
	f.options.SlurmConfParameters = key + "=" + value
	f.checks.SlurmConf = fact.Known(config.SiteSettings{SlurmConf: confpolicy.SlurmConf{Globals: slurmconf.Params{{Key: key, Value: value}}}})
}

func addNode(f *facts, version string) {
	f.model.Compute = []model.Relation{{App: "c", Partition: slurmd.Partition{Version: 1}, Units: []model.RelatedUnit{
		{Name: "c/0", Joined: true, Node: slurmd.Node{Version: 1, Name: "c-0", SlurmVersion: version}},
	}}}
}

func hasStep[S step.Step](plan step.Plan) bool {
	_, found := step.Find[S](plan.Steps)
	return found
}

func TestKeysOfLaterReleasesAreGuarded(t *testing.T) {
	busy := newFacts()
	busy.slurm.Jobs = []slurm.Job{{State: slurm.Running}}
	setParameter(busy, "namespacetype", "namespace/tmpfs")
	older := newFacts()
	addNode(older, "25.11.1")
	setParameter(older, "MetricsType", "metrics/openmetrics")
	for want, f := range map[string]*facts{"a change of NamespaceType would harm running jobs": busy, "MetricsType waits until every node runs": older} {
		problems := decidePass(f).plan.Problems
		require.Len(t, problems, 1)
		assert.Contains(t, problems[0].Message, want)
	}
}

func TestInstallationTakesAPassOfItsOwn(t *testing.T) {
	f := newFacts()
	f.packages.UpToDate = false
	plan := decidePass(f).plan
	require.Len(t, plan.All(), 1)
	assert.IsType(t, install.Install{}, plan.Steps[0])
	assert.True(t, plan.Again)
}

func TestRefusalIsBlamedOnTheOptionThatWasOnTrial(t *testing.T) {
	f := newFacts()
	setParameter(f, "KillWait", "7")
	first := decidePass(f)
	load, loads := step.Find[*config.Load](first.plan.Steps)
	require.True(t, loads)
	require.Contains(t, load.New.Files[conffile.SlurmConf], "KillWait=7")

	load.Tried = true
	load.Refusal = &config.Refusal{Load: load, Cause: "no"}
	f.earlier = f.earlier.after(first, step.Outcome{})
	plan := decidePass(f).plan
	saved, _ := step.Find[config.SaveSettings](plan.Steps)
	assert.Equal(t, map[state.Option]string{config.SlurmConfOption: "slurm-conf-parameters: no"}, saved.Settings.Refused)
	assert.Empty(t, f.disk.Settings.Refused, "the facts were changed")
	assert.False(t, hasStep[*config.Load](plan))
}

func TestLastPassOfAHookChangesNothingInSlurm(t *testing.T) {
	f := newFacts()
	addNode(f, "26.05.5")
	f.slurm.Nodes = []slurm.Node{{Name: "c-0", State: slurm.NodeIdle}}
	require.True(t, hasStep[nodes.Commands](decidePass(f).plan))

	f.earlier.pass = step.MaxPasses - 1
	plan := decidePass(f).plan
	assert.False(t, hasStep[nodes.Commands](plan))
	assert.False(t, hasStep[*config.Load](plan))
	assert.False(t, plan.Again)
	assert.True(t, plan.Poll)
}

func TestEveryStepHasAReason(t *testing.T) {
	f := newFacts()
	f.unit.Leader = true
	addNode(f, "26.05.5")
	plan := decidePass(f).plan
	require.Greater(t, len(plan.Steps), 3)
	for _, next := range plan.All() {
		assert.NotEmpty(t, next.Describe().What, "%T", next)
		assert.NotEmpty(t, next.Describe().Why, "%T", next)
	}
}

func TestPlanShowsThePassThatFollowsAnInstallation(t *testing.T) {
	f := newFacts()
	f.packages.UpToDate = false
	f.isAction = true
	assert.True(t, hasStep[*config.Load](decidePass(f).plan))
}

func TestNodesAreLookedAfterThoughAnotherRelationCannotBeRead(t *testing.T) {
	f := newFacts()
	f.model.ClientsErr = errors.New("cannot run relation-ids")
	f.disk.Settings.Good = &conffile.Values{ClusterName: "hpc", Accounting: "10.0.0.9"}
	plan := decidePass(f).plan
	load, loads := step.Find[*config.Load](plan.Steps)
	require.True(t, loads)
	assert.Equal(t, "10.0.0.9", load.New.Values.Accounting)
	assert.Contains(t, plan.Problems, juju.Waiting("cannot run relation-ids"))
}

func TestLedgerIsSavedBeforeSlurmChanges(t *testing.T) {
	f := newFacts()
	addNode(f, "26.05.5")
	f.slurm.Nodes = []slurm.Node{{Name: "c-0", State: slurm.NodeIdle}}
	// In the first two passes of a hook, the load would wait for the commands.
	f.earlier.pass = 2
	var order []string
	for _, next := range decidePass(f).plan.Steps {
		switch next.(type) {
		case nodes.SaveLedger:
			order = append(order, "ledger")
		case nodes.Commands:
			order = append(order, "commands")
		case *config.Load:
			order = append(order, "files")
		}
	}
	assert.Equal(t, []string{"ledger", "commands", "files"}, order)
}

func TestSavedJobsWithoutTheirNodesStartNoSlurmctld(t *testing.T) {
	f := newFacts()
	f.slurm = live.Slurm{Err: live.ErrNotRunning}
	require.True(t, hasStep[*config.Load](decidePass(f).plan))

	f.disk.Saved.HasJobs = true
	plan := decidePass(f).plan
	assert.ErrorContains(t, plan.Err, "found job state but neither the ledger nor slurm.conf")
	assert.False(t, hasStep[*config.Load](plan))
}
