package exporter

import (
	"cmp"
	"maps"
	"time"

	"github.com/muster-hpc/muster/lib/membership"
)

// gauge emits one sample. labels alternates between names and values.
type gauge func(name, help string, value float64, labels ...string)

var (
	phases = []membership.Phase{membership.PhaseNew, membership.PhaseActive, membership.PhaseDraining, membership.PhasePurging, membership.PhaseForeign}
	causes = []string{"new", "health", "maintenance", "changing", "leaving", "lost", "slurm", "operator"}
	// usualJobs are shown even at zero, so that a graph of an idle partition has its lines.
	usualJobs = []jobKind{{state: "running"}, {state: "pending", reason: "Resources"}}
)

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s *snapshot) describeSlurm(gauge gauge, now time.Time) {
	gauge("exporter_up", "Always 1, so that its absence shows a machine or an exporter that is down.", 1)
	if !s.asked {
		return
	}
	gauge("slurm_up", "Whether slurmctld answered the latest request.", oneIf(s.slurm != nil))
	gauge("slurm_reading_age_seconds", "Time since slurmctld last answered.", now.Sub(s.answered).Seconds())
	if s.slurm == nil {
		return
	}
	if backlog := s.slurm.backlog; backlog != nil {
		gauge("accounting_backlog", "Records that wait in slurmctld for slurmdbd.", backlog.records)
		if backlog.limit > 0 {
			gauge("accounting_backlog_limit", "MaxDBDMsgs, beyond which slurmctld discards records.", backlog.limit)
		}
	}
	for i, resource := range resources {
		for _, state := range resource.states {
			gauge(resource.name, resource.help+" in the cluster's partitions, each counted once.", s.slurm.whole[i][state], "state", state)
			for partition, usage := range s.slurm.partitions {
				gauge("partition_"+resource.name, resource.help+" of a partition.", usage[i][state], "partition", partition, "state", state)
			}
		}
	}
	jobs := maps.Clone(s.slurm.jobs)
	for partition := range s.slurm.partitions {
		for _, kind := range usualJobs {
			kind.partition = partition
			jobs[kind] = s.slurm.jobs[kind]
		}
	}
	for kind, count := range jobs {
		gauge("jobs", "Jobs and array tasks that slurmctld has a record of.", count, "partition", kind.partition, "state", kind.state, "reason", kind.reason)
	}
}

func (s *snapshot) describePass(gauge gauge, now time.Time) {
	if s.pass.Ended.IsZero() {
		return
	}
	gauge("last_pass_age_seconds", "Time since the charm last ended a pass.", now.Sub(s.pass.Ended).Seconds())
	gauge("last_pass_duration_seconds", "Time that the passes of that hook took.", s.pass.Took.Seconds())
	gauge("primary", "Whether this unit looked after the cluster in that pass.", oneIf(s.pass.Primary))
	gauge("blocked", "Whether this unit's status is blocked.", oneIf(s.pass.Blocked))
	counts := s.pass.Cluster
	if counts == nil {
		return
	}
	for _, phase := range phases {
		gauge("phase_nodes", "Nodes by their phase in the ledger.", float64(counts.Phases[string(phase)]), "phase", string(phase))
	}
	for _, cause := range causes {
		gauge("out_of_service_nodes", "Nodes that are drained or down, by cause.", float64(counts.Out[cause]), "cause", cause)
	}
	gauge("blocked_removal_age_seconds", "Age of the oldest removal that something holds up, or 0.", now.Sub(cmp.Or(counts.BlockedSince, now)).Seconds())
	gauge("stranded_jobs", "Jobs that stay stuck after every retry.", float64(counts.Stranded))
	gauge("rejected_settings", "Options of the controller and partitions whose last good value is in force instead.", float64(counts.Rejected))
	gauge("set_aside", "Contradictions that the charm leaves alone.", float64(counts.SetAside))
	gauge("unready_backups", "Standby controllers that could not take over.", float64(counts.UnreadyStandbys))
	gauge("state_disk_low", "Whether the disk of slurmctld's state is nearly full.", oneIf(counts.DiskLow))
	if counts.Accounting {
		gauge("accounting_up", "Whether slurmdbd and its database answered the last pass.", oneIf(counts.AccountingUp))
	}
	describeAllocations(gauge, counts, now)
}
