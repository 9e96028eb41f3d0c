package simulations

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// site is what the operator has asked of the accounts, and what the checker knows about them.
type site struct {
	option option
	// cleared is set while the option's last good value is empty.
	cleared bool
	// members holds each group's real members, whatever the directory answers.
	members map[string][]string

	// wanted is what the option and the groups ask for.
	wanted slurmtest.Records
	// named holds each record and key that they have ever asked for. A record itself has the empty key.
	named map[field]bool
	// left holds the records that they have at some time ceased to ask for. The controller may act on that late.
	left map[slurmdb.ID]bool
	// written holds the records and keys that Muster was the last to write, and handMade the values that the operator
	// has given to keys that the option never gives.
	written  map[field]bool
	handMade map[field]string
	byHand   bool
	// onWrite, if set, is told of each record that Muster changes.
	onWrite func(slurmdb.ID)
	// reserved holds the user or the account that each reservation is for.
	reserved map[string]slurmdb.ID

	// raced holds the jobs that were submitted in the middle of a pass, which the pass may not have seen.
	raced map[string]bool
	// unchecked holds the jobs that were submitted while no limit was enforced, until a limit next changes under enforcement.
	unchecked map[string]bool
	// uprooted holds the jobs that existed when the operator replaced the database's content.
	uprooted map[string]bool
	// heldByUser holds the jobs that were last seen held by their owner.
	heldByUser map[string]bool
}

type field struct {
	id  slurmdb.ID
	key slurmdb.Key
}

var allocationKey = slurmdb.GrpTRESMins.For("cpu")

func newSite() *site {
	physics := newAccount(slurmdb.Root)
	physics.users["alice"] = slurmdb.Values{}
	s := &site{
		option:  option{qos: map[string]slurmdb.Values{}, accounts: map[string]*account{"physics": physics}},
		cleared: true, members: map[string][]string{"lab": {"bob", "carol"}, "staff": {"carol", "dave", "erin"}},
		named: map[field]bool{}, left: map[slurmdb.ID]bool{}, written: map[field]bool{}, handMade: map[field]string{},
		reserved: map[string]slurmdb.ID{}, raced: map[string]bool{}, unchecked: map[string]bool{},
		uprooted: map[string]bool{}, heldByUser: map[string]bool{},
	}
	s.wanted = s.option.records(s.members)
	return s
}

// noteWishes is called when the option or a group has changed.
func (sim *simulation) noteWishes() {
	s := sim.site
	if s.cleared {
		return
	}
	s.wanted = s.option.records(s.members)
	for f := range s.named {
		if _, stays := s.wanted[f.id]; !stays {
			s.left[f.id] = true
		}
	}
	for id, record := range s.wanted {
		s.named[field{id: id}] = true
		for key := range record.Values {
			s.named[field{id, key}] = true
		}
		if id.Entity == slurmdb.Account && s.option.accounts[id.Account].cpuHours > 0 {
			s.named[field{id, allocationKey}] = true
		}
	}
}

func (sim *simulation) noteSubmission(id string) {
	if sim.site != nil {
		sim.site.raced[id] = !sim.isIdle(sim.primary)
		sim.site.unchecked[id] = !sim.Slurm.Enforcement().Limits
	}
}

// noteLoad is called when a restore has replaced the database's content. The checker no longer knows who wrote each key.
func (sim *simulation) noteLoad() {
	maps.DeleteFunc(sim.site.written, func(f field, _ bool) bool { return f.key != "" })
	clear(sim.site.handMade)
	for id := range sim.jobs {
		sim.site.uprooted[id] = true
	}
}

