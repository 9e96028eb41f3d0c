// Package slurmconf reads and writes the key=value syntax of slurm.conf, cgroup.conf, gres.conf and
// slurmdbd.conf.
//
// [Parse] takes text as people type it. [Params.Line] and [Params.Lines] write it so that Slurm reads
// back exactly the values given: no value can add a key or a line. A [Kind] knows which keys exist.
package slurmconf

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster-hpc/muster/internal/typed"
)

// MaxSize is the most bytes that [Parse] reads: 256 MiB, or over 2 KiB for each of 100,000 nodes.
const MaxSize = 256 << 20

// Error is a fault in a text or a parameter.
type Error struct {
	// Line counts from 1. It is 0, and Key is empty, where they do not apply.
	Line      int
	File, Key string
	// Reason continues a sentence that starts with Key, such as "has no value".
	Reason string
}

// Error reads like "line 3: MaxTime has no value".
func (e *Error) Error() string {
	text := strings.TrimSpace(clip(e.Key) + " " + e.Reason)
	if e.Line == 0 {
		return text
	}
	return strings.TrimSpace(fmt.Sprintf("%s line %d: %s", e.File, e.Line, text))
}

// Parse returns the records of a text: one for each line that holds parameters, with the lines that
// a backslash joins to it. Keys keep their spelling, and need not be known. Errors are of type [*Error].
//
// Beyond Slurm's own syntax it accepts a byte order mark, any line ending, single and typographic
// quotes, and # inside quotes. A value is empty only if it was written as "".
func Parse(text string) ([]Params, error) {
	if len(text) > MaxSize {
		return nil, &Error{Reason: fmt.Sprintf("the text is over the limit of %d MiB", MaxSize>>20)}
	}
	text = unixLines.Replace(text)
	if err := checkText(text); err != nil {
		return nil, err
	}
	s := scanner{rest: text, line: 1}
	var records []Params
	for s.rest != "" {
		record, err := s.record()
		if err != nil {
			return nil, err
		}
		if len(record) > 0 {
			records = append(records, record)
		}
	}
	return records, nil
}

var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func checkText(text string) error {
	for at, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return &Error{
				Line:   1 + strings.Count(text[:at], "\n"),
				Reason: fmt.Sprintf("control character %U is not allowed; save the text as plain UTF-8", r),
			}
		}
	}
	return nil
}

type scanner struct {
	rest string
	line int
}

// record reads through the end of a line.
func (s *scanner) record() (Params, error) {
	var record Params
	for s.skipBlanks(); !s.atLineEnd(); s.skipBlanks() {
		param, err := s.param()
		if err != nil {
			return nil, err
		}
		record = append(record, param)
	}
	_, s.rest, _ = strings.Cut(s.rest, "\n")
	s.line++
	return record, nil
}

func (s *scanner) param() (Param, error) {
	start := *s
	param := Param{Key: leading(s.rest, isKeyByte), Line: s.line}
	s.rest = s.rest[len(param.Key):]
	blankBefore := s.skipBlanks()
	switch {
	case strings.EqualFold(param.Key, "Include"):
		return param, param.Errorf("is not supported; give the file's content instead")
	case param.Key != "" && strings.HasPrefix(s.rest, "+="):
		return param, param.Errorf("uses +=; give the whole value with =")
	case param.Key == "" || !strings.HasPrefix(s.rest, "="):
		return param, &Error{Line: param.Line, Reason: fmt.Sprintf("%q is not key=value; quote a value that has spaces", clip(start.word()))}
	}
	s.rest = s.rest[1:]
	// In "A= B=1", B=1 is far more likely the next pair than the value of A.
	blankAfter := s.skipBlanks()
	nextPair := blankAfter && !blankBefore && param.Line == s.line && strings.Contains(s.word(), "=")
	if s.atLineEnd() || nextPair {
		return param, param.Errorf("has no value")
	}
	var reason string
	param.Value, reason = s.value()
	if reason == "" {
		reason = valueFault(param.Value)
	}
	if reason != "" {
		return param, param.Errorf("%s", reason)
	}
	return param, nil
}

