// Package words puts counts and lists into the short forms that fit a status or a sentence.
package words

import (
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const (
	// maxHostlist is the longest hostlist that is worth reading in a status.
	maxHostlist = 60
	// maxNames is the longest hostlist within a sentence.
	maxNames = 40
)

// Ellipsis ends a text that was cut short.
const Ellipsis = "..."

// Plural returns the form of a regular noun for n things: "job" for 1, and else "jobs".
func Plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// Count gives "1 job" or "3 jobs".
func Count(n int, noun string) string { return fmt.Sprintf("%d %s", n, Plural(n, noun)) }

// List names the first few items and counts the rest, as in "41, 57 and 3 more".
func List(items []string, shown int) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Labelled puts a noun before a [List], as in "job 41" or "jobs 41, 57".
func Labelled(noun string, items []string, shown int) string {
	return Plural(len(items), noun) + " " + List(items, shown)
}

// Nodes gives a hostlist, or only the number of nodes if that would be long.
func Nodes(names []string) string {
	if list := hostlist.Compress(names); len(list) <= maxHostlist {
		return list
	}
	return Count(len(names), "node")
}

// Names gives nodes or units as a hostlist. A long one is cut short and followed by the number of names.
func Names(names []string) string {
	list := []rune(hostlist.Compress(names))
	if len(list) <= maxNames {
		return string(list)
	}
	start := string(list[:maxNames-len(Ellipsis)])
	return fmt.Sprintf("%s (%d in all)", Elide(start), len(names))
}

// Elide ends the start of a longer text with an [Ellipsis]. It goes back to a comma if one is near, so that
// no number of a list is shown in part.
func Elide(start string) string {
	if comma := strings.LastIndexByte(start, ','); comma > len(start)/2 {
		start = start[:comma+1]
	}
	return start + Ellipsis
}
