package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The topics of a partition's rules.
const (
	aboutPartitionState topic = "partition state"
	aboutPartitionTime  topic = "partition time"
	aboutPartitionNodes topic = "partition nodes"
	aboutPartitionRules topic = "partition rules"
	aboutMemoryLimit    topic = "memory limit"
)

// way is one partition and one QOS with which a job may start.
type way struct {
	job       *slurm.JobDetail
	partition slurm.PartitionRules
	qos       string
}

func (j *judge) wayObstacles(w way, partition string, checked inquiry) []obstacle {
	if w.partition.Name == "" {
		return []obstacle{found(report.Never, aboutPartitionRules, "There is no partition %s.", quoted(partition)).
			fixedBy(remedy("move it", updateJob(w.job, "partition=PARTITION")))}
	}
	fit := j.fitOf(w)
	nodes := slices.Clone(fit.obstacles)
	for i, o := range nodes {
		switch {
		case o.Outlook != report.Never:
		case fit.isTooLarge:
			nodes[i] = o.fixedBy(remedy("move it to a partition that has such nodes", updateJob(w.job, "partition=PARTITION")), resubmission(w.job))
		case fit.shorter > 0:
			// This comes first, since it takes nothing from anybody else.
			nodes[i].Remedies = slices.Concat([]report.Remedy{shortenTo(w.job, int64(fit.shorter/time.Minute))}, o.Remedies)
		}
	}
	return slices.Concat(j.stateObstacles(w), j.accessObstacles(w), j.sizeObstacles(w, fit), j.qosObstacles(w), j.limitObstacles(w, fit, checked), nodes)
}

func (j *judge) stateObstacles(w way) []obstacle {
	p := w.partition
	if p.State != slurm.PartitionDown && p.State != slurm.PartitionInactive {
		return nil
	}
	o := found(report.Never, aboutPartitionState, "Partition %s is %s, so it starts no job.", p.Name, p.State)
	// Muster would adopt a state that is set by hand, and so undo its own guard.
	isGuarded := slices.Contains(j.ClosedBySettings, p.Name)
	look := remedy("correct what the status names, or else the partition's State. Do not open it with scontrol: it would ignore its restrictions", "juju slurm status")
	switch {
	case j.IsQueueClosed:
		o.Outlook = report.Unknown
		o.Text += " Muster has closed every partition for a restore or a last backup."
		o = o.fixedBy(remedy("see what Muster waits for", "juju slurm status"))
	case isGuarded && j.EnforcementWaits:
		o.Outlook = report.Unknown
		o.Text += " Its settings keep it closed, perhaps only until accounts are enforced."
		o = o.fixedBy(look)
	case isGuarded:
		o.Text += " Its settings keep it closed."
		o = o.fixedBy(look)
	default:
		o = o.fixedBy(remedy("open it, as root", command("scontrol", "update", "partitionname="+p.Name, "state=up")))
	}
	return []obstacle{o}
}

func (j *judge) accessObstacles(w way) (obstacles []obstacle) {
	p := w.partition
	refuse := func(what, keys string) {
		obstacles = append(obstacles, found(report.Never, aboutPartitionRules, "Partition %s does not admit %s.", p.Name, what).
			fixedBy(j.editPartition(p.Name, "change "+keys), remedy("move the job", updateJob(w.job, "partition=PARTITION"))))
	}
	if p.NeedsReservation && w.job.Reservation == "" {
		refuse("a job without a reservation", "ReqResv")
	}
	if w.qos != "" && !admits(p.AllowQOS, p.DenyQOS, []string{w.qos}) {
		refuse("QOS "+w.qos, "AllowQos or DenyQos")
	}
	// An account that a partition names stands for those below it too.
	if lineage := j.lineage(w.job); len(lineage) > 0 && !admits(p.AllowAccounts, p.DenyAccounts, accountNames(lineage)) {
		refuse("account "+lineage[0].Account, "AllowAccounts or DenyAccounts")
	}
	return obstacles
}

