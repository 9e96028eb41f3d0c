package config

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestOptionTakesEffectOrKeepsItsLastGoodValue(t *testing.T) {
	bad := asksInVain(errors.New("unknown key Bad"))
	for _, test := range []struct {
		name     string
		given    edits
		inForce  string
		says     string
		trial    []state.Option
		rejected int
	}{
		{name: "an unchanged option is not on trial", inForce: "KillWait=7"},
		{name: "a good text goes on trial", given: edits{asks("KillWait=9")}, inForce: "KillWait=9", trial: []state.Option{SlurmConfOption}},
		{name: "a bad text blocks, and the last good value stays", given: edits{bad}, inForce: "KillWait=7", rejected: 1,
			says: "blocked: unknown key Bad (its last good value stays in force)"},
		{name: "a text that Slurm could not check waits, and is not counted as bad", given: edits{asksInVain(keyrules.ErrUnchecked)}, inForce: "KillWait=7",
			says: "waiting: cannot ask the installed Slurm"},
		{name: "the other options apply beside a bad one", given: edits{bad, asksCgroup("ConstrainSwapSpace=no")}, inForce: "KillWait=7", rejected: 1,
			says: "blocked: unknown key Bad", trial: []state.Option{CgroupOption}},
		{name: "two good options go on trial together", given: edits{asks("KillWait=9"), asksCgroup("ConstrainSwapSpace=no")}, inForce: "KillWait=9",
			trial: []state.Option{SlurmConfOption, CgroupOption}},
	} {
		t.Run(test.name, func(t *testing.T) {
			resolved := append(edits{had("KillWait=7")}, test.given...).apply().resolve(t)
			assert.Equal(t, params(test.inForce), resolved.Values.SlurmConf.Value.Globals)
			assert.Equal(t, test.trial, resolved.Trial)
			assert.Equal(t, test.rejected, resolved.Rejected)
			assert.Equal(t, "KillWait=7", resolved.Record.Good.SlurmConf.Text, "only slurmctld makes a value good")
			assertSays(t, test.says, resolved.Problems)
		})
	}
}

func TestClusterNameChangesOnlyWhileNothingCarriesIt(t *testing.T) {
	const tooLate = "blocked: cluster-name: cannot change once the cluster has nodes, jobs or accounting; set it back to hpc"
	onlyInState := func(g *given) {
		g.Disk.Settings.Good = nil
		g.Disk.Saved.ClusterName = "hpc"
	}
	for _, test := range []struct {
		name, option string
		given        edits
		want, says   string
	}{
		{"an empty cluster takes a new name", "new", nil, "new", ""},
		{"a node keeps the name", "new", edits{drainedNode}, "hpc", tooLate},
		{"a job keeps the name", "new", edits{job("1", slurm.Pending)}, "hpc", tooLate},
		{"accounting keeps the name", "new", edits{accountingIsOn}, "hpc", tooLate},
		{"saved jobs keep the name while Slurm is silent", "new", edits{silentWithSavedJobs}, "hpc", tooLate},
		{"the state gives the name if no value is on record", "new", edits{onlyInState, drainedNode}, "hpc", tooLate},
		{"a bad name keeps the present one", "all", nil, "hpc", "blocked: cluster-name"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := test.given.apply()
			g.Options.ClusterName = test.option
			resolved := g.resolve(t)
			assert.Equal(t, test.want, resolved.Values.ClusterName)
			assertSays(t, test.says, resolved.Problems)
		})
	}
}

func TestClusterWithoutAnyGoodNameCannotBePlanned(t *testing.T) {
	g := edits{}.apply()
	g.Disk.Settings.Good = nil
	g.Options.ClusterName = "all"
	_, err := Resolve(g.Facts, g.Needs)
	assert.ErrorContains(t, err, "cluster-name")
}

func TestHealthIntervalMustFitSlurm(t *testing.T) {
	for option, want := range map[int]int{-1: 120, 0: 0, 65533: 65533, 65534: 120} {
		g := edits{}.apply()
		g.Options.HealthCheckInterval = option
		resolved := g.resolve(t)
		assert.Equal(t, want, resolved.Values.HealthInterval, "option %d", option)
		assert.Equal(t, want != option, len(resolved.Problems) == 1, "a problem for option %d", option)
	}
}

