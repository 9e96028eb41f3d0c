package config

import (
	"errors"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
)

// AccountsNeeds is what the option accounts needs of slurm.conf, and what it has brought about.
type AccountsNeeds struct {
	Values conffile.Accounts
	// QOSDigest changes with the database's list of QOS. What slurmctld has refused is then tried again, since it
	// refuses a partition whose QOS is missing.
	QOSDigest string
}

// tryAccounts comes after tryAccounting. A database that has yet to get the tree must not be enforced: every user would
// be locked out, and slurmctld would exit for want of a partition's QOS.
func (r *resolver) tryAccounts(needed fact.Of[AccountsNeeds]) {
	next := r.Values
	if needs, err := needed.Get(); err == nil {
		next.Accounts = needs.Values
	}
	// These two are not left to a trial, which could take the other options without them.
	r.Values.Accounts.Safe = r.Values.Accounts.Safe || next.Accounts.Safe
	if next.Accounts.Stage != "" && (r.lacksTree() || r.startLacksQOS()) {
		r.Values.Accounts.Stage = conffile.EnforcementWaits
		next.Accounts.Stage = conffile.EnforcementWaits
	}
	if next.Accounts.Stage != "" && r.startLacksQOS() {
		// This pass loads nothing more, so the record tells the next one.
		good := *r.Record.Good
		good.Accounts.Stage = conffile.EnforcementWaits
		r.Record.Good = &good
	}
	if next.Accounts != r.Values.Accounts {
		r.try(AccountsOption, next, nil)
	}
}

// startLacksQOS reports that slurmctld has just failed to start for want of a partition's QOS, as after the database was
// replaced. Only a running slurmctld lets the QOS be added. It starts without the QOS while it enforces nothing.
func (r *resolver) startLacksQOS() bool {
	refusal := r.Loads.Refusal
	return refusal != nil && !r.Slurm.Known && r.Record.Good != nil && strings.Contains(refusal.Cause, "has an invalid qos")
}

// lacksTree reports that there is no database, or one that slurmctld is about to use for the first time.
func (r *resolver) lacksTree() bool {
	before := r.Disk.LastGood().Accounting
	_, knowsCluster := r.Checks.Database.Clusters[r.Values.ClusterName]
	return r.Values.Accounting == "" || before == "" || r.Values.Accounting != before && !knowsCluster
}

// DatabaseInUse returns a text that changes when slurmctld's database is replaced or restored. It returns an error unless
// Slurm's commands reach that database, and the cluster's name there is this controller's.
func DatabaseInUse(f Facts) (identity string, err error) {
	good := f.Disk.LastGood()
	switch {
	case good.Accounting == "" || f.Disk.Conf.Globals.Get("AccountingStorageHost") != good.Accounting:
		return "", errors.New("accounting has not started")
	case !f.Slurm.Known:
		return "", errors.New("slurmctld does not answer")
	case !f.databaseAnswers(good):
		return "", errors.New("the database does not answer")
	case f.otherOwnerInUse(good) != "":
		return "", errors.New("the cluster's name in the database is another controller's")
	}
	return conffile.Digest(f.Checks.Database.Clusters[good.ClusterName].ID, f.slurmdbd().Slurmdbd.Restored), nil
}
