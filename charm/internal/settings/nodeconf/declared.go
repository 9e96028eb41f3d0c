package nodeconf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Declared is a node's lines of gres-config.
type Declared []slurmconf.Params

// ReadDeclared reads lines that have been checked.
func ReadDeclared(lines []string) Declared {
	records, _ := slurmconf.Parse(strings.Join(lines, "\n"))
	return records
}

// Files lists the device files.
func (d Declared) Files() (files []string) {
	for _, record := range d {
		names, _ := hostlist.Expand(record.Get("File") + "," + record.Get("MultipleFiles"))
		files = append(files, names...)
	}
	return files
}

// Resources sums the lines up, as a node's Gres would.
func (d Declared) Resources() (resources []Resource) {
	for _, record := range d {
		files, _ := hostlist.Count(record.Get("File"))
		next := Resource{Name: record.Get("Name"), Type: record.Get("Type"), Count: cmp.Or(record.Get("Count"), strconv.Itoa(max(files, 1)))}
		at := slices.IndexFunc(resources, func(r Resource) bool { return r.Name == next.Name && r.Type == next.Type })
		switch {
		case next.Name == "":
		case at < 0:
			resources = append(resources, next)
		default:
			resources[at].Count = strconv.FormatUint(resources[at].amount()+next.amount(), 10)
		}
	}
	return resources
}

// Over returns a node's Gres, with the declared resources in place of any of the same name.
func (d Declared) Over(gres string) string {
	declared := d.Resources()
	items := slices.DeleteFunc(strings.Split(gres, ","), func(item string) bool {
		name, _, _ := strings.Cut(item, ":")
		return item == "" || total(declared, name, "") > 0
	})
	for _, r := range declared {
		items = append(items, strings.Replace(r.Name+":"+r.Type+":"+r.Count, "::", ":", 1))
	}
	return strings.Join(items, ",")
}

// CheckCores refuses a core that a node with these parameters lacks, on which slurmd would exit.
func (d Declared) CheckCores(params slurmconf.Params) error {
	_, cores, threads := topology(params)
	cores = max(cores, cores*number(params, "CPUs", 0)/threads)
	for _, record := range d {
		for _, text := range strings.FieldsFunc(record.Get("Cores"), func(r rune) bool { return !unicode.IsDigit(r) }) {
			if core, _ := strconv.ParseUint(text, 10, 64); core >= cores {
				return fmt.Errorf("Cores has %d, and this node's cores are 0 to %d", core, cores-1) //nolint:staticcheck // Cores is a key of gres.conf.
			}
		}
	}
	return nil
}

// detects reports whether a line turns AutoDetect on.
func (d Declared) detects() bool {
	return slices.ContainsFunc(d, func(record slurmconf.Params) bool {
		return record.Get("Name") == "" && record.Get("AutoDetect") != "off"
	})
}
