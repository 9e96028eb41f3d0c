package report

import (
	"slices"
	"time"
)

// PlannedAccounts is how the accounting database differs from the option accounts. Each list is cut short, and then
// ends with counts.
type PlannedAccounts struct {
	// Changes are made at the next check of the database. That is at NextCheck, or in the next pass if NextCheck is zero.
	Changes   []PassStep `json:"changes,omitempty"`
	NextCheck time.Time  `json:"next-check,omitzero"`
	// Waiting has each record that is leaving and each change that is held back, with the reason.
	Waiting []string `json:"waiting,omitempty"`
	// LeftAlone has what the option does not own.
	LeftAlone []string `json:"left-alone,omitempty"`
}

func (a *PlannedAccounts) lines() []string {
	if a == nil {
		return nil
	}
	when := "next pass: "
	if !a.NextCheck.IsZero() {
		when = "at " + a.NextCheck.UTC().Format("15:04 MST") + ": "
	}
	changes := each(a.Changes, func(change PassStep) string { return when + change.String() })
	if len(changes) == 0 && len(a.Waiting) == 0 {
		changes = []string{"nothing to change"}
	}
	return slices.Concat(changes, a.Waiting, each(a.LeftAlone, func(what string) string { return "left alone: " + what }))
}
