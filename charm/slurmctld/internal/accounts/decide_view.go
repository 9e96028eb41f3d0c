package accounts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// view says what slurmctld would make of a job, with one state of the database.
type view struct {
	slurmdb.Database
	partitions map[string]slurmconf.Params
	// budgets is as [budgetsOf] returns it.
	budgets map[string]map[string]int64
}

func (v view) defaultAccount(user string) string {
	return v.Records[slurmdb.UserID(user)].Values[slurmdb.DefaultAccount]
}

// association returns the one that a job has in one of its partitions.
func (v view) association(job *slurm.JobAccount, partition string) (id slurmdb.ID, found bool) {
	id = slurmdb.AssociationID(cmp.Or(job.Account, v.defaultAccount(job.User)), job.User, strings.ToLower(partition))
	if !v.Has(id) {
		id.Partition = ""
	}
	return id, v.Has(id)
}

// chain returns an association and the accounts above it, the nearest first.
func (v view) chain(association slurmdb.ID) []slurmdb.ID {
	ids := []slurmdb.ID{association}
	for _, account := range v.Lineage(association.Account) {
		ids = append(ids, slurmdb.AccountID(account))
	}
	return ids
}

// inherited returns the nearest value of a key.
func (v view) inherited(association slurmdb.ID, key slurmdb.Key) string {
	for _, id := range v.chain(association) {
		if value := v.Records[id].Values[key]; value != "" {
			return value
		}
	}
	return ""
}

// allowedQOS returns those that an association may use, in order.
func (v view) allowedQOS(association slurmdb.ID) []string {
	allowed := []string{slurmdb.NormalQOS}
	for _, id := range slices.Backward(v.chain(association)) {
		list := v.Records[id].Values[slurmdb.QOSLevel]
		if list == "" {
			continue
		}
		if list[0] != '+' && list[0] != '-' {
			allowed = nil
		}
		for item := range strings.SplitSeq(list, ",") {
			name := strings.TrimLeft(item, "+-")
			allowed = slices.DeleteFunc(allowed, func(other string) bool { return other == name })
			if !strings.HasPrefix(item, "-") {
				allowed = append(allowed, name)
			}
		}
	}
	slices.Sort(allowed)
	return allowed
}

// whyStranded returns what would keep a queued job from ever starting, or "". One partition and QOS that fit are enough.
func (v view) whyStranded(job *slurm.JobAccount, enforced confpolicy.Enforcement) (why string) {
	if !enforced.Associations {
		return ""
	}
	for _, partition := range orOneEmpty(job.Partitions) {
		for _, qos := range orOneEmpty(job.QOS) {
			obstacle := v.obstacle(placement{job: job, partition: partition, qos: qos}, enforced)
			if obstacle == "" {
				return ""
			}
			why = cmp.Or(why, obstacle)
		}
	}
	return why
}

