// Package hostlist reads and writes Slurm's short form for lists of host names, such as
// "login,rack[1-2]-node[01-16,20]".
package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts is the most names that a list may stand for. A longer list is refused without being
// expanded.
const MaxHosts = 1 << 20

// maxDigits keeps a number, and the size of a range, inside a uint64.
const maxDigits = 18

// ErrTooLarge is returned for a list of more than [MaxHosts] names.
var ErrTooLarge = errors.New("more than " + strconv.Itoa(MaxHosts) + " hosts")

// Expand returns the names in list, in the order written and with any repeats. Commas and white
// space separate entries; an empty list has no names.
func Expand(list string) ([]string, error) {
	if isSingleName(list) {
		return []string{list}, nil
	}
	patterns, count, err := parse(list)
	if err != nil || count == 0 {
		return nil, err
	}
	names := make([]string, 0, count)
	buffer := make([]byte, 0, 64)
	for _, p := range patterns {
		names = p.expand(names, buffer)
	}
	return names, nil
}

// Split returns the entries of list without expanding them: "a[1,3],b" has two. It returns those before a fault.
func Split(list string) (entries []string) {
	for list != "" {
		if isSeparator(list[0]) {
			list = list[1:]
			continue
		}
		_, rest, err := parsePattern(list)
		if err != nil {
			break
		}
		entries = append(entries, list[:len(list)-len(rest)])
		list = rest
	}
	return entries
}

// Count returns the number of names that [Expand] would return, without making them.
func Count(list string) (int, error) {
	if isSingleName(list) {
		return 1, nil
	}
	_, count, err := parse(list)
	return count, err
}

// Contains reports whether list holds name, without expanding it.
func Contains(list, name string) (bool, error) {
	if isSingleName(list) {
		return list == name, nil
	}
	patterns, _, err := parse(list)
	for _, p := range patterns {
		if p.matches(name) {
			return true, nil
		}
	}
	return false, err
}

func isSingleName(list string) bool {
	for i := range len(list) {
		if c := list[i]; c == '[' || c == ']' || isSeparator(c) {
			return false
		}
	}
	return list != ""
}

func isSeparator(c byte) bool {
	return c == ',' || c == ' ' || c == '\t' || c == '\n' || c == '\r'
}

// parse splits list into its entries and counts their names.
func parse(list string) (patterns []pattern, count int, err error) {
	for rest := list; rest != ""; {
		if isSeparator(rest[0]) {
			rest = rest[1:]
			continue
		}
		var p pattern
		p, rest, err = parsePattern(rest)
		if err == nil {
			count += p.count()
			if count > MaxHosts {
				err = ErrTooLarge
			}
		}
		if err != nil {
			return nil, 0, fmt.Errorf("cannot read hostlist %.80q: %w", list, err)
		}
		patterns = append(patterns, p)
	}
	return patterns, count, nil
}

// parsePattern reads the entry at the start of text.
func parsePattern(text string) (p pattern, rest string, err error) {
	for {
		end := 0
		for end < len(text) && text[end] != '[' && !isSeparator(text[end]) {
			if text[end] == ']' {
				return nil, "", errors.New(`"]" without "["`)
			}
			end++
		}
		if end == len(text) || text[end] != '[' {
			return append(p, segment{text: text[:end]}), text[end:], nil
		}
		inside, after, closed := strings.Cut(text[end+1:], "]")
		if !closed {
			return nil, "", errors.New(`"[" without "]"`)
		}
		spans, err := parseSpans(inside)
		if err != nil {
			return nil, "", err
		}
		p = append(p, segment{text: text[:end], spans: spans})
		text = after
	}
}

func parseSpans(text string) ([]span, error) {
	spans := make([]span, 0, strings.Count(text, ",")+1)
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		low, lowOK := parseNumber(first)
		high, highOK := parseNumber(last)
		switch {
		case !lowOK || !highOK:
			return nil, fmt.Errorf("%.40q is not a number or a range such as 1-4", item)
		case high < low:
			return nil, fmt.Errorf("range %s runs backwards", item)
		}
		spans = append(spans, span{low: low, high: high, width: len(first)})
	}
	return spans, nil
}

func parseNumber(digits string) (n uint64, ok bool) {
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return 0, false
		}
		n = n*10 + uint64(digits[i]-'0')
	}
	return n, digits != "" && len(digits) <= maxDigits
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
