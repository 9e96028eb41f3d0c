package why

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// measure is what a limit counts.
type measure int

const (
	// These four are of the job alone, so no other job's end helps.
	jobSize measure = iota
	jobSizePerNode
	jobMinutes
	jobLeast
	// These two are of the jobs that run at one time.
	inUse
	minutesInUse
	// budget is of all jobs that have run.
	budget
)

// sharer is who shares a limit of a QOS.
type sharer int

const (
	everyone sharer = iota
	eachUser
	eachAccount
)

// rule is one kind of limit.
type rule struct {
	// key is sacctmgr's name, and meter is scontrol's.
	key     slurmdb.Key
	meter   string
	measure measure
	// unit is jobs or wall for a limit that is not on TRES.
	unit   string
	sharer sharer
	// isOwn is set if only the job's own association counts, which inherits the limit.
	isOwn bool
	// replacedBy names the meters of a QOS that replace this limit, besides that of the same name.
	replacedBy []string
}

// A job counts as 1 of each of these, as it counts as 8 of the TRES cpu.
const (
	jobs = "jobs"
	wall = "wall"
)

var sharedRules = []rule{
	{key: "GrpJobs", meter: "GrpJobs", measure: inUse, unit: jobs},
	{key: "GrpWall", meter: "GrpWall", measure: budget, unit: wall},
	{key: "GrpTRESMins", meter: "GrpTRESMins", measure: budget},
	{key: "GrpTRES", meter: "GrpTRES", measure: inUse},
	{key: "GrpTRESRunMins", meter: "GrpTRESRunMins", measure: minutesInUse},
	{key: "MaxWall", meter: "MaxWallPJ", measure: jobMinutes, unit: wall, isOwn: true},
	{key: "MaxTRESMinsPerJob", meter: "MaxTRESMinsPJ", measure: jobMinutes, isOwn: true},
	{key: "MaxTRESPerJob", meter: "MaxTRESPJ", measure: jobSize, isOwn: true},
	{key: "MaxTRESPerNode", meter: "MaxTRESPN", measure: jobSizePerNode, isOwn: true},
}

var associationRules = append(slices.Clone(sharedRules),
	rule{key: "MaxJobs", meter: "MaxJobs", measure: inUse, unit: jobs, isOwn: true, replacedBy: []string{"MaxJobsPA", "MaxJobsPU"}},
)

var qosRules = append(slices.Clone(sharedRules),
	rule{key: "MinTRESPerJob", meter: "MinTRESPJ", measure: jobLeast},
	rule{key: "MaxJobsPerAccount", meter: "MaxJobsPA", measure: inUse, unit: jobs, sharer: eachAccount},
	rule{key: "MaxJobsPerUser", meter: "MaxJobsPU", measure: inUse, unit: jobs, sharer: eachUser},
	rule{key: "MaxTRESPerAccount", meter: "MaxTRESPA", measure: inUse, sharer: eachAccount},
	rule{key: "MaxTRESPerUser", meter: "MaxTRESPU", measure: inUse, sharer: eachUser},
	rule{key: "MaxTRESRunMinsPerAccount", meter: "MaxTRESRunMinsPA", measure: minutesInUse, sharer: eachAccount},
	rule{key: "MaxTRESRunMinsPerUser", meter: "MaxTRESRunMinsPU", measure: minutesInUse, sharer: eachUser},
)

// holder is a QOS or an association, with the meters that apply to one job.
type holder struct {
	id     slurmdb.ID
	meters [eachAccount + 1]slurm.Meters
}

func holderOf(a *slurm.MeteredAssociation) holder {
	h := holder{id: slurmdb.AccountID(a.Account)}
	if a.User != "" {
		h.id = slurmdb.AssociationID(a.Account, a.User, a.Partition)
	}
	h.meters[everyone] = a.Meters
	return h
}

func (h holder) isQOS() bool { return h.id.Entity == slurmdb.QOS }

// limit is one limit on one resource, as it applies to one job.
type limit struct {
	rule
	holder holder
	// resource is a TRES, or the rule's unit.
	resource string
	slurm.Meter
	// factor is the LimitFactor that Meter.Limit includes.
	factor float64
}

func (l limit) topic() topic { return limitTopic(l.holder.isQOS(), l.key, kindOf(l.resource)) }

// isTimed reports whether the limit counts minutes, which the job's time limit multiplies.
func (l limit) isTimed() bool {
	return l.measure == jobMinutes || l.measure == minutesInUse || l.measure == budget
}

func (l limit) fullKey() slurmdb.Key {
	if l.unit != "" {
		return l.key
	}
	return l.key.For(l.resource)
}

