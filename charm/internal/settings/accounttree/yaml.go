package accounttree

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/typed"
)

// The limits of the option. Ten thousand users take about a quarter of a MiB.
const (
	MaxBytes = scalar.MaxBytes
	// maxExpanded limits the text with each alias written out.
	maxExpanded = 4 * MaxBytes
	// maxDepth limits how deep accounts nest, and how many merges lead to one key.
	maxDepth = 32
	// punctuation is about what YAML puts around a scalar, so that empty ones count too.
	punctuation = 4
)

// document walks YAML without giving any scalar a type. It follows aliases and merges, up to maxExpanded.
type document struct {
	faults   Faults
	expanded int
	// stopped is set at a limit.
	stopped bool
}

// entry is a key of a map, or a name in a list, with its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
	// inBraces is set in a map such as {a: 1, b: 2}, where a comma ends a value.
	inBraces bool
}

// nothing is the value of a name in a list.
var nothing = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}

// decode returns the top of a text, which is nothing if the text is empty or no YAML.
func (d *document) decode(text string) *yaml.Node {
	if len(text) > MaxBytes {
		d.faults.add(0, "", "the text is over the limit of %d MiB", MaxBytes>>20)
		return nothing
	}
	// Text that is pasted from a web page is often indented with no-break spaces.
	text = strings.ReplaceAll(typed.Text(text), "\u00a0", " ")
	if readable := d.checkCharacters(text); !readable {
		return nothing
	}
	decoder := yaml.NewDecoder(strings.NewReader(withoutStrayTabs(text)))
	top := nothing
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF):
			return top
		case err != nil:
			d.addSyntaxFault(text, err)
			return nothing
		case isEmpty(next.Content[0]):
		case top != nothing:
			d.faults.add(next.Line, "", "a second YAML document starts here; remove the ---")
			return top
		default:
			top = next.Content[0]
		}
	}
}

// checkCharacters finds the lines that the YAML library would refuse without naming them.
func (d *document) checkCharacters(text string) (readable bool) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch {
		case !utf8.ValidString(line):
			d.faults.add(number, "", "the text is not UTF-8; save it in that encoding")
			return false
		case strings.ContainsFunc(line, isControl):
			d.faults.add(number, "", "the text has a control character")
			return false
		}
	}
	return true
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\r' && r != '\n' }

var tabsBeforeNothing = regexp.MustCompile(`(?m)^[ \t]*\t[ \t]*(#|\r|$)`)

// withoutStrayTabs takes the tabs off blank lines and comments, where the YAML library refuses them too.
func withoutStrayTabs(text string) string {
	if !strings.Contains(text, "\t") {
		return text
	}
	return tabsBeforeNothing.ReplaceAllString(text, "$1")
}

var (
	syntaxError   = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
)

func (d *document) addSyntaxFault(text string, err error) {
	lineAt := func(offset int) int { return 1 + strings.Count(text[:max(offset, 0)], "\n") }
	if at := tabIndent.FindStringIndex(text); at != nil {
		d.faults.add(lineAt(at[0]), "", "a tab indents the line; YAML takes only spaces")
		return
	}
	line := 1
	problem := err.Error()
	if match := syntaxError.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = match[2]
	}
	if match := unknownAnchor.FindStringSubmatch(problem); match != nil {
		d.faults.add(lineAt(strings.Index(text, "*"+match[1])), "*"+match[1], "names no anchor that is defined above it")
		return
	}
	if strings.Contains(problem, "cannot start any token") {
		d.faults.add(max(line, 1), "", "a name or a value starts with `, @ or %%; remove that, or put it in quotes")
		return
	}
	d.faults.add(max(line, 1), "", "the YAML cannot be read here or just below: %.200s; check the indentation, colons and brackets", problem)
}

