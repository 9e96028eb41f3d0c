package why

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func remedy(text string, commands ...string) report.Remedy {
	return report.Remedy{Text: text + ".", Commands: commands}
}

// command joins words for a shell. It quotes each that a shell would read as more than text.
func command(args ...string) string {
	isPlain := func(r rune) bool {
		return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("_-+=:,./@", r)
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg
		if arg == "" || strings.TrimFunc(arg, isPlain) != "" {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func updateJob(job *slurm.JobDetail, settings ...string) string {
	return command(append([]string{"scontrol", "update", "jobid=" + job.Ref.String()}, settings...)...)
}

// withComponents names the whole of a heterogeneous job, whose components are released and cancelled together.
func withComponents(job slurm.JobRef) string {
	job.HasComponent = false
	return job.String()
}

func shortenTo(job *slurm.JobDetail, minutes int64) report.Remedy {
	settings := []string{fmt.Sprint("timelimit=", minutes)}
	// Slurm refuses a limit below the job's --time-min.
	if job.TimeMin > minutes {
		settings = append(settings, fmt.Sprint("timemin=", minutes))
	}
	return remedy("give it a time limit of "+span(minutes)+" or less, if that is enough for it", updateJob(job, settings...))
}

const resubmit = "cancel it, and submit one that fits"

func resubmission(job *slurm.JobDetail) report.Remedy {
	return remedy(resubmit, command("scancel", withComponents(job.Ref)))
}

// remedies are those of the root, as a job that waits for it is to show them. Cancelling the root is left out:
// that would strand the waiting job, or start it without the root's results.
func (r *root) remedies() (remedies []report.Remedy) {
	for _, each := range r.Remedies {
		if !strings.HasPrefix(each.Text, resubmit) {
			each.Text = "for job " + r.job + ", " + each.Text
			remedies = append(remedies, each)
		}
	}
	return remedies
}

// editOption changes one line of an option and keeps the rest. Its file is not named as the manual names the
// site's own copy, which it would overwrite.
func (j *judge) editOption(application, option, change string) report.Remedy {
	file := "edited-" + option + ".txt"
	if option == "accounts" {
		file = "edited-accounts.yaml"
	}
	show := command("juju", "config", application, option)
	// After a failed reading the file is empty, and would clear the option.
	return remedy(change, show+" >"+file+" && editor "+file+" && "+show+"=@"+file)
}

func (j *judge) editAccounts(change string, line int) report.Remedy {
	if j.IsAccountsBad {
		return j.editOption(j.Application, "accounts", change+", in the option accounts, and correct the fault for which its present value is refused")
	}
	return j.editOption(j.Application, "accounts", fmt.Sprintf("%s, in line %d of the option accounts", change, line))
}

// editPartition names the option that defines a partition: its application's, or else the site's own.
func (j *judge) editPartition(partition, change string) report.Remedy {
	if slices.Contains(j.Applications, partition) {
		return j.editOption(partition, "partition-config", change+", in the option partition-config of "+partition)
	}
	return j.editOption(j.Application, "slurm-conf-parameters", change+" of partition "+partition+", in the option slurm-conf-parameters")
}

// modify returns the command that changes one record by hand, and no other cluster's or partition's.
func (j *judge) modify(id slurmdb.ID, setting string) string {
	var record []string
	switch id.Entity {
	case slurmdb.QOS:
		record = []string{"qos", id.QOS}
	case slurmdb.Account:
		record = []string{"account", id.Account, "where", j.inCluster()}
	default:
		record = []string{"user", id.User, "where", j.inCluster(), "account=" + id.Account}
		isBeside := func(a *slurm.MeteredAssociation) bool { return a.Account == id.Account && a.Partition != "" }
		if a := j.accountsOf(id.User); a != nil && slices.ContainsFunc(a.own, isBeside) {
			// sacctmgr reads two quotes as no partition.
			record = append(record, "partition="+cmp.Or(id.Partition, `""`))
		}
	}
	return command(slices.Concat([]string{"sacctmgr", "-i", "modify"}, record, []string{"set", setting})...)
}

func (j *judge) inCluster() string { return "cluster=" + j.Config.Get("ClusterName") }

// setLimit says how to change a limit: in the option if that owns it, since Muster would undo a change by hand.
func (j *judge) setLimit(l limit, c claim, verb string, to int64) report.Remedy {
	value := strconv.FormatInt(int64(math.Ceil(float64(to)/l.factor)), 10)
	if isUntimed(c.minutes) && l.isTimed() {
		value = "-1"
	}
	if l.unit == "" {
		value = l.resource + "=" + value
	}
	if line, isOwned := j.lineInOption(l.holder, c.lineage, l.fullKey(), l.isOwn); isOwned {
		return j.editAccounts(fmt.Sprintf("%s %s to %s", verb, l.key, value), line)
	}
	return remedy(verb+" the limit, as root", j.modify(l.holder.id, string(l.key)+"="+value))
}

// lineInOption finds where the option accounts gives a key. An association may inherit it from an account above.
func (j *judge) lineInOption(h holder, lineage []*slurm.MeteredAssociation, key slurmdb.Key, inherits bool) (line int, isOwned bool) {
	var places []accounttree.Keys
	for _, qos := range j.Accounts.QOS {
		if h.isQOS() && qos.Name == h.id.QOS {
			places = append(places, qos.Keys)
		}
	}
	account, _ := j.optionAccount(h.id.Account)
	switch h.id.Entity {
	case slurmdb.Account:
		places = append(places, account.Keys)
	case slurmdb.Association:
		places = append(places, memberKeys(account, h.id)...)
	default:
	}
	if inherits && !h.isQOS() {
		for _, name := range accountNames(lineage) {
			above, _ := j.optionAccount(name)
			places = append(places, above.Keys)
		}
	}
	for _, keys := range places {
		if given, isGiven := keys.Get(key); isGiven {
			return given.Line, true
		}
	}
	return 0, false
}

// memberKeys returns the user's own entry, or else those of the groups that may have brought the user in.
func memberKeys(account accounttree.Account, id slurmdb.ID) (places []accounttree.Keys) {
	for _, member := range account.Users {
		if member.Name == id.User && member.Partition == id.Partition {
			return []accounttree.Keys{member.Keys}
		}
	}
	for _, group := range account.Groups {
		if group.Partition == id.Partition {
			places = append(places, group.Keys)
		}
	}
	return places
}
