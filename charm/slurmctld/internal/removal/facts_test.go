package removal

import (
	"errors"
	"reflect"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var (
	now       = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	self      = conffile.Host{Unit: "slurmctld/0", Hostname: "ctl0", Address: "192.0.2.10", SlurmVersion: "24.11.5"}
	other     = conffile.Host{Unit: "slurmctld/1", Hostname: "ctl1", Address: "192.0.2.11", SlurmVersion: "24.11.5"}
	errUnread = errors.New("no answer")
)

// situation is both arguments of [Decide].
type situation struct {
	Facts
	Cluster
}

type change = func(*situation)

// given starts from the only controller, a minute into its removal. Its state is on its own disk, its node
// stays, its partition is closed and its queue is empty. The changes apply in order.
func given(changes ...change) situation {
	unit := model.Unit{Name: self.Unit, App: "slurmctld", MachineID: "7", ModelUUID: "4f1c"}
	s := situation{
		Facts: Facts{
			Record:       Record{Instance: unit.Instance(), Began: now.Add(-time.Minute), Alone: true},
			RunsDaemon:   true,
			HasJobState:  true,
			StateVersion: self.SlurmVersion,
			Backlog:      fact.Known(0),
			Neighbours:   Neighbours{ComputeStays: true},
		},
		Cluster: Cluster{
			Now:  now,
			Unit: unit,
			Goal: model.Goal{Dying: true, GoalState: juju.GoalState{
				Units:     map[string]juju.Goal{self.Unit: "dying"},
				Endpoints: map[string]juju.EndpointGoal{model.ComputeEndpoint: {Units: map[string]juju.Goal{"compute/0": "active"}}},
			}},
			Storage: state.Storage{Place: state.Place{Self: self}},
			Slurm: &live.Slurm{Running: true, Observed: membership.Observed{
				Known:      true,
				Nodes:      []slurm.Node{{Name: "compute-0", State: slurm.NodeIdle}},
				Partitions: []slurm.Partition{{Name: "batch", State: slurm.PartitionDrain}},
			}},
			Primary:   self.Unit,
			IsPrimary: true,
		},
	}
	for _, apply := range changes {
		apply(&s)
	}
	return s
}

func (s situation) decide() step.Plan { return Decide(s.Facts, s.Cluster) }

func listing(controllers ...conffile.Host) conffile.Files {
	text := "ClusterName=muster\n"
	for _, controller := range controllers {
		text += "SlurmctldHost=" + controller.Entry() + "\n"
	}
	return conffile.Files{conffile.SlurmConf: text}
}

func shared(s *situation) {
	s.Storage.Place.Directory = "/srv/slurm"
	s.Storage.InControl = true
	s.Storage.Shared.Published.Files = listing(self)
	s.Storage.Shared.Reports = []state.Report{{Host: self, Time: now, Running: true}}
}

// withStandby puts the state on shared storage, with slurmctld/1 ready to take over.
func withStandby(s *situation) {
	shared(s)
	otherStays(s)
	s.Storage.Shared.Published.Files = listing(self, other)
	s.Storage.Shared.Reports = append(s.Storage.Shared.Reports, state.Report{Host: other, Time: now, Running: true})
}

// asStandby is the same pair, with slurmctld/1 in control.
func asStandby(s *situation) {
	withStandby(s)
	silent(s)
	s.Primary = other.Unit
	s.IsPrimary = false
	s.Storage.InControl = false
	s.Storage.Shared.Published.Files = listing(other, self)
}

func published(controllers ...conffile.Host) change {
	return func(s *situation) { s.Storage.Shared.Published.Files = listing(controllers...) }
}

func otherReports(edit func(*state.Report)) change {
	return func(s *situation) { edit(&s.Storage.Shared.Reports[1]) }
}

func job(id string, jobState slurm.JobState) change {
	return func(s *situation) { s.Slurm.Jobs = append(s.Slurm.Jobs, slurm.Job{ID: id, State: jobState}) }
}

// modelDestroyed removes the node together with the controller.
func modelDestroyed(s *situation) {
	s.Record.Alone = false
	nodesGo(s)
}

func nodesGo(s *situation)        { s.Goal.Endpoints[model.ComputeEndpoint].Units["compute/0"] = "dying" }
func otherStays(s *situation)     { s.Goal.Units[other.Unit] = "active" }
func otherDying(s *situation)     { s.Goal.Units[other.Unit] = "dying" }
func otherGone(s *situation)      { delete(s.Goal.Units, other.Unit) }
func goalUnread(s *situation)     { s.Goal = model.Goal{Err: errUnread} }
func partitionOpen(s *situation)  { s.Slurm.Partitions[0].State = slurm.PartitionUp }
func silent(s *situation)         { s.Slurm = &live.Slurm{Running: true} }
func down(s *situation)           { s.Slurm = &live.Slurm{} }
func masked(s *situation)         { s.Slurm = &live.Slurm{Masked: true} }
func storageLost(s *situation)    { s.Storage.Shared = state.Shared{Err: errUnread} }
func noDaemon(s *situation)       { s.RunsDaemon = false }
func backedUp(s *situation)       { s.BackedUp = true }
func backupMissing(s *situation)  { s.BackupMissing = true }
func stoppedForGood(s *situation) { s.Storage.Place.StoppedForGood = true }
func halfUpgraded(s *situation)   { s.Halfway = true }
func unsettled(s *situation)      { s.Restore.Unsettled = true }
func needsPromotion(s *situation) { s.Restore.NeedsPromotion = true }
func released(s *situation)       { s.Released = true }

// effects names the type of each step, without the bookkeeping that comes with most plans.
func effects(plan step.Plan) (names []string) {
	for _, s := range plan.All() {
		switch s.(type) {
		case SaveRecord, InstallProgram:
		default:
			names = append(names, reflect.TypeOf(s).Name())
		}
	}
	return names
}

// recordAfter returns the record that the next pass would read.
func (s situation) recordAfter() Record {
	record := s.Record
	for _, taken := range s.decide().Steps {
		if save, saves := taken.(SaveRecord); saves {
			record = save.Record
		}
	}
	return record
}
