// Package importer turns the configuration of an existing Slurm cluster into a bundle of Muster's charms.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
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

	// hasAccounting is set if the bundle has slurmdbd, and hasAccounts if it has the site's accounts too.
	hasAccounting, hasAccounts bool
	// enforce is the site's AccountingStorageEnforce, if the bundle keeps that.
	enforce     string
	accounts    accounttree.Tree
	limitedTRES []string
}

// Import reads a slurm.conf, the files that it includes, and those beside it.
func Import(fs afero.Fs, file string) (Result, error) { return ImportWithAccounts(fs, file, "") }

// ImportWithAccounts is like [Import], and also reads the file that sacctmgr dump has written, unless dump is empty.
func ImportWithAccounts(fs afero.Fs, file, dump string) (Result, error) {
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
		reason := "it has no settings"
		if len(s.notes) > 0 {
			reason = s.notes[0]
		}
		return Result{}, fmt.Errorf("cannot import %s: %s", file, reason)
	}
	if err := s.planAccounting(dump, records); err != nil {
		return Result{}, err
	}
	for _, record := range records {
		s.takeRecord(record)
	}
	s.finishAccounting()
	s.takeNeighbours()
	if s.overLimit != nil {
		return Result{}, fmt.Errorf("cannot import %s: %w", file, s.overLimit)
	}
	s.renameInFiles()
	s.checkReferences()
	built, err := s.bundle()
	return Result{Bundle: built, Notes: s.notes}, err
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
