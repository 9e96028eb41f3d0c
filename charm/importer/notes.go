package importer

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// check notes, once, something that the operator should look at.
func (s *site) check(format string, args ...any) {
	if note := "check:    " + fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

// leaveOut notes a setting that is not in the bundle.
func (s *site) leaveOut(why error) { s.notes = append(s.notes, "left out: "+why.Error()) }

// changed notes a setting that is in the bundle in another form.
func (s *site) changed(param slurmconf.Param, format string, args ...any) {
	s.notes = append(s.notes, "changed:  "+param.Errorf(format, args...).Error())
}

// checkReferences names the files of Slurm's folder that the site's files use, since those do not come with them.
func (s *site) checkReferences() {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		for _, used := range confFolder.FindAllString(s.files[name], -1) {
			s.check("%s uses %s; install that on each machine where it runs", name, used)
		}
	}
}
