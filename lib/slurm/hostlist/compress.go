package hostlist

import (
	"cmp"
	"slices"
	"strings"
)

// maxSpan is the longest range that Slurm accepts between two commas.
const maxSpan = 64 * 1024

// Compress returns a short list that stands for the given names, sorted and without repeats.
// Like Slurm, it folds only the number at the end of a name. The names must not hold commas,
// brackets or white space.
func Compress(names []string) string {
	if len(names) == 1 {
		return names[0]
	}
	hosts := make([]numbered, 0, len(names))
	for _, name := range names {
		if name != "" {
			hosts = append(hosts, splitNumber(name))
		}
	}
	slices.SortFunc(hosts, compareNumbered)
	hosts = slices.Compact(hosts)

	var list []byte
	for len(hosts) > 0 {
		n := 1
		for n < len(hosts) && hosts[0].width > 0 && hosts[n].prefix == hosts[0].prefix {
			n++
		}
		if len(list) > 0 {
			list = append(list, ',')
		}
		list = appendGroup(list, hosts[:n])
		hosts = hosts[n:]
	}
	return string(list)
}

// numbered is a name split before its final number. Its width is 0 if it has none.
type numbered struct {
	prefix string
	number uint64
	width  int
}

func splitNumber(name string) numbered {
	start := len(name)
	for start > 0 && isDigit(name[start-1]) {
		start--
	}
	number, ok := parseNumber(name[start:])
	if !ok {
		return numbered{prefix: name}
	}
	return numbered{prefix: name[:start], number: number, width: len(name) - start}
}

func compareNumbered(a, b numbered) int {
	if a.prefix != b.prefix {
		return Compare(a.prefix, b.prefix)
	}
	return cmp.Or(cmp.Compare(a.width, b.width), cmp.Compare(a.number, b.number))
}

// appendGroup writes sorted names that share a prefix.
func appendGroup(list []byte, hosts []numbered) []byte {
	list = append(list, hosts[0].prefix...)
	switch {
	case hosts[0].width == 0:
		return list
	case len(hosts) == 1:
		return appendPadded(list, hosts[0].number, hosts[0].width)
	}
	for separator := byte('['); len(hosts) > 0; separator = ',' {
		first := hosts[0]
		n := 1
		for n < min(len(hosts), maxSpan) && hosts[n].number == hosts[n-1].number+1 &&
			hosts[n].width == max(first.width, digitCount(hosts[n].number)) {
			n++
		}
		list = append(list, separator)
		list = appendPadded(list, first.number, first.width)
		if n > 1 {
			list = append(list, '-')
			list = appendPadded(list, hosts[n-1].number, first.width)
		}
		hosts = hosts[n:]
	}
	return append(list, ']')
}

// Compare orders names as people do, with node2 before node10. It returns 0 only for equal names,
// and suits [slices.SortFunc].
func Compare(a, b string) int {
	i := 0
	j := 0
	for i < len(a) && j < len(b) {
		if !isDigit(a[i]) || !isDigit(b[j]) {
			if a[i] != b[j] {
				return cmp.Compare(a[i], b[j])
			}
			i++
			j++
			continue
		}
		var x, y string
		x, i = significantDigits(a, i)
		y, j = significantDigits(b, j)
		if x != y {
			return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
		}
	}
	if order := cmp.Compare(len(a)-i, len(b)-j); order != 0 {
		return order
	}
	return strings.Compare(a, b)
}

// significantDigits returns the number at s[start:] without its leading zeros, and where it ends.
func significantDigits(s string, start int) (digits string, end int) {
	for start < len(s) && s[start] == '0' {
		start++
	}
	end = start
	for end < len(s) && isDigit(s[end]) {
		end++
	}
	return s[start:end], end
}
