package slurmconf

import (
	"strings"
	"sync"
)

// Kind is a file, or a sort of record in one, with its own set of keys.
type Kind int

// The kinds.
const (
	// Global is the part of slurm.conf outside records.
	Global Kind = iota
	// Node is a NodeName record of slurm.conf.
	Node
	// Partition is a PartitionName record of slurm.conf.
	Partition
	// Cgroup is cgroup.conf.
	Cgroup
	// Gres is a record of gres.conf.
	Gres
	// Slurmdbd is slurmdbd.conf.
	Slurmdbd
)

// Canonical returns the manual's spelling of a key, and whether the key is known. The tables are
// those of Slurm 24.11; another release may know more keys or fewer. An unknown key is returned as it is.
func (k Kind) Canonical(key string) (canonical string, known bool) {
	table := spellings()[k]
	canonical, known = table[key]
	if known {
		return canonical, true
	}
	canonical, known = table[strings.ToLower(key)]
	if known {
		return canonical, true
	}
	return key, false
}

// Nearest returns the known key that a mistyped one most resembles, or "" if none is close.
func (k Kind) Nearest(key string) string {
	const longest = 64
	if len(key) > longest {
		return ""
	}
	key = strings.ToLower(key)
	nearest := ""
	least := len(key)/3 + 2
	for entry := range strings.FieldsSeq(keys[k]) {
		candidate, _, _ := strings.Cut(entry, "|")
		lower := strings.ToLower(candidate)
		d := distance(key, lower)
		if len(key) > 3 && strings.Contains(lower, key) {
			d = min(d, len(key)/3+1)
		}
		if d < least {
			nearest = candidate
			least = d
		}
	}
	return nearest
}

var spellings = sync.OnceValue(func() map[Kind]map[string]string {
	tables := make(map[Kind]map[string]string, len(keys))
	for kind, entries := range keys {
		tables[kind] = map[string]string{}
		for entry := range strings.FieldsSeq(entries) {
			names := strings.Split(entry, "|")
			for _, name := range names {
				tables[kind][name] = names[0]
				tables[kind][strings.ToLower(name)] = names[0]
			}
		}
	}
	return tables
})

// distance counts the insertions, deletions and substitutions that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			above := row[j+1]
			row[j+1] = min(diagonal, row[j]+1, above+1)
			diagonal = above
		}
	}
	return row[len(b)]
}
