package why

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// reason is what one of Slurm's reasons means.
type reason struct {
	text string
	// outlook counts only if the facts show no obstacle of the topic.
	outlook report.Outlook
	topic   topic
	// isChecked is set if the facts settle the topic, so that a reason which they do not bear out is an old one.
	isChecked bool
	isLimit   bool
	// advice is the remedy, where no fact gives a better one.
	advice string
}

func passes(text string) reason { return reason{text: text, outlook: report.Waits} }

func unclear(text, advice string) reason {
	return reason{text: text, outlook: report.Unknown, advice: advice}
}

func checked(about topic, text string) reason {
	return reason{text: text, outlook: report.Waits, topic: about, isChecked: true}
}

func (r reason) about(t topic) reason {
	r.topic = t
	return r
}

const (
	seeLog      = "see slurmctld's log"
	seeRules    = "compare the job with `scontrol show partition`"
	seeLimits   = "compare the job with `scontrol show assoc_mgr`"
	lastRunText = "Slurm still shows how its last run ended: "
)

// reasons has every name in Slurm's list from 23.11 to 26.05, except those of the limits that readLimitReason knows.
var reasons = map[string]reason{
	"None":               passes("Nothing is in its way, and the scheduler has yet to get to it."),
	"Priority":           passes("Jobs of a higher priority go first."),
	"Resources":          passes("It is next, and waits for nodes to come free.").about(aboutNodes),
	"ReqNodeNotAvail":    passes("A node that it needs is taken, reserved or out of service.").about(aboutNodes),
	"NodeDown":           passes("A node that it needs was down.").about(aboutNodes),
	"SchedDefer":         passes("The scheduler defers new jobs to its next cycle."),
	"Cleaning":           passes("It was requeued, and its last run is still being cleared from the nodes."),
	"Prolog":             passes("Its prolog is running."),
	"FedJobLock":         passes("Another cluster of the federation is trying to start it."),
	"MaxPoweredUpNodes":  passes("It needs nodes that are powered down, and as many as max_powered_nodes allows are up."),
	"MpiPortsBusy":       passes("Other jobs have the MPI ports that it needs."),
	"NvidiaImexChannels": passes("Other jobs have all the NVIDIA IMEX channels."),
	"PowerNotAvail":      passes("The cluster's power cap leaves too little for it."),
	"PowerReserved":      passes("A reservation holds the power that it needs."),

	"BurstBufferResources": passes("Other jobs have the burst buffer space that it needs."),
	"BurstBufferStageIn":   passes("Its files are being staged into the burst buffer."),
	"BurstBufferOperation": unclear("An operation on its burst buffer has failed.", seeLog).about(aboutHold),
	"FrontEndDown":         unclear("No front-end node is up to run its script.", "see `scontrol show frontend`"),
	"BlockMaxError":        unclear("Too many blocks are in error.", seeLog),
	"BlockFreeAction":      passes("A block is being freed for it."),

	"JobHeldUser":       checked(aboutHold, "It is held, and its owner may release it."),
	"JobHeldAdmin":      checked(aboutHold, "It is held, and only an administrator may release it."),
	"JobHoldMaxRequeue": checked(aboutHold, "It was requeued as often as MaxBatchRequeue allows, so Slurm has held it."),
	"BadConstraints":    unclear("Slurm has found no nodes that fit it.", seeRules).about(aboutHold),
	"Constraints":       unclear("No node meets its --extra or --prefer constraints now.", "compare the job with `scontrol show nodes`"),

	"Dependency":               checked(aboutDependency, "It has waited for another job."),
	"DependencyNeverSatisfied": {text: "Slurm has found that its dependency cannot be met.", outlook: report.Never, topic: aboutDependency, advice: "change or clear the dependency, with `scontrol update`"},
	"BeginTime":                checked(aboutBeginTime, "It has waited for its time to begin."),
	"JobArrayTaskLimit":        checked(aboutThrottle, "Its array has had as many tasks running as it may."),
	"Licenses":                 passes("Jobs or reservations have the licences that it needs.").about(aboutLicenses),
	"Reservation":              unclear("Its reservation does not admit it now.", "compare the job with `scontrol show reservation`").about(aboutReservation),
	"ReservationDeleted":       unclear("Its reservation was deleted, so Slurm has held it.", seeLog).about(aboutLostReservation),
	"ReservationInvalid":       unclear("Its reservation is no longer valid for it, so Slurm has held it.", seeLog).about(aboutLostReservation),

	"PartitionDown":      checked(aboutPartitionState, "Its partition was down."),
	"PartitionInactive":  checked(aboutPartitionState, "Its partition was inactive."),
	"PartitionTimeLimit": checked(aboutPartitionTime, "It has asked for more time than its partition allowed."),
	"PartitionNodeLimit": unclear("The number of its nodes does not suit its partition, or too few are in service.", seeRules).about(aboutPartitionNodes),
	"PartitionConfig":    unclear("It asks for something that its partition does not allow or have.", seeRules).about(aboutPartitionRules),
	"QOSNotAllowed":      checked(aboutPartitionRules, "Its partition did not admit its QOS."),
	"AccountNotAllowed":  checked(aboutPartitionRules, "Its partition did not admit its account."),
	"MaxMemPerLimit":     unclear("It asks for more memory than MaxMemPerNode or MaxMemPerCPU allows.", seeRules).about(aboutMemoryLimit),

	"InvalidAccount":    checked(aboutAccount, "Slurm has not found its account."),
	"InvalidQOS":        unclear("Its QOS is gone, or its user may not use it.", "set its QOS again, with `scontrol update`").about(aboutQOS),
	"QOSUsageThreshold": unclear("Its user's fair-share is below the UsageThreshold of its QOS, and recovers only as usage decays.", "see `sshare`"),

	"AccountingPolicy":         unclear("A limit of its QOS or its account holds it back.", seeLimits),
	"AssociationJobLimit":      unclear("Its account has as many jobs as it may.", seeLimits),
	"AssociationResourceLimit": unclear("Its account is at a limit on resources.", seeLimits),
	"AssociationTimeLimit":     unclear("Its account is at a limit on time.", seeLimits),
	"QOSJobLimit":              unclear("Its QOS has as many jobs as it may.", seeLimits),
	"QOSResourceLimit":         unclear("Its QOS is at a limit on resources.", seeLimits),
	"QOSTimeLimit":             unclear("Its QOS is at a limit on time.", seeLimits),

	// A job that was requeued shows one of these until the scheduler looks at it.
	"SystemFailure":    passes(lastRunText + "a failure of Slurm, the network or a file system."),
	"JobLaunchFailure": passes(lastRunText + "it could not be launched."),
	"NonZeroExitCode":  passes(lastRunText + "an exit code other than 0."),
	"RaisedSignal":     passes(lastRunText + "a signal."),
	"TimeLimit":        passes(lastRunText + "its time limit."),
	"InactiveLimit":    passes(lastRunText + "InactiveLimit."),
	"OutOfMemory":      passes(lastRunText + "too little memory."),
	"DeadLine":         passes(lastRunText + "its deadline."),
}

