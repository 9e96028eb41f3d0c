package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

type (
	loadEdit  func(*LoadFacts)
	loadEdits []loadEdit
)

var oneNode = membership.Layout{Nodes: []membership.LayoutNode{
	{Name: "c-0", Definition: membership.Definition{Hostname: "c0", Address: "10.0.1.0", Resources: "CPUs=2 RealMemory=1000"}},
}}

// apply edits a cluster of one node that has run its files for an hour. changes are what the operator has asked for since.
func (e loadEdits) apply(t *testing.T, changes ...edit) LoadFacts {
	t.Helper()
	g := edits{}.apply()
	running := g.render(t, oneNode)
	g.Disk.Conf = conffile.Parse(running.Files)
	g.Disk.Settings.Pushed = running.Files.Digest()
	g.Slurm.Loaded = running.IDs
	for _, change := range changes {
		change(g)
	}
	f := LoadFacts{Facts: g.Facts, Now: now, Wanted: g.render(t, oneNode), Nodes: &membership.Result{Layout: oneNode}}
	for _, change := range e {
		change(&f)
	}
	return f
}

func failing(err error) loadEdit {
	return func(f *LoadFacts) { f.Slurm = &live.Slurm{Err: err, Running: true} }
}

func stopped(f *LoadFacts)  { f.Slurm = &live.Slurm{Err: live.ErrNotRunning} }
func diskFull(f *LoadFacts) { f.Space = state.DiskSpace{Known: true, Free: 1, Needed: 2} }

// written is a pass that was killed between writing the files and the reconfigure.
func written(f *LoadFacts) { f.Disk.Conf = conffile.Parse(f.Wanted.Files) }

func TestSilentSlurmctldIsLeftRunningUnlessWaitingCannotHelp(t *testing.T) {
	const (
		waits  = "no answer from Slurm, so nothing changes"
		broken = "slurmctld does not start: fatal: no"
	)
	silent := failing(slurm.ErrUnreachable)
	lostSocket := failing(slurm.ErrNotAuthenticated)
	masked := func(f *LoadFacts) { f.Slurm.Masked = true }
	savedAgo := func(age time.Duration) loadEdit { return func(f *LoadFacts) { f.Space.SavedAt = now.Add(-age) } }
	repairedAgo := func(age time.Duration) loadEdit {
		return func(f *LoadFacts) { f.Disk.Settings.Repaired = now.Add(-age) }
	}
	refused := func(load Load, fallbackFailed bool) loadEdit {
		return func(f *LoadFacts) {
			f.Loads.Refusal = &Refusal{Load: &load, Cause: "fatal: no", FallbackFailed: fallbackFailed}
		}
	}
	onTrial := []state.Option{SlurmConfOption}
	for _, test := range []struct {
		name  string
		given loadEdits
		want  string
	}{
		{"one that answers is reached", nil, ""},
		{"one that answers is reached although it is masked", loadEdits{masked}, ""},
		{"one that is stopped is started", loadEdits{stopped}, ""},
		{"one that is stopped and masked is not", loadEdits{stopped, masked}, "slurmctld is masked"},
		{"one that is merely silent is left", loadEdits{silent}, waits},
		{"a promoted standby is restarted", loadEdits{silent, func(f *LoadFacts) { f.StandsBy = true }}, ""},
		{"a restart that was cut short is finished", loadEdits{silent, func(f *LoadFacts) { f.Disk.Settings.Restarting = true }}, ""},
		{"a new address is not waited for", loadEdits{silent, func(f *LoadFacts) { f.Wanted.Controllers.Address = "10.0.0.2" }}, ""},
		{"a lost slurm.conf is not waited for", loadEdits{silent, func(f *LoadFacts) { f.Disk.Conf = conffile.Parsed{} }}, ""},
		{"a slurm.conf that commands cannot read is not waited for", loadEdits{failing(slurm.ErrBadConfig)}, ""},
		{"an authentication error is repaired after a save in the last 10 minutes", loadEdits{lostSocket, savedAgo(10 * time.Minute)}, ""},
		{"it is not repaired after an older save", loadEdits{lostSocket, savedAgo(11 * time.Minute)}, waits},
		{"it is not repaired twice in 5 minutes", loadEdits{lostSocket, repairedAgo(4 * time.Minute)}, waits},
		{"it is repaired again after 5 minutes", loadEdits{lostSocket, repairedAgo(5 * time.Minute)}, ""},
		{"a failed start is repeated without the option on trial", loadEdits{stopped, refused(Load{How: Start, Trial: onTrial}, false)}, ""},
		{"a failed start with no option on trial blocks", loadEdits{stopped, refused(Load{How: Start}, false)}, broken},
		{"a failure of the old files blocks", loadEdits{stopped, refused(Load{How: Restart, Trial: onTrial}, true)}, broken},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := test.given.apply(t)
			plan := Reach(f)
			if test.want == "" {
				assert.NoError(t, plan.Err)
			} else {
				assert.ErrorContains(t, plan.Err, test.want)
			}
			_, saves := step.Find[SaveSettings](plan.Steps)
			assert.Equal(t, f.Loads.Refusal != nil, saves, "a refusal is recorded")
		})
	}
}