// judgeChange checks one command that has changed the database.
func (sim *simulation) judgeChange(before, after slurmtest.Records) {
	s := sim.site
	all := maps.Clone(before)
	maps.Copy(all, after)
	if s.onWrite != nil && !s.byHand {
		for _, id := range targetsOf(before, after) {
			s.onWrite(id)
		}
	}
	for _, id := range idsIn(all) {
		old, existed := before[id]
		now, exists := after[id]
		switch {
		case !exists:
			sim.judgeDeletion(id)
			maps.DeleteFunc(s.handMade, func(f field, _ string) bool { return f.id == id })
			continue
		case !existed, old.Parent != now.Parent:
			sim.judgeWrite(field{id: id}, now.Parent, false)
			s.written[field{id: id}] = !s.byHand
		}
		for _, key := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.Values.Keys(), now.Values.Keys())))) {
			if old.Values[key] != now.Values[key] {
				sim.judgeWrite(field{id, key}, now.Values[key], !existed)
			}
		}
	}
}

func (sim *simulation) judgeWrite(f field, value string, isNew bool) {
	s := sim.site
	owned := s.named[field{id: f.id}]
	closes := f.key == slurmdb.GrpSubmitJobs || f.key == slurmdb.MaxSubmitJobs
	// To keep a job's QOS, Muster lends it to the job's association, whoever has made that.
	lends := f.id.Entity == slurmdb.Association && (f.key == slurmdb.QOSLevel || f.key == slurmdb.DefaultQOS) && s.named[field{id: slurmdb.AccountID(f.id.Account)}]
	if (f.key == "MaxWall" || f.key == "") && sim.Slurm.Enforcement().Limits {
		clear(s.unchecked)
	}
	switch {
	case s.byHand && !s.named[f] && f.key != "" && !isNew:
		s.handMade[f] = value
	case s.byHand:
	case closes && value == "0" && !s.left[f.id]:
		sim.breach("%s was closed, though it has never left the option or its group", f.id)
	case closes && value == "0":
		sim.noteClosure(f.id)
	case s.named[f]:
		if was, known := s.written[f]; known && !was {
			sim.run.reached[handMadeReverted] = true
		}
	case owned && (isNew || f.key == slurmdb.DefaultAccount || closes && s.left[f.id]), lends:
	case owned && f.id.Entity == slurmdb.Account && s.left[f.id] && (f.key == slurmdb.QOSLevel || f.key == slurmdb.DefaultQOS):
	default:
		sim.breach("Muster has changed what it does not own: %s has %s=%q", f.id, cmp.Or(f.key, "Parent"), value)
	}
	s.written[f] = !s.byHand
}

func needs(job slurmtest.JobAccount, id slurmdb.ID) bool {
	return id == job.Association || id == slurmdb.QOSID(job.QOS) || id == slurmdb.AccountID(job.Association.Account)
}

func (sim *simulation) noteClosure(id slurmdb.ID) {
	if slices.ContainsFunc(sim.Slurm.JobAccounts(), func(job slurmtest.JobAccount) bool { return needs(job, id) }) {
		sim.run.reached[closedUnderJob] = true
	}
}

func (sim *simulation) judgeDeletion(id slurmdb.ID) {
	s := sim.site
	switch {
	case s.byHand:
		return
	case !s.named[field{id: id}]:
		sim.breach("Muster has changed what it does not own: %s was deleted", id)
	case !s.left[id]:
		sim.breach("%s was deleted, though it has never left the option or its group", id)
	}
	for _, job := range sim.Slurm.JobAccounts() {
		// Where nothing is enforced, nothing can close a record to a job that comes in the middle of a pass.
		if needs(job, id) && (sim.Slurm.Enforcement().Limits || !s.raced[submissionOf(job.Job.ID)]) {
			sim.breach("%s was deleted under job %s", id, job.Job.ID)
		}
	}
	for _, reservation := range sim.Slurm.Reservations() {
		if s.reserved[reservation.Name] == id {
			sim.breach("%s was deleted under reservation %s", id, reservation.Name)
		}
	}
}

func isStranded(job slurm.Job) bool {
	return job.State == slurm.Pending && (job.Reason == slurmtest.ReasonInvalidAccount || job.Reason == slurmtest.ReasonInvalidQOS)
}

