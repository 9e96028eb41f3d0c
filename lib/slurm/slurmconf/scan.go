package slurmconf

import (
	"errors"
	"regexp"
	"strings"
)

// maxDepth is far more than any site nests its files, and ends a file that includes itself.
const maxDepth = 8

// maxIncludes keeps a few files that include each other many times from taking for ever.
const maxIncludes = 1000

var includeLine = regexp.MustCompile(`^(?i:include)[ \t]+"?([^\s"#]+)"?`)

// Scan is like [Parse], but goes on after a line that it cannot read, and follows Include lines. open
// returns the text of an included file, or the rest of a sentence that starts with its name.
func Scan(text string, open func(name string) (string, error)) (records []Params, faults []error) {
	s := fileScanner{open: open}
	s.scan("", text, 0)
	return s.records, s.faults
}

type fileScanner struct {
	open     func(name string) (string, error)
	records  []Params
	faults   []error
	includes int
}

func (f *fileScanner) fail(file string, err error) {
	if fault, ours := errors.AsType[*Error](err); ours {
		fault.File = file
	}
	f.faults = append(f.faults, err)
}

func (f *fileScanner) scan(file, text string, depth int) {
	text = unixLines.Replace(text)
	if err := checkText(text); err != nil {
		f.fail(file, err)
		return
	}
	s := scanner{rest: text, line: 1}
	for s.rest != "" {
		s.skipBlanks()
		if match := includeLine.FindStringSubmatch(s.word() + " " + s.secondWord()); match != nil {
			f.include(file, s.line, match[1], depth)
			s.skipLine()
			continue
		}
		record, err := s.record()
		if err != nil {
			f.fail(file, err)
			s.skipLine()
			continue
		}
		for i := range record {
			record[i].File = file
		}
		if len(record) > 0 {
			f.records = append(f.records, record)
		}
	}
}

func (f *fileScanner) include(from string, line int, name string, depth int) {
	text, err := f.open(name)
	f.includes++
	if depth == maxDepth || f.includes > maxIncludes {
		err = errors.New("is included too often; does it include itself?")
	}
	if err != nil {
		f.fail(from, &Error{Line: line, Key: "Include", Reason: clip(name) + " " + err.Error()})
		return
	}
	f.scan(name, text, depth+1)
}

func (s *scanner) secondWord() string {
	next := scanner{rest: strings.TrimLeftFunc(s.rest[len(s.word()):], isBlank)}
	return next.word()
}

// skipLine passes the rest of a line, with the lines that a backslash joins to it.
func (s *scanner) skipLine() {
	for joined := true; joined && s.rest != ""; s.line++ {
		var line string
		line, s.rest, _ = strings.Cut(s.rest, "\n")
		line, _, _ = strings.Cut(line, "#")
		joined = strings.HasSuffix(strings.TrimRightFunc(line, isBlank), `\`)
	}
}