func TestSlurmctldLoadsItsFilesInTheGentlestWay(t *testing.T) {
	killWait := edits{asks("KillWait=7")}
	stalled := func(f *LoadFacts) { f.Disk.Settings.MayStall = started }
	oldSlurm := func(f *LoadFacts) { f.Slurm.Version = slurm.Version{Major: 23, Minor: 11, Micro: 4} }
	edited := func(f *LoadFacts) { f.Disk.Conf.Files[conffile.SlurmConf] += "KillWait=1\n" }
	for _, test := range []struct {
		name    string
		changes edits
		given   loadEdits
		how     Method
		why     string
	}{
		{"a stopped daemon is started", nil, loadEdits{stopped}, Start, "not running"},
		{"a stopped daemon is started on a full disk too", nil, loadEdits{stopped, diskFull}, Start, "not running"},
		{"a new setting is a reconfigure", killWait, nil, Reconfigure, "the settings or the keys have changed"},
		{"a new layout is a reconfigure", nil, loadEdits{func(f *LoadFacts) { f.Slurm.Loaded.Layout = "old" }}, Reconfigure, "the nodes or the partitions"},
		{"files that were written and never loaded are loaded", killWait, loadEdits{written}, Reconfigure, "the settings or the keys have changed"},
		{"an edit of slurm.conf is overwritten", nil, loadEdits{edited}, Reconfigure, "the files on disk"},
		{"lost files are no reason to restart", nil, loadEdits{func(f *LoadFacts) { f.Disk.Conf = conffile.Parsed{} }}, Reconfigure, "the files on disk"},
		{"files that the nodes lack are sent", nil, loadEdits{func(f *LoadFacts) { f.Wanted.Record.Pushed = "" }}, Reconfigure, "sends the files to the nodes"},
		{"the planner may ask for a load", nil, loadEdits{func(f *LoadFacts) { f.Nodes.Reload = true }}, Reconfigure, "Slurm's partitions"},
		{"Slurm 23.11.4 is reconfigured after each start", nil, loadEdits{oldSlurm}, Reconfigure, "saves its jobs at a stop only if"},
		{"a new address is a restart", edits{func(g *given) { g.Self.Address = "10.0.0.2" }}, nil, Restart, "have changed"},
		{"a new cluster name is a restart", edits{func(g *given) { g.Options.ClusterName = "new" }}, nil, Restart, "have changed"},
		{"new CommunicationParameters are a restart", edits{asks("CommunicationParameters=NoInAddrAny")}, nil, Restart, "have changed"},
		{"a daemon that has stalled is restarted", nil, loadEdits{stalled}, Restart, "starts no more jobs"},
		{"it is not restarted on an untried option", killWait, loadEdits{stalled}, Reconfigure, "have changed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := test.given.apply(t, test.changes...)
			load, loads := step.Find[*Load](DecideLoad(f).Steps)
			require.True(t, loads)
			assert.Equal(t, test.how, load.How)
			assert.Contains(t, load.Why, test.why)
			assert.Equal(t, f.Wanted.Files, load.New.Files)
			assert.Equal(t, test.how == Restart, load.During.Restarting, "a restart that is cut short will be finished")
		})
	}
}

