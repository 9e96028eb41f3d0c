package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// noticeableBacklog exceeds the normal backlog of a busy cluster.
const noticeableBacklog = 10_000

// accountingIsUnknown reports that a slurmdbd may be related, and has given no address.
func (f Facts) accountingIsUnknown() bool {
	if len(f.Model.Accounting) == 0 {
		return f.Model.ClientsErr != nil
	}
	return f.slurmdbd().Slurmdbd.Hostname == ""
}

// tryAccounting never points slurmctld at a slurmdbd that it would have to wait for, or at another cluster's records.
func (r *resolver) tryAccounting() {
	asked := r.slurmdbd().Slurmdbd
	next := r.Values
	unchanged := asked.Hostname == next.Accounting && asked.BackupHostname == next.AccountingStandby
	moves := asked.Hostname != "" && asked.Hostname != next.Accounting
	owner := r.otherOwner(next.ClusterName)
	switch {
	case unchanged || r.accountingIsUnknown():
	case moves && r.Checks.Database.Err != nil:
		r.report(juju.Waiting("accounting starts once slurmdbd at %s answers: %v", asked.Hostname, r.Checks.Database.Err))
	case moves && owner != "":
		r.report(nameIsTaken(next.ClusterName, owner))
	default:
		next.Accounting = asked.Hostname
		next.AccountingStandby = asked.BackupHostname
		next.CountsGPUs = next.CountsGPUs && next.Accounting != ""
		r.try(state.AccountingOption, next, nil)
	}
}

// tryCountingGPUs waits for the database, since slurmctld exits if it cannot add a new resource there.
func (r *resolver) tryCountingGPUs() {
	next := r.Values
	if next.Accounting == "" || next.CountsGPUs || !r.compute.HasGPUs || !r.databaseAnswers(next) {
		return
	}
	next.CountsGPUs = true
	r.try(GPUOption, next, nil)
}

// otherOwner returns the address of another cluster's slurmctld that is connected to the database under this
// cluster's name, or "". Two clusters with one name would overwrite each other's jobs there.
func (f Facts) otherOwner(name string) string {
	database := f.Checks.Database
	row := database.Clusters[name]
	ownID := f.Checks.ClusterID
	isEntry := func(entry string) bool { return strings.HasSuffix(entry, "("+row.Controller+")") }
	switch {
	case ownID != "" && row.ID == ownID:
		return ""
	case ownID == "" && database.Address == f.Disk.Conf.Globals.Get("AccountingStorageHost"):
		// An unfamiliar address may be this controller's own, as behind NAT. Without an id, nothing proves another owner.
		return ""
	case row.Controller == f.Self.Address, slices.Contains(database.Local, row.Controller), slices.ContainsFunc(f.Disk.Conf.Files.Entries(), isEntry):
		return ""
	}
	return row.Controller
}

func nameIsTaken(name, owner string) juju.Status {
	return juju.Blocked("no job is recorded: in the database, the name %s belongs to the controller at %s; "+
		"use another cluster-name or database, or restart slurmdbd if that controller has gone", name, owner)
}

// databaseAnswers reports whether the slurmdbd of these values is known to be up.
func (f Facts) databaseAnswers(values conffile.Values) bool {
	return f.Checks.Database.Answers() && f.Checks.Database.Address == values.Accounting
}

// otherOwnerInUse is [Facts.otherOwner] for the database that slurmctld already uses. A load would register there again.
func (f Facts) otherOwnerInUse(values conffile.Values) string {
	if !f.databaseAnswers(values) {
		return ""
	}
	return f.otherOwner(values.ClusterName)
}

// followDatabaseRestore has slurmctld reconfigure after a restore of the database, since nothing else makes it read its accounts again.
func (r *resolver) followDatabaseRestore() {
	mark := r.slurmdbd().Slurmdbd.Restored
	switch {
	case r.Values.Accounting == "":
		r.Values.Restored = ""
	case mark != "" && r.databaseAnswers(r.Values):
		r.Values.Restored = conffile.Digest(mark)
	}
}

// watchDatabase reports a problem while the records of jobs do not reach the database.
func (r *resolver) watchDatabase() {
	database := r.Checks.Database
	if r.Values.Accounting == "" || database.Address != r.Values.Accounting {
		return
	}
	limit := r.Values.BacklogLimit()
	backlog := fmt.Sprintf("slurmctld holds %s for it, and discards those past %d", words.Count(database.Backlog, "record"), limit)
	problem := juju.Waiting
	if database.Backlog >= limit-limit/10 {
		problem = juju.Blocked
	}
	owner := r.otherOwnerInUse(r.Values)
	switch {
	case owner != "":
		r.report(nameIsTaken(r.Values.ClusterName, owner))
	case database.Err != nil:
		r.report(problem("slurmdbd at %s or its database is down; %s", database.Address, backlog))
	case database.Backlog >= min(noticeableBacklog, limit/2):
		r.report(problem("slurmdbd is behind; %s", backlog))
	}
}

// The keys, of the cluster and of a partition, whose values slurmctld looks up in the database or adds to it.
var (
	databaseKeys          = []string{"AccountingStorageTRES", "AccountingStorageEnforce", "TrackWCKey", "PriorityWeightTRES"}
	partitionDatabaseKeys = []string{"QOS", "AllowQos", "DenyQos", "TRESBillingWeights"}
)

// needsDatabase names a key whose value in next has to wait for the database, or "". Without the database,
// slurmctld would answer nobody while it loaded the key.
func (r *resolver) needsDatabase(next conffile.Values) string {
	if next.Accounting == "" || r.databaseAnswers(next) {
		return ""
	}
	if key := firstAddition(databaseKeys, r.Values.SlurmConf.Value.Globals, next.SlurmConf.Value.Globals); key != "" {
		return key
	}
	return firstAddition(partitionDatabaseKeys, r.Values.PartitionKeys(), next.PartitionKeys())
}

// firstAddition names the first of some keys whose list has an item that it did not have before. To drop an item needs no database.
func firstAddition(keys []string, before, after slurmconf.Params) string {
	for _, key := range keys {
		known := itemsOf(before, key)
		if slices.ContainsFunc(itemsOf(after, key), func(item string) bool { return !slices.Contains(known, item) }) {
			return key
		}
	}
	return ""
}

func itemsOf(params slurmconf.Params, key string) (items []string) {
	for _, param := range params {
		if param.Is(key) {
			items = append(items, strings.Split(strings.ToLower(param.Value), ",")...)
		}
	}
	return items
}
