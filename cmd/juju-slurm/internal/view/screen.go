// Package view turns a cluster's state into text for a terminal, or into JSON or YAML.
package view

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	defaultWidth = 80
	minWidth     = 60
)

// Screen is an output and what it can show.
type Screen struct {
	io.Writer
	// Terminal is set if lines can be redrawn.
	Terminal bool
	Colour   bool
	Unicode  bool
	// Size returns the columns and rows. It is nil for anything but a terminal.
	Size func() (width, height int)
}

// ScreenOf looks at a file and the environment.
func ScreenOf(file *os.File, getenv func(string) string) Screen {
	fd := int(file.Fd())
	if !term.IsTerminal(fd) || getenv("TERM") == "dumb" {
		return Screen{Writer: file}
	}
	locale := strings.ToLower(cmp.Or(getenv("LC_ALL"), getenv("LC_CTYPE"), getenv("LANG")))
	return Screen{
		Writer: file, Terminal: true, Colour: getenv("NO_COLOR") == "",
		Unicode: strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8"),
		Size: func() (int, int) {
			width, height, _ := term.GetSize(fd) // Zero stands for unknown.
			return width, height
		},
	}
}

func (s Screen) size() (width, height int) {
	if s.Size != nil {
		width, height = s.Size()
	}
	return cmp.Or(width, defaultWidth), height
}

func (s Screen) width() int {
	width, _ := s.size()
	return max(width, minWidth)
}

type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	blue   colour = "34"
)

func (s Screen) paint(c colour, text string) string {
	if !s.Colour || c == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// Print writes lines.
func (s Screen) Print(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(s, line)
	}
}

// Say writes a sentence, which a terminal gets wrapped at its width.
func (s Screen) Say(text string) { s.Print(s.sentence(text)...) }

func (s Screen) sentence(text string) []string {
	if !s.Terminal {
		return []string{clean(text)}
	}
	return wrap(text, s.width())
}

// Error writes one line in the manner of the juju client.
func (s Screen) Error(err error) { s.Print(s.paint(red, "ERROR") + " " + clean(err.Error())) }

// Redraw replaces what a terminal shows, cut to its height. Any other output gets the lines added.
func (s Screen) Redraw(lines []string) {
	if !s.Terminal {
		s.Print(append(lines, "")...)
		return
	}
	if _, height := s.size(); height > 2 && len(lines) >= height {
		lines = append(lines[:height-2:height-2], fmt.Sprintf("(%d more lines)", len(lines)-height+2))
	}
	fmt.Fprint(s, "\x1b[H"+strings.Join(lines, "\x1b[K\n")+"\x1b[K\n\x1b[J")
}
