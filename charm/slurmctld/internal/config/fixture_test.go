package config

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmdbd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	ownAddress = "10.0.0.1"
	dbdAddress = "10.0.0.9"
	// otherAddress is that of another cluster's controller.
	otherAddress = "10.9.9.9"
)

var (
	now     = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	started = now.Add(-time.Hour)
)

// given is the input of [Resolve]. An edit changes it, and a row of a table lists its edits.
type given struct {
	Facts
	Needs
}

type (
	edit  func(*given)
	edits []edit
)

// apply edits an empty cluster named hpc, whose slurmctld answers and has accepted every option.
func (e edits) apply() *given {
	g := &given{Facts: Facts{
		Options:      Options{ClusterName: "hpc", HealthCheckInterval: 120},
		SlurmVersion: "26.05.5",
		Self:         conffile.Controller{Host: conffile.Host{Hostname: "head", Address: ownAddress, SlurmVersion: "26.05.5"}},
		Model:        &model.Model{},
		Disk:         &state.Disk{Settings: state.Settings{Good: &conffile.Values{ClusterName: "hpc", HealthInterval: 120}}},
		Slurm:        &live.Slurm{Observed: membership.Observed{Known: true, Version: slurm.Version{Major: 26, Minor: 5}, Started: started}},
	}}
	for _, change := range e {
		change(g)
	}
	return g
}

func (g *given) good() *conffile.Values { return g.Disk.Settings.Good }

func (g *given) resolve(t *testing.T) Resolved {
	t.Helper()
	resolved, err := Resolve(g.Facts, g.Needs)
	require.NoError(t, err)
	return resolved
}

func (g *given) render(t *testing.T, layout membership.Layout) Wanted {
	t.Helper()
	wanted, err := Render(g.Facts, g.resolve(t), g.Self, layout, host.File{})
	require.NoError(t, err)
	return wanted
}

// params reads pairs such as "KillWait=7 MinJobAge=60".
func params(text string) (keys slurmconf.Params) {
	for pair := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(pair, "=")
		keys = append(keys, slurmconf.Param{Key: key, Value: value})
	}
	return keys
}

// assertSays expects no problem if want is empty, and otherwise one problem that holds that text.
func assertSays(t *testing.T, want string, problems []juju.Status) {
	t.Helper()
	if want == "" {
		assert.Empty(t, problems)
		return
	}
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].String(), want)
}

// withoutOutage leaves out the problem that every pass reports while the database is down.
func withoutOutage(problems []juju.Status) []juju.Status {
	return slices.DeleteFunc(problems, func(problem juju.Status) bool { return strings.Contains(problem.Message, "or its database is down") })
}

// had makes a text the last good value of slurm-conf-parameters.
func had(text string) edit {
	return func(g *given) {
		g.Options.SlurmConfParameters = text
		g.good().SlurmConf = lastgood.Option[confpolicy.SlurmConf]{Text: text, Value: confpolicy.SlurmConf{Globals: params(text)}}
	}
}

// asks sets slurm-conf-parameters to a text that the installed Slurm can parse.
func asks(text string) edit {
	return func(g *given) {
		g.Options.SlurmConfParameters = text
		g.Checks.SlurmConf = fact.Known(SiteSettings{SlurmConf: confpolicy.SlurmConf{Globals: params(text)}})
	}
}

// asksInVain sets slurm-conf-parameters to a text whose check fails.
func asksInVain(fault error) edit {
	return func(g *given) {
		g.Options.SlurmConfParameters = "Bad=1"
		g.Checks.SlurmConf = fact.Failed[SiteSettings](fault)
	}
}

// asksCgroup sets cgroup-parameters to a text that the installed Slurm can parse.
func asksCgroup(text string) edit {
	return func(g *given) {
		g.Options.CgroupParameters = text
		take := func(v *conffile.Values) {
			v.Cgroup = lastgood.Option[slurmconf.Params]{Text: text, Value: params(text)}
		}
		g.Checks.Texts = map[state.Option]fact.Of[Edit]{CgroupOption: fact.Known[Edit](take)}
	}
}

func job(id string, jobState slurm.JobState) edit {
	return func(g *given) { g.Slurm.Jobs = append(g.Slurm.Jobs, slurm.Job{ID: id, State: jobState}) }
}

func nodeInService(g *given) {
	g.Slurm.Nodes = append(g.Slurm.Nodes, slurm.Node{Name: "c-0", State: slurm.NodeIdle, Partitions: []string{"c"}})
}

func drainedNode(g *given) {
	g.Slurm.Nodes = append(g.Slurm.Nodes, slurm.Node{Name: "c-1", State: slurm.NodeIdle, Flags: slurm.FlagDrain, Partitions: []string{"c"}})
}

// silentWithSavedJobs is a slurmctld that runs and does not answer.
func silentWithSavedJobs(g *given) {
	g.Slurm = &live.Slurm{Err: slurm.ErrUnreachable, Running: true}
	g.Disk.Saved.HasJobs = true
}

func slurmdbdIsRelated(g *given) {
	g.Model.Accounting = []model.Relation{{App: "slurmdbd", Slurmdbd: slurmdbd.Daemon{Hostname: dbdAddress}}}
	g.Checks.Database.Address = dbdAddress
}

func accountingIsOn(g *given) {
	slurmdbdIsRelated(g)
	g.good().Accounting = dbdAddress
}

func databaseIsDown(g *given) { g.Checks.Database.Err = errors.New("connection refused") }

// registeredTo has the database show a controller that is connected under the name hpc, with the id 7.
func registeredTo(controller string) edit {
	return func(g *given) {
		g.Checks.Database.Clusters = map[string]Registration{"hpc": {ID: "7", Controller: controller}}
	}
}
