//go:build lab

package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// sacctmgrSetUp starts MariaDB, slurmdbd and slurmctld, without Juju, for the cluster "box". Its argument is slurmdbd's Parameters.
const sacctmgrSetUp = `DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install slurmdbd mariadb-server >/dev/null
systemctl start mariadb
mariadb -e 'CREATE DATABASE slurm_acct_db; CREATE USER slurm@localhost IDENTIFIED BY "lab"; GRANT ALL ON slurm_acct_db.* TO slurm@localhost'
cd /etc/slurm
head -c 1024 /dev/urandom >slurm.key
printf '%s\n' AuthType=auth/slurm DbdHost=localhost SlurmUser=slurm StorageType=accounting_storage/mysql StorageUser=slurm StoragePass=lab \
	${1:+Parameters=$1} >slurmdbd.conf
printf '%s\n' ClusterName=box SlurmctldHost=$(hostname) AuthType=auth/slurm CredType=cred/slurm SlurmUser=slurm StateSaveLocation=/var/spool/box \
	SelectType=select/cons_tres AccountingStorageType=accounting_storage/slurmdbd AccountingStorageEnforce=associations,limits,qos,safe \
	GresTypes=gpu AccountingStorageTRES=gres/gpu,gres/gpu:A100,license/matlab Licenses=matlab:1 \
	"NodeName=$(hostname) CPUs=1" 'PartitionName=main Nodes=ALL Default=YES' >slurm.conf
useradd worker
useradd loaded
mkdir /var/spool/box
chown slurm: slurm.key slurmdbd.conf /var/spool/box
chmod 600 slurm.key slurmdbd.conf
systemctl restart slurmdbd`

// sacctmgrBox is a machine with a real database, and a client of it.
type sacctmgrBox struct {
	*labtest.Machine
	t      testing.TB
	client *slurm.Client
	// writes are the commands that the client has run to change the database.
	writes *[]string
}

func newSacctmgrBox(t testing.TB, parameters string) sacctmgrBox {
	machine := suite.NewMachines(t, lab.Slurm, 1)[0]
	machine.Run("sh", "-ec", sacctmgrSetUp, "sh", parameters)
	box := sacctmgrBox{Machine: machine, t: t, writes: new([]string)}
	box.client = slurm.NewClient(host.Host{Concurrent: true, Runner: host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Args[0] == "-i" {
			*box.writes = append(*box.writes, strings.Join(cmd.Args, " "))
		}
		return slurmMachine{machine.Lab}.Run(ctx, cmd)
	})})
	labtest.Eventually(t, "slurmdbd answers", func() error {
		_, err := machine.Try("sacctmgr", "show", "cluster")
		return err
	})
	_, err := box.client.ReadDatabase(t.Context(), "box")
	require.ErrorIs(t, err, slurm.ErrNoSuchCluster)
	machine.Run("systemctl", "restart", "slurmctld")
	labtest.Eventually(t, "slurmctld has registered its TRES", func() error {
		db, err := box.client.ReadDatabase(t.Context(), "box")
		return labtest.Expect(slices.Contains(db.TRES, "license/matlab"), "the TRES are %v: %v", db.TRES, err)
	})
	return box
}

func (b sacctmgrBox) in(t *testing.T) sacctmgrBox {
	b.t = t
	return b
}

func (b sacctmgrBox) read() slurmdb.Database {
	b.t.Helper()
	db, err := b.client.ReadDatabase(b.t.Context(), "box")
	require.NoError(b.t, err)
	return db
}

func (b sacctmgrBox) try(changes ...slurmdb.Change) slurmdb.Outcome {
	b.t.Helper()
	*b.writes = nil
	outcome, err := b.client.ChangeDatabase(b.t.Context(), b.read(), changes)
	require.NoError(b.t, err)
	require.Len(b.t, changes, len(outcome.Done)+len(outcome.Refused))
	return outcome
}

func (b sacctmgrBox) change(changes ...slurmdb.Change) {
	b.t.Helper()
	for _, refusal := range b.try(changes...).Refused {
		assert.NoError(b.t, refusal, "%s", refusal.Change)
	}
}

