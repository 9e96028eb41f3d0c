package importer

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// neighbour finds a file beside slurm.conf. Beside site.slurm.conf, it is site.NAME.
func (s *site) neighbour(name string) (file string, found bool) {
	prefix, _ := strings.CutSuffix(s.main, "slurm.conf")
	if prefix == s.main {
		prefix = ""
	}
	file = filepath.Join(s.dir, prefix+name)
	_, err := s.fs.Stat(file)
	return file, err == nil
}

// scanNeighbour returns nothing if there is no such file.
func (s *site) scanNeighbour(name string) []slurmconf.Params {
	file, found := s.neighbour(name)
	if !found {
		return nil
	}
	text, err := s.read(file)
	if err != nil {
		s.leaveOut(fmt.Errorf("%s %w", name, describeUnread(err)))
	}
	return s.scan(name, text, s.read)
}

func (s *site) takeNeighbours() {
	if keys, _ := s.keep(slurmconf.Cgroup, slices.Concat(s.scanNeighbour("cgroup.conf")...)).Lines(); keys != "" {
		s.controller["cgroup-parameters"] = keys
	}
	s.takeGres(s.scanNeighbour("gres.conf"))
	// The others count only if a key turns their plugin on.
	for _, name := range []string{"acct_gather.conf", "mpi.conf", "oci.conf", "plugstack.conf", "scrun.lua"} {
		if _, found := s.neighbour(name); found && s.files[name] == "" {
			s.takeFile(name, name, slurmconf.Param{})
		}
	}
}

func (s *site) takeGres(records []slurmconf.Params) {
	var kept []slurmconf.Params
	for _, record := range records {
		if cpus, found := record.Lookup("CPUs"); found {
			s.changed(cpus, "is now Cores, which has replaced it; check the numbers if the node has threads")
			record = record.Without("CPUs").With("Cores", cpus.Value)
		}
		keys := s.keep(slurmconf.Gres, record.Without("NodeName"))
		if nodes := record.Get("NodeName"); nodes != "" {
			keys = append(slurmconf.Params{{Key: "NodeName", Value: nodes}}, keys...)
		}
		if _, err := nodeconf.GresSettings(lines(keys), nil); err != nil {
			s.leaveOut(record[0].Errorf("starts a line that cannot be used: %v", err))
		} else if len(keys) > 0 {
			kept = append(kept, keys)
		}
	}
	if len(kept) > 0 {
		s.compute["gres-config"] = lines(s.renamed(kept, "NodeName")...)
	}
}

var password = regexp.MustCompile(`(?i)pass(word)?$`)

// takeFile adds a file that Slurm knows by its name, with its includes in place. by is the key that needs it, if any.
func (s *site) takeFile(name, from string, by slurmconf.Param) (found bool) {
	text, err := s.readNeeded(from)
	if err != nil && by.Key == "" {
		s.leaveOut(fmt.Errorf("%s %w", from, err))
		return false
	}
	if err != nil {
		s.leaveOut(by.Errorf("needs %s, which %v", from, err))
		return false
	}
	switch {
	case name == "plugstack.conf":
		text = s.plugstack(text)
	case strings.HasSuffix(name, ".conf"):
		text = lines(slices.DeleteFunc(s.scan(name, text, s.readPublic), func(record slurmconf.Params) bool {
			at := slices.IndexFunc(record, func(param slurmconf.Param) bool { return password.MatchString(param.Key) })
			if at >= 0 {
				s.leaveOut(record[at].Errorf("is a password, and every user can read site-files"))
			}
			return at >= 0
		})...)
	}
	if strings.TrimSpace(text) != "" {
		s.files[name] = sitefiles.PlainText(text)
	}
	return true
}

func (s *site) readNeeded(name string) (string, error) {
	file, found := s.neighbour(name)
	if !found {
		return s.find(name, s.readPublic)
	}
	text, err := s.readPublic(file)
	return text, describeUnread(err)
}

// plugstack puts the files that a plugstack.conf includes in place. A required plugin that is missing would fail every job.
func (s *site) plugstack(text string) string {
	var kept strings.Builder
	var included []string
	for line := range strings.Lines(sitefiles.PlainText(text)) {
		if words := strings.Fields(line); len(words) == 2 && words[0] == "include" {
			files, _ := afero.Glob(s.fs, filepath.Join(s.dir, strings.TrimPrefix(words[1], paths.ConfDir)))
			if len(files) == 0 {
				s.leaveOut(fmt.Errorf("plugstack.conf: include %s matches no file beside %s", words[1], s.main))
			}
			included = append(included, files...)
		} else {
			kept.WriteString(line)
		}
	}
	for _, file := range included {
		more, err := s.readPublic(file)
		if err != nil {
			s.leaveOut(fmt.Errorf("plugstack.conf: %s %w", filepath.Base(file), describeUnread(err)))
			continue
		}
		kept.WriteString(sitefiles.PlainText(more))
	}
	return regexp.MustCompile(`(?m)^[ \t]*required[ \t]+\S+`).ReplaceAllStringFunc(kept.String(), func(line string) string {
		plugin := strings.Fields(line)[1]
		s.notes = append(s.notes, "changed:  plugstack.conf: "+plugin+" is now optional; install it on every machine, and then make it required again")
		return "optional " + plugin
	})
}