// limitsOf returns a holder's limits under one rule, in the order of their resources.
func limitsOf(h holder, r rule) (limits []limit) {
	meters := h.meters[r.sharer].TRES[r.meter]
	if r.unit != "" {
		meters = map[string]slurm.Meter{r.unit: h.meters[r.sharer].Counts[r.meter]}
	}
	for resource, meter := range meters {
		if meter.Limited {
			limits = append(limits, limit{rule: r, holder: h, resource: resource, Meter: meter, factor: 1})
		}
	}
	slices.SortFunc(limits, func(a, b limit) int { return cmp.Compare(a.resource, b.resource) })
	return limits
}

// claim is a job as the limits see it, in one partition and QOS.
type claim struct {
	way
	lineage []*slurm.MeteredAssociation
	// amounts has each TRES, and the units jobs and wall.
	amounts map[string]int64
	minutes int64
	effect  slurm.QOSEffect
	// flagsDoubt is set if the database could not tell the effect.
	flagsDoubt string
}

func (j *judge) claimOf(w way, f fit) claim {
	c := claim{way: w, lineage: j.lineage(w.job), amounts: maps.Clone(w.job.TRES), minutes: leastTime(w.job)}
	c.effect, c.flagsDoubt = j.effectOf(w.qos)
	if c.effect.Has("UsageFactorSafe") && (!isUntimed(c.minutes) || c.effect.UsageFactor == 0) {
		c.minutes = int64(float64(c.minutes) * c.effect.UsageFactor)
	}
	c.amounts[jobs] = 1
	c.amounts[wall] = 1
	c.amounts["node"] = max(c.amounts["node"], int64(f.leastNodes))
	if perCPU := j.demandIn(w).memoryPerCPU; perCPU > 0 {
		c.amounts["mem"] = min(c.amounts["mem"], perCPU*c.amounts["cpu"])
	}
	if w.job.Exclusive {
		c.amounts["cpu"] = max(c.amounts["cpu"], c.amounts["node"]*int64(f.leastCPUs))
	}
	return c
}

// limitsOn follows Slurm's order: the partition's QOS, the job's QOS, and then the associations up to root.
// A limit that a QOS sets replaces the same limit of all that come after it.
func (j *judge) limitsOn(c claim) (limits []limit) {
	names := slices.Compact([]string{c.partition.QOS, c.qos})
	if c.effect.Has("OverPartQOS") {
		slices.Reverse(names)
	}
	type setting struct{ meter, resource string }
	setByQOS := map[setting]bool{}
	factor := 1.0
	for _, name := range names {
		qos := j.accountsOf(c.job.User).qos[name]
		if qos == nil {
			continue
		}
		if effect, _ := j.effectOf(name); factor == 1 && effect.LimitFactor > 0 {
			factor = effect.LimitFactor
		}
		h := holder{id: slurmdb.QOSID(name), meters: [...]slurm.Meters{qos.Meters, qos.Users[c.job.User], qos.Accounts[c.lineage[0].Account]}}
		for _, l := range limitsUnder(h, qosRules, true) {
			if !setByQOS[setting{l.meter, l.resource}] {
				limits = append(limits, l)
			}
			setByQOS[setting{l.meter, l.resource}] = true
		}
	}
	for i, association := range c.lineage {
		for _, l := range limitsUnder(holderOf(association), associationRules, i == 0) {
			isSet := func(meter string) bool { return setByQOS[setting{meter, l.resource}] }
			if !isSet(l.meter) && !slices.ContainsFunc(l.replacedBy, isSet) {
				limits = append(limits, l.scaled(factor))
			}
		}
	}
	return limits
}

func limitsUnder(h holder, rules []rule, withOwn bool) (limits []limit) {
	for _, r := range rules {
		if withOwn || !r.isOwn {
			limits = append(limits, limitsOf(h, r)...)
		}
	}
	return limits
}

func (l limit) isScalable() bool {
	return !l.holder.isQOS() && (l.key == "GrpTRES" || l.key == "MaxTRESPerJob")
}

func (l limit) scaled(factor float64) limit {
	if l.isScalable() {
		l.factor = factor
		l.Limit = int64(float64(l.Limit) * factor)
	}
	return l
}

func (j *judge) limitObstacles(w way, f fit, checked inquiry) (obstacles []obstacle) {
	if !enforces(j.Config, "limits") || len(j.lineage(w.job)) == 0 {
		return nil
	}
	c := j.claimOf(w, f)
	for _, l := range j.limitsOn(c) {
		// The count of jobs is exact, so only the other limits can stop a job that seems to be within them.
		checked.limited[l.topic()] = l.unit != jobs
		if o, blocks := j.check(l, c); blocks {
			o.topic = l.topic()
			obstacles = append(obstacles, o.unless(j.doubtAbout(l, c)))
		}
	}
	return append(obstacles, j.allocationObstacles(c)...)
}

