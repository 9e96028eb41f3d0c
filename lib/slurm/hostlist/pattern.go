package hostlist

import (
	"strconv"
	"strings"
)

// A pattern is one entry of a list. Every segment but the last has spans.
type pattern []segment

// A segment is literal text and the bracket that follows it.
type segment struct {
	text  string
	spans []span
}

// A span is a range of numbers, padded with zeros to width.
type span struct {
	low, high uint64
	width     int
}

// count returns the number of names, or MaxHosts+1 if there are more than MaxHosts.
func (p pattern) count() int {
	total := uint64(1)
	for _, s := range p[:len(p)-1] {
		var choices uint64
		for _, r := range s.spans {
			choices = min(choices+r.high-r.low+1, MaxHosts+1)
		}
		total = min(total*choices, MaxHosts+1)
	}
	return int(total)
}

func (p pattern) expand(names []string, prefix []byte) []string {
	prefix = append(prefix, p[0].text...)
	if len(p) == 1 {
		return append(names, string(prefix))
	}
	for _, r := range p[0].spans {
		for n := r.low; n <= r.high; n++ {
			names = p[1:].expand(names, appendPadded(prefix, n, r.width))
		}
	}
	return names
}

func (p pattern) matches(name string) bool {
	name, ok := strings.CutPrefix(name, p[0].text)
	if !ok || len(p) == 1 {
		return ok && name == ""
	}
	// Digits may follow the bracket, so the number can end anywhere in the run.
	for end := 1; end <= len(name) && isDigit(name[end-1]); end++ {
		if p[0].holds(name[:end]) && p[1:].matches(name[end:]) {
			return true
		}
	}
	return false
}

func (s segment) holds(digits string) bool {
	n, ok := parseNumber(digits)
	if !ok {
		return false
	}
	for _, r := range s.spans {
		if r.low <= n && n <= r.high && len(digits) == max(r.width, digitCount(n)) {
			return true
		}
	}
	return false
}

func appendPadded(b []byte, n uint64, width int) []byte {
	for range width - digitCount(n) {
		b = append(b, '0')
	}
	return strconv.AppendUint(b, n, 10)
}

func digitCount(n uint64) int {
	count := 1
	for ; n >= 10; n /= 10 {
		count++
	}
	return count
}
