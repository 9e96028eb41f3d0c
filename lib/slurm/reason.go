package slurm

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxReasonLength is the most bytes of a reason that the client sends.
const MaxReasonLength = 512

// CleanReason returns the reason that Slurm will report for a node drained with text: one line of
// valid UTF-8, with single quotes for double ones, cut to [MaxReasonLength]. Cleaning twice changes
// nothing more.
func CleanReason(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	})
	// scontrol strips a double quote from either end.
	text = strings.ReplaceAll(strings.Join(words, " "), `"`, "'")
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
