package scalar

import (
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// NodeList reads nodes as operators name them: hostlists and unit names, parted by commas or white
// space. It returns each name once, in lower case and in the order given. Errors start with option.
func NodeList(option, text string) ([]string, error) {
	names, err := nodeList(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", option, err)
	}
	return names, nil
}

func nodeList(text string) ([]string, error) {
	list, err := Hostlist(text)
	if err != nil {
		return nil, err
	}
	expanded, err := hostlist.Expand(list)
	if err != nil {
		return nil, err
	}
	seen := make(map[string]bool, len(expanded))
	names := expanded[:0]
	for _, name := range expanded {
		if err := CheckNodeName(name); err != nil && !unitName.MatchString(name) {
			return nil, err
		}
		if !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names, nil
}

// Hostlist turns a typed list of nodes into a hostlist, without expanding it.
func Hostlist(text string) (string, error) {
	if len(text) > MaxBytes {
		return "", fmt.Errorf("the list is over the limit of %d MiB", MaxBytes>>20)
	}
	var items []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		items = append(items, strings.FieldsFunc(line, func(r rune) bool { return r == ',' || r == '"' || r == '\'' || typed.IsSpace(r) })...)
	}
	if len(items) == 0 {
		return "", errors.New("no node is named")
	}
	for i, item := range items {
		if strings.EqualFold(item, "ALL") {
			return "", errors.New("ALL is not allowed here; name the nodes")
		}
		items[i] = strings.ToLower(item)
	}
	return strings.Join(items, ","), nil
}
