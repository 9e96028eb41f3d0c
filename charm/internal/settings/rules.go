package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A rule returns "" for a good value, or else the rest of a sentence that starts with the key.
type rule func(value string) string

const owned = "is set by the charm; remove it"

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// between allows whole numbers in a range.
func between(least, most uint64) rule {
	return func(value string) string {
		if n, err := strconv.ParseUint(value, 10, 64); err != nil || n < least || n > most {
			return fmt.Sprintf("must be a whole number from %d to %d", least, most)
		}
		// Slurm would read 010 as 8.
		if len(value) > 1 && value[0] == '0' {
			return "must not start with 0"
		}
		return ""
	}
}

// atLeast allows numbers from least up, and leaves other spellings, such as 10k, to Slurm.
func atLeast(least float64, why string) rule {
	return func(value string) string {
		if n, err := strconv.ParseFloat(value, 64); err == nil && (n < least || math.IsNaN(n)) {
			return fmt.Sprintf("must be at least %g, or %s", least, why)
		}
		return ""
	}
}

func oneOf(choices ...string) rule {
	return func(value string) string {
		if !slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }) {
			return "must be one of " + strings.Join(choices, ", ")
		}
		return ""
	}
}

// without refuses a list with an item that contains one of the names. Slurm too finds most flags
// by searching the whole value.
func without(why string, names ...string) rule {
	return func(value string) string {
		for _, name := range names {
			if strings.Contains(strings.ToLower(value), strings.ToLower(name)) {
				return fmt.Sprintf("may not hold %s: %s", name, why)
			}
		}
		return ""
	}
}

func absolutePath(value string) string {
	if !strings.HasPrefix(value, "/") {
		return "must be an absolute path"
	}
	return ""
}

// boolean reads Slurm's spellings of yes and no.
func boolean(value string) (yes, ok bool) {
	switch strings.ToLower(value) {
	case "yes", "up", "true", "1":
		return true, true
	case "no", "down", "false", "0":
		return false, true
	}
	return false, false
}

func yesOrNo(value string) string {
	if _, ok := boolean(value); !ok {
		return "must be YES or NO"
	}
	return ""
}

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

// shown quotes what was typed, cut to a length that fits a status.
func shown(text string) string {
	const most = 70
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}
