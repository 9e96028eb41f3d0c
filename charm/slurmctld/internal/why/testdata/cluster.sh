# Turns a lab machine that has Slurm's packages into the cluster of the scenes: MariaDB, slurmdbd, slurmctld and three slurmd.
set -e
DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install slurmdbd mariadb-server >/dev/null
systemctl start mariadb
mysql -e 'create database slurm_acct_db; create user slurm@localhost identified by "pw"; grant all on slurm_acct_db.* to slurm@localhost'
cd /etc/slurm
head -c 1024 /dev/urandom >slurm.key
printf '%s\n' AuthType=auth/slurm DbdHost=localhost SlurmUser=slurm StorageType=accounting_storage/mysql StorageUser=slurm StoragePass=pw >slurmdbd.conf
mkdir -p /var/spool/ctld /var/spool/d/{n1,n2,g1} /var/log/slurm
chown slurm: slurm.key slurmdbd.conf /var/spool/ctld /var/log/slurm
chmod 600 slurm.key slurmdbd.conf
cat >slurm.conf <<END
ClusterName=box
SlurmctldHost=$(hostname)
AuthType=auth/slurm
CredType=cred/slurm
SlurmUser=slurm
StateSaveLocation=/var/spool/ctld
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdSpoolDir=/var/spool/d/%n
SlurmdPidFile=/run/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
MinJobAge=10
SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0
PreemptType=preempt/qos
PreemptMode=CANCEL
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStorageEnforce=safe,qos
AccountingStorageTRES=gres/gpu,license/matlab
Licenses=matlab:2
GresTypes=gpu
NodeName=n[1-2] NodeHostname=$(hostname) Port=[7001-7002] CPUs=4 RealMemory=4000 Features=small
NodeName=g1 NodeHostname=$(hostname) Port=7003 CPUs=8 RealMemory=8000 Gres=gpu:a100:2 Features=big
PartitionName=main Nodes=n[1-2] Default=YES
PartitionName=gpu Nodes=g1
PartitionName=all Nodes=n[1-2],g1
END
cp slurm.conf slurm.conf.clean
echo 'NodeName=g1 Name=gpu Type=a100 File=/dev/null,/dev/zero' >gres.conf
echo CgroupPlugin=disabled >cgroup.conf
systemctl restart slurmdbd
until sacctmgr -n show cluster >/dev/null 2>&1; do sleep 1; done
systemctl restart slurmctld
for node in n1 n2 g1; do systemd-run -q --unit slurmd-$node -p Restart=always /usr/sbin/slurmd -D -N $node; done
until [ "$(sinfo -hN -p all -t idle | wc -l)" = 3 ]; do sleep 1; done
for user in alice bob; do id $user >/dev/null 2>&1 || useradd $user; done
scontrol reconfigure