// isEmpty reports whether a node stands for no map or list.
func isEmpty(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// isDone reports whether there is no point in reading on.
func (d *document) isDone() bool { return d.stopped || d.faults.isFull() }

// stop ends the reading with a fault. What follows is not read, so nothing more is said of it.
func (d *document) stop(line int, format string, args ...any) {
	if !d.stopped {
		d.faults.add(line, "", format, args...)
	}
	d.stopped = true
}

// follow returns what an alias stands for, and counts the node. Past the limit it returns nothing.
func (d *document) follow(node *yaml.Node) *yaml.Node {
	if d.isDone() {
		return nothing
	}
	line := node.Line
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	d.expanded += len(node.Value) + punctuation
	if d.expanded > maxExpanded {
		d.stop(line, "with its aliases written out, the text is over the limit of %d MiB", maxExpanded>>20)
		return nothing
	}
	return node
}

// entries lists a map. Its own keys come first, and then those of its merges that no earlier key hides.
// Two keys are the same if identify gives them the same text.
func (d *document) entries(node *yaml.Node, identify func(string) string, depth int) []entry {
	found := make([]entry, 0, len(node.Content)/2)
	var merges []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key := d.follow(pair[0])
		next := entry{key: typed.Trim(key.Value), line: pair[0].Line, value: d.follow(pair[1]), inBraces: node.Style&yaml.FlowStyle != 0}
		switch {
		case d.isDone():
			return nil
		case key.Kind != yaml.ScalarNode:
			d.faults.add(next.line, "", "a list or a map stands where a name should")
		case key.Tag == "!!merge":
			merges = append(merges, next)
		default:
			found = append(found, next)
		}
	}
	if len(merges) == 0 {
		return found
	}
	given := map[string]bool{}
	for _, own := range found {
		given[identify(own.key)] = true
	}
	for _, merge := range merges {
		for _, source := range d.mergedMaps(merge, depth) {
			merged := d.entries(source, identify, depth+1)
			merged = slices.DeleteFunc(merged, func(e entry) bool { return given[identify(e.key)] })
			for _, added := range merged {
				given[identify(added.key)] = true
			}
			found = append(found, merged...)
		}
	}
	return found
}

func (d *document) mergedMaps(merge entry, depth int) (sources []*yaml.Node) {
	if depth >= maxDepth {
		d.faults.add(merge.line, merge.key, "merges itself, or is over the limit of %d merges within merges", maxDepth)
		return nil
	}
	for _, source := range d.items(merge.value) {
		if source.Kind == yaml.MappingNode {
			sources = append(sources, source)
		} else if !d.isDone() {
			d.faults.add(merge.line, merge.key, "must be an alias of a map, such as *limits, or a list of them")
		}
	}
	return sources
}

// items lists a sequence. Any other node is a list of one.
func (d *document) items(node *yaml.Node) []*yaml.Node {
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	items := make([]*yaml.Node, 0, len(node.Content))
	for _, item := range node.Content {
		followed := d.follow(item)
		if d.isDone() {
			return nil
		}
		items = append(items, followed)
	}
	return items
}

// names lists named things in any form that people write them: a map, a list of names or of maps, or names
// with commas between. A list within a list is what an alias leaves there.
func (d *document) names(of entry, depth int) (found []entry) {
	for _, item := range d.items(of.value) {
		switch {
		case item.Kind == yaml.MappingNode:
			found = append(found, d.entries(item, strings.ToLower, 0)...)
		case item.Kind == yaml.SequenceNode && depth < maxDepth:
			found = append(found, d.names(entry{key: of.key, line: of.line, value: item}, depth+1)...)
		case item.Kind == yaml.SequenceNode:
			d.faults.add(of.line, of.key, "holds itself, or is over the limit of %d lists within lists", maxDepth)
		case item == of.value && isEmpty(item):
		default:
			for name := range strings.SplitSeq(item.Value, ",") {
				if trimmed := typed.Trim(name); trimmed != "" {
					found = append(found, entry{key: trimmed, line: item.Line, value: nothing})
				}
			}
		}
	}
	return found
}

// text gives a value as sacctmgr would get it: a list has commas between its items, and a map is such as cpu=4,mem=8G.
func (d *document) text(of entry) (_ string, ok bool) {
	var parts []string
	isScalar := true
	if of.value.Kind == yaml.MappingNode {
		for _, item := range d.entries(of.value, strings.ToLower, 0) {
			isScalar = isScalar && item.value.Kind == yaml.ScalarNode
			parts = append(parts, item.key+"="+typed.Trim(item.value.Value))
		}
	} else {
		for _, item := range d.items(of.value) {
			isScalar = isScalar && item.Kind == yaml.ScalarNode
			parts = append(parts, typed.Trim(item.Value))
		}
	}
	switch {
	case d.isDone():
	case !isScalar:
		d.faults.add(of.line, of.key, "must be a value or a list of values")
	case isEmpty(of.value) && of.value.Value == "":
		d.faults.add(of.line, of.key, "has no value; give one, or remove the key")
	default:
		return strings.Join(parts, ","), true
	}
	return "", false
}
