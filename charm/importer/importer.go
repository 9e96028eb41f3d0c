// Package importer turns the configuration of an existing Slurm cluster into a bundle of Muster's charms.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Result is a bundle, and a line for each setting that is not in it as it was.
type Result struct {
	Bundle bundle.Bundle
	Notes  []string
}

// site is one import under way.
type site struct {
	fs afero.Fs
	// dir is the folder of slurm.conf, and main that file's name.
	dir, main string
	notes     []string
	// bytesRead counts a file each time that it is read. overLimit is set once the site is too large to import.
	bytesRead int64
	overLimit error

	clusterName      string
	globals          slurmconf.Params
	partitions, sets []slurmconf.Params
	nodeLines        []slurmconf.Params
	// defaultState is that of the last NodeName=DEFAULT line.
	defaultState        string
	preemptsByQOS       bool
	nodeCount           int
	takenHostnames      map[string]bool
	hostnames           map[string]string
	files               sitefiles.Files
	controller, compute bundle.Options
}

// Import reads a slurm.conf, the files that it includes, and those beside it.
func Import(fs afero.Fs, file string) (Result, error) {
	s := &site{
		fs: fs, dir: filepath.Dir(file), main: filepath.Base(file), hostnames: map[string]string{}, takenHostnames: map[string]bool{}, files: sitefiles.Files{},
		controller: bundle.Options{}, compute: bundle.Options{"node-name": "hostname", "partition": false},
	}
	text, err := s.read(file)
	if err != nil {
		return Result{}, fmt.Errorf("cannot read %s: %w", file, err)
	}
	records := s.scan(s.main, text, s.read)
	if len(records) == 0 {
		return Result{}, fmt.Errorf("cannot import %s: %s", file, cmp.Or(strings.Join(s.notes[:min(len(s.notes), 1)], ""), "it has no settings"))
	}
	s.preemptsByQOS = slices.ContainsFunc(slices.Concat(records...), func(p slurmconf.Param) bool { return p.Is("PreemptType") && strings.EqualFold(p.Value, "preempt/qos") })
	for _, record := range records {
		s.takeRecord(record)
	}
	s.takeNeighbours()
	if s.overLimit != nil {
		return Result{}, fmt.Errorf("cannot import %s: %w", file, s.overLimit)
	}
	s.renameInFiles()
	s.checkReferences()
	built, err := s.bundle()
	return Result{Bundle: built, Notes: s.notes}, err
}

func (s *site) check(format string, args ...any) {
	if note := "check:    " + fmt.Sprintf(format, args...); !slices.Contains(s.notes, note) {
		s.notes = append(s.notes, note)
	}
}

// checkReferences names the files of Slurm's folder that the site's files use, since those do not come with them.
func (s *site) checkReferences() {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		for _, used := range confFolder.FindAllString(s.files[name], -1) {
			s.check("%s uses %s; install that on each machine where it runs", name, used)
		}
	}
}

// scan reads a file with its includes, and notes the lines that cannot be read.
func (s *site) scan(name, text string, read func(string) (string, error)) []slurmconf.Params {
	if match := regexp.MustCompile(`(?im)^\s*ClusterName\s*=\s*(\S+)`).FindStringSubmatch(text); match != nil {
		s.clusterName = strings.ToLower(match[1])
	}
	records, faults := keyrules.ScanWithin(text, func(included string) (string, error) { return s.find(included, read) })
	for _, err := range faults {
		if fault, ours := errors.AsType[*slurmconf.Error](err); ours {
			fault.File = cmp.Or(fault.File, name)
		} else {
			err = fmt.Errorf("%s: %w", name, err)
		}
		s.leaveOut(err)
	}
	for _, record := range records {
		for i := range record {
			record[i].File = cmp.Or(record[i].File, name)
		}
	}
	return records
}

func (s *site) leaveOut(why error) { s.notes = append(s.notes, "left out: "+why.Error()) }

func (s *site) changed(param slurmconf.Param, format string, args ...any) {
	s.notes = append(s.notes, "changed:  "+param.Errorf(format, args...).Error())
}

// keep returns the keys that the charm accepts, and notes the others.
func (s *site) keep(kind slurmconf.Kind, params slurmconf.Params) (kept slurmconf.Params) {
	for _, param := range params {
		if param, err := confpolicy.CheckKey(kind, param); err != nil {
			s.leaveOut(err)
		} else {
			kept = append(kept, param)
		}
	}
	return kept
}

func lines(records ...slurmconf.Params) string {
	var text strings.Builder
	for _, record := range records {
		line, _ := record.Line()
		text.WriteString(line + "\n")
	}
	return text.String()
}

func (s *site) bundle() (bundle.Bundle, error) {
	set := func(options bundle.Options, name, text string) {
		if text != "" {
			options[name] = text
		}
	}
	globals, err := s.globals.Lines()
	set(s.controller, "slurm-conf-parameters", globals+lines(s.renamed(slices.Concat(s.sets, s.partitions), "Nodes")...))
	set(s.compute, "node-config", lines(s.renamed(s.nodeLines, "NodeName")...))
	if len(s.files) > 0 {
		var encoded []byte
		if encoded, err = yaml.Marshal(s.files); len(encoded) > sitefiles.MaxBytes {
			err = fmt.Errorf("cannot import: the site's files are over the limit of %d MiB", sitefiles.MaxBytes>>20)
		}
		s.controller["site-files"] = string(encoded)
	}
	return bundle.Bundle{
		Applications: map[string]*bundle.Application{
			"slurmctld": {Charm: bundle.LocalCharm("slurmctld"), Units: 1, Options: s.controller},
			"compute":   {Charm: bundle.LocalCharm("slurmd"), Units: s.nodeCount, Options: s.compute},
		},
		Relations: [][2]string{{"compute:slurmctld", "slurmctld:slurmd"}},
	}, err
}