// submit queues a held job, once slurmctld has heard of its user.
func (b sacctmgrBox) submit(user string) (job string) {
	b.t.Helper()
	labtest.Eventually(b.t, user+" can submit", func() (err error) {
		job, err = b.Try("runuser", "-u", user, "--", "sbatch", "--parsable", "--hold", "--chdir=/tmp", "--wrap=true")
		return err
	})
	return strings.TrimSpace(job)
}

// sacctmgrChange makes a change from settings such as "MaxJobs=4". The setting "parent=NAME" is the parent.
func sacctmgrChange(op slurmdb.Op, id slurmdb.ID, settings ...string) slurmdb.Change {
	change := slurmdb.Change{Op: op, ID: id, Values: slurmdb.Values{}}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if key == "parent" {
			change.Parent = value
		} else if err := change.Values.Set(id.Entity, key, value); err != nil {
			panic(fmt.Sprintf("%s: %v", setting, err))
		}
	}
	return change
}

// sacctmgrSamples are values of each kind, as people type them.
var sacctmgrSamples = map[slurmdb.Kind][]string{
	slurmdb.Count:        {"007", "2147483646", "0"},
	slurmdb.Shares:       {"Parent", "2147483646", "0"},
	slurmdb.Factor:       {".50", "123456789.123456", "0.000001"},
	slurmdb.Minutes:      {"90:01", "24000-0", "0"},
	slurmdb.Duration:     {"1:30", "400-1:2:3", "0"},
	slurmdb.Seconds:      {"90", "2073600000", "0"},
	slurmdb.TRESList:     {"CPU=4,mem=1.5G,gres/gpu:A100=2", "cpu=9007199254740991,mem=9007199254740991,license/matlab=1k", "cpu=0,mem=0,gres/gpu:a100=-1,billing=3"},
	slurmdb.Text:         {"Physics: A=b, Ünï $x `y` 100%; --z", "set #1 where", "where"},
	slurmdb.QOSName:      {"Where", "1", "where"},
	slurmdb.QOSList:      {"where,1", "1", "normal"},
	slurmdb.QOSLevels:    {"+where,-normal", "where,1", "+where,+1"},
	slurmdb.QOSFlags:     {"nodecay,DenyOnLimit", "EnforceUsageThreshold,NoReserve,OverPartQOS,PartitionMaxNodes,PartitionMinNodes,PartitionTimeLimit", "RequiresReservation,UsageFactorSafe"},
	slurmdb.AccountFlags: {"usersarecoords", "NoUsersAreCoords", "UsersAreCoords"},
	slurmdb.PreemptMode:  {"Requeue", "cancel,within", "suspend,gang"},
}

// sacctmgrEveryKey gives every key of the record's entity its kind's nth sample.
func sacctmgrEveryKey(op slurmdb.Op, id slurmdb.ID, nth int) slurmdb.Change {
	var settings []string
	if op == slurmdb.Add && id.Entity == slurmdb.Account {
		settings = []string{"parent=root"}
	}
	for _, info := range slurmdb.Keys(id.Entity) {
		settings = append(settings, string(info.Key)+"="+sacctmgrSamples[info.Kind][nth])
	}
	return sacctmgrChange(op, id, settings...)
}

func TestSacctmgr(t *testing.T) {
	notInCI(t)
	t.Parallel()
	box := newSacctmgrBox(t, "PreserveCaseUser")
	for id, record := range box.read().Records {
		for key, value := range record.Values {
			assert.Contains(t, []slurmdb.Key{slurmdb.DefaultAccount, slurmdb.QOSLevel}, key, "a new database has %s=%s for %s", key, value, id)
		}
	}
	box.change(
		sacctmgrChange(slurmdb.Add, slurmdb.QOSID("where")), sacctmgrChange(slurmdb.Add, slurmdb.QOSID("1")),
		sacctmgrChange(slurmdb.Add, slurmdb.AccountID("set"), "parent=root"),
	)
	for _, test := range []struct {
		name string
		run  func(sacctmgrBox)
	}{
		{"every key is read as it was written", sacctmgrBox.everyKeyIsReadAsItWasWritten},
		{"a load writes what commands would", sacctmgrBox.aLoadWritesWhatCommandsWould},
		{"a change reaches only its record", sacctmgrBox.aChangeReachesOnlyItsRecord},
		{"users keep their keys and capitals", sacctmgrBox.usersKeepTheirKeysAndCapitals},
		{"the order of changes is free", sacctmgrBox.theOrderOfChangesIsFree},
		{"a refusal stops only its change", sacctmgrBox.aRefusalStopsOnlyItsChange},
		{"text that was set by hand is read", sacctmgrBox.textThatWasSetByHandIsRead},
		{"another cluster is left alone", sacctmgrBox.anotherClusterIsLeftAlone},
		{"an outage is no refusal", sacctmgrBox.anOutageIsNoRefusal},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(box.in(t)) })
	}
}

