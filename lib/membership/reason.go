package membership

import (
	"strconv"
	"strings"
)

// Cause is why Muster keeps a node out of service. Each is lifted only by its own condition.
type Cause string

// The causes of Muster's drains.
const (
	CauseLost        Cause = "lost"
	CauseLeaving     Cause = "leaving"
	CauseChanging    Cause = "changing"
	CauseMaintenance Cause = "maintenance"
	CauseNew         Cause = "new"
	CauseHealth      Cause = "health"
)

const reasonPrefix = "muster: "

// Reason returns the text of a drain for this cause, such as "muster: health: low memory".
func (c Cause) Reason(detail string) string {
	if detail == "" {
		return reasonPrefix + string(c)
	}
	return reasonPrefix + string(c) + ": " + detail
}

func (c Cause) explain() string {
	switch c {
	case CauseChanging:
		return "its hardware settings change once it is empty"
	case CauseMaintenance:
		return "it is in maintenance"
	case CauseNew:
		return "it is not ready for jobs yet"
	case CauseHealth:
		return "its health check fails"
	default:
		return "its unit is leaving"
	}
}

// UnrelatedReason returns the text with which a node drains itself when its relation is removed.
func UnrelatedReason(relationID int) string {
	return CauseLeaving.Reason("relation " + strconv.Itoa(relationID) + " was removed")
}

// UnrelatedFrom reports whether a reason is the [UnrelatedReason] of this relation or of a later one, which
// can only have been made once this one had been removed.
func UnrelatedFrom(reason string, relationID int) bool {
	rest, found := strings.CutPrefix(reason, CauseLeaving.Reason("relation "))
	number, _, _ := strings.Cut(rest, " ")
	removed, err := strconv.Atoi(number)
	return found && err == nil && removed >= relationID
}

// CauseOf returns the cause that a node's reason names, and false if the reason is not Muster's.
func CauseOf(reason string) (Cause, bool) {
	rest, ours := strings.CutPrefix(reason, reasonPrefix)
	if !ours {
		return "", false
	}
	if end := strings.IndexAny(rest, ": "); end >= 0 {
		rest = rest[:end]
	}
	switch cause := Cause(rest); cause {
	case CauseLost, CauseLeaving, CauseChanging, CauseMaintenance, CauseNew, CauseHealth:
		return cause, true
	}
	return "", false
}
