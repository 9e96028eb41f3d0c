package keyrules

import "strings"

const sameDatabase = "integrate slurmdbd instead"

// obsoleteKeys gives what has replaced each key that Slurm has dropped, or "" if nothing has.
var obsoleteKeys = map[string]string{
	"accountingstorageloc": sameDatabase, "accountingstorejobcomment": "use AccountingStoreFlags=job_comment",
	"defaultstoragehost": sameDatabase, "defaultstorageloc": sameDatabase, "defaultstoragepass": sameDatabase,
	"defaultstorageport": sameDatabase, "defaultstoragetype": sameDatabase, "defaultstorageuser": sameDatabase,
	"cryptotype": "the charm signs with auth/slurm", "fastschedule": "a node has its detected hardware, unless node-config says otherwise",
	"keepalivetime": "use CommunicationParameters=keepalivetime=N", "memlimitenforce": "use ConstrainRAMSpace in cgroup-parameters",
	"routeplugin": "use TopologyParam=RouteTree", "sallocdefaultcommand": "use LaunchParameters=use_interactive_step",
	"sbcastparameters": "use BcastParameters", "taskaffinity": "use TaskPlugin=task/affinity",
	"cachegroups": "", "checkpointtype": "", "corespecplugin": "", "extsensorsfreq": "", "extsensorstype": "", "jobcheckpointdir": "",
	"jobcredentialprivatekey": "", "jobcredentialpubliccertificate": "", "launchtype": "", "layouts": "", "msgaggregationparams": "",
	"powerparameters": "", "powerplugin": "", "schedulerauth": "", "schedulerport": "", "schedulerrootfilter": "",
	"cgroupautomount": "", "cgroupreleaseagentdir": "", "alloweddevicesfile": "", "constrainkmemspace": "",
}

// Successors gives the plugin that has replaced each one that Slurm has dropped.
var Successors = map[string]string{
	"select/cons_res": "select/cons_tres", "select/serial": "select/cons_tres", "select/cray": "select/cons_tres", "select/cray_aries": "select/cons_tres",
	"sched/wiki": "sched/backfill", "sched/wiki2": "sched/backfill", "sched/hold": "sched/backfill",
	"openmpi": "none", "mvapich": "pmi2", "jobacct_gather/aix": "jobacct_gather/linux",
}

// NotObsolete is a [Rule] that refuses a plugin in [Successors].
func NotObsolete(value string) string {
	if successor := Successors[strings.ToLower(value)]; successor != "" {
		return "names " + value + ", which Slurm no longer has; use " + successor
	}
	return ""
}