// checkStranded requires that no queued job loses its association or its QOS, even for a moment. A job that a pass
// could not see need only run in the end.
func (sim *simulation) checkStranded() {
	s := sim.site
	if s == nil {
		return
	}
	if sim.Slurm.Enforcement().Associations {
		sim.run.reached[accountsEnforced] = true
	}
	for _, job := range sim.Slurm.Jobs() {
		id := submissionOf(job.ID)
		taken := s.heldByUser[job.ID] && job.Reason == slurm.ReasonHeldByAdmin && !sim.heldJobs[job.ID] && sim.restoreBegan.IsZero()
		s.heldByUser[job.ID] = job.Reason == slurm.ReasonHeldByUser
		tooLong := s.unchecked[id] && strings.Contains(job.Reason, "MaxWall")
		if (isStranded(job) || taken || tooLong) && !s.raced[id] && !s.uprooted[id] && len(sim.followed(id).revived) == 0 {
			sim.breach("a job was stranded: job %s of %s is %s", job.ID, job.User, job.Reason)
		}
		if job.Reason == reasonAllocation {
			sim.run.reached[heldByAllocation] = true
		}
	}
}

const reasonAllocation = "AssocGrpCPUMinutesLimit"

// repairAccounts leaves a directory that answers, and a good value of the option.
func (sim *simulation) repairAccounts() {
	if sim.site == nil {
		return
	}
	sim.repairDirectory()
	if sim.site.cleared && sim.oneIn(2) {
		sim.clearAccounts()
	} else {
		sim.setAccounts()
	}
}

// tendAccounts does what the option leaves to the operator, or to the owner of a job.
func (sim *simulation) tendAccounts() {
	s := sim.site
	if s == nil || sim.controllerRemoved {
		return
	}
	if sim.Model.Relation(controllerApp, accountingApp) == nil {
		sim.note("relate %s", accountingApp)
		sim.Model.Integrate(controllerApp, accountingApp)
	}
	records := sim.Slurm.Database().Records()
	for _, id := range idsIn(records, slurmdb.Association) {
		if _, stays := s.wanted[slurmdb.AccountID(id.Account)]; id.User == guestUser && id.Account != guestAccount && !stays && sim.accounting.Works() {
			sim.sacctmgr("delete " + selectorOf(id))
		}
	}
	for _, job := range sim.Slurm.JobAccounts() {
		id := submissionOf(job.Job.ID)
		switch reason := job.Job.Reason; {
		// The job asks for more than the operator allows.
		case strings.Contains(reason, "MaxWall"):
			_ = sim.ByHand("scontrol", "update", "jobid="+job.Job.ID, "timelimit=5")
		case reason == reasonAllocation && !s.cleared:
			sim.raiseAllocations(job.Association.Account)
		// A restore that the operator asked for has taken the job's association, or brought the job back without it.
		case isStranded(job.Job) && (s.uprooted[id] || len(sim.followed(id).revived) > 0):
			sim.cancel(job.Job)
		}
	}
}

// raiseAllocations raises each budget above an account that may be too small for the queue. A job that fits must start unaided.
func (sim *simulation) raiseAllocations(name string) {
	const (
		// longestJob is in CPU minutes: three tasks of an array, each with a whole node for the longest MaxWall.
		longestJob = 3 * 4 * 120
		ample      = 100_000
	)
	o := sim.site.option
	began := newYear
	if sim.Now().Before(newYear) {
		began = newYear.AddDate(0, -1, 0)
	}
	queued := float64(longestJob * len(sim.Slurm.JobAccounts()))
	for _, above := range namesIn(o.accounts) {
		a := o.accounts[above]
		mayApply := o.accounts[name] == nil || slices.Contains(o.lineage(name), above)
		if mayApply && a.cpuHours > 0 && sim.Slurm.Database().CPUMinutes(above, began)+queued > float64(60*a.cpuHours) {
			a.cpuHours = ample
			sim.setAccounts()
		}
	}
}

// outlastRenewal waits for a period that is about to end, since the passes after that have work to do.
func (sim *simulation) outlastRenewal() {
	if left := newYear.Sub(sim.Now()); sim.site != nil && left > -time.Minute && left < 3*time.Minute {
		sim.Advance(left + time.Minute)
	}
}

