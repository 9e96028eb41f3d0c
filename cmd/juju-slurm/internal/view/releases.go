package view

import (
	"cmp"
	"path"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/words"
)

// Releases shows what each unit has, and what it would get of a release. Like units share a row.
func Releases(s Screen, members []*cluster.Member, release string) []string {
	type kind struct{ application, has, gets string }
	var order []kind
	units := map[kind][]string{}
	for _, m := range members {
		k := kind{application: path.Dir(m.Name), has: cmp.Or(clean(m.Installed), "unknown"), gets: cmp.Or(clean(m.Gets(release)), "not offered")}
		switch {
		case strings.HasPrefix(m.Installed, release+"."):
			k.gets = "-"
		case m.Lost || m.Dying || m.Foreign:
			k.gets = "left out"
		}
		if units[k] == nil {
			order = append(order, k)
		}
		units[k] = append(units[k], m.Name)
	}
	rows := [][]string{{"Unit", "Has", "Gets"}}
	for _, k := range order {
		rows = append(rows, []string{words.Names(units[k]), k.has, k.gets})
	}
	return Table(s, rows)
}
