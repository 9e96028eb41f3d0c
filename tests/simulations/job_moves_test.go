package simulations

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const largeJobMemory = 9000

func (sim *simulation) submit() {
	sim.submitJob(pick(sim, time.Hour, time.Hour, 4*time.Minute, 40*time.Second, 3*time.Second))
}

func (sim *simulation) submitSeveral() {
	for range 3 {
		sim.submit()
	}
}

// queueJobs gives a partition more than it has room for, so that a job takes any node that opens.
func (sim *simulation) queueJobs(partition string) {
	id, err := sim.sbatch(clustertest.For(time.Hour), clustertest.InPartition(partition), "--array=1-3", "--exclusive")
	sim.note("submit an array to %s: job %q, refused: %t", partition, id, err != nil)
}

func (sim *simulation) submitJob(length time.Duration) {
	options := []string{clustertest.For(length)}
	partitions := sim.partitionNames()
	switch sim.roll(4) {
	case 1:
		withOneOf(sim, partitions, func(name string) { options = append(options, clustertest.InPartition(name)) })
	case 2:
		withOneOf(sim, partitions, func(name string) {
			options = append(options, clustertest.InPartition(append([]string{name}, partitions...)...))
		})
	case 3:
		withOneOf(sim, sim.realNodes(), func(name string) {
			options = append(options, clustertest.OnNode(name), clustertest.InPartition(path.Dir(sim.UnitOf(name))))
		})
	}
	large := fmt.Sprint("--mem=", largeJobMemory)
	options = append(options, pick(sim, []string{}, []string{"--exclusive"}, []string{"--exclusive", "--no-requeue"}, []string{"--nodes=2"},
		[]string{"--array=1-3", "--exclusive"}, []string{":", "--nodes=1"}, []string{large})...)
	id, err := sim.sbatch(options...)
	sim.largeJobs[id] = slices.Contains(options, large)
	sim.note("submit %v: job %q, refused: %t", options, id, err != nil)
}

func (sim *simulation) handleJob() {
	withOneOf(sim, sim.Slurm.Jobs(), func(job slurm.Job) {
		verb := pick(sim, "finish", "finish", "suspend", "hold", "requeue", "resume", "release")
		sim.note("%s job %s", verb, job.ID)
		switch verb {
		case "finish":
			sim.Slurm.Finish(job.ID)
		case "release":
			sim.release(job.ID)
		default:
			err := sim.ByHand("scontrol", verb, job.ID)
			if err == nil && verb == "hold" {
				sim.heldJobs[job.ID] = true
			}
		}
		sim.followed(job.ID).changed = sim.Now()
		// sbatch can fail and still leave a job. Observe it now, since Slurm may purge its record before the next
		// observation.
		sim.followJobs()
	})
}

func (sim *simulation) cancel(job slurm.Job) {
	_ = sim.ByHand("scancel", strconv.Itoa(int(max(job.HetLeader, job.Family))))
}

func (sim *simulation) reserve() {
	withOneOf(sim, append(sim.writtenNodes(), "ALL"), func(nodes string) {
		sim.reservations++
		err := sim.ByHand("scontrol", "create", "reservation", fmt.Sprint("ReservationName=r", sim.reservations),
			"Nodes="+nodes, pick(sim, "StartTime=now+600", "StartTime=now"), pick(sim, "Duration=60", "Duration=1"))
		sim.note("reserve %s: %v", nodes, err)
	})
}

// finishJobs lets the running jobs end, and sometimes cancels the queued ones.
func (sim *simulation) finishJobs() {
	cancels := sim.oneIn(2)
	sim.note("the running jobs end; the others are cancelled: %t", cancels)
	for _, job := range sim.Slurm.Jobs() {
		if cancels && job.State != slurm.Running {
			sim.cancel(job)
		}
	}
	for _, job := range sim.Slurm.Jobs() {
		sim.Slurm.Finish(job.ID)
	}
}

func (sim *simulation) submitHeld() {
	if sim.oneIn(2) {
		id, err := sim.sbatch("--hold")
		sim.note("submit a held job %q, refused: %t", id, err != nil)
	}
}
