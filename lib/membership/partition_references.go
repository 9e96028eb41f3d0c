package membership

import (
	"slices"

	"github.com/muster-hpc/muster/lib/slurm"
)

// family sums up the records of one job or array, as they bear on one partition.
type family struct{ names, alive, queued bool }

// findPartitionBlockers keeps a closing partition's watch list and notes what holds it back.
//
// A job that was submitted to several partitions shows only the one it runs in, yet before Slurm 25.11
// it dies when any of them is removed. There, every job that started while the partition was open is suspect.
func (p *planner) findPartitionBlockers(part *partition) {
	families := map[uint32]family{}
	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		f := families[job.Family]
		f.names = f.names || slices.Contains(job.Partitions, part.name)
		f.alive = f.alive || job.State.Alive()
		f.queued = f.queued || job.State.Stage() == slurm.StageQueued
		families[job.Family] = f
	}
	var watched []uint32
	for id, f := range families {
		_, suspect := slices.BinarySearch(part.record.Watched, id)
		// A waiting job shows all its partitions, which clears it.
		cleared := f.queued && !f.alive
		if f.names || (suspect || !part.record.Sealed) && !cleared {
			watched = append(watched, id)
		}
	}
	slices.Sort(watched)
	part.record.Watched = watched

	for i := range p.observed.Jobs {
		job := &p.observed.Jobs[i]
		if slices.Contains(job.Partitions, part.name) {
			part.blockers = append(part.blockers, Blocker{Job: job})
			continue
		}
		_, suspect := slices.BinarySearch(watched, job.Family)
		if suspect && p.mayNameUnseen(job, part) {
			part.blockers = append(part.blockers, Blocker{Job: job, Unseen: true})
		}
	}
	for i := range p.observed.Reservations {
		if reservation := &p.observed.Reservations[i]; reservation.Partition == part.name {
			part.blockers = append(part.blockers, Blocker{Reservation: reservation})
		}
	}
}

func (p *planner) mayNameUnseen(job *slurm.Job, part *partition) bool {
	return job.State.Alive() && p.observed.Version.KillsJobsOfOtherPartitions() && !part.record.startedEarlier(job)
}

// startedEarlier reports whether the job has run since before the partition existed. It is false for a requeued job,
// since a waiting job's partitions can be changed.
func (r *partitionRecord) startedEarlier(job *slurm.Job) bool {
	_, listed := slices.BinarySearch(r.Earlier, job.Number)
	return listed && job.Restarts == 0
}

// noteEarlierJobs lists the running jobs for a partition that Slurm has never had.
func (p *planner) noteEarlierJobs(record *partitionRecord) {
	if !p.observed.Version.KillsJobsOfOtherPartitions() {
		return
	}
	for i := range p.observed.Jobs {
		if job := &p.observed.Jobs[i]; job.State == slurm.Running || job.State == slurm.Suspended {
			record.Earlier = append(record.Earlier, job.Number)
		}
	}
	slices.Sort(record.Earlier)
}

// forgetEarlierJobs clears the list only when all its jobs have ended, so that the ledger is not written each time one ends.
func (p *planner) forgetEarlierJobs(record *partitionRecord) {
	remains := func(job slurm.Job) bool { return job.State.Alive() && record.startedEarlier(&job) }
	if len(record.Earlier) > 0 && !slices.ContainsFunc(p.observed.Jobs, remains) {
		record.Earlier = nil
	}
}
