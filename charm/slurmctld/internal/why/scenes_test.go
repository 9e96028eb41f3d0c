package why

import "github.com/muster-hpc/muster/internal/report"

// scene is a job in some plight on the cluster of testdata/cluster.sh. Its scripts may use testdata/prelude.sh.
type scene struct {
	name string
	// setUp sets J, the job to ask about.
	setUp string
	// reason is how Slurm's own reason, or else the job's state, begins once the scene is set.
	reason  string
	outlook report.Outlook
	says    string
	// passes removes what would pass by itself. After it, a job that waits must start, and a "never" must not.
	passes string
	// remedy picks one of the first obstacle's. byHand stands in for a remedy that only Juju can carry out.
	remedy int
	byHand string
}

const (
	never   = report.Never
	waits   = report.Waits
	unknown = report.Unknown
	ended   = report.Ended

	fillMain = "B=$(USER_=bob run -N2 -n8); "
	endB     = "scancel $B"
	beginNow = "scontrol update jobid=$J starttime=now"
)

var scenes = []scene{
	{name: "Resources", setUp: fillMain + "J=$(submit -c2)", reason: "Resources", outlook: waits, says: "Other jobs leave 0 of 8 CPUs", passes: endB},
	{name: "Priority", setUp: fillMain + "submit -a 1-3; J=$(submit --nice=5)", reason: "Priority", outlook: waits, says: "Place in main: 4 of 4.", passes: endB},
	{name: "GPUs in use", setUp: "B=$(run -p gpu --gpus 2); J=$(submit -p gpu --gres gpu:a100:1)", reason: "Resources", outlook: waits, says: "0 of 2 a100 GPUs", passes: endB},
	{name: "BeginTime", setUp: "J=$(submit -b now+1hour)", reason: "BeginTime", outlook: waits, says: "asked not to begin yet", passes: beginNow},
	{name: "Licenses", setUp: "B=$(run -L matlab:2); J=$(submit -L matlab)", reason: "Licenses", outlook: waits, says: "leave 0 of the 2 free", passes: endB},
	{
		name: "too few licences, behind BeginTime", setUp: "J=$(submit -L matlab:2 -b now+1hour); configure s/matlab:2/matlab:1/", reason: "",
		outlook: never, says: "the cluster has 1", passes: beginNow, byHand: "configure s/matlab:1/matlab:2/; scontrol update jobid=$J licenses=matlab:2; scontrol release $J",
	},
	{name: "JobHeldUser", setUp: "J=$(submit -H)", reason: "JobHeldUser", outlook: never, says: "as alice or root"},
	{name: "JobHeldAdmin", setUp: "J=$(submit -b now+2); scontrol hold $J", reason: "JobHeldAdmin", outlook: never, says: "only an administrator"},
	{
		name: "requeued and held", setUp: "J=$(run); scontrol requeuehold $J; await is $J PENDING; await recorded $J PENDING", reason: "job requeued in held state",
		outlook: never, says: "A run on n1 was requeued.", passes: beginNow,
	},
	{
		name: "a prolog that fails", reason: "launch fail", outlook: never, says: "could not be launched", passes: beginNow,
		setUp: `configure '$aProlog=/bin/false'; J=$(submit); await eval 'squeue -j $J -o %r | grep -q launch'; await is $J PENDING; configure /Prolog/d`,
	},
	{name: "a held component", setUp: "J=$(as alice sbatch --parsable -o /dev/null -H -t 10 : -t 10 -p gpu --wrap 'sleep 900')+1", reason: "JobHeldUser", outlook: never, says: "It is held"},
	{name: "SPECIAL_EXIT", setUp: "J=$(run); scontrol requeuehold state=specialexit $J; await is $J SPECIAL_EXIT", reason: "SPECIAL_EXIT", outlook: never, says: "requeued and held", passes: beginNow},

	{name: "Dependency", setUp: "B=$(run); J=$(submit -d afterany:$B)", reason: "Dependency", outlook: waits, says: "is running", passes: endB},
	{
		name: "DependencyNeverSatisfied", setUp: "B=$(run); J=$(submit -d afterok:$B); scancel $B", reason: "DependencyNeverSatisfied",
		outlook: never, says: "has ended otherwise",
	},
	{
		name: "a chain that ends in a hold", setUp: "A=$(SCRIPT=true submit -H); B=$(SCRIPT=true submit -d afterok:$A); J=$(submit -d afterany:$B)", reason: "Dependency",
		outlook: never, says: "in turn",
	},
	{
		name: "a long chain", setUp: "J=$(SCRIPT=true submit -H); for _ in $(seq 11); do J=$(SCRIPT=true submit -d afterok:$J); done; J=$(submit -d afterok:$J)", reason: "Dependency",
		outlook: never, says: "in turn",
	},
	{name: "one of two dependencies", setUp: `A=$(submit -H); B=$(run); J=$(submit -d "afterok:$A?afterany:$B")`, reason: "Dependency", outlook: waits, says: "is running", passes: endB},
	{
		name: "both of two dependencies", setUp: "A=$(submit -H); B=$(run); J=$(submit -d afterok:$A,afterany:$B)", reason: "Dependency",
		outlook: never, says: "It is held", passes: endB, remedy: 1,
	},
	{name: "singleton", setUp: "A=$(SCRIPT=true submit -H -J s); J=$(submit -J s -d singleton)", reason: "Dependency", outlook: never, says: "of the same name"},
	{name: "a suspended dependency", setUp: `B=$(SCRIPT="sleep 8" run); scontrol suspend $B; J=$(submit -d afterany:$B)`, reason: "Dependency", outlook: never, says: "has suspended"},
	{
		name: "a dependency on an array", setUp: "A=$(SCRIPT=true submit -a 1-3 -H); scontrol release ${A}_1; J=$(submit -d afterok:$A); await is ${A}_1 COMPLETED", reason: "Dependency",
		outlook: never, says: "_[2-3]",
	},
	{name: "JobArrayTaskLimit", setUp: "A=$(submit -a 1-4%1); await is ${A}_1 RUNNING; B=${A}_1; J=${A}_2", reason: "JobArrayTaskLimit", outlook: waits, says: "has 1 running", passes: endB},

	{name: "PartitionDown", setUp: "partition main state=down; J=$(submit)", reason: "PartitionDown", outlook: never, says: "is DOWN"},
	{name: "PartitionInactive", setUp: "J=$(submit -b now+2); partition main state=inactive", reason: "PartitionInactive", outlook: never, says: "is INACTIVE"},
	{name: "a partition that is down, behind Dependency", setUp: fillMain + "J=$(submit -d afterany:$B); partition main state=down", reason: "Dependency", outlook: never, says: "is DOWN", passes: endB},
	{name: "one of two partitions", setUp: "B=$(run -p gpu -c8); partition main state=down; J=$(submit -p main,gpu)", reason: "", outlook: waits, says: "In gpu:", passes: endB},
	{name: "PartitionTimeLimit", setUp: "partition main maxtime=5; J=$(submit)", reason: "PartitionTimeLimit", outlook: never, says: "It asks for 10 minutes, and partition main allows 5 minutes."},
	{
		name: "a QOS that lifts MaxTime", setUp: "partition main maxtime=5; limit qos wide flags=PartitionTimeLimit; J=$(submit -q wide -b now+1hour)", reason: "BeginTime",
		outlook: waits, says: "begin", passes: beginNow,
	},
	{
		name: "an administrator's time limit", setUp: "partition main maxtime=15; J=$(submit -b now+1hour); scontrol update jobid=$J timelimit=30", reason: "BeginTime",
		outlook: unknown, says: "may have exempted it", passes: beginNow,
	},
	{name: "PartitionNodeLimit", setUp: "partition main maxnodes=1; J=$(submit -N2)", reason: "PartitionNodeLimit", outlook: never, says: "allows a job 1", byHand: "partition main maxnodes=2"},
	{name: "more nodes than there are", setUp: "J=$(submit -p all -N3 -b now+2); partition all nodes=n[1-2]", reason: "Partition", outlook: never, says: "has 2 nodes that could serve", byHand: "partition all nodes=n[1-2],g1"},
	{name: "PartitionConfig", setUp: "J=$(submit -p all -n12 -b now+2); partition all nodes=n[1-2]", reason: "PartitionConfig", outlook: never, says: "with 8 CPUs", byHand: "partition all nodes=n[1-2],g1"},
	{
		name: "MaxMemPerLimit", setUp: "J=$(submit --mem 2000 -b now+2); partition main maxmempernode=1000", reason: "MaxMemPerLimit",
		outlook: never, says: "allows 1000 MiB", byHand: "partition main maxmempernode=2000",
	},
	{name: "an account that is denied", setUp: "partition main denyaccounts=science; J=$(submit -b now+1hour)", reason: "BeginTime", outlook: never, says: "does not admit account physics", passes: beginNow, byHand: "partition main denyaccounts="},
	{name: "a QOS that is not allowed", setUp: "partition main allowqos=short; J=$(submit)", reason: "", outlook: never, says: "does not admit QOS normal", byHand: "partition main allowqos=ALL"},
	{name: "a group that is not allowed", setUp: "J=$(submit -b now+2); partition main allowgroups=bob", reason: "uid ", outlook: never, says: "none of the groups", byHand: "partition main allowgroups=ALL"},

	{name: "drained nodes", setUp: "drain n[1-2]; J=$(submit)", reason: "Nodes required", outlook: never, says: `n[1-2] (out of service for "new disks")`},
	{name: "a drained node, behind Priority", setUp: fillMain + "submit -t1; J=$(submit -N2 --nice=5 -b now+1hour); drain n2", reason: "BeginTime", outlook: never, says: "without n2", passes: beginNow + "; " + endB},
	{name: "ReqNodeNotAvail", setUp: "drain n2; J=$(submit -w n2)", reason: "ReqNodeNotAvail", outlook: never, says: "without n2"},
	{name: "a drained node that it does not need", setUp: "drain n2; B=$(run -c4); J=$(submit)", reason: "", outlook: waits, says: "1 node that could run it", passes: endB},
	{name: "an excluded node", setUp: "drain n2; J=$(submit -x n1)", reason: "", outlook: never, says: "without n2"},
	{name: "a drain that ends by itself", setUp: "drain g1 resumeafter=12; J=$(submit -p gpu)", reason: "", outlook: waits, says: "That passes at"},
	{name: "the one node with the feature", setUp: "drain g1; J=$(submit -p all -C big)", reason: "", outlook: never, says: `the features "big"`},
	{name: "tasks that must share a node", setUp: "drain g1; J=$(submit -p all -N1 -n6)", reason: "", outlook: never, says: "without g1"},
	{name: "tasks that may spread", setUp: "drain g1; " + fillMain + "J=$(submit -p all -n6)", reason: "", outlook: waits, says: "2 nodes that could run it", passes: endB},
	{
		name: "no node is large enough, behind Dependency", setUp: "B=$(run); J=$(submit -p all --mem 6000 -d afterany:$B); partition all nodes=n[1-2]", reason: "Dependency",
		outlook: never, says: "none has more than 4000 MiB", passes: endB, byHand: "partition all nodes=n[1-2],g1; scontrol release $J",
	},
	{
		name: "BadConstraints", setUp: "J=$(submit -p all --gpus 1 -b now+2); partition all nodes=n[1-2]", reason: "BadConstraints",
		outlook: never, says: "none has more than 0 GPUs", byHand: "partition all nodes=n[1-2],g1; scontrol release $J",
	},

	{name: "Reservation", setUp: "reserve start=now+1hour duration=60 nodes=n1 users=alice; J=$(submit --reservation r1)", reason: "Reservation", outlook: waits, says: "has not begun", passes: "scontrol update reservationname=r1 starttime=now"},
	{
		name: "ReservationDeleted", setUp: "reserve start=now+8 end=now+12 nodes=n1 users=alice; J=$(submit --reservation r1 -b now+14)", reason: "Reservation r1 was deleted",
		outlook: never, says: "was deleted",
	},
	{
		name: "maintenance ahead", setUp: "reserve start=now+5minutes duration=60 nodes=ALL users=root flags=maint; J=$(submit)", reason: "ReqNodeNotAvail",
		outlook: waits, says: "in reservation r1", passes: "scontrol delete reservationname=r1",
	},
	{name: "a reservation without end", setUp: "reserve start=now duration=infinite nodes=n[1-2] users=bob; J=$(submit)", reason: "", outlook: never, says: "which has no end"},
	{name: "a reservation that repeats", setUp: "reserve start=now+5minutes duration=55 nodes=n[1-2] users=bob flags=hourly; J=$(submit)", reason: "", outlook: never, says: "at most 5 minutes in between"},

	{name: "AssocGrpCpuLimit, filled", setUp: "limit account science grptres=cpu=4; B=$(USER_=bob run -c3); J=$(submit -c2)", reason: "AssocGrpCpuLimit", outlook: waits, says: "Account science allows 4 CPUs at once (GrpTRES). Other jobs have 3 CPUs, and this asks for 2 CPUs.", passes: endB},
	{name: "AssocGrpCpuLimit, too small", setUp: "limit account science grptres=cpu=2; J=$(submit -c3)", reason: "AssocGrpCpuLimit", outlook: never, says: "It asks for 3 CPUs, and account science allows 2 CPUs at once (GrpTRES)."},
	{name: "a whole node over the limit", setUp: "limit account physics grptres=cpu=2; J=$(submit --exclusive)", reason: "AssocGrpCpuLimit", outlook: never, says: "It asks for 4 CPUs"},
	{name: "a small limit, behind Dependency", setUp: "B=$(run); limit user alice maxtres=mem=500; J=$(submit --mem 600 -d afterany:$B)", reason: "Dependency", outlook: never, says: "user alice in physics allows 500 MiB", passes: endB},
	{name: "a QOS replaces the account's limit", setUp: "limit account physics grptres=cpu=1; limit qos wide grptres=cpu=8; J=$(submit -q wide -c3 -b now+1hour)", reason: "BeginTime", outlook: waits, says: "begin", passes: beginNow},
	{name: "LimitFactor", setUp: "limit account physics grptres=cpu=2; limit qos wide limitfactor=2; J=$(submit -q wide -c3 -b now+1hour)", reason: "BeginTime", outlook: waits, says: "begin", passes: beginNow},
	{name: "the partition's QOS", setUp: "limit qos short maxtres=cpu=1; limit qos wide maxtres=cpu=8; partition main qos=short; J=$(submit -q wide -c2)", reason: "QOSMaxCpuPerJobLimit", outlook: never, says: "QOS short allows 1 CPU"},
	{
		name: "OverPartQOS", setUp: "limit qos short maxtres=cpu=1; limit qos wide maxtres=cpu=8 flags=OverPartQOS; partition main qos=short; J=$(submit -q wide -c2 -b now+1hour)", reason: "BeginTime",
		outlook: waits, says: "begin", passes: beginNow,
	},
	{name: "AssocMaxJobsLimit", setUp: "limit account physics maxjobs=1; B=$(run); J=$(submit)", reason: "AssocMaxJobsLimit", outlook: waits, says: "allows 1 job at once (MaxJobs). It has 1 job running.", passes: endB},
	{name: "AssocGrpJobsLimit of 0", setUp: "limit account physics grpjobs=0; J=$(submit)", reason: "AssocGrpJobsLimit", outlook: never, says: "GrpJobs is 0"},
	{name: "AssocMaxWallDurationPerJobLimit", setUp: "limit user alice maxwall=5; J=$(submit)", reason: "AssocMaxWallDurationPerJobLimit", outlook: never, says: "allows 5 minutes for a job"},
	{name: "AssocMaxNodePerJobLimit", setUp: "limit user alice maxtres=node=1; J=$(submit -N2)", reason: "AssocMaxNodePerJobLimit", outlook: never, says: "2 nodes"},
	{name: "AssocMaxCpuPerNode", setUp: "limit user alice maxtrespernode=cpu=1; J=$(submit -N1 -c2)", reason: "AssocMaxCpuPerNode", outlook: never, says: "on each of a job's nodes"},
	{name: "AssocMaxCpuMinutesPerJobLimit", setUp: "limit user alice maxtresmins=cpu=15; J=$(submit -c2)", reason: "AssocMaxCpuMinutesPerJobLimit", outlook: never, says: "20 CPU-minutes", remedy: 1},
	{name: "AssocGrpCPURunMinutesLimit", setUp: "limit account physics grptresrunmins=cpu=15; B=$(run); J=$(submit)", reason: "AssocGrpCPURunMinutesLimit", outlook: waits, says: "in running jobs", passes: endB},
	{name: "AssocGrpGRES", setUp: "limit account physics grptres=gres/gpu=1; J=$(submit -p gpu --gpus 2)", reason: "AssocGrpGRES", outlook: never, says: "2 GPUs"},
	{name: "AssocGrpLicense", setUp: "limit account physics grptres=license/matlab=1; J=$(submit -L matlab:2)", reason: "AssocGrpLicense", outlook: never, says: "2 licences of matlab"},
	{name: "AssocGrpBilling", setUp: "limit account physics grptres=billing=2; B=$(run -c2); J=$(submit)", reason: "AssocGrpBilling", outlook: waits, says: "billing", passes: endB},
	{name: "AssocGrpWallLimit", setUp: "limit account physics grpwall=5; J=$(submit)", reason: "AssocGrpWallLimit", outlook: never, says: "5 minutes in all"},
	{name: "more than the whole budget", setUp: "limit account physics grptresmins=cpu=15; J=$(submit -c2)", reason: "AssocGrpCPUMinutesLimit", outlook: never, says: "15 CPU-minutes in all"},
	{name: "a budget and no time limit", setUp: "limit account physics grptresmins=cpu=600; J=$(as alice sbatch --parsable -o /dev/null --wrap 'sleep 900')", reason: "AssocGrpCPUMinutesLimit", outlook: never, says: "It has no time limit"},
	{name: "a budget that a running job may use", setUp: "limit account physics grptresmins=cpu=15; B=$(run); J=$(submit)", reason: "AssocGrpCPUMinutesLimit", outlook: waits, says: "running jobs may still use", passes: endB},
	{
		name: "a budget that decays", setUp: spend("short", "") + "J=$(submit -q short)", reason: "QOSGrpCPUMinutesLimit",
		outlook: waits, says: "The usage halves every 7 days.", passes: `configure '$aPriorityDecayHalfLife=1\nPriorityCalcPeriod=1'; PATIENCE=900 await is $J RUNNING`,
	},
	{name: "a budget that does not decay", setUp: spend("short", "flags=NoDecay") + "J=$(submit -q short)", reason: "QOSGrpCPUMinutesLimit", outlook: never, says: "does not decay", remedy: 1},
	{name: "QOSMaxJobsPerUserLimit", setUp: "limit qos short maxjobspu=1; B=$(run -q short); J=$(submit -q short)", reason: "QOSMaxJobsPerUserLimit", outlook: waits, says: "at once for alice", passes: endB},
	{name: "MaxJobsPerAccount", setUp: "limit qos short maxjobspa=1; B=$(USER_=bob run -q short); J=$(submit -q short)", reason: "MaxJobsPerAccount", outlook: waits, says: "for account physics", passes: endB},
	{name: "QOSGrpJobsLimit", setUp: "limit qos short grpjobs=1; B=$(USER_=bob run -q short); J=$(submit -q short)", reason: "QOSGrpJobsLimit", outlook: waits, says: "QOS short allows 1 job", passes: endB},
	{name: "QOSMaxCpuPerUserLimit", setUp: "limit qos short maxtrespu=cpu=2; J=$(submit -q short -c3)", reason: "QOSMaxCpuPerUserLimit", outlook: never, says: "MaxTRESPerUser"},
	{name: "MaxMemoryPerAccount", setUp: "limit qos short maxtrespa=mem=1G; B=$(USER_=bob run -q short --mem 1G); J=$(submit -q short)", reason: "MaxMemoryPerAccount", outlook: waits, says: "1 GiB of memory", passes: endB},
	{name: "MaxCpuRunMinsPerUser", setUp: "limit qos short maxtresrunminspu=cpu=5; J=$(submit -q short)", reason: "MaxCpuRunMinsPerUser", outlook: never, says: "in running jobs for alice", remedy: 1},
	{name: "QOSMaxWallDurationPerJobLimit", setUp: "limit qos short maxwall=5; J=$(submit -q short)", reason: "QOSMaxWallDurationPerJobLimit", outlook: never, says: "MaxWall", remedy: 1},
	{name: "QOSMinCpuNotSatisfied", setUp: "J=$(submit -q short -b now+3); limit qos short mintres=cpu=2", reason: "QOSMinCpuNotSatisfied", outlook: never, says: "no job with under 2 CPUs"},
	{name: "one of two QOS", setUp: "limit qos short maxwall=5; J=$(submit -q short,wide -b now+1hour)", reason: "BeginTime", outlook: waits, says: "begin", passes: beginNow},
	{name: "InvalidQOS", setUp: "J=$(submit -q short -b now+3); limit user alice qos-=short", reason: "InvalidQOS", outlook: never, says: "may not use QOS short", remedy: 1},
	{name: "a QOS taken away, behind Dependency", setUp: "B=$(run); J=$(submit -q short -d afterany:$B); limit user alice qos-=short", reason: "Dependency", outlook: never, says: "may not use QOS short", passes: endB},
	{
		name: "InvalidAccount", reason: "InvalidAccount", outlook: never, says: `carol is not in account "physics"`,
		setUp: "id carol || useradd carol; sacctmgr -i delete user carol || true; configure /Enforce/d; J=$(USER_=carol submit -A physics -b now+4); cp /etc/slurm/slurm.conf{.clean,}; configure ''",
	},
	{
		name: "the database is down", setUp: "limit user alice maxwall=5; J=$(submit); systemctl stop slurmdbd", reason: "AssocMaxWallDurationPerJobLimit",
		outlook: never, says: "lacks what only the database knows",
	},

	{name: "a component that cannot start", setUp: "drain g1; A=$(as alice sbatch --parsable -o /dev/null -t 10 : -t 10 -p gpu --wrap 'sleep 900'); J=$A+0", reason: "", outlook: never, says: "starts only together with"},
	{
		name: "a whole array", reason: "", outlook: never, says: "has 5 tasks: 1 completed, 1 failed, 2 pending, 1 running.",
		setUp: `J=$(SCRIPT='case $SLURM_ARRAY_TASK_ID in 1) exit 0;; 2) exit 3;; *) sleep 900;; esac' submit -a 1-6 -H); scontrol release ${J}_[1-3]; as alice scancel ${J}_4;` +
			`await recorded ${J}_1 COMPLETED; await recorded ${J}_2 FAILED; await forgotten ${J}_2; await is ${J}_3 RUNNING`,
	},
	{name: "a hostile name", setUp: `J=$(submit -H -J $'a|b\n\e[31mJobId=1 \u202e' --comment $'x\nJobState=RUNNING')`, reason: "JobHeldUser", outlook: never, says: `"a|b [31mJobId=1`},

	{name: "running", setUp: "J=$(run -N2)", reason: "RUNNING", outlook: report.Running, says: "runs on n[1-2]. Its time limit is 10 minutes."},
	{name: "suspended", setUp: "J=$(run); scontrol suspend $J", reason: "SUSPENDED", outlook: never, says: "scontrol resume"},
	{name: "completed", setUp: "J=$(SCRIPT=true submit)", reason: "COMPLETED", outlook: ended, says: "has completed, with exit code 0."},
	{name: "an exit code", setUp: "J=$(SCRIPT='exit 3' submit)", reason: "NonZeroExitCode", outlook: ended, says: "has failed, with exit code 3."},
	{name: "a signal", setUp: "J=$(SCRIPT='kill -SEGV $$' submit)", reason: "RaisedSignal", outlook: ended, says: "signal 11 (SIGSEGV)"},
	{name: "no output file", setUp: "J=$(submit -o /nowhere/out)", reason: "FAILED", outlook: ended, says: "output file"},
	{name: "cancelled, from the log", setUp: "J=$(submit -H); systemctl stop slurmdbd; as bob scancel $J || true; as alice scancel $J; scancel $J || true", reason: "CANCELLED", outlook: ended, says: "cancelled before it started, by alice."},
	{name: "cancelled and purged", setUp: "J=$(run); scancel $J; await recorded $J CANCELLED; await forgotten $J", reason: "", outlook: ended, says: "was cancelled, by root."},
	{name: "TimeLimit", setUp: "J=$(run -t1); PATIENCE=500 await is $J TIMEOUT", reason: "TIMEOUT", outlook: ended, says: "stopped at its time limit of 1 minute."},
	{name: "DeadLine", setUp: "J=$(submit -H -t1 --deadline now+65)", reason: "DEADLINE", outlook: ended, says: "by its deadline"},
	{name: "a node fails", setUp: "J=$(run --no-requeue -w n1); scontrol update nodename=n1 state=down reason=dead; await recorded $J NODE_FAIL", reason: "NodeDown", outlook: ended, says: "since n1 failed"},
	{name: "preempted", setUp: "limit qos wide preempt=normal; J=$(run -N2 -n8); submit -q wide", reason: "PREEMPTED", outlook: ended, says: "was preempted"},
	{
		name: "requeued by a node's failure", setUp: "J=$(run -w n1); scontrol update nodename=n1 state=down reason=dead; await recorded $J PENDING; scontrol update nodename=n1 state=resume; await idle",
		reason: "BeginTime", outlook: waits, says: "A run on n1 has ended, since n1 failed.", passes: beginNow,
	},
}

// spend uses up 1 of a QOS's 10 CPU-minutes, so that a job of 10 minutes no longer fits.
func spend(qos, settings string) string {
	return "limit qos " + qos + " grptresmins=cpu=10 " + settings + "; B=$(SCRIPT='sleep 10' submit -q " + qos + " -t1 -p gpu -c8); await is $B COMPLETED; "
}
