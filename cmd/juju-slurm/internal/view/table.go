package view

import "strings"

const gutter = "  "

type cell struct {
	text   string
	colour colour
	right  bool
}

// table aligns rows under the first, their heading. Every line is used columns wide.
func (s Screen) table(rows [][]cell) (lines []string, used int) {
	columnWidths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, c := range row {
			columnWidths[i] = max(columnWidths[i], columns(c.text))
		}
	}
	for n, row := range rows {
		parts := make([]string, len(row))
		for i, c := range row {
			if n == 0 {
				c.colour = bold
			}
			space := strings.Repeat(" ", columnWidths[i]-columns(c.text))
			if c.right {
				parts[i] = space + s.paint(c.colour, c.text)
			} else {
				parts[i] = s.paint(c.colour, c.text) + space
			}
		}
		lines = append(lines, strings.Join(parts, gutter))
	}
	for _, width := range columnWidths {
		used += width + len(gutter)
	}
	return lines, used - len(gutter)
}

// Table aligns rows of plain text under the first, their heading.
func Table(s Screen, texts [][]string) []string {
	rows := make([][]cell, len(texts))
	for i, row := range texts {
		for _, text := range row {
			rows[i] = append(rows[i], cell{text: clean(text)})
		}
	}
	lines, _ := s.table(rows)
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return lines
}

// Definition is a term and its text.
type Definition struct{ Term, Text string }

// Definitions lists terms, each with a text that wraps beside it.
func Definitions(s Screen, items []Definition) []string {
	indent := 0
	for _, item := range items {
		indent = max(indent, columns(gutter+item.Term+gutter))
	}
	var lines []string
	for _, item := range items {
		lines = append(lines, hang(pad(gutter+item.Term, indent), indent, item.Text, max(s.width(), indent+minWidth/2))...)
	}
	return lines
}