func TestNeedThatIsUnknownStaysAsItIs(t *testing.T) {
	type needed struct {
		tokenKey           string
		mail, containsJobs bool
	}
	adopting := []model.Application{{Name: "c", Partition: slurmd.Partition{AdoptsLogins: true}}}
	for _, test := range []struct {
		name  string
		needs Needs
		want  needed
	}{
		{"needs that have ended go", Needs{TokenKey: fact.Known(""), SendsMail: fact.Known(false)}, needed{}},
		{"needs that were not read stay", Needs{Compute: model.Compute{Unsure: "no goal-state"}}, needed{"old", true, true}},
		{"an application that has not spoken may adopt logins", Needs{Compute: model.Compute{UndecidedPartitions: []string{"c"}}}, needed{"old", true, true}},
		{"present needs are met", Needs{Compute: model.Compute{Applications: adopting}, TokenKey: fact.Known("new")}, needed{"new", true, true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := edits{}.apply()
			g.good().TokenKey = "old"
			g.good().SendsMail = true
			g.good().ContainsJobs = true
			g.Needs = test.needs
			values := g.resolve(t).Values
			assert.Equal(t, test.want, needed{values.TokenKey, values.SendsMail, values.ContainsJobs})
		})
	}
}

func TestParametersAndSiteFilesAreTriedTogetherAndThenAlone(t *testing.T) {
	good := fact.Known(SiteSettings{})
	bad := fact.Failed[SiteSettings](errors.New("line 1 is bad"))
	for _, test := range []struct {
		name               string
		checks             Checks
		wantConf, wantSite string
		trial              []state.Option
		says               string
	}{
		{"two that need each other apply together", Checks{Both: good, SlurmConf: bad, Site: bad}, "conf", "site", []state.Option{BothOption}, ""},
		{"good files apply beside bad parameters", Checks{Both: bad, SlurmConf: bad, Site: good}, "", "site", []state.Option{SiteOption}, "line 1"},
		{"good parameters apply beside bad files", Checks{Both: bad, SlurmConf: good, Site: bad}, "conf", "", []state.Option{SlurmConfOption}, "line 1"},
		{"two bad ones give one problem", Checks{Both: bad, SlurmConf: bad, Site: bad}, "", "", nil, "line 1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := edits{}.apply()
			g.Options.SlurmConfParameters = "conf"
			g.Options.SiteFiles = "site"
			g.Checks = test.checks
			resolved := g.resolve(t)
			assert.Equal(t, test.wantConf, resolved.Values.SlurmConf.Text)
			assert.Equal(t, test.wantSite, resolved.Values.Site.Text)
			assert.Equal(t, test.trial, resolved.Trial)
			assertSays(t, test.says, resolved.Problems)
		})
	}
}

func TestPartitionIsClosedWhileItsLimitsWouldNotHold(t *testing.T) {
	application := func(text string, fault error) edit {
		return func(g *given) {
			g.Compute.Applications = []model.Application{{Name: "c", Partition: slurmd.Partition{Version: 1, Config: text}}}
			g.Checks.Partitions = map[string]fact.Of[membership.PartitionSpec]{"c": fact.From(membership.PartitionSpec{Parameters: text}, fault)}
		}
	}
	hadLimit := func(g *given) {
		spec := membership.PartitionSpec{Parameters: "MaxTime=30"}
		g.good().Partitions = map[string]lastgood.Option[membership.PartitionSpec]{"c": {Text: "MaxTime=30", Value: spec}}
	}
	bad := application("Bad=1", errors.New("unknown key Bad"))
	restricted := application("AllowAccounts=a", nil)
	const closed = slurm.PartitionInactive
	for _, test := range []struct {
		name       string
		given      edits
		parameters string
		state      slurm.PartitionState
		says       string
	}{
		{"no settings are good settings", edits{application("", nil)}, "", "", ""},
		{"good settings apply", edits{hadLimit, application("MaxTime=60", nil)}, "MaxTime=60", "", ""},
		{"bad settings keep the last good ones", edits{hadLimit, bad}, "MaxTime=30", "", "blocked: unknown key Bad"},
		{"settings that have never been good close it", edits{bad}, "", closed, "blocked: unknown key Bad"},
		{"a restriction without accounting closes it", edits{restricted}, "AllowAccounts=a", closed, "blocked: partition c is closed"},
		{"a restriction that accounting does not enforce closes it", edits{accountingIsOn, restricted}, "AllowAccounts=a", closed, "blocked: partition c is closed"},
		{"an enforced restriction leaves it open", edits{accountingIsOn, had("AccountingStorageEnforce=associations"), restricted}, "AllowAccounts=a", "", ""},
		{"a new QOS has the whole option wait for the database", edits{accountingIsOn, databaseIsDown, hadLimit, application("MaxTime=60 QOS=short", nil)},
			"MaxTime=30", "", "waiting: c's partition-config: a change of QOS waits until slurmdbd and its database answer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			resolved := test.given.apply().resolve(t)
			assert.Equal(t, []membership.PartitionSpec{{Name: "c", State: test.state, Parameters: test.parameters}}, resolved.Partitions())
			assertSays(t, test.says, withoutOutage(resolved.Problems))
		})
	}
}
