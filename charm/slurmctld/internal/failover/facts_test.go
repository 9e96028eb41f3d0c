package failover

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

const sharedDir = "/srv/slurm"

var (
	now       = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	first     = conffile.Host{Unit: "slurmctld/0", Hostname: "ctl0", Address: "192.0.2.10", SlurmVersion: "24.11.5"}
	second    = conffile.Host{Unit: "slurmctld/1", Hostname: "ctl1", Address: "192.0.2.11", SlurmVersion: "24.11.5"}
	errUnread = errors.New("no answer")
)

type change = func(*Facts)

// onFirst returns the facts of slurmctld/0, which is the leader and the primary, and has the state on its own disk.
// slurmctld/1 stays too. The changes apply in order.
func onFirst(changes ...change) Facts {
	f := Facts{
		Now:     now,
		Unit:    model.Unit{Name: first.Unit, App: "slurmctld", Leader: true},
		Goal:    model.Goal{GoalState: juju.GoalState{Units: map[string]juju.Goal{first.Unit: "active", second.Unit: "active"}}},
		Peers:   peers.Data{App: peers.App{Version: peers.Version, Primary: first.Unit}},
		Storage: state.Storage{Place: state.Place{Self: first}},
		Self:    conffile.Controller{Host: first},
		Files:   listing(first),
		Key:     host.File{Data: []byte("key")},
	}
	for _, apply := range changes {
		apply(&f)
	}
	return f
}

// onSecond returns the facts of slurmctld/1 in the same cluster, with that unit as the leader.
func onSecond(changes ...change) Facts {
	asSecond := func(f *Facts) {
		f.Unit.Name = second.Unit
		f.Self.Host = second
		f.Storage.Place.Self = second
	}
	return onFirst(slices.Concat([]change{asSecond}, changes)...)
}

func listing(controllers ...conffile.Host) conffile.Files {
	text := "ClusterName=muster\n"
	for _, controller := range controllers {
		text += "SlurmctldHost=" + controller.Entry() + "\n"
	}
	return conffile.Files{conffile.SlurmConf: text}
}

// shared puts the state on shared storage in term 3, with both units listed and running.
func shared(f *Facts) {
	f.Target.Directory = sharedDir
	f.Peers.Directory = sharedDir
	f.Peers.Term = 3
	f.Storage.Place.Directory = sharedDir
	f.Storage.Place.Term = 3
	f.Storage.Shared.Control = state.Control{Unit: first.Unit, Term: 3}
	for _, controller := range []conffile.Host{first, second} {
		report := state.Report{Host: controller, Time: now, Running: true, Key: conffile.Digest("key")}
		f.Storage.Shared.Reports = append(f.Storage.Shared.Reports, report)
	}
	f.Files = listing(first, second)
	f.Storage.Shared.Published.Files = f.Files
}

func secondUnlisted(f *Facts) {
	f.Files = listing(first)
	f.Storage.Shared.Published.Files = f.Files
}

func secondReports(edit func(*state.Report)) change {
	return func(f *Facts) { edit(&f.Storage.Shared.Reports[1]) }
}

func secondTookOver(f *Facts)   { f.Storage.Shared.Control = state.Control{Unit: second.Unit, Term: 4} }
func storageLost(f *Facts)      { f.Storage.Shared = state.Shared{Err: errUnread} }
func storageFull(f *Facts)      { f.Storage.Problem = "the storage is full" }
func wantsShared(f *Facts)      { f.Target.Directory = sharedDir }
func wantsOwnDisk(f *Facts)     { f.Target.Directory = "" }
func notLeader(f *Facts)        { f.Unit.Leader = false }
func goalUnread(f *Facts)       { f.Goal = model.Goal{Err: errUnread} }
func firstDying(f *Facts)       { f.Goal.Units[first.Unit] = "dying" }
func firstGone(f *Facts)        { delete(f.Goal.Units, first.Unit) }
func firstStopped(f *Facts)     { f.Peers.FromPrimary.Stopped = true }
func firstHasNoReport(f *Facts) { f.Storage.Shared.Reports = f.Storage.Shared.Reports[1:] }
func needsPromotion(f *Facts)   { f.NeedsPromotion = true }

// kinds names the type of each step.
func kinds(steps []step.Step) (names []string) {
	for _, s := range steps {
		names = append(names, reflect.TypeOf(s).Name())
	}
	return names
}
