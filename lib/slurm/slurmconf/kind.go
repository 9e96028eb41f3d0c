package slurmconf

import (
	"strings"
	"sync"

	"github.com/muster-hpc/muster/internal/words"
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
	var known []string
	for entry := range strings.FieldsSeq(keys[k]) {
		name, _, _ := strings.Cut(entry, "|")
		known = append(known, name)
	}
	return words.Nearest(key, known)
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
