# What each script of a scene may use. J is the job that the scene asks about, and B one that is in its way.
set -e
cd /tmp
await() { for _ in $(seq ${PATIENCE:-160}); do "$@" && return; sleep 0.25; done; echo "gave up on: $*"; squeue -t all; return 1; } >&2
is() { [ "$(squeue -h -t all -j "$1" -o %T | sort -u)" = "$2" ]; }
as() { local user=$1; shift; runuser -u "$user" -- "$@"; }
submit() { as "${USER_:-alice}" sbatch --parsable -o /dev/null -t 10 --wrap "${SCRIPT:-sleep 900}" "$@"; }
run() { local id; id=$(submit "$@"); await is "$id" RUNNING; echo "$id"; }
limit() { local kind=$1 name=$2; shift 2; sacctmgr -i modify "$kind" "$name" set "$@" >/dev/null; }
drain() { scontrol update nodename="$1" state=drain reason="new disks" "${@:2}"; }
reserve() { scontrol create reservation reservationname=r1 "$@" >/dev/null; }
configure() { sed -i "$1" /etc/slurm/slurm.conf; scontrol reconfigure; await idle; }
idle() { [ -z "$(sinfo -hN -t unknown,no_respond 2>&1)" ]; }
empty() { [ -z "$(squeue -h)" ]; }
forgotten() { ! squeue -h -t all -j "$1" 2>/dev/null | grep -q .; }
recorded() { sacct -nX -j "$1" -o State%30 | grep -q "$2"; }
dropped() { sacctmgr -i delete user alice,bob >/dev/null 2>&1 || true; [ -z "$(sacctmgr -n show user alice,bob)" ]; }
known() { scontrol show assoc_mgr flags=assoc users=bob | grep -q 'UserName=bob([0-9]*)'; }
reset() {
	systemctl start slurmdbd
	await sacctmgr -n show cluster >/dev/null 2>&1
	squeue -h -o %F | sort -u | xargs -r scancel 2>/dev/null || true
	await empty
	scontrol delete reservationname=r1 2>/dev/null || true
	if ! cmp -s /etc/slurm/slurm.conf{.clean,} || [ -e /run/changed ]; then cp /etc/slurm/slurm.conf{.clean,}; rm -f /run/changed; configure ''; fi
	for node in n1 n2 g1; do scontrol update nodename=$node state=resume 2>/dev/null || true; done
	await idle
	await dropped
	sacctmgr -i delete account physics,science >/dev/null 2>&1 || true
	sacctmgr -i delete qos short,wide >/dev/null 2>&1 || true
	sacctmgr -i add qos short,wide >/dev/null
	sacctmgr -i add account science >/dev/null
	sacctmgr -i add account physics parent=science >/dev/null
	sacctmgr -i add user alice,bob account=physics qos=normal,short,wide defaultqos=normal >/dev/null
	await known
	: >/var/log/slurm/slurmctld.log
}
partition() { touch /run/changed; scontrol update partitionname="$@"; }