// accountsDifference says how the database and slurmctld differ from what the option asks for.
func (sim *simulation) accountsDifference() string {
	s := sim.site
	if s == nil {
		return ""
	}
	records := sim.Slurm.Database().Records()
	enforcement := sim.Slurm.Enforcement()
	switch {
	case !sim.related(accountingApp):
		return "slurmdbd is not related"
	case s.cleared && enforcement.Associations:
		return "accounts are enforced, though the option is empty"
	case s.cleared:
		return ""
	case !enforcement.Limits || !enforcement.QOS:
		return "accounts are not enforced"
	}
	for _, id := range idsIn(s.wanted) {
		have, exists := records[id]
		if !exists || have.Parent != s.wanted[id].Parent {
			return fmt.Sprintf("the database lacks %s under %q", id, s.wanted[id].Parent)
		}
	}
	for _, id := range idsIn(records) {
		if difference := sim.recordDiffers(id, records); difference != "" {
			return fmt.Sprintf("%s %s", id, difference)
		}
	}
	return ""
}

func (sim *simulation) recordDiffers(id slurmdb.ID, records slurmtest.Records) string {
	s := sim.site
	have := records[id].Values
	want, isWanted := s.wanted[id]
	// What Muster owns is kept in the controller's state, and goes if the operator gives that up.
	remembers := !sim.givenUp && !sim.run.reached[stateLost] && !sim.run.reached[stateRestored]
	if !isWanted {
		_, isGuest := records[slurmdb.AssociationID(guestAccount, id.User, "")]
		if s.written[field{id: id}] && remembers && (id.Entity != slurmdb.User || !isGuest) {
			return "has left the option, and is still in the database"
		}
		return ""
	}
	hasAllocation := id.Entity == slurmdb.Account && s.option.accounts[id.Account].cpuHours > 0
	for _, key := range slices.Concat(want.Values.Keys(), have.Keys(), []slurmdb.Key{"GrpJobs", slurmdb.GrpSubmitJobs}) {
		f := field{id, key}
		expected, isFixed := want.Values[key]
		switch {
		case isFixed:
		case s.handMade[f] != "" && remembers:
			expected = s.handMade[f]
		// Slurm fills in the first two.
		case key == slurmdb.Organization, key == slurmdb.DefaultAccount, key == allocationKey && hasAllocation, !s.written[f], !remembers:
			continue
		}
		if have[key] != expected {
			return fmt.Sprintf("has %s=%q, not %q", key, have[key], expected)
		}
	}
	return ""
}

// probeAccounts tries, on the settled cluster, what users would.
func (sim *simulation) probeAccounts() {
	s := sim.site
	if s == nil || s.cleared || len(sim.Slurm.Partitions()) == 0 {
		return
	}
	partition := "--partition=" + sim.partitionNames()[0]
	if _, err := sim.TrySubmit(partition, "--hold", "--uid=mallory"); err == nil {
		sim.run.Fatalf("broken promise: a user who has no account can submit")
	}
	var oversized []string
	for _, id := range idsIn(s.wanted, slurmdb.Association) {
		options := []string{partition, "--uid=" + id.User, "--account=" + id.Account, "--qos=" + sim.Slurm.Database().AllowedQOS(id)[0]}
		held, err := sim.TrySubmit(append(options, "--hold")...)
		if err != nil {
			sim.run.Fatalf("broken promise: %s is in the option, and cannot submit: %v", id, err)
		}
		sim.cancel(sim.Job(held))
		if slices.ContainsFunc(s.option.lineage(id.Account), func(name string) bool { return s.option.accounts[name].cpuHours == 1 }) {
			job, _ := sim.TrySubmit(append(options, "--cpus-per-task=3", "--time=25")...)
			oversized = append(oversized, job)
		}
	}
	if len(oversized) > 0 {
		sim.Advance(70 * time.Second)
	}
	for _, id := range oversized {
		if sim.Job(id).State == slurm.Running {
			sim.run.Fatalf("broken promise: job %s has started, though it is larger than its allocation", id)
		}
	}
}
