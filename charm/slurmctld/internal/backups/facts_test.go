package backups

import (
	"errors"
	"reflect"
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var (
	now        = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	backupTime = now.Add(-time.Hour)
	inControl  = state.Control{Unit: "slurmctld/0", Term: 1}
	errUnread  = errors.New("no answer")
)

// AfterUnpack and SaveLedger stand for the steps of other subjects.
type (
	AfterUnpack struct{ step.Step }
	SaveLedger  struct{ step.Step }
)

type change = func(*RestoreFacts)

// given starts from a primary in term 1, with the state on its own disk, no jobs, and a backup of its own from
// an hour ago. The changes apply in order.
func given(changes ...change) RestoreFacts {
	f := RestoreFacts{
		ActionFacts: ActionFacts{
			Facts: Facts{
				Slurm: &live.Slurm{Running: true, NextJobID: 100, Observed: membership.Observed{
					Known:      true,
					Partitions: []slurm.Partition{{Name: "batch", State: slurm.PartitionUp}},
				}},
				Disk:        &state.Disk{Saved: state.Saved{HasJobs: true, ClusterName: "muster"}},
				IsPrimary:   true,
				Term:        1,
				NextTerm:    2,
				AfterUnpack: AfterUnpack{},
			},
			Now:          now,
			Unit:         model.Unit{Name: "slurmctld/0", App: "slurmctld", ModelUUID: "4f1c"},
			SlurmVersion: "24.11.5",
			Reservations: fact.Known[[]slurm.Reservation](nil),
			SaveLedger:   step.Of(SaveLedger{}),
		},
		Archive: fact.Known(backup.Manifest{
			Daemon: "slurmctld", Clusters: []string{"muster"}, SlurmVersion: "24.11.5", Created: backupTime,
			Controller: backup.Controller{Model: "4f1c", Unit: "slurmctld/0", Term: 1, NextJobID: 50},
		}),
		Primary:  "slurmctld/0",
		PeerTerm: 1,
	}
	for _, apply := range changes {
		apply(&f)
	}
	return f
}

func archive(edit func(*backup.Manifest)) change {
	return func(f *RestoreFacts) {
		manifest, _ := f.Archive.Get()
		edit(&manifest)
		f.Archive = fact.Known(manifest)
	}
}

// backedUp puts jobs in the backup, listed as create-backup lists them.
func backedUp(jobs ...slurm.Job) change {
	listed := given(present(jobs...)).presentState()
	return archive(func(m *backup.Manifest) {
		m.Jobs = listed.Jobs
		m.Details = listed.Details
	})
}

func present(jobs ...slurm.Job) change { return func(f *RestoreFacts) { f.Slurm.Jobs = jobs } }

func queued(id string) slurm.Job {
	return slurm.Job{ID: id, User: "alice", State: slurm.Pending, Priority: 1, Batch: true, Requeue: true}
}

func running(id string) slurm.Job {
	job := in(slurm.Running, queued(id))
	job.Nodes = "compute-0"
	return job
}

func in(jobState slurm.JobState, job slurm.Job) slurm.Job {
	job.State = jobState
	return job
}

func requeued(job slurm.Job) slurm.Job {
	job.Restarts++
	return job
}

func held(reason string, job slurm.Job) slurm.Job {
	job.Priority = 0
	job.Reason = reason
	return job
}

func shared(f *RestoreFacts) {
	f.Storage.Place = state.Place{Directory: "/srv/slurm", Term: 1}
	f.Storage.Shared.Control = inControl
}

// withStandby lists slurmctld/1 after slurmctld/0 in slurm.conf.
func withStandby(f *RestoreFacts) {
	f.Disk.Conf.Files[conffile.SlurmConf] = "\nSlurmctldHost=ctl0(192.0.2.10)\nSlurmctldHost=ctl1(192.0.2.11)\n"
}

func storageLost(f *RestoreFacts) {
	f.Storage.Shared = state.Shared{Err: errUnread}
	diskUnread(f)
	down(f)
}

// afterLastBackup makes the archive this unit's last backup, for which slurmctld was stopped.
func afterLastBackup(f *RestoreFacts) {
	lastArchive(f)
	f.Records.Last, _ = f.Archive.Get()
	down(f)
}

// onNewUnit is slurmctld/1, which has no state, while slurmctld/0 is leaving.
func onNewUnit(f *RestoreFacts) {
	f.Unit.Name = "slurmctld/1"
	f.PrimaryIsLeaving = true
	standby(f)
	noState(f)
	down(f)
}

func leftClosed(f *RestoreFacts) {
	f.Records.Queue.Partitions = map[string]slurm.PartitionState{"batch": slurm.PartitionUp}
}

var lastArchive = archive(func(m *backup.Manifest) { m.Stopped = backupTime })

func standby(f *RestoreFacts)        { f.IsPrimary = false }
func silent(f *RestoreFacts)         { f.Slurm = &live.Slurm{Running: true} }
func down(f *RestoreFacts)           { f.Slurm = &live.Slurm{} }
func noState(f *RestoreFacts)        { f.Disk.Saved.HasJobs = false }
func diskUnread(f *RestoreFacts)     { f.Disk.Err = errUnread }
func recordUnread(f *RestoreFacts)   { f.Records.Err = errUnread }
func ledgerUnsaved(f *RestoreFacts)  { f.SaveLedger = step.Refuse(errUnread) }
func unpacking(f *RestoreFacts)      { f.Storage.Unpacking = true }
func unsettled(f *RestoreFacts)      { f.Records.FollowUp.Closed = true }
func runsClosed(f *RestoreFacts)     { f.Slurm.Loaded.Layout = "closed-1" }
func closedByAction(f *RestoreFacts) { f.QueueIsClosed = true }
func stoppedForGood(f *RestoreFacts) { f.Storage.Place.StoppedForGood = true }

// kinds names the type of each step.
func kinds(steps []step.Step) (names []string) {
	for _, s := range steps {
		names = append(names, reflect.Indirect(reflect.ValueOf(s)).Type().Name())
	}
	return names
}
