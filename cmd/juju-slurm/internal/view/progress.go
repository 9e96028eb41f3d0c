package view

import (
	"fmt"
	"time"
)

// Progress shows a long operation: events that stay, and below them one line for the present wait.
type Progress struct {
	Screen Screen
	Now    func() time.Time

	wait  string
	drawn bool
}

// Event records something that has happened.
func (p *Progress) Event(text string) {
	p.Clear()
	stamp := p.Now().Format(time.TimeOnly)
	if !p.Screen.Terminal {
		p.Screen.Print(stamp + " " + clean(text))
		return
	}
	p.Screen.Print(hang(p.Screen.paint(faint, stamp)+" ", len(stamp)+1, text, p.Screen.width())...)
}

// Waiting says what is being waited for, and reports whether that has changed. A terminal has it
// redrawn in place; any other output gets each change.
func (p *Progress) Waiting(text string) bool {
	changed := text != p.wait
	p.wait = text
	if !p.Screen.Terminal {
		if changed {
			p.Event(text)
		}
		return changed
	}
	width, _ := p.Screen.size()
	stamp := p.Now().Format(time.TimeOnly)
	fmt.Fprint(p.Screen, "\r"+p.Screen.paint(faint, stamp)+" "+p.Screen.paint(yellow, cut(clean(text), width-len(stamp)-2))+"\x1b[K")
	p.drawn = true
	return changed
}

// Clear takes the line for the present wait off a terminal.
func (p *Progress) Clear() {
	if p.drawn {
		fmt.Fprint(p.Screen, "\r\x1b[K")
	}
	p.drawn = false
}
