package accounts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// reference is all that names one leaving record.
type reference struct {
	// jobs includes the finished ones, which can be requeued for as long as Slurm has their record.
	jobs   []*slurm.JobAccount
	others []string
}

// lastJob guesses which job's record goes last.
func (r reference) lastJob() *slurm.JobAccount {
	return slices.MaxFunc(r.jobs, func(a, b *slurm.JobAccount) int {
		return cmp.Or(cmp.Compare(b.State.Stage(), a.State.Stage()), cmp.Compare(a.Number, b.Number))
	})
}

// referenceFinder collects the references to the leaving records.
type referenceFinder struct {
	*comparison
	found map[slurmdb.ID]reference
	// ofUser has every association of each user, and ofAccount the leaving ones of each account.
	ofUser, ofAccount map[string][]slurmdb.ID
}

func (c *comparison) findReferences() map[slurmdb.ID]reference {
	f := referenceFinder{comparison: c, found: map[slurmdb.ID]reference{}, ofUser: map[string][]slurmdb.ID{}, ofAccount: map[string][]slurmdb.ID{}}
	for id := range c.after.Records {
		if id.Entity != slurmdb.Association {
			continue
		}
		f.ofUser[id.User] = append(f.ofUser[id.User], id)
		if c.isLeaving(id) {
			f.ofAccount[id.Account] = append(f.ofAccount[id.Account], id)
		}
	}
	for i := range c.snapshot.Jobs {
		f.fromJob(&c.snapshot.Jobs[i])
	}
	for _, reservation := range c.snapshot.Reservations {
		f.fromReservation(reservation)
	}
	f.fromPartitions()
	f.fromDatabase()
	return f.found
}

func (f referenceFinder) noteJob(id slurmdb.ID, job *slurm.JobAccount) {
	if f.isLeaving(id) {
		found := f.found[id]
		found.jobs = append(found.jobs, job)
		f.found[id] = found
	}
}

func (f referenceFinder) note(id slurmdb.ID, what string) {
	if f.isLeaving(id) {
		found := f.found[id]
		found.others = append(found.others, what)
		f.found[id] = found
	}
}

func (f referenceFinder) fromJob(job *slurm.JobAccount) {
	for _, qos := range job.QOS {
		f.noteJob(slurmdb.QOSID(qos), job)
	}
	f.noteJob(slurmdb.AccountID(job.Account), job)
	hasAssociation := false
	for _, id := range f.ofUser[job.User] {
		// A job that shows no account has the one that was its user's default at some time.
		inAccount := job.Account == "" || job.Account == id.Account
		inPartition := id.Partition == "" || slices.ContainsFunc(job.Partitions, func(name string) bool { return strings.EqualFold(name, id.Partition) })
		hasAssociation = hasAssociation || inAccount
		if inAccount && inPartition {
			f.noteJob(id, job)
		}
	}
	// squeue has no name for a user whom the directory has dropped, so the job could be anyone's.
	if !hasAssociation {
		for _, id := range f.ofAccount[job.Account] {
			f.noteJob(id, job)
		}
	}
}

func (f referenceFinder) fromReservation(reservation slurm.ReservationAccess) {
	what := "reservation " + slurm.CleanReason(reservation.Name)
	for _, qos := range reservation.QOS {
		f.note(slurmdb.QOSID(qos), what)
	}
	for _, account := range reservation.Accounts {
		f.note(slurmdb.AccountID(account), what)
	}
	for _, user := range reservation.Users {
		staysElsewhere := slices.ContainsFunc(f.ofUser[user], func(id slurmdb.ID) bool { return !f.isLeaving(id) })
		for _, id := range f.ofUser[user] {
			if !staysElsewhere || slices.Contains(reservation.Accounts, id.Account) {
				f.note(id, what)
			}
		}
	}
}

func (f referenceFinder) fromPartitions() {
	for name, keys := range f.Partitions {
		for _, param := range keys {
			for item := range strings.SplitSeq(strings.ToLower(param.Value), ",") {
				switch {
				case param.Is("AllowAccounts", "DenyAccounts"):
					f.note(slurmdb.AccountID(item), "the "+param.Key+" of partition "+name)
				case param.Is("QOS", "AllowQos", "DenyQos"):
					f.note(slurmdb.QOSID(item), "the "+param.Key+" of partition "+name)
				}
			}
		}
	}
}

// fromDatabase finds what Slurm would delete together with a record, and what makes it refuse.
func (f referenceFinder) fromDatabase() {
	for id, record := range f.before.Records {
		what := id.String()
		if f.goalOf[id] == nil {
			what += " (made by hand)"
		}
		switch id.Entity {
		case slurmdb.Account:
			f.note(slurmdb.AccountID(record.Parent), what)
		case slurmdb.Association:
			f.note(slurmdb.AccountID(id.Account), what)
			f.fromDefaultAccount(id)
		}
		if qos := record.Values[slurmdb.DefaultQOS]; qos != "" {
			f.note(slurmdb.QOSID(qos), "the DefaultQOS of "+what)
		}
	}
}

// fromDefaultAccount keeps a user's default account for as long as the user has another.
func (f referenceFinder) fromDefaultAccount(id slurmdb.ID) {
	if !f.isLeaving(id) || f.before.defaultAccount(id.User) != id.Account {
		return
	}
	staysThere := func(other slurmdb.ID) bool { return other.Account == id.Account && !f.isLeaving(other) }
	if slices.ContainsFunc(f.ofUser[id.User], staysThere) {
		return
	}
	for _, other := range f.ofUser[id.User] {
		if other.Account != id.Account {
			f.note(id, other.String()+", whose default account it is")
		}
	}
}