func (b sacctmgrBox) everyKeyIsReadAsItWasWritten() {
	for _, id := range []slurmdb.ID{slurmdb.QOSID("every"), slurmdb.AccountID("every"), slurmdb.AssociationID("set", "123", "main")} {
		written := slurmdb.Values{}
		for nth, op := range []slurmdb.Op{slurmdb.Add, slurmdb.Modify, slurmdb.Modify} {
			change := sacctmgrEveryKey(op, id, nth)
			b.change(change)
			maps.Copy(written, change.Values)
			want := maps.Clone(written)
			maps.DeleteFunc(want, func(key slurmdb.Key, value string) bool { return value == "" || value == id.Default(key) })
			assert.Equal(b.t, want, b.read().Records[id].Values, "%s, sample %d", id, nth)

			b.change(change)
			assert.Empty(b.t, *b.writes, "the same change again")
		}
		if id.Entity == slurmdb.QOS {
			b.change(sacctmgrChange(slurmdb.Modify, id, "UsageFactor=0", "UsageThreshold=0", "PreemptMode=within"))
			b.change(sacctmgrChange(slurmdb.Add, slurmdb.QOSID("relative"), "Flags=Relative", "MaxTRES=cpu=50", "UsageFactor=0", "PreemptMode=off"))
		}
		for key := range written {
			written[key] = ""
		}
		b.change(slurmdb.Change{Op: slurmdb.Modify, ID: id, Values: written})
		assert.Empty(b.t, b.read().Records[id].Values, "%s, cleared", id)

		full := sacctmgrEveryKey(slurmdb.Modify, id, 0)
		b.change(full)
		b.change(sacctmgrChange(slurmdb.Delete, id))
		again := sacctmgrEveryKey(slurmdb.Add, id, 0)
		again.Values = nil
		b.change(again)
		assert.Empty(b.t, b.read().Records[id].Values, "%s, deleted and added again", id)
	}
}

func (b sacctmgrBox) aLoadWritesWhatCommandsWould() {
	var changes []slurmdb.Change
	for i := range 12 {
		account := fmt.Sprint("load", i)
		changes = append(changes,
			sacctmgrEveryKey(slurmdb.Add, slurmdb.AssociationID(account, "loaded", "other"), i%3),
			sacctmgrChange(slurmdb.Add, slurmdb.AssociationID(account, "loaded", "")),
			sacctmgrEveryKey(slurmdb.Add, slurmdb.AccountID(account), i%3),
		)
	}
	changes = append(changes, sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "loaded", "")))
	capitals := sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("load0", "a.b@example.org", ""))
	capitals.Spelling = "A.B@example.org"
	before := b.read()
	b.change(append(changes, capitals, sacctmgrChange(slurmdb.Modify, slurmdb.UserID("loaded"), "DefaultAccount=set"))...)

	assert.Equal(b.t, "-i load file=/dev/stdin", (*b.writes)[0])
	for _, command := range (*b.writes)[1:] {
		assert.Regexp(b.t, ` set ((Comment|Description|Organization)=set #1 where ?|Flags=UsersAreCoords ?)+$`, command, "a file cannot hold only these")
	}
	after := b.read()
	assert.Equal(b.t, capitals.Spelling, after.Records[slurmdb.UserID(capitals.ID.User)].Spelling)
	assert.Equal(b.t, "set\n", b.Run("squeue", "-hj", b.submit("loaded"), "-o", "%a"))
	for id, record := range before.Records {
		assert.Equal(b.t, record, after.Records[id], "%s", id)
	}
}

