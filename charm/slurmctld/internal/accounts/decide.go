package accounts

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Facts is all that the rules go by.
type Facts struct {
	Cluster
	Reading
	Now         time.Time
	Pass        step.Pass
	Allocations Allocations
	// Recorded is the number of the last event that the history has.
	Recorded int64
}

// Allocations is what their subject has concluded in this check.
type Allocations struct {
	// Limits has the keys to keep on each account. An account that has an allocation and no entry keeps those that it has.
	Limits map[string]slurmdb.Values
	Plan   step.Plan
	// Events has a sentence for each thing that the history should say.
	Events []string
	// Next is the latest time for the next check, or zero.
	Next time.Time
}

// Decision is what a pass does about accounts.
type Decision struct {
	// Plan never has an Err, so that the rest of the pass goes on.
	step.Plan
	// Needs is unknown if slurm.conf is to stay as it is.
	Needs     fact.Of[conffile.Accounts]
	QOSDigest string
	// Events have been saved, and the history may lack them.
	Events []Event

	// compared is nil unless the pass has compared the database with the option.
	compared *comparison
	// nextCheck is set if that was only for the plan action.
	nextCheck time.Time
}

// Decide makes a check if one is due. Otherwise it repeats what the last check has found.
func Decide(f Facts) Decision {
	switch {
	case f.Err != nil:
		problem := juju.Waiting("accounts: nothing changes, since Muster's record cannot be read: %v", f.Err)
		return Decision{Plan: step.Plan{Problems: []juju.Status{problem}}, Needs: fact.Failed[conffile.Accounts](f.Err)}
	case f.Check == nil:
		return f.repeat(f.Progress, false)
	}
	outcome := f.check()
	if !f.IsDue {
		preview := f.repeat(f.Progress, false)
		preview.compared = outcome.compared
		preview.nextCheck = f.Progress.Next
		return preview
	}
	decision := f.repeat(outcome.progress, outcome.mayEnforce)
	decision.Events = f.Check.Record.Events
	decision.compared = outcome.compared
	decision.Steps = outcome.steps(f)
	decision.Poll = decision.Poll || f.Pass.IsLast()
	return decision
}

// repeat gives what follows from a check. Enforcement begins only in the very pass that has found it safe.
func (f Facts) repeat(progress Progress, mayEnforce bool) Decision {
	needs := progress.Needs
	if mayEnforce {
		needs.Stage = conffile.EnforcementBegun
	}
	decision := Decision{Needs: fact.Known(needs), QOSDigest: progress.QOSDigest, Events: progress.Events}
	decision.Problems = slices.Concat(progress.Problems, progress.Findings)
	if !progress.Next.IsZero() {
		// Two fixed intervals keep the timer from being set anew in each pass.
		decision.LookAgain = retryInterval
		// A check that is due at once comes with the next pass, which the changes or the load have asked for.
		gap := progress.Next.Sub(progress.Checked)
		decision.Poll = gap > 0 && gap < retryInterval
	}
	return decision
}

// outcome is what a check concludes.
type outcome struct {
	record     Record
	progress   Progress
	compared   *comparison
	mayEnforce bool
}

func (f Facts) check() *outcome {
	o := &outcome{record: f.Check.Record, progress: f.Progress}
	o.record.Good = f.Check.Text
	o.progress.Inputs = f.inputs()
	o.progress.Checked = f.Now
	o.progress.Next = f.Now.Add(checkInterval)
	o.progress.Watched = nil
	o.progress.Option = conffile.Digest(f.Option)
	o.progress.HasAllocation = f.Check.Tree.HasAllocation()
	o.progress.Problems = f.optionProblems()
	if o.progress.Option != f.Progress.Option {
		o.progress.Refused = nil
	}

	snapshot, err := f.Check.Snapshot.Get()
	switch {
	case errors.Is(err, fact.ErrNotRead):
		o.progress.Findings = nil
		o.progress.Next = time.Time{}
	case err != nil:
		o.withoutDatabase(f, err)
	default:
		o.compare(f, snapshot)
	}
	o.progress.Needs = f.needs(o.record)
	o.progress.Events = o.record.Events
	return o
}