// admits ignores the denied names if any are allowed, as Slurm does.
func admits(allowed, denied, names []string) bool {
	listedIn := func(list []string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(list, strings.ToLower(name)) })
	}
	if len(allowed) > 0 {
		return listedIn(allowed)
	}
	return !listedIn(denied)
}

// sizeObstacles holds the job against the partition's limits, from each of which a flag of its QOS exempts it.
func (j *judge) sizeObstacles(w way, fit fit) (obstacles []obstacle) {
	job := w.job
	p := w.partition
	effect, doubt := j.effectOf(w.qos)
	if minutes := leastTime(job); minutes > p.MaxTime && !effect.Has("PartitionTimeLimit") {
		o := found(report.Never, aboutPartitionTime, "It asks for %s, and partition %s allows %s.", timeAsked(minutes), p.Name, span(p.MaxTime))
		obstacles = append(obstacles, o.unless(cmp.Or(j.doubtAboutTime(job), doubt)).
			fixedBy(shortenTo(job, p.MaxTime), j.editPartition(p.Name, "raise MaxTime")))
	}
	nodes := max(job.Nodes, fit.leastNodes)
	// Slurm also refuses a range of nodes whose upper end is too high.
	if job.Reason == "PartitionNodeLimit" && job.MaxNodesIsSure {
		nodes = max(nodes, job.MaxNodes)
	}
	if nodes > p.MaxNodes && !effect.Has("PartitionMaxNodes") {
		o := found(report.Never, aboutPartitionNodes, "It asks for %s, and partition %s allows a job %d.", words.Count(nodes, "node"), p.Name, p.MaxNodes)
		obstacles = append(obstacles, o.unless(doubt).fixedBy(j.editPartition(p.Name, fmt.Sprint("raise MaxNodes to ", nodes))))
	}
	if job.Nodes < p.MinNodes && !effect.Has("PartitionMinNodes") {
		o := found(report.Never, aboutPartitionNodes, "It asks for %s, and partition %s takes no job with under %d.", words.Count(job.Nodes, "node"), p.Name, p.MinNodes)
		obstacles = append(obstacles, o.unless(doubt).fixedBy(j.editPartition(p.Name, fmt.Sprint("lower MinNodes to ", job.Nodes))))
	}
	if memory := j.demandIn(w).memoryOnEachNode(); memory > p.MaxMemPerNode {
		o := found(report.Never, aboutMemoryLimit, "It asks for %s on a node, and partition %s allows %s.", amountOf("mem", memory), p.Name, size(p.MaxMemPerNode))
		obstacles = append(obstacles, o.fixedBy(j.editPartition(p.Name, fmt.Sprint("raise MaxMemPerNode to ", memory))))
	}
	return obstacles
}

// effectOf returns how a QOS bends other limits, or else a doubt.
func (j *judge) effectOf(qos string) (effect slurm.QOSEffect, doubt string) {
	neutral := slurm.QOSEffect{UsageFactor: 1, LimitFactor: 1}
	entitled, err := j.Entitlements.Get()
	effect, isKnown := entitled.Effects[qos]
	switch {
	case isKnown:
		return effect, ""
	case err != nil && qos != "":
		return neutral, "the flags of its QOS, which only the database has, may exempt it"
	}
	return neutral, ""
}

// doubtAboutSize allows for an administrator's change to a job, which exempts it from the limit on what was changed.
// No command shows that.
func (j *judge) doubtAboutSize(job *slurm.JobDetail) string {
	if j.Log.Resized[job.Number] || job.PlannedNodes != "" && job.Start.After(j.Now) {
		return "an administrator may have exempted it"
	}
	return ""
}

// doubtAboutTime also allows for a job that has no time limit of its own. It shows its partition's, and gets the
// longest that it may have.
func (j *judge) doubtAboutTime(job *slurm.JobDetail) string {
	if slices.ContainsFunc(job.Partitions, func(name string) bool { return j.Partitions[name].MaxTime == job.TimeLimit }) {
		return "it may have no time limit of its own, and then gets a shorter one"
	}
	return j.doubtAboutSize(job)
}