func (b sacctmgrBox) aChangeReachesOnlyItsRecord() {
	plain := slurmdb.AssociationID("narrow", "all", "")
	onMain := slurmdb.AssociationID("narrow", "all", "main")
	b.change(
		sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "all", "")),
		sacctmgrChange(slurmdb.Add, slurmdb.AccountID("narrow"), "parent=root", "MaxJobs=5", "MaxTRES=cpu=4,node=2", "QOS=normal,where", "DefaultQOS=where"),
		sacctmgrChange(slurmdb.Add, plain), sacctmgrChange(slurmdb.Add, onMain),
		sacctmgrChange(slurmdb.Add, slurmdb.AccountID("below"), "parent=narrow"),
		sacctmgrChange(slurmdb.Add, slurmdb.CoordinatorID("narrow", "all")),
	)
	want := b.read()
	assert.Empty(b.t, want.Records[plain].Values, "what is inherited")
	assert.False(b.t, want.Has(slurmdb.CoordinatorID("below", "all")), "an inherited role")

	b.change(
		sacctmgrChange(slurmdb.Modify, plain, "MaxJobs=5", "MaxTRES=mem=1G"),
		sacctmgrChange(slurmdb.Modify, slurmdb.AccountID("narrow"), "MaxTRES=cpu=-1"),
		sacctmgrChange(slurmdb.Add, slurmdb.CoordinatorID("below", "all")),
	)
	want.Records[plain] = slurmdb.Record{Values: slurmdb.Values{"MaxJobs": "5", "MaxTRESPerJob[mem]": "1G"}}
	delete(want.Records[slurmdb.AccountID("narrow")].Values, "MaxTRESPerJob[cpu]")
	want.Records[slurmdb.CoordinatorID("below", "all")] = slurmdb.Record{}
	assert.Equal(b.t, want, b.read())

	for _, id := range []slurmdb.ID{slurmdb.CoordinatorID("narrow", "all"), plain, slurmdb.CoordinatorID("below", "all")} {
		b.change(sacctmgrChange(slurmdb.Delete, id))
		delete(want.Records, id)
		assert.Equal(b.t, want, b.read(), "without %s", id)
	}
}

func (b sacctmgrBox) usersKeepTheirKeysAndCapitals() {
	eve := slurmdb.UserID("eve")
	first := sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "eve", ""))
	first.Spelling = "Eve"
	b.change(first, sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("root", "eve", "")))
	assert.Equal(b.t, slurmdb.Record{Spelling: "Eve", Values: slurmdb.Values{slurmdb.DefaultAccount: "set"}}, b.read().Records[eve])

	b.change(
		sacctmgrChange(slurmdb.Modify, eve, "AdminLevel=admin", "DefaultAccount=Root", "DefaultWCKey=Ocean", "WCKeys=air,land"),
		sacctmgrChange(slurmdb.Modify, first.ID, "MaxJobs=1"), sacctmgrChange(slurmdb.Add, slurmdb.CoordinatorID("set", "eve")),
		sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "eve", "main")),
	)
	want := slurmdb.Values{slurmdb.AdminLevel: "Administrator", slurmdb.DefaultAccount: "root", slurmdb.DefaultWCKey: "ocean", slurmdb.WCKeys: "air,land,ocean"}
	assert.Equal(b.t, slurmdb.Record{Spelling: "Eve", Values: want}, b.read().Records[eve])
	assert.Equal(b.t, "Eve\nEve\nEve\n", b.Run("sacctmgr", "-nP", "show", "assoc", "user=Eve", "format=User"))

	b.change(sacctmgrChange(slurmdb.Modify, eve, "AdminLevel=-1", "DefaultAccount=set", "DefaultWCKey=-1"))
	b.change(
		sacctmgrChange(slurmdb.Delete, first.ID), sacctmgrChange(slurmdb.Delete, slurmdb.AssociationID("set", "eve", "main")),
		sacctmgrChange(slurmdb.Delete, slurmdb.AssociationID("root", "eve", "")),
	)
	assert.False(b.t, b.read().Has(eve))
}