func orOneEmpty(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// placement is one way in which a job could start.
type placement struct {
	job            *slurm.JobAccount
	partition, qos string
}

func (v view) obstacle(p placement, enforced confpolicy.Enforcement) string {
	association, found := v.association(p.job, p.partition)
	user := slurm.CleanReason(p.job.User)
	switch {
	case !found && association.Account == "":
		return user + " is in no account"
	case !found:
		return fmt.Sprintf("%s is not in account %.40q", user, association.Account)
	case enforced.QOS && p.qos != "" && !slices.Contains(v.allowedQOS(association), p.qos):
		return fmt.Sprintf("%s may not use QOS %.40q", association, p.qos)
	case !v.partitionAdmits(p.partition, association.Account):
		return fmt.Sprintf("partition %s does not admit account %s", p.partition, association.Account)
	case enforced.Limits:
		return v.exceededLimit(p, association, enforced)
	}
	return ""
}

// partitionAdmits follows Slurm, in which an account stands for those below it too.
func (v view) partitionAdmits(partition, account string) bool {
	names := func(list string) bool {
		items := strings.Split(strings.ToLower(list), ",")
		return slices.ContainsFunc(v.Lineage(account), func(above string) bool { return slices.Contains(items, above) })
	}
	keys := v.partitions[partition]
	if allowed := keys.Get("AllowAccounts"); allowed != "" && !strings.EqualFold(allowed, "ALL") {
		return names(allowed)
	}
	denied := keys.Get("DenyAccounts")
	return denied == "" || !names(denied)
}

// limit is one key that binds a job.
type limit struct {
	of    slurmdb.ID
	key   slurmdb.Key
	value string
}

// limits returns those that bind a job. A QOS's key overrides that of the QOS after it and of every association. Otherwise
// the nearest association's key counts, and each Grp key above it.
func (v view) limits(p placement, association slurmdb.ID) (limits []limit) {
	order := []slurmdb.ID{slurmdb.QOSID(strings.ToLower(v.partitions[p.partition].Get("QOS"))), slurmdb.QOSID(p.qos)}
	if strings.Contains(v.Records[order[1]].Values[slurmdb.Flags], "OverPartQOS") {
		slices.Reverse(order)
	}
	for _, id := range append(order, v.chain(association)...) {
		values := v.Records[id].Values
		for _, key := range values.Keys() {
			addsUp := strings.HasPrefix(string(key), "Grp")
			overrides := func(earlier limit) bool { return earlier.key == key && (earlier.of.Entity == slurmdb.QOS || !addsUp) }
			if values[key] != "" && !slices.ContainsFunc(limits, overrides) {
				limits = append(limits, limit{of: id, key: key, value: values[key]})
			}
		}
	}
	return limits
}

// exceededLimit finds a limit that the job would exceed even if it were the only one.
func (v view) exceededLimit(p placement, association slurmdb.ID, enforced confpolicy.Enforcement) string {
	limits := v.limits(p, association)
	minutes, isOwn := v.timeLimit(p, limits)
	for _, limit := range limits {
		key, tres := limit.key.Split()
		most, _ := slurmdb.Amount(tres, limit.value)
		asked := p.job.Amount(tres)
		budget, isAllocation := v.budgets[limit.of.Account][tres]
		isAllocation = isAllocation && key == slurmdb.GrpTRESMins && limit.of.Entity == slurmdb.Account
		exceeds := false
		switch {
		case isAllocation:
			// The limit rises and falls with what is left, and is lifted for a job without a time limit.
			if p.job.TimeLimit > 0 && asked*minutes > uint64(max(budget, 0)) {
				return "it asks for more than the whole allocation of " + limit.of.Account
			}
		case key == "MaxWall":
			exceeds = isOwn && minutes > wallMinutes(limit.value)
		case slices.Contains([]slurmdb.Key{"MaxTRESPerJob", "MaxTRESPerUser", "MaxTRESPerAccount", "GrpTRES"}, key):
			exceeds = asked > most
		case key == "MinTRESPerJob":
			exceeds = asked < most
		case key == "MaxTRESMinsPerJob", key == "GrpTRESRunMins":
			exceeds = isOwn && asked*minutes > most
		case key == slurmdb.GrpTRESMins:
			exceeds = enforced.Safe && asked*minutes > most
		case slices.Contains([]slurmdb.Key{"GrpJobs", "MaxJobs", "MaxJobsPerUser", "MaxJobsPerAccount"}, key):
			exceeds = limit.value == "0"
		}
		if exceeds {
			return fmt.Sprintf("%s has %s", limit.of, slurmdb.Values{limit.key: limit.value})
		}
	}
	return ""
}

// timeLimit returns a job's minutes, and whether they are its own. Slurm fits the time of a job that gave none to MaxWall.
func (v view) timeLimit(p placement, limits []limit) (minutes uint64, isOwn bool) {
	const year = 365 * 24 * time.Hour
	minutes = uint64(cmp.Or(p.job.TimeLimit, year).Minutes())
	isOwn = p.job.TimeLimit > 0 && minutes != wallMinutes(v.partitions[p.partition].Get("MaxTime"))
	for _, limit := range limits {
		if limit.key == "MaxWall" && !isOwn {
			minutes = min(minutes, wallMinutes(limit.value))
		}
	}
	return minutes, isOwn
}

// wallMinutes gives 0 for a text that is no time.
func wallMinutes(text string) uint64 {
	seconds, _ := slurmdb.ParseSeconds(text)
	return uint64(max(seconds, 0) / 60)
}

// killingLimit names such a limit above a running job, or returns "".
func (v view) killingLimit(job *slurm.JobAccount) string {
	p := placement{job: job, partition: orOneEmpty(job.Partitions)[0], qos: orOneEmpty(job.QOS)[0]}
	association, _ := v.association(job, p.partition)
	for _, limit := range v.limits(p, association) {
		if accounttree.KillsJobs(limit.key) {
			return fmt.Sprintf("%s has %s", limit.of, slurmdb.Values{limit.key: limit.value})
		}
	}
	return ""
}
