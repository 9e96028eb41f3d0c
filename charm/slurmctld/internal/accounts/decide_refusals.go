package accounts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const (
	// refusalPause is how long a refused change is left alone.
	refusalPause = checkInterval
	// maxAttempts ends the loop of a change that sacctmgr takes, and that the database then does not show.
	maxAttempts = 2
)

// holdRefused takes out the changes that Slurm has lately refused, reports them, and puts the rest in order. It returns
// the refusals that still stand.
func (c *comparison) holdRefused(earlier []Refusal) (standing []Refusal) {
	type target struct {
		verb Verb
		id   slurmdb.ID
	}
	refusals := map[target]Refusal{}
	for _, refusal := range earlier {
		if c.Now.Before(refusal.Until) && refusal.Until.Sub(c.Now) <= refusalPause {
			refusals[target{refusal.Verb, refusal.ID}] = refusal
		}
	}
	tried := map[target]Change{}
	pending := c.Check.Record.Pending
	for _, change := range pending[:min(c.Progress.Tried, len(pending))] {
		tried[target{change.Verb, change.ID}] = change
	}

	var changes []Change
	var messages []string
	for _, change := range c.changes {
		c.isIncomplete = c.isIncomplete || change.buildsTree()
		last, wasTried := tried[target{change.Verb, change.ID}]
		if wasTried && last.Parent == change.Parent && maps.Equal(last.Values, change.Values) {
			change.Attempts = last.Attempts + 1
		}
		refusal, isRefused := refusals[target{change.Verb, change.ID}]
		if !isRefused && change.Attempts < maxAttempts {
			changes = append(changes, change)
			continue
		}
		if !isRefused {
			refusal = change.refusal(errors.New("sacctmgr took the change, and the database does not show it"), c.Now)
		}
		standing = append(standing, refusal)
		c.checkWithin(refusal.Until.Sub(c.Now))
		if refusal.IsDefault {
			c.notes = append(c.notes, fmt.Sprintf("%s stays closed, since Slurm will not delete a user's default association", change.ID))
			continue
		}
		messages = append(messages, refusal.Message)
	}
	if len(messages) > 0 {
		c.report(juju.Blocked("accounts: %s", words.List(messages, step.MaxNames)))
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.rank(), b.rank()) })
	c.changes = changes
	return standing
}

func (change Change) refusal(cause error, now time.Time) Refusal {
	message := fmt.Sprintf("cannot %s %s: %s", change.Verb, change.ID, cause)
	if change.Line > 0 {
		message = fmt.Sprintf("line %d: %s", change.Line, message)
	}
	return Refusal{Verb: change.Verb, ID: change.ID, Message: message, Until: now.Add(refusalPause), IsDefault: errors.Is(cause, slurmdb.ErrIsDefault)}
}