func (b sacctmgrBox) theOrderOfChangesIsFree() {
	top := slurmdb.AccountID("top")
	middle := slurmdb.AccountID("middle")
	ann := slurmdb.AssociationID("middle", "ann", "")
	b.change(
		sacctmgrChange(slurmdb.Add, slurmdb.CoordinatorID("top", "ann")),
		sacctmgrChange(slurmdb.Add, ann, "DefaultQOS=old"),
		sacctmgrChange(slurmdb.Add, middle, "parent=top"),
		sacctmgrChange(slurmdb.Add, top, "parent=root", "QOS=old"),
		sacctmgrChange(slurmdb.Add, slurmdb.QOSID("old"), "Preempt=new"),
		sacctmgrChange(slurmdb.Add, slurmdb.QOSID("new")),
	)
	b.change(
		sacctmgrChange(slurmdb.Delete, slurmdb.QOSID("old")),
		sacctmgrChange(slurmdb.Modify, top, "QOS=new"), sacctmgrChange(slurmdb.Modify, ann, "DefaultQOS=new"),
	)
	b.change(sacctmgrChange(slurmdb.Modify, ann, "QOS=+new,+where"), sacctmgrChange(slurmdb.Modify, top, "QOS=normal"))
	b.change(sacctmgrChange(slurmdb.Modify, ann, "QOS=+new"))
	assert.Equal(b.t, slurmdb.Values{slurmdb.QOSLevel: "+new", slurmdb.DefaultQOS: "new"}, b.read().Records[ann].Values)

	b.change(sacctmgrChange(slurmdb.Move, top, "parent=middle"), sacctmgrChange(slurmdb.Move, middle, "parent=root"))
	assert.Equal(b.t, []string{"top", "middle", "root"}, b.read().Lineage("top"))
	b.change(sacctmgrChange(slurmdb.Delete, middle), sacctmgrChange(slurmdb.Delete, top), sacctmgrChange(slurmdb.Delete, ann))
	assert.Empty(b.t, b.Run("sacctmgr", "-nP", "show", "account", "name=top,middle"))
}

func (b sacctmgrBox) aRefusalStopsOnlyItsChange() {
	member := func(user string) slurmdb.ID { return slurmdb.AssociationID("busy", user, "") }
	busy := slurmdb.AccountID("busy")
	b.change(
		sacctmgrChange(slurmdb.Add, busy, "parent=root", "QOS=+where"), sacctmgrChange(slurmdb.Add, slurmdb.AccountID("child"), "parent=busy"),
		sacctmgrChange(slurmdb.Add, member("worker")), sacctmgrChange(slurmdb.Add, member("idle")), sacctmgrChange(slurmdb.Add, member("mover")),
		sacctmgrChange(slurmdb.Add, member("chooser"), "QOS=+1,+where", "DefaultQOS=1"),
	)
	job := b.submit("worker")
	labtest.Eventually(b.t, "slurmdbd has the job", func() error {
		return labtest.Expect(b.Run("sacct", "-nj", job) != "", "it has not")
	})
	want := b.read()

	outcome := b.try(
		sacctmgrChange(slurmdb.Delete, member("worker")), sacctmgrChange(slurmdb.Delete, member("idle")), sacctmgrChange(slurmdb.Delete, slurmdb.QOSID("1")),
		sacctmgrChange(slurmdb.Delete, member("mover")), sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "mover", ""), "DefaultQOS=where"),
		sacctmgrChange(slurmdb.Move, busy, "parent=child"), sacctmgrChange(slurmdb.Modify, busy, "GrpTRES=gres/fpga=1"),
		sacctmgrChange(slurmdb.Modify, member("chooser"), "QOS=+where"),
	)

	assert.Equal(b.t, []slurmdb.Change{sacctmgrChange(slurmdb.Delete, member("idle"))}, outcome.Done)
	require.Len(b.t, outcome.Refused, 7)
	for i, words := range []string{"Job(s) active", "Default QOS", "until user mover in set", "their default qos", "child is below busy", "gres/fpga", "their default qos"} {
		assert.ErrorContains(b.t, outcome.Refused[i], words)
	}
	assert.ErrorIs(b.t, outcome.Refused[0], slurmdb.ErrInUse)
	assert.ErrorIs(b.t, outcome.Refused[1], slurmdb.ErrInUse)
	delete(want.Records, member("idle"))
	delete(want.Records, slurmdb.UserID("idle"))
	assert.Equal(b.t, want, b.read())
	assert.Equal(b.t, "PENDING\n", b.Run("squeue", "-hj", job, "-o", "%T"))
}