// descriptions are the texts that squeue shows in place of a reason's name, by how they begin.
var descriptions = []struct {
	prefix string
	reason reason
}{
	{"Nodes required for job are", passes("The nodes that it needs are kept for jobs of a higher priority, or were out of service.").about(aboutNodes)},
	{"ReqNodeNotAvail,", reasons["ReqNodeNotAvail"]},
	{"RaisedSignal:", reasons["RaisedSignal"]},
	{"job requeued in held state", checked(aboutHold, "It was requeued and held.")},
	{"job requeued in special exit state", checked(aboutHold, "It was requeued and held, as SPECIAL_EXIT.")},
	{"launch fail", checked(aboutHold, "It could not be launched, so Slurm has requeued and held it; slurmd's log says why.")},
	{"user env retrieval failed", checked(aboutHold, "Its user's environment could not be read on the node, so Slurm has requeued and held it.")},
	{"uid ", reason{
		text: "Its user is in none of the groups that its partition admits.", outlook: report.Never, topic: "groups",
		advice: "add the user to one of the partition's AllowGroups, or move the job to another partition",
	}},
	{"Job's QOS not permitted", reasons["QOSNotAllowed"]},
	{"Job's account not permitted", reasons["AccountNotAllowed"]},
}

func readReason(text string) reason {
	if known, isKnown := reasons[text]; isKnown {
		return known
	}
	if limit, isLimit := readLimitReason(text); isLimit {
		return limit
	}
	for _, description := range descriptions {
		if strings.HasPrefix(text, description.prefix) {
			return description.reason
		}
	}
	switch isOfReservation := strings.HasPrefix(text, "Reservation "); {
	case isOfReservation && strings.HasSuffix(text, " was deleted"):
		return reasons["ReservationDeleted"]
	case isOfReservation && strings.HasSuffix(text, " is invalid"):
		return reasons["ReservationInvalid"]
	}
	return unclear("Slurm says "+quoted(text)+".", "")
}

// resourceKinds maps the spellings in a reason's name to the kinds of [kindOf].
var resourceKinds = map[string]string{
	"Cpu": "cpu", "CPU": "cpu", "Mem": "mem", "Memory": "mem", "Node": "node", "Energy": "energy", "Billing": "billing",
	"GRES": "gres", "License": "license", "BB": "bb", "Unknown": "other",
}

var kindNouns = map[string]string{
	"cpu": "CPUs", "mem": "memory", "node": "nodes", "energy": "energy", "billing": "billing", "gres": "generic resources, such as GPUs",
	"license": "licences", "bb": "burst buffer space", "other": "another TRES", jobs: "jobs", wall: "time",
}

// kindOf returns the kind of a resource, which is as much as a reason's name tells.
func kindOf(resource string) string {
	kind, _, _ := strings.Cut(resource, "/")
	if _, isKnown := kindNouns[kind]; !isKnown {
		return "other"
	}
	return kind
}