func (f Facts) optionProblems() []juju.Status {
	switch {
	case f.Check.Fault == nil:
		return nil
	case f.Check.Tree.IsEmpty():
		return []juju.Status{juju.Blocked("accounts: %v", f.Check.Fault)}
	}
	return []juju.Status{juju.Blocked("accounts: %v (its last good value stays in force)", f.Check.Fault)}
}

// withoutDatabase changes nothing. The inputs change once the database is back, and the other subjects say that it is down.
func (o *outcome) withoutDatabase(f Facts, cause error) {
	identity, unusable := f.Database.Get()
	isNew := f.Check.Text != f.Check.Record.Good || f.Progress.Compared != "" && f.Progress.Compared != o.progress.Option
	switch {
	case !f.IsRelated:
		o.progress.Findings = nil
		if !f.Check.Tree.IsEmpty() {
			o.reportProblem(juju.Blocked("accounts: there is no database to keep them in; deploy slurmdbd and integrate it with slurmctld, or reset the option"))
		}
	case unusable == nil:
		// Another database may lack the tree, and the reconfigure that follows it must then enforce nothing.
		isReplaced := o.record.Database != "" && o.record.Database != identity
		o.record.Lifted = o.record.Lifted || isReplaced && f.Values.Enforcement().Associations
		o.reportProblem(juju.Waiting("accounts: nothing changes for now: %v", cause))
		o.checkBy(f.Now.Add(retryInterval))
		if errors.Is(cause, slurm.ErrNoSuchCluster) {
			o.checkBy(f.Now.Add(soon))
		}
	case isNew || len(f.Check.Record.Entries) == 0 && !f.Check.Tree.IsEmpty():
		o.reportProblem(juju.Waiting("accounts: the changes wait, since %v", cause))
	}
}

func (o *outcome) reportProblem(problem juju.Status) {
	o.progress.Problems = append(o.progress.Problems, problem)
}

func (o *outcome) checkBy(latest time.Time) {
	if !latest.IsZero() && latest.Before(o.progress.Next) {
		o.progress.Next = latest
	}
}

// compare takes the rules in order.
func (o *outcome) compare(f Facts, snapshot Snapshot) {
	c := newComparison(f, snapshot)
	o.compared = c
	o.progress.Groups = c.resolveGroups()
	c.setGoals()
	c.followFormerDefaults()
	c.project()
	c.keepWhatJobsNeed()
	c.postponeLowerMoves()
	c.lendQOS()
	held := c.holdHarmfulMoves()
	if held {
		// An account that stays where it is inherits another list of QOS.
		c.lendQOS()
	}
	c.closeLeavers()
	c.listChanges()
	c.deleteLeavers()
	c.deleteDefaultsTogether()
	c.nameStrandedJobs()
	o.progress.Refused = c.holdRefused(o.progress.Refused)
	o.mayEnforce = c.decideEnforcement(&o.record)
	c.updateRecord(&o.record)

	o.progress.Compared = o.progress.Option
	o.progress.QOSDigest = conffile.Digest(fmt.Sprint(snapshot.Database.IDs(slurmdb.QOS)))
	o.progress.Findings = slices.Concat(c.problems, f.Allocations.Plan.Problems, c.waitingProblems())
	o.progress.Watched = c.watched
	o.progress.Stranded = c.stranded
	o.progress.Enforced = f.Values.Enforcement()
	o.progress.Tried = 0
	if groupsDue := o.progress.Groups.Due; len(groupsOf(f.Check.Tree)) > 0 {
		o.checkBy(later(groupsDue, f.Now.Add(retryInterval)))
	}
	o.checkBy(f.Allocations.Next)
	o.checkBy(c.checkAgain)
}

func (o *outcome) steps(f Facts) []step.Step {
	save := &SaveRecord{Record: o.record, Unchanged: o.record.equal(f.Check.Record)}
	hasNews := !slices.EqualFunc(o.record.Events, f.Check.Record.Events, sameEvent)
	finish := &SaveProgress{After: save, Progress: o.progress, HasNews: hasNews, IsLastPass: f.Pass.IsLast()}
	steps := append([]step.Step{save}, f.Allocations.Plan.Steps...)
	if o.compared != nil && len(o.record.Pending) > 0 {
		finish.Changed = &ChangeDatabase{After: save, Database: o.compared.before.Database, Changes: o.record.Pending}
		steps = append(steps, finish.Changed)
	}
	return append(steps, finish)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func sameEvent(a, b Event) bool { return a.Number == b.Number }
