package slurm

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var constraintToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[&,|()\[\]]|[^&,|()\[\]]+`) })

// Satisfies reports whether a node's features meet a job's --constraint.
// It reads the constraint from left to right, as Slurm does, and takes the job's nodes to be all alike.
func Satisfies(features []string, constraint string) bool {
	tokens := constraintToken().FindAllString(constraint, -1)
	var group func() bool
	group = func() bool {
		result := true
		either := false
		for len(tokens) > 0 {
			token := tokens[0]
			tokens = tokens[1:]
			var value bool
			switch token {
			case ")", "]":
				return result
			case "&", ",", "|":
				either = token == "|"
				continue
			case "(", "[":
				value = group()
			default:
				name, _, _ := strings.Cut(token, "*")
				value = name == "" || slices.Contains(features, name)
			}
			result = either && (result || value) || !either && result && value
		}
		return result
	}
	return group()
}
