package slurmctld

import (
	"fmt"
	"strings"
)

// shown is how many items of a list fit a status line.
const shown = 3

// some lists the first few items, and counts the rest.
func some(items []string) string {
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// labelled gives "job 41" or "jobs 41, 57".
func labelled(noun string, items []string) string {
	if len(items) > 1 {
		noun += "s"
	}
	return noun + " " + some(items)
}

func applicationOf(unit string) string {
	application, _, _ := strings.Cut(unit, "/")
	return application
}
