package keyrules

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Rule judges a value. It returns "" for a good one, or else the rest of a sentence that starts with the key.
type Rule func(value string) string

// Owned is the reason for refusing a key that the charm writes itself.
const Owned = "is set by the charm; remove it"

// Between allows whole numbers in a range.
func Between(least, most uint64) Rule {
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

// AtLeast allows numbers from least up, and leaves other spellings, such as 10k, to Slurm.
func AtLeast(least float64, why string) Rule {
	return func(value string) string {
		if n, err := strconv.ParseFloat(value, 64); err == nil && (n < least || math.IsNaN(n)) {
			return fmt.Sprintf("must be at least %g, or %s", least, why)
		}
		return ""
	}
}

// OneOf allows any of the choices, in any letter case.
func OneOf(choices ...string) Rule {
	return func(value string) string {
		if !slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }) {
			return "must be one of " + strings.Join(choices, ", ")
		}
		return ""
	}
}

// Without refuses a list with an item that contains one of the names. Slurm too finds most flags
// by searching the whole value.
func Without(why string, names ...string) Rule {
	return func(value string) string {
		for _, name := range names {
			if strings.Contains(strings.ToLower(value), strings.ToLower(name)) {
				return fmt.Sprintf("may not hold %s: %s", name, why)
			}
		}
		return ""
	}
}

// AbsolutePath is a [Rule] that allows a path from the root.
func AbsolutePath(value string) string {
	if !strings.HasPrefix(value, "/") {
		return "must be an absolute path"
	}
	return ""
}

// Boolean reads Slurm's spellings of yes and no.
func Boolean(value string) (yes, ok bool) {
	switch strings.ToLower(value) {
	case "yes", "up", "true", "1":
		return true, true
	case "no", "down", "false", "0":
		return false, true
	}
	return false, false
}

// YesOrNo is a [Rule] that allows what [Boolean] reads.
func YesOrNo(value string) string {
	if _, ok := Boolean(value); !ok {
		return "must be YES or NO"
	}
	return ""
}

// Matching allows a value that matches pattern. The pattern is compiled at first use, to keep every hook's start-up short.
func Matching(pattern, reason string) Rule {
	expression := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	return func(value string) string {
		if !expression().MatchString(value) {
			return reason
		}
		return ""
	}
}
