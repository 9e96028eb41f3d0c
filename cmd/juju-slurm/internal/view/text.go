package view

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const ellipsis = "..."

// clean puts others' text on one line, and keeps it from steering the terminal.
func clean(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

func runeColumns(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.Is(unicode.Mn, r):
		return 0
	case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

func columns(text string) int {
	total := 0
	for _, r := range text {
		total += runeColumns(r)
	}
	return total
}

// head returns the longest start of text that fits.
func head(text string, limit int) string {
	for i, r := range text {
		if limit -= runeColumns(r); limit < 0 {
			return text[:i]
		}
	}
	return text
}

// cut shortens text, after a comma if there is one, so that no number of a list is shown in part.
func cut(text string, limit int) string {
	if columns(text) <= limit {
		return text
	}
	start := head(text, limit-len(ellipsis))
	if comma := strings.LastIndexByte(start, ','); comma > len(start)/2 {
		start = start[:comma+1]
	}
	return start + ellipsis
}

func pad(text string, to int) string { return text + strings.Repeat(" ", max(0, to-columns(text))) }

// wrap breaks text at spaces, and a hostlist at commas.
func wrap(text string, limit int) []string {
	var lines []string
	text, limit = clean(text), max(limit, 2)
	for columns(text) > limit {
		start := head(text, limit)
		end := len(start)
		if space := strings.LastIndexByte(text[:end+1], ' '); space > 0 {
			end = space
		} else if comma := strings.LastIndexByte(start, ','); comma > 0 {
			end = comma + 1
		}
		lines, text = append(lines, text[:end]), strings.TrimLeft(text[end:], " ")
	}
	return append(lines, text)
}

// hang wraps text beside a label that takes indent columns.
func hang(label string, indent int, text string, limit int) []string {
	lines := wrap(text, limit-indent)
	for i := range lines {
		lines[i], label = label+lines[i], strings.Repeat(" ", indent)
	}
	return lines
}

// Count returns such as "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List names nodes or units within a sentence.
func List(names []string) string {
	const limit = 40
	list := hostlist.Compress(names)
	if columns(list) > limit {
		return fmt.Sprintf("%s (%d in all)", cut(list, limit), len(names))
	}
	return list
}

// When returns a time in now's zone, with as much of its date as is needed.
func When(t, now time.Time) string {
	t = t.In(now.Location())
	switch {
	case t.Year() == now.Year() && t.YearDay() == now.YearDay():
		return t.Format("15:04")
	case t.Sub(now).Abs() < 180*24*time.Hour:
		return t.Format("Jan 2 15:04")
	}
	return t.Format(time.DateOnly)
}

// until returns such as "14:30 (in 2h10m)".
func until(t, now time.Time) string {
	left := t.Sub(now)
	minutes := int((left + time.Minute - 1) / time.Minute)
	switch {
	case left <= 0:
		return When(t, now)
	case minutes < 60:
		return fmt.Sprintf("%s (in %dm)", When(t, now), minutes)
	case minutes < 48*60:
		return fmt.Sprintf("%s (in %dh%02dm)", When(t, now), minutes/60, minutes%60)
	}
	return fmt.Sprintf("%s (in %dd)", When(t, now), minutes/(24*60))
}