// doubtAbout says why a limit that the job exceeds may not stop it.
func (j *judge) doubtAbout(l limit, c claim) string {
	var doubts []string
	switch l.measure {
	case jobMinutes:
		doubts = append(doubts, j.doubtAboutTime(c.job), c.flagsDoubt)
	case minutesInUse, budget:
		doubts = append(doubts, c.flagsDoubt)
	case jobSizePerNode, jobLeast:
		if c.job.MaxNodes != c.job.Nodes || l.measure == jobLeast && c.job.Exclusive {
			doubts = append(doubts, "what counts is what the job is given")
		}
	case jobSize, inUse:
	}
	if l.unit != jobs {
		doubts = append(doubts, j.doubtAboutSize(c.job))
	}
	if l.isScalable() || l.holder.id.QOS == c.partition.QOS && c.partition.QOS != "" {
		doubts = append(doubts, c.flagsDoubt)
	}
	if l.resource == "billing" && len(c.job.Partitions) > 1 {
		doubts = append(doubts, "each partition has its own weights for billing")
	}
	return cmp.Or(doubts...)
}

// check holds the job against one limit.
func (j *judge) check(l limit, c claim) (o obstacle, blocks bool) {
	asked := c.amounts[l.resource]
	switch {
	case l.measure == jobLeast:
		o = found(report.Never, "", "It asks for %s, and %s takes no job with under %s (%s).", l.words(asked), l.holder.id, l.words(l.Limit), l.key)
		return o.fixedBy(j.setLimit(l, c, "lower", asked)), asked < l.Limit
	case asked == 0:
		return obstacle{}, false
	case l.measure == budget:
		return j.checkBudget(l, c)
	case l.measure == jobSizePerNode:
		asked /= c.amounts["node"]
	case l.measure == jobMinutes || l.measure == minutesInUse:
		asked = product(asked, c.minutes)
	}
	switch {
	case asked > l.Limit:
		return j.excess(l, c, asked), true
	case asked+l.Used > l.Limit:
		return found(report.Waits, "", "%s allows %s %s (%s). %s", sentenceCase(l.holder.id.String()), l.words(l.Limit), l.scope(c), l.key, l.use(asked)), true
	}
	return obstacle{}, false
}

// excess is for a job that is larger than a limit, so that no other job's end helps.
func (j *judge) excess(l limit, c claim, asked int64) obstacle {
	isTimed := l.isTimed()
	o := found(report.Never, "", "It asks for %s, and %s allows %s %s (%s).", l.words(asked), l.holder.id, l.words(l.Limit), l.scope(c), l.key)
	switch {
	case l.unit == jobs:
		o = found(report.Never, "", "%s lets no job run (%s is 0).", sentenceCase(l.holder.id.String()), l.key)
	case isTimed && isUntimed(c.minutes):
		o = found(report.Never, "", "It has no time limit, and %s allows %s %s (%s).", l.holder.id, l.words(l.Limit), l.scope(c), l.key)
	}
	if isTimed {
		o = o.fixedBy(c.shortenToFit(l.resource, l.Limit-l.spent())...)
	}
	if !isTimed || !isUntimed(c.minutes) || len(o.Remedies) == 0 {
		o = o.fixedBy(j.setLimit(l, c, "raise", asked+l.spent()))
	}
	return o
}

// spent is what no job's end gives back.
func (l limit) spent() int64 {
	if l.measure == budget {
		return l.Used
	}
	return 0
}

// shortenToFit offers the longest time limit with which the job stays within some minutes of a resource.
func (c claim) shortenToFit(resource string, available int64) []report.Remedy {
	minutes := available / c.amounts[resource]
	if c.effect.Has("UsageFactorSafe") && c.effect.UsageFactor > 0 {
		minutes = int64(float64(minutes) / c.effect.UsageFactor)
	}
	if minutes < 1 {
		return nil
	}
	return []report.Remedy{shortenTo(c.job, min(minutes, c.partition.MaxTime))}
}

// product stays far from overflow, whatever a job without a time limit asks for.
func product(amount, minutes int64) int64 {
	const most = 1 << 61
	if minutes > 0 && amount > most/minutes {
		return most
	}
	return amount * minutes
}

func (l limit) words(amount int64) string {
	switch {
	case l.unit == jobs:
		return words.Count(int(amount), "job")
	case l.isTimed():
		return timeOf(l.resource, amount)
	}
	return amountOf(l.resource, amount)
}

// scope follows an amount, as in "4 jobs at once for alice".
func (l limit) scope(c claim) string {
	text := map[measure]string{
		jobSize: "for a job", jobMinutes: "for a job", jobSizePerNode: "on each of a job's nodes",
		inUse: "at once", minutesInUse: "in running jobs", budget: "in all",
	}[l.measure]
	switch l.sharer {
	case eachUser:
		return text + " for " + c.job.User
	case eachAccount:
		return text + " for account " + c.lineage[0].Account
	case everyone:
	}
	return text
}

func (l limit) use(asked int64) string {
	if l.unit == jobs {
		return "It has " + l.words(l.Used) + " running."
	}
	return "Other jobs have " + l.words(l.Used) + ", and this asks for " + l.words(asked) + "."
}
