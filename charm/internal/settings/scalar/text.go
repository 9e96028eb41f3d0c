// Package scalar reads the values that operators type on one line: names, lists of nodes, durations and folders.
package scalar

import (
	"slices"
	"strconv"
	"strings"
)

// MaxBytes limits one option, action parameter or databag value.
const MaxBytes = 4 << 20

// Quote quotes typed text for an error, cut to a length that fits a status.
func Quote(text string) string {
	const most = 70
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// IsBlank reports whether text holds only white space.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// MergeLists joins two comma-separated lists. An item of over, such as "depth=2", replaces the item
// of base with the same name.
func MergeLists(base, over string) string {
	name := func(item string) string {
		before, _, _ := strings.Cut(item, "=")
		return strings.ToLower(before)
	}
	isComma := func(r rune) bool { return r == ',' }
	overItems := strings.FieldsFunc(over, isComma)
	kept := slices.DeleteFunc(strings.FieldsFunc(base, isComma), func(item string) bool {
		return slices.ContainsFunc(overItems, func(other string) bool { return name(other) == name(item) })
	})
	return strings.Join(append(kept, overItems...), ",")
}
