package step

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
)

// Plan is what one subject, or a whole pass, has decided.
type Plan struct {
	// Steps are taken in order, until one fails.
	Steps []Step
	// Final steps end a hook, and are left out if another pass follows. A failure of one stops no other.
	Final []Step

	// Err is why the pass can go no further, or why an action is refused.
	Err error
	// Problems are what the operator should know, although the pass goes on.
	Problems []juju.Status

	// Again asks for another pass in this hook, even if the steps change nothing in Slurm.
	Again bool
	// Poll asks for a pass in 10 seconds, since no hook may fire when the awaited thing happens.
	Poll bool
	// LookAgain is the longest time until the next pass, or 0 if a hook is enough.
	LookAgain time.Duration
	// Hold keeps the hook from ending, and says what the unit waits for.
	Hold string
	// Repeats is set if the unit has just taken and logged these very steps. They are not logged again.
	Repeats bool
}

// Of returns a plan that only has steps.
func Of(steps ...Step) Plan { return Plan{Steps: steps} }

// Refuse returns a plan that only has an error.
func Refuse(err error) Plan { return Plan{Err: err} }

// Do adds steps.
func (p *Plan) Do(steps ...Step) { p.Steps = append(p.Steps, steps...) }

// Finally adds final steps.
func (p *Plan) Finally(steps ...Step) { p.Final = append(p.Final, steps...) }

// Report adds problems.
func (p *Plan) Report(problems ...juju.Status) { p.Problems = append(p.Problems, problems...) }

// Add puts another plan's steps and problems after this plan's. The earlier error and hold win.
func (p *Plan) Add(later Plan) {
	p.Steps = slices.Concat(p.Steps, later.Steps)
	p.Final = slices.Concat(p.Final, later.Final)
	p.Problems = slices.Concat(p.Problems, later.Problems)
	p.Err = cmp.Or(p.Err, later.Err)
	p.Hold = cmp.Or(p.Hold, later.Hold)
	p.Again = p.Again || later.Again
	p.Poll = p.Poll || later.Poll
	if p.LookAgain == 0 || later.LookAgain != 0 && later.LookAgain < p.LookAgain {
		p.LookAgain = later.LookAgain
	}
}

// AddFirst puts another plan's steps and problems before this plan's.
func (p *Plan) AddFirst(earlier Plan) {
	earlier.Add(*p)
	*p = earlier
}

// Describe gives the words of every step, in order.
func (p *Plan) Describe() (descriptions []Description) {
	for _, step := range p.All() {
		descriptions = append(descriptions, step.Describe())
	}
	return descriptions
}

// All lists the steps and then the final ones.
func (p *Plan) All() []Step { return slices.Concat(p.Steps, p.Final) }

// AddUrgent puts another plan's steps after this plan's, and its problems first, where the status shows them.
func (p *Plan) AddUrgent(later Plan) {
	p.Problems = slices.Concat(later.Problems, p.Problems)
	later.Problems = nil
	p.Add(later)
}
