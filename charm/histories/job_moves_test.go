package histories

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const largeJobMemory = 9000

func (h *history) submit() {
	h.submitJob(pick(h, time.Hour, time.Hour, 4*time.Minute, 40*time.Second, 3*time.Second))
}

func (h *history) submitSeveral() {
	for range 3 {
		h.submit()
	}
}

// queueJobs gives a partition more than it has room for, so that a job takes any node that opens.
func (h *history) queueJobs(partition string) {
	id, err := h.sbatch(clustertest.For(time.Hour), clustertest.InPartition(partition), "--array=1-3", "--exclusive")
	h.note("submit an array to %s: job %q, refused: %t", partition, id, err != nil)
}

func (h *history) submitJob(length time.Duration) {
	options := []string{clustertest.For(length)}
	partitions := h.partitionNames()
	switch h.roll(4) {
	case 1:
		with(h, partitions, func(name string) { options = append(options, clustertest.InPartition(name)) })
	case 2:
		with(h, partitions, func(name string) {
			options = append(options, clustertest.InPartition(append([]string{name}, partitions...)...))
		})
	case 3:
		with(h, h.realNodes(), func(name string) {
			options = append(options, clustertest.OnNode(name), clustertest.InPartition(path.Dir(h.UnitOf(name))))
		})
	}
	large := fmt.Sprint("--mem=", largeJobMemory)
	options = append(options, pick(h, []string{}, []string{"--exclusive"}, []string{"--exclusive", "--no-requeue"}, []string{"--nodes=2"},
		[]string{"--array=1-3", "--exclusive"}, []string{":", "--nodes=1"}, []string{large})...)
	id, err := h.sbatch(options...)
	h.largeJobs[id] = slices.Contains(options, large)
	h.note("submit %v: job %q, refused: %t", options, id, err != nil)
}

func (h *history) handleJob() {
	with(h, h.Slurm.Jobs(), func(job slurm.Job) {
		verb := pick(h, "finish", "finish", "suspend", "hold", "requeue", "resume", "release")
		h.note("%s job %s", verb, job.ID)
		switch verb {
		case "finish":
			h.Slurm.Finish(job.ID)
		case "release":
			h.release(job.ID)
		default:
			if h.ByHand("scontrol", verb, job.ID) == nil && verb == "hold" {
				h.heldJobs[job.ID] = true
			}
		}
		h.followed(job.ID).changed = h.Now()
		// The record of a refused submission is followed from here on, and may be purged before the next look.
		h.followJobs()
	})
}

func (h *history) cancel(job slurm.Job) {
	_ = h.ByHand("scancel", strconv.Itoa(int(max(job.HetLeader, job.Family))))
}

func (h *history) reserve() {
	with(h, append(h.written(), "ALL"), func(nodes string) {
		h.reservations++
		err := h.ByHand("scontrol", "create", "reservation", fmt.Sprint("ReservationName=r", h.reservations),
			"Nodes="+nodes, pick(h, "StartTime=now+600", "StartTime=now"), pick(h, "Duration=60", "Duration=1"))
		h.note("reserve %s: %v", nodes, err)
	})
}
