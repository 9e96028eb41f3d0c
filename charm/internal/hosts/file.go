package hosts

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	blockBegins  = "# BEGIN Muster: machines on which srun may run. Changes here are lost."
	blockEnds    = "# END Muster"
	resolvedMark = "# resolved elsewhere: "
	leftMark     = " # left "
)

var entryLine = regexp.MustCompile(`^(` + resolvedMark + `)?([0-9A-Fa-f:.]+) (\S+)(?:` + leftMark + `(\S+))?$`)

// entry is one host of Muster's block.
type entry struct {
	address string
	// resolved is set if the machine knows the name without this entry, which is then only a comment.
	resolved bool
	// left is when the host stopped being published. It is zero while the host is published.
	left time.Time
}

// file is /etc/hosts.
type file struct {
	text string
	// before and after are the site's own lines, on each side of the block.
	before, after string
	entries       map[string]entry
}

func parse(text string) file {
	f := file{text: text, entries: map[string]entry{}}
	before, rest, found := strings.Cut(text, blockBegins)
	f.before = before
	if !found {
		return f
	}
	_, rest, _ = strings.Cut(rest, "\n")
	// Without its last line, the block cannot be told from what follows it.
	if !strings.Contains(rest, blockEnds) {
		f.after = rest
		return f
	}
	block, after, _ := strings.Cut(rest, blockEnds)
	_, f.after, _ = strings.Cut(after, "\n")
	for line := range strings.Lines(block) {
		if match := entryLine.FindStringSubmatch(strings.TrimSpace(line)); match != nil {
			left, _ := time.Parse(time.DateOnly, match[4])
			f.entries[match[3]] = entry{address: match[2], resolved: match[1] != "", left: left}
		}
	}
	return f
}

func (f file) render() string {
	if len(f.entries) == 0 {
		return f.before + f.after
	}
	lines := []string{blockBegins}
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		lines = append(lines, f.entries[name].line(name))
	}
	block := strings.Join(append(lines, blockEnds), "\n") + "\n"
	if f.before != "" && !strings.HasSuffix(f.before, "\n") {
		block = "\n" + block
	}
	return f.before + block + f.after
}

func (e entry) line(name string) string {
	line := e.address + " " + name
	if e.resolved {
		line = resolvedMark + line
	}
	if !e.left.IsZero() {
		line += leftMark + e.left.Format(time.DateOnly)
	}
	return line
}

// siteLists reports whether one of the site's own lines has the name.
func (f file) siteLists(name string) bool {
	for line := range strings.Lines(f.before + "\n" + f.after) {
		uncommented, _, _ := strings.Cut(line, "#")
		if slices.ContainsFunc(strings.Fields(uncommented), func(word string) bool { return strings.EqualFold(word, name) }) {
			return true
		}
	}
	return false
}
