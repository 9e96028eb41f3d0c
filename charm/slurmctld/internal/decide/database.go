package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// noticeableBacklog is more records than wait for a moment on a busy cluster.
const noticeableBacklog = 10_000

// tryAccounting never points slurmctld at a slurmdbd that it would have to wait for, or at another cluster's records.
func (o *options) tryAccounting(asked typed) {
	var backup string
	if related := o.w.Model.Accounting; len(related) > 0 {
		backup = related[0].Slurmdbd.BackupHostname
	}
	next := o.values
	moves := asked.accounting != "" && asked.accounting != next.Accounting
	switch database, owner := o.w.Checks.Database, otherOwner(o.w, next.ClusterName); {
	case asked.accounting == next.Accounting && backup == next.AccountingBackup || asked.keepAccounting:
	case moves && database.Err != nil:
		o.report(juju.Waiting("accounting starts once slurmdbd at %s answers: %v", asked.accounting, database.Err))
	case moves && owner != "":
		o.report(nameIsTaken(next.ClusterName, owner))
	default:
		next.Accounting = asked.accounting
		next.AccountingBackup = backup
		next.CountsGPUs = next.CountsGPUs && next.Accounting != ""
		o.try(pass.AccountingOption, next, nil)
	}
}

// otherOwner returns the address of another cluster's slurmctld that is connected to the database under this
// cluster's name, or "". Two clusters with one name would overwrite each other's jobs there.
func otherOwner(w *pass.World, name string) string {
	database := w.Checks.Database
	row := database.Clusters.Named(name)
	isEntry := func(entry string) bool { return strings.HasSuffix(entry, "("+row.Controller+")") }
	switch ownID := w.Checks.ClusterID; {
	case ownID != "" && row.ID == ownID:
	// slurmdbd may see this controller at an address that it does not know, so only an id can tell against it.
	case database.Address == w.Disk.Conf.Globals.Get("AccountingStorageHost") && ownID == "":
	case row.Controller == w.Disk.Controller.Address, slices.Contains(database.Local, row.Controller), slices.ContainsFunc(w.Disk.Conf.Files.Entries(), isEntry):
	default:
		return row.Controller
	}
	return ""
}

func nameIsTaken(name, owner string) juju.Status {
	return juju.Blocked("no job is recorded: in the database, the name %s belongs to the controller at %s; "+
		"use another cluster-name or database, or restart slurmdbd if that controller has gone", name, owner)
}

// databaseAnswers reports whether the slurmdbd of these values is known to be up.
func databaseAnswers(w *pass.World, values conffile.Values) bool {
	return w.Checks.Database.Answers() && w.Checks.Database.Address == values.Accounting
}

// takenFrom is [otherOwner] for the database that slurmctld already uses. A load would register there again.
func takenFrom(w *pass.World, values conffile.Values) string {
	if !databaseAnswers(w, values) {
		return ""
	}
	return otherOwner(w, values.ClusterName)
}

// followRestore has slurmctld reconfigure after a restore of the database, since nothing else makes it read its accounts again.
func (o *options) followRestore() {
	related := o.w.Model.Accounting
	switch {
	case o.values.Accounting == "":
		o.values.Restored = ""
	case len(related) > 0 && related[0].Slurmdbd.Restored != "" && databaseAnswers(o.w, o.values):
		o.values.Restored = conffile.Digest(related[0].Slurmdbd.Restored)
	}
}

// watchDatabase says so while the records of jobs do not reach the database.
func (o *options) watchDatabase() {
	database, limit := o.w.Checks.Database, o.values.BacklogLimit()
	if o.values.Accounting == "" || database.Address != o.values.Accounting {
		return
	}
	backlog := fmt.Sprintf("slurmctld holds %s for it, and discards those past %d", words.Count(database.Backlog, "record"), limit)
	report := juju.Waiting
	if database.Backlog >= limit-limit/10 {
		report = juju.Blocked
	}
	switch owner := takenFrom(o.w, o.values); {
	case owner != "":
		o.report(nameIsTaken(o.values.ClusterName, owner))
	case database.Err != nil:
		o.report(report("slurmdbd at %s or its database is down; %s", database.Address, backlog))
	case database.Backlog >= min(noticeableBacklog, limit/2):
		o.report(report("slurmdbd is behind; %s", backlog))
	}
}

// forgetRefusalsOfOutage has what slurmctld refused while the database was down tried again once it is up.
func (o *options) forgetRefusalsOfOutage() {
	switch {
	case o.w.Earlier.Refusal != nil && o.values.Accounting != "" && !databaseAnswers(o.w, o.values):
		o.record.RefusedInOutage = true
	case o.w.Earlier.Refusal == nil && o.record.RefusedInOutage && o.w.Checks.Database.Answers():
		// OneAtATime stays. If the move to a slurmdbd that answers went with a bad option each time, it would never be made.
		o.record.Refused = nil
		o.record.RefusedInOutage = false
	}
}

// The keys, of the cluster and of a partition, whose values slurmctld looks up in the database or adds to it.
var (
	databaseKeys          = []string{"AccountingStorageTRES", "AccountingStorageEnforce", "TrackWCKey", "PriorityWeightTRES"}
	partitionDatabaseKeys = []string{"QOS", "AllowQos", "DenyQos", "TRESBillingWeights"}
)

// needsDatabase names a key whose value in next has to wait for the database, or "". Without the database,
// slurmctld would answer nobody as it loaded the key.
func (o *options) needsDatabase(next conffile.Values) string {
	if next.Accounting == "" || databaseAnswers(o.w, next) {
		return ""
	}
	if key := firstAddition(databaseKeys, o.values.SlurmConf.Value.Globals, next.SlurmConf.Value.Globals); key != "" {
		return key
	}
	return firstAddition(partitionDatabaseKeys, o.values.PartitionKeys(), next.PartitionKeys())
}

// firstAddition names the first of some keys whose list has an item that it did not have before. To drop an item needs no database.
func firstAddition(keys []string, before, after slurmconf.Params) string {
	items := func(params slurmconf.Params, key string) (found []string) {
		for _, param := range params {
			if param.Is(key) {
				found = append(found, strings.Split(strings.ToLower(param.Value), ",")...)
			}
		}
		return found
	}
	for _, key := range keys {
		known := items(before, key)
		if slices.ContainsFunc(items(after, key), func(item string) bool { return !slices.Contains(known, item) }) {
			return key
		}
	}
	return ""
}
