package slurmconf

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Param is one key with its value, free of quotes and escapes.
type Param struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Line is where [Parse] found the key. File is set if that was in an included file.
	Line int    `json:"-"`
	File string `json:"-"`
}

// Is reports whether the key is one of those given, in any letter case.
func (p Param) Is(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, p.Key) })
}

// Errorf returns an [*Error] that names the parameter's line and key.
func (p Param) Errorf(format string, args ...any) error {
	return &Error{File: p.File, Line: p.Line, Key: p.Key, Reason: fmt.Sprintf(format, args...)}
}

// Params is a list of parameters in order. Its methods match keys in any letter case, and never
// change the list that they are called on.
type Params []Param

// Lookup returns the last parameter with a key, which is the one that Slurm obeys.
func (p Params) Lookup(key string) (Param, bool) {
	for i := len(p) - 1; i >= 0; i-- {
		if strings.EqualFold(p[i].Key, key) {
			return p[i], true
		}
	}
	return Param{}, false
}

// Get returns a key's value, or "" if it is absent.
func (p Params) Get(key string) string {
	param, _ := p.Lookup(key)
	return param.Value
}

// With returns the list with a key set, at its end.
func (p Params) With(key, value string) Params { return p.Merge(Params{{Key: key, Value: value}}) }

// Without returns the list less some keys.
func (p Params) Without(keys ...string) Params {
	return slices.DeleteFunc(slices.Clone(p), func(param Param) bool { return param.Is(keys...) })
}

// Merge returns the list less the keys that over has, followed by over.
func (p Params) Merge(over Params) Params {
	merged := slices.Grow(Params(nil), len(p)+len(over))
	for _, param := range p {
		if _, replaced := over.Lookup(param.Key); !replaced {
			merged = append(merged, param)
		}
	}
	return append(merged, over...)
}

// Sorted returns the list ordered by key. A repeated key keeps the order of its values.
func (p Params) Sorted() Params {
	sorted := slices.Clone(p)
	slices.SortStableFunc(sorted, func(a, b Param) int {
		return strings.Compare(strings.ToLower(a.Key), strings.ToLower(b.Key))
	})
	return sorted
}

// Line writes the list as one record, with no line ending. It fails with an [*Error] on what the
// syntax cannot carry, such as a line break; whatever [Parse] returns can be written.
func (p Params) Line() (string, error) { return p.join(" ") }

// Lines is like [Params.Line] but gives each parameter a line, as Slurm needs outside records.
func (p Params) Lines() (string, error) {
	text, err := p.join("\n")
	if text == "" {
		return "", err
	}
	return text + "\n", nil
}

var escaper = strings.NewReplacer(`\`, `\\`, `#`, `\#`)

func (p Params) join(separator string) (string, error) {
	const usualLength = 32
	var text strings.Builder
	text.Grow(len(p) * usualLength)
	for i, param := range p {
		if param.Key == "" || leading(param.Key, isKeyByte) != param.Key || param.Is("Include") {
			return "", &Error{Line: param.Line, Reason: fmt.Sprintf("%q cannot be a key", clip(param.Key))}
		}
		if fault := valueFault(param.Value); fault != "" {
			return "", param.Errorf("%s", fault)
		}
		if i > 0 {
			text.WriteString(separator)
		}
		text.WriteString(param.Key)
		text.WriteByte('=')
		text.WriteString(written(param.Value))
	}
	return text.String(), nil
}

// written returns a value with the escapes and quotes that it needs.
func written(value string) string {
	if value != "" && allPlain(value) && !strings.HasSuffix(value, ",") {
		return value
	}
	value = escaper.Replace(value)
	if needsQuotes(value) {
		return `"` + value + `"`
	}
	return value
}

func allPlain(value string) bool { return leading(value, isPlain) == value }

func needsQuotes(value string) bool {
	first, _ := utf8.DecodeRuneInString(value)
	return value == "" || closingQuote(first) != 0 || strings.ContainsFunc(value, isBlank) ||
		strings.HasSuffix(value, ",") || strings.HasSuffix(value, `\`)
}

// valueFault says why Slurm's syntax cannot carry a value, if it cannot.
func valueFault(value string) string {
	switch {
	case allPlain(value):
	case strings.Contains(value, `"`):
		return "has a double quote inside its value, which Slurm cannot escape"
	case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
		return "has a line break or control character in its value"
	case !utf8.ValidString(value):
		return "has a value that is not UTF-8"
	}
	return ""
}