func (s *scanner) value() (value, fault string) {
	first, size := utf8.DecodeRuneInString(s.rest)
	if closer := closingQuote(first); closer != 0 {
		s.rest = s.rest[size:]
		value = s.until(func(r rune) bool { return r == closer })
		var closed bool
		s.rest, closed = strings.CutPrefix(s.rest, string(closer))
		if !closed {
			return "", "has no closing quote"
		}
		blankAfter := s.skipBlanks()
		if !blankAfter && !s.atLineEnd() {
			return "", "has text after its closing quote"
		}
		return value, ""
	}
	value = s.until(func(r rune) bool { return r == '#' || isBlank(r) })
	s.skipBlanks()
	if strings.HasSuffix(value, ",") && !s.atLineEnd() {
		return "", "has a space after a comma; commas join the items of a list, and spaces part keys"
	}
	return value, ""
}

// until reads up to the end of the line or a rune that stops it, and resolves escapes.
func (s *scanner) until(stop func(rune) bool) string {
	plain := leading(s.rest, isPlain)
	s.rest = s.rest[len(plain):]
	if s.rest == "" || s.rest[0] == '\n' || s.rest[0] == ' ' && stop(' ') {
		return plain
	}
	var text strings.Builder
	text.WriteString(plain)
	for s.rest != "" && s.rest[0] != '\n' {
		if s.skipContinuation() {
			if strings.HasSuffix(text.String(), ",") {
				s.skipBlanks() // an indented list goes on
			}
			continue
		}
		r, size := utf8.DecodeRuneInString(s.rest)
		if stop(r) {
			break
		}
		if r == '\\' {
			s.rest = s.rest[1:]
			_, size = utf8.DecodeRuneInString(s.rest)
		}
		text.WriteString(s.rest[:size])
		s.rest = s.rest[size:]
	}
	return text.String()
}

// skipContinuation moves to the next line if the text is at a backslash that only blanks or a comment follow.
func (s *scanner) skipContinuation() bool {
	after, found := strings.CutPrefix(s.rest, `\`)
	if !found || strings.HasPrefix(after, "#") {
		return false
	}
	after = strings.TrimLeftFunc(after, isBlank)
	if after != "" && after[0] != '\n' && after[0] != '#' {
		return false
	}
	_, s.rest, _ = strings.Cut(after, "\n")
	s.line++
	return true
}

func (s *scanner) skipBlanks() (skipped bool) {
	before := len(s.rest)
	for {
		s.rest = strings.TrimLeftFunc(s.rest, isBlank)
		if !s.skipContinuation() {
			return len(s.rest) < before
		}
	}
}

func (s *scanner) atLineEnd() bool { return s.rest == "" || s.rest[0] == '\n' || s.rest[0] == '#' }

// word returns what comes before the next blank, without reading it.
func (s *scanner) word() string {
	if end := strings.IndexFunc(s.rest, func(r rune) bool { return r == '\n' || r == '#' || isBlank(r) }); end >= 0 {
		return s.rest[:end]
	}
	return s.rest
}

// isBlank reports white space within a line, and the invisible characters that come along with pasted text.
func isBlank(r rune) bool { return r != '\n' && typed.IsSpace(r) }

func isKeyByte(b byte) bool {
	return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' || b == '_' || b == '.' || b == '-'
}

// isPlain reports whether a byte stands for itself wherever it is. Most values have no others.
func isPlain(b byte) bool {
	return b > ' ' && b <= '~' && b != '"' && b != '\'' && b != '#' && b != '\\'
}

// leading returns the start of a text, for as long as its bytes are of one sort.
func leading(text string, belongs func(byte) bool) string {
	n := 0
	for n < len(text) && belongs(text[n]) {
		n++
	}
	return text[:n]
}

func closingQuote(opening rune) rune {
	switch opening {
	case '"', '\'':
		return opening
	case '“':
		return '”'
	case '‘':
		return '’'
	}
	return 0
}

// clip keeps a message short, whatever was typed.
func clip(text string) string {
	const most = 60
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
