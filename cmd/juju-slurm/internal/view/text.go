package view

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/muster-hpc/muster/internal/words"
)

// clean puts text from the cluster on one line, and takes out the characters that could control a terminal.
func clean(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

// widths does not follow the locale, so a character of ambiguous width takes one column.
var widths = &runewidth.Condition{StrictEmojiNeutral: true}

// columns returns how many columns of a terminal text takes.
func columns(text string) int { return widths.StringWidth(text) }

// head returns the longest start of text that fits in limit columns.
func head(text string, limit int) string { return widths.Truncate(text, max(limit, 0), "") }

// cut shortens text to limit columns.
func cut(text string, limit int) string {
	if columns(text) <= limit {
		return text
	}
	return words.Elide(head(text, limit-len(words.Ellipsis)))
}

func pad(text string, to int) string { return widths.FillRight(text, to) }

// wrap breaks text at spaces, and a hostlist at commas.
func wrap(text string, limit int) []string {
	var lines []string
	text = clean(text)
	limit = max(limit, 2)
	for columns(text) > limit {
		start := head(text, limit)
		end := len(start)
		if space := strings.LastIndexByte(text[:end+1], ' '); space > 0 {
			end = space
		} else if comma := strings.LastIndexByte(start, ','); comma > 0 {
			end = comma + 1
		}
		lines = append(lines, text[:end])
		text = strings.TrimLeft(text[end:], " ")
	}
	return append(lines, text)
}

// hang wraps text beside a label that takes indent columns.
func hang(label string, indent int, text string, limit int) []string {
	lines := wrap(text, limit-indent)
	for i := range lines {
		lines[i] = label + lines[i]
		label = strings.Repeat(" ", indent)
	}
	return lines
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

// paragraphs joins groups of lines with an empty line, and leaves out the groups that have none.
func paragraphs(groups ...[]string) (lines []string) {
	for _, group := range groups {
		if len(lines) > 0 && len(group) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, group...)
	}
	return lines
}