// tresKeys gives sacctmgr's key for a reason's name, without its holder and with TRES for its resource.
var tresKeys = map[string]slurmdb.Key{
	"GrpTRES": "GrpTRES", "GrpTRESMinutes": "GrpTRESMins", "GrpTRESRunMinutes": "GrpTRESRunMins", "MinTRES": "MinTRESPerJob",
	"MaxTRESPerJob": "MaxTRESPerJob", "MaxTRESMinutesPerJob": "MaxTRESMinsPerJob", "MaxTRESPerNode": "MaxTRESPerNode",
	"MaxTRESPerUser": "MaxTRESPerUser", "MaxTRESPerAccount": "MaxTRESPerAccount",
	"MaxTRESRunMinsPerUser": "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPerAccount": "MaxTRESRunMinsPerAccount",
}

// countKeys is the same for the limits on jobs and on time.
var countKeys = map[string]slurmdb.Key{
	"GrpJobs": "GrpJobs", "MaxJobs": "MaxJobs", "MaxJobsPerUser": "MaxJobsPerUser", "MaxJobsPerAccount": "MaxJobsPerAccount",
	"GrpSubmitJobs": "GrpSubmitJobs", "MaxSubmitJob": "MaxSubmitJobs", "MaxSubmitJobPerUser": "MaxSubmitJobsPerUser",
	"MaxSubmitJobsPerAccount": "MaxSubmitJobsPerAccount", "GrpWall": "GrpWall", "MaxWallDurationPerJob": "MaxWall",
}

var limitReasonForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(Assoc|QOS|)(Grp|Max|Min)(Cpu|CPU|Memory|Mem|Node|Energy|Billing|GRES|License|BB|Unknown|)(\w*?)(?:Limit|NotSatisfied)?$`)
})

// readLimitReason reads a name such as AssocGrpCPUMinutesLimit or MaxGRESPerAccount. One that names no holder is a QOS's.
func readLimitReason(name string) (r reason, isLimit bool) {
	match := limitReasonForm().FindStringSubmatch(name)
	if match == nil {
		return reason{}, false
	}
	key := tresKeys[match[2]+"TRES"+match[4]]
	kind := resourceKinds[match[3]]
	if kind == "" {
		key = countKeys[match[2]+match[4]]
		kind = jobs
	}
	if strings.Contains(string(key), "Wall") {
		kind = wall
	}
	holder := "its QOS"
	if match[1] == "Assoc" {
		holder = "its user or an account above"
	}
	text := fmt.Sprintf("Slurm has held it back for %s of %s, a limit on %s.", key, holder, kindNouns[kind])
	return reason{text: text, outlook: report.Unknown, topic: limitTopic(match[1] != "Assoc", key, kind), isLimit: true, advice: seeLimits}, key != ""
}

func limitTopic(ofQOS bool, key slurmdb.Key, kind string) topic {
	if ofQOS {
		return topic("QOS " + string(key) + " " + kind)
	}
	return topic("association " + string(key) + " " + kind)
}

// reasonObstacles adds what Slurm's reason says beyond the facts. ways counts the job's partitions and QOS.
func (j *judge) reasonObstacles(job *slurm.JobDetail, r reason, v verdict, q inquiry, ways int) []obstacle {
	isOld := r.isChecked || r.isLimit && !q.limited[r.topic]
	switch {
	case r.topic != "" && q.found[r.topic] && len(v.obstacles) > 0, v.outlook == report.Never:
		return nil
	// Slurm gives these two reasons for nodes that are too few or too small as well.
	case (r.topic == aboutPartitionNodes || job.Reason == "PartitionConfig") && q.found[aboutNodes] && v.outlook != report.Waits:
		return nil
	case r.topic != "" && q.found[r.topic]:
		return []obstacle{found(report.Waits, r.topic, "%s", reasons["None"].text)}
	case (isOld || job.Reason == "None") && len(v.obstacles) > 0:
		return nil
	case isOld:
		return []obstacle{found(report.Waits, r.topic, "%s That has passed, and the scheduler has yet to look at it again.", r.text)}
	case r.isLimit:
		r.text += " The job is within that limit by what it asks for, but Slurm counts what it would be given, and may not have looked since."
	case j.namesAbsentNodes(job):
		r = unclear("Slurm says "+quoted(job.Reason)+", though enough other nodes seem to suit it.", "put those nodes into service")
	}
	// The reason is that of only one of the job's ways.
	if r.outlook == report.Never && ways > 1 && r.topic != aboutDependency {
		r.outlook = report.Unknown
	}
	o := found(r.outlook, r.topic, "%s", r.text)
	if r.advice != "" {
		o = o.fixedBy(remedy(r.advice))
	}
	return []obstacle{o}
}

// namesAbsentNodes reports whether Slurm's reason names a node that is still out of service. The job may need
// that node for something that the facts leave out, such as its sockets.
func (j *judge) namesAbsentNodes(job *slurm.JobDetail) bool {
	_, list, isListed := strings.Cut(job.Reason, "UnavailableNodes:")
	if !isListed {
		return false
	}
	named := setOf(list)
	return slices.ContainsFunc(job.Partitions, func(partition string) bool {
		return slices.ContainsFunc(j.sites[partition], func(s site) bool { return named[s.Name] && s.readiness > returning })
	})
}
