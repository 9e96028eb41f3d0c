package accounttree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
)

// MaxFaults is the most faults that are reported at once.
const MaxFaults = 100

// Fault is one thing that is wrong with a text.
type Fault struct { //nolint:errname // It is one of [Faults].
	// Line is 0 for a fault of the whole text.
	Line int
	// Key is the key or the name on that line. It is empty if the line cannot be read.
	Key string
	// Problem is the rest of a sentence that starts with Key.
	Problem string
}

func newFault(line int, key, format string, args ...any) Fault {
	return Fault{Line: line, Key: key, Problem: strings.Map(printable, fmt.Sprintf(format, args...))}
}

func (f Fault) Error() string {
	text := f.Problem
	if f.Key != "" {
		text = shown(f.Key) + " " + text
	}
	if f.Line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", f.Line, text)
}

// shown quotes a typed name unless it is short and plain.
func shown(name string) string {
	quoted := scalar.Quote(name)
	if name == "" || quoted != `"`+name+`"` || strings.Contains(name, " ") {
		return quoted
	}
	return name
}

// printable keeps a name in a message from controlling a terminal.
func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return '?'
	}
	return r
}

// Faults is all that is wrong with a text, in the order of its lines.
type Faults []Fault //nolint:errname // The name says that it is a list.

func (f Faults) Error() string {
	if len(f) == 1 {
		return f[0].Error()
	}
	texts := make([]string, len(f))
	for i, fault := range f {
		texts[i] = fault.Error()
	}
	count := fmt.Sprintf("%d problems", len(f))
	if len(f) == MaxFaults {
		count = fmt.Sprintf("the first %d problems", MaxFaults)
	}
	return count + ": " + strings.Join(texts, " | ")
}

func (f Faults) isFull() bool { return len(f) >= MaxFaults }

// add notes a fault. A line that aliases repeat is noted once.
func (f *Faults) add(line int, key, format string, args ...any) {
	if f.isFull() {
		return
	}
	fault := newFault(line, key, format, args...)
	if !slices.Contains(*f, fault) {
		*f = append(*f, fault)
	}
}

// err returns the faults in order, or nil if there are none.
func (f Faults) err() error {
	if len(f) == 0 {
		return nil
	}
	slices.SortStableFunc(f, func(a, b Fault) int { return cmp.Compare(a.Line, b.Line) })
	return f
}