func TestLoadWaitsUntilItIsSafe(t *testing.T) {
	refused := func(f *LoadFacts) {
		f.Wanted.Record.Refused = map[state.Option]string{attempt(f.Wanted.Files, started): "no"}
	}
	loadedAgo := func(age time.Duration) loadEdit { return func(f *LoadFacts) { f.Now = started.Add(age) } }
	writtenLate := func(f *LoadFacts) { f.Disk.Written = started.Add(900 * time.Millisecond) }
	inPass := func(pass step.Pass) loadEdit { return func(f *LoadFacts) { f.Pass = pass } }
	commands := func(f *LoadFacts) { f.Nodes.Steps = make([]membership.Step, 1) }
	plannerWaits := func(f *LoadFacts) { f.Nodes.LoadWaits = "a node is rebooting" }
	nameTaken := func(f *LoadFacts) {
		f.Wanted.Values.Accounting = dbdAddress
		f.Checks.Database = Database{Address: dbdAddress, Clusters: map[string]Registration{"hpc": {Controller: otherAddress}}}
	}
	const (
		noRoom  = "slurmctld has no room to save its jobs"
		tooSoon = "slurmctld has only just loaded its files"
	)
	for _, test := range []struct {
		name        string
		given       loadEdits
		waits       string
		poll, again bool
	}{
		{name: "refused files are not tried again", given: loadEdits{refused, diskFull}, waits: "slurmctld has refused these very files"},
		{name: "a full disk would lose jobs", given: loadEdits{diskFull, nameTaken}, waits: noRoom, poll: true},
		{name: "files that are only on disk are not good yet", given: loadEdits{written, diskFull}, waits: noRoom, poll: true},
		{name: "a silent daemon needs the room too", given: loadEdits{failing(slurm.ErrBadConfig), diskFull}, waits: noRoom, poll: true},
		{name: "another cluster's records are not overwritten", given: loadEdits{nameTaken, loadedAgo(0)}, waits: "slurmctld would register under another cluster's name"},
		{name: "reconfigures are 10 seconds apart", given: loadEdits{loadedAgo(9 * time.Second), plannerWaits}, waits: tooSoon, poll: true},
		{name: "after 10 seconds the next may follow", given: loadEdits{loadedAgo(10 * time.Second)}},
		{name: "the file's time completes Slurm's whole seconds", given: loadEdits{loadedAgo(10 * time.Second), writtenLate}, waits: tooSoon, poll: true},
		{name: "a clock that was set back delays nothing", given: loadEdits{loadedAgo(-time.Hour)}},
		{name: "a hook reconfigures once", given: loadEdits{func(f *LoadFacts) { f.Loads.Reloaded = true }}, waits: tooSoon, poll: true},
		{name: "the last pass of a hook loads nothing", given: loadEdits{inPass(step.MaxPasses - 1)}, waits: tooSoon, poll: true},
		{name: "the planner may delay a load", given: loadEdits{plannerWaits, commands}, waits: "a node is rebooting", poll: true},
		{name: "commands come first", given: loadEdits{commands}, waits: "the commands come first", again: true},
		{name: "commands do not keep a load waiting for good", given: loadEdits{commands, inPass(2)}},
	} {
		t.Run(test.name, func(t *testing.T) {
			loading := DecideLoad(test.given.apply(t, asks("KillWait=7")))
			assert.Equal(t, test.waits, loading.Waits)
			assert.Equal(t, test.poll, loading.Poll, "poll")
			assert.Equal(t, test.again, loading.Again, "again")
			_, loads := step.Find[*Load](loading.Steps)
			assert.Equal(t, test.waits == "", loads, "loads")
			if saved, saves := step.Find[SaveSettings](loading.Steps); saves {
				assert.Empty(t, saved.Settings.Good.SlurmConf.Text, "a value that slurmctld has not loaded is not good")
			}
		})
	}
}

