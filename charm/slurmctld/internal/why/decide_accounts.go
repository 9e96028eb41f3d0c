package why

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The topics of a job's right to its account and its QOS.
const (
	aboutAccount topic = "account"
	aboutQOS     topic = "QOS"
)

// accounts finds the records in one user's metering.
type accounts struct {
	byID   map[int]*slurm.MeteredAssociation
	byName map[string]*slurm.MeteredAssociation
	own    []*slurm.MeteredAssociation
	qos    map[string]*slurm.MeteredQOS
}

// accountsOf returns nil if the user's limits have not been read.
func (j *judge) accountsOf(user string) *accounts {
	metering, isRead := j.Metering[user]
	if !isRead || j.accounts[user] != nil {
		return j.accounts[user]
	}
	a := &accounts{byID: map[int]*slurm.MeteredAssociation{}, byName: map[string]*slurm.MeteredAssociation{}, qos: map[string]*slurm.MeteredQOS{}}
	for i := range metering.Associations {
		association := &metering.Associations[i]
		a.byID[association.ID] = association
		if association.User == "" {
			a.byName[association.Account] = association
		} else {
			a.own = append(a.own, association)
		}
	}
	for i := range metering.QOS {
		a.qos[metering.QOS[i].Name] = &metering.QOS[i]
	}
	j.accounts[user] = a
	return a
}

// lineage returns the job's association, and then those of the accounts above it. It is empty if the job has none.
func (j *judge) lineage(job *slurm.JobDetail) (lineage []*slurm.MeteredAssociation) {
	a := j.accountsOf(job.User)
	if a == nil {
		return nil
	}
	for next := a.byID[job.AssociationID]; next != nil && !slices.Contains(lineage, next); next = a.byName[next.Parent] {
		lineage = append(lineage, next)
	}
	return lineage
}

func accountNames(lineage []*slurm.MeteredAssociation) (names []string) {
	for _, association := range lineage {
		names = append(names, association.Account)
	}
	return slices.Compact(names)
}

// accountObstacles is for a job whose association has gone, or was missing when enforcement began.
func (j *judge) accountObstacles(job *slurm.JobDetail) []obstacle {
	a := j.accountsOf(job.User)
	switch {
	case !enforces(j.Config, "associations") || len(j.lineage(job)) > 0:
		return nil
	case a == nil:
		return []obstacle{found(report.Unknown, aboutAccount, "The limits of %s could not be read.", job.User)}
	}
	account := strings.ToLower(job.Account)
	rejoin := updateJob(job, "account="+account)
	isIn := func(association *slurm.MeteredAssociation) bool { return association.Account == account }
	if slices.ContainsFunc(a.own, isIn) {
		return []obstacle{found(report.Never, aboutAccount, "It has lost its tie to account %s, though %s is in that account.", account, job.User).
			unless("Slurm may tie it again").fixedBy(remedy("tie it again", rejoin))}
	}
	o := found(report.Never, aboutAccount, "%s is not in account %s.", job.User, quoted(job.Account))
	if account == "" {
		o = found(report.Never, aboutAccount, "It was submitted without an account, and has none.")
	}
	// The job's account is any text that its user has typed, such as a list that sacctmgr would take apart.
	_, isOwned := j.optionAccount(account)
	exists := a.byName[account] != nil
	if !exists && !isOwned {
		account = "ACCOUNT"
		rejoin = updateJob(job, "account="+account)
	}
	if len(a.own) > 0 {
		o = o.fixedBy(remedy("charge it to an account of "+job.User+"'s", updateJob(job, "account="+a.own[0].Account)))
	}
	add := remedy("add the user to the account, as root, if the user belongs there", command("sacctmgr", "-i", "add", "user", job.User, j.inCluster(), "account="+account))
	// An account that the option does not name can be changed by hand, but the option is where a site that has it looks.
	if isOwned || !exists && !j.Accounts.IsEmpty() {
		add = j.editOption(j.Application, "accounts", "add "+job.User+" to the account in the option accounts, if the user belongs there")
	}
	add.Commands = append(add.Commands, rejoin)
	return []obstacle{o.fixedBy(add)}
}

func (j *judge) optionAccount(name string) (accounttree.Account, bool) {
	at := slices.IndexFunc(j.Accounts.Accounts, func(account accounttree.Account) bool { return account.Name == name })
	if at < 0 {
		return accounttree.Account{}, false
	}
	return j.Accounts.Accounts[at], true
}

// qosObstacles is for a QOS that the job's association may not use any more.
func (j *judge) qosObstacles(w way) []obstacle {
	lineage := j.lineage(w.job)
	entitled, _ := j.Entitlements.Get()
	allowed, isKnown := entitled.Allowed[w.job.AssociationID]
	if !enforces(j.Config, "qos") || len(lineage) == 0 || !isKnown || slices.Contains(allowed, w.qos) {
		return nil
	}
	own := holderOf(lineage[0])
	var remedies []report.Remedy
	if len(allowed) > 0 {
		remedies = append(remedies, remedy("give it a QOS that it may use", updateJob(w.job, "qos="+allowed[0])))
	}
	if _, exists := entitled.Effects[w.qos]; !exists {
		return []obstacle{found(report.Never, aboutQOS, "Its QOS does not exist any more.").fixedBy(remedies...)}
	}
	allow := remedy("allow the QOS, as root", j.modify(own.id, "qos+="+w.qos))
	if line, isOwned := j.lineInOption(own, lineage, "QOS", true); isOwned {
		allow = j.editAccounts("add "+w.qos+" to QOS", line)
	}
	allow.Commands = append(allow.Commands, updateJob(w.job, "qos="+w.qos))
	o := found(report.Never, aboutQOS, "%s may not use QOS %s.", sentenceCase(own.id.String()), w.qos).fixedBy(append(remedies, allow)...)
	if w.job.PlannedNodes != "" && w.job.Start.After(j.Now) {
		o = o.unless("an administrator may have given it that QOS")
	}
	return []obstacle{o}
}
