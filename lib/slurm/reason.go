package slurm

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxReasonLength is the most bytes of a reason that the client sends.
const MaxReasonLength = 512

// CleanReason returns the reason that Slurm will report for a node drained with text: one line of
// valid UTF-8, cut to [MaxReasonLength]. Cleaning twice changes
// nothing more.
func CleanReason(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	text = strings.Join(words, " ")
	if len(text) <= MaxReasonLength {
		return text
	}
	const ellipsis = "..."
	end := MaxReasonLength - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}

// quoteReason protects a double quote at either end, which scontrol would strip.
func quoteReason(reason string) string {
	if strings.HasPrefix(reason, `"`) || strings.HasSuffix(reason, `"`) {
		return `"` + reason + `"`
	}
	return reason
}

// Without accounting, Slurm before 26.05 keeps a node's reason when it returns to service, and has no command
// that clears it. So the client replaces it with the word that sinfo prints for none. The trailing space tells it from an operator's "none".
const clearedReason = "none "

// NoReason is the reason of a node that Slurm has taken out without saying why, because it already had a text.
const NoReason = "no reason given; see slurmctld's log"

// withoutClearedReason returns what Slurm would show if it had cleared the node's reason.
func withoutClearedReason(n *Node, shown string) string {
	added, found := strings.CutPrefix(shown, clearedReason)
	switch {
	case !found || added != "" && !strings.HasPrefix(added, " : "):
		return shown
	case !n.OutOfService():
		return ""
	case added == "" || n.Drained():
		return NoReason + added
	}
	return strings.TrimPrefix(added, " : ")
}