func TestValuesBecomeGoodOnceSlurmctldRunsThem(t *testing.T) {
	f := loadEdits{}.apply(t, asks("KillWait=7"))
	load, loads := step.Find[*Load](DecideLoad(f).Steps)
	require.True(t, loads)
	assert.Empty(t, load.During.Good.SlurmConf.Text)
	assert.Empty(t, load.During.Pushed)
	assert.Equal(t, "KillWait=7", load.After.Good.SlurmConf.Text)

	// A pass that finds slurmctld running the wanted files loads nothing, and records their values.
	written(&f)
	f.Slurm.Loaded = f.Wanted.IDs
	f.Wanted.Record.Pushed = load.After.Pushed
	loading := DecideLoad(f)
	assert.False(t, loading.Outdated)
	saved, saves := step.Find[SaveSettings](loading.Steps)
	require.True(t, saves)
	assert.Equal(t, "KillWait=7", saved.Settings.Good.SlurmConf.Text)
}

func TestFallbackIsWhatSlurmctldIsKnownToStartFrom(t *testing.T) {
	running := loadEdits{}.apply(t).Disk.Conf.Files
	killedHalfway := func(f *LoadFacts) {
		f.Disk.Fallback = running
		f.Disk.Conf = conffile.Parse(loadEdits{}.apply(t, asks("KillWait=666")).Wanted.Files)
	}
	restoring := func(f *LoadFacts) { f.Wanted = f.Wanted.Closed() }
	for _, test := range []struct {
		name  string
		given loadEdits
		want  conffile.Files
	}{
		{"the files that it runs", nil, running},
		{"not the files that a killed pass has left", loadEdits{killedHalfway}, running},
		{"the files on disk if it is stopped", loadEdits{stopped}, running},
		{"none if it has never accepted any", loadEdits{stopped, func(f *LoadFacts) { f.Wanted.Record.Good = nil }}, conffile.Files{}},
		{"none for the first start on a restored state", loadEdits{stopped, restoring}, conffile.Files{}},
		{"closed files for the rest of a restore", loadEdits{restoring}, running.Closed()},
	} {
		t.Run(test.name, func(t *testing.T) {
			load, loads := step.Find[*Load](DecideLoad(test.given.apply(t, asks("KillWait=7"))).Steps)
			require.True(t, loads)
			assert.Equal(t, test.want, load.Fallback.Files)
		})
	}
}

func TestReleaseThatStallsAfterARefusalIsRestarted(t *testing.T) {
	for version, stalls := range map[slurm.Version]bool{
		{Major: 23, Minor: 11, Micro: 8}: true,
		{Major: 23, Minor: 11, Micro: 9}: false,
		{Major: 24, Minor: 5, Micro: 1}:  true,
		{Major: 24, Minor: 5, Micro: 2}:  false,
	} {
		f := loadEdits{}.apply(t)
		f.Slurm.Version = version
		f.Nodes.Reload = true
		load, loads := step.Find[*Load](DecideLoad(f).Steps)
		require.True(t, loads)
		assert.Equal(t, stalls, load.RestartOnFallback, version)
		assert.Equal(t, stalls, load.During.MayStall.Equal(started), "%v: a pass that is killed leaves the restart to the next", version)
		assert.Zero(t, load.After.MayStall, version)
	}
}