func (b sacctmgrBox) textThatWasSetByHandIsRead() {
	b.Run("sacctmgr", "-i", "add", "account", "name=by hand", "Description=a|b\nc's", "Comment=d|e\nf", "MaxJobs=3")
	b.Run("sacctmgr", "-i", "add", "qos", "name=byhand", "Description=a|b\nc", "MaxJobsPU=3")

	db := b.read()

	assert.Equal(b.t, "3", db.Records[slurmdb.AccountID("by hand")].Values["MaxJobs"])
	assert.Equal(b.t, "3", db.Records[slurmdb.QOSID("byhand")].Values["MaxJobsPerUser"])
}

func (b sacctmgrBox) anotherClusterIsLeftAlone() {
	b.Run("sacctmgr", "-i", "add", "cluster", "other")
	b.Run("sacctmgr", "-i", "add", "account", "name=shared,theirs", "cluster=other", "Organization=lab", "MaxJobs=7")
	b.Run("sacctmgr", "-i", "add", "user", "name=both", "account=shared,theirs", "DefaultAccount=theirs", "cluster=other")
	other := func() slurmdb.Database {
		db, err := b.client.ReadDatabase(b.t.Context(), "other")
		require.NoError(b.t, err)
		return db
	}
	before := other()
	shared := slurmdb.AccountID("shared")
	both := slurmdb.AssociationID("shared", "both", "")
	changes := []slurmdb.Change{sacctmgrChange(slurmdb.Add, shared, "parent=root"), sacctmgrChange(slurmdb.Add, both)}
	for i := range 20 {
		changes = append(changes, sacctmgrChange(slurmdb.Add, slurmdb.AccountID(fmt.Sprint("filler", i)), "parent=root"))
	}

	b.change(changes...)
	assert.Contains(b.t, *b.writes, "-i load file=/dev/stdin")
	b.change(sacctmgrChange(slurmdb.Add, slurmdb.AssociationID("set", "both", "")), sacctmgrChange(slurmdb.Modify, slurmdb.UserID("both"), "DefaultAccount=set"))
	b.change(sacctmgrChange(slurmdb.Modify, slurmdb.UserID("both"), "DefaultAccount=shared"))
	b.change(sacctmgrChange(slurmdb.Modify, shared, "MaxJobs=1"), sacctmgrChange(slurmdb.Modify, both, "MaxJobs=1"), sacctmgrChange(slurmdb.Move, shared, "parent=set"))
	b.change(sacctmgrChange(slurmdb.Delete, shared), sacctmgrChange(slurmdb.Delete, both), sacctmgrChange(slurmdb.Delete, slurmdb.AssociationID("set", "both", "")))

	assert.Equal(b.t, before, other())
	assert.Len(b.t, b.try(sacctmgrChange(slurmdb.Delete, slurmdb.QOSID("byhand"))).Refused, 1)
}

func (b sacctmgrBox) anOutageIsNoRefusal() {
	db := b.read()
	for _, service := range []string{"mariadb", "slurmdbd"} {
		b.Run("systemctl", "stop", service)
		_, err := b.client.ReadDatabase(b.t.Context(), "box")
		require.ErrorIs(b.t, err, slurm.ErrDatabaseDown, service)
		outcome, err := b.client.ChangeDatabase(b.t.Context(), db, []slurmdb.Change{sacctmgrChange(slurmdb.Add, slurmdb.QOSID("late"))})
		require.ErrorIs(b.t, err, slurm.ErrDatabaseDown, service)
		assert.Zero(b.t, outcome)
		b.Run("systemctl", "start", service)
	}
}
