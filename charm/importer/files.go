package importer

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/afero"
)

const (
	// maxFile is the most of one file that is read, and maxRead of all together.
	maxFile = 4 << 20
	maxRead = 4 * maxFile
)

var errPrivate = errors.New("is not readable by every user, as site-files would be; install it on the machines yourself, or run chmod o+rX and import again")

// confFolder matches where packages keep Slurm's files.
var confFolder = regexp.MustCompile(`(/usr/local)?/etc/slurm(-llnl)?/[\w./+-]+`)

func checkFile(fs afero.Fs, file string, limit int64) (size int64, err error) {
	info, err := fs.Stat(file)
	if err != nil {
		return 0, cmp.Or(errors.Unwrap(err), err)
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return 0, fmt.Errorf("it must be a file of at most %d MiB", limit>>20)
	}
	return info.Size(), nil
}

func (s *site) read(file string) (string, error) {
	size, err := checkFile(s.fs, file, maxFile)
	if err != nil {
		return "", err
	}
	s.bytesRead += size
	if s.bytesRead > maxRead {
		s.overLimit = fmt.Errorf("with the files that it names, it is over the limit of %d MiB", maxRead>>20)
		return "", s.overLimit
	}
	data, err := afero.ReadFile(s.fs, file)
	if !utf8.Valid(data) {
		s.check("%s has bytes that are not UTF-8, and each is now a ?", filepath.Base(file))
	}
	return strings.ToValidUTF8(string(data), "?"), err
}

// readPublic is read for a file that goes into site-files, where every user can see it.
func (s *site) readPublic(file string) (string, error) {
	if s.isPrivate(file) {
		return "", errPrivate
	}
	return s.read(file)
}

// isPrivate reports whether the mode of a file, or of a folder above it, keeps other users out. The folder of
// slurm.conf and its parents do not count, since the operator may be importing a copy.
func (s *site) isPrivate(file string) bool {
	const (
		othersRead  = 0o004
		othersEnter = 0o001
	)
	info, err := s.fs.Stat(file)
	if err != nil {
		return false
	}
	private := info.Mode()&othersRead == 0
	for file, top := range map[string]string{file: s.dir, withoutLinks(file): withoutLinks(s.dir)} {
		for dir := filepath.Dir(file); dir != top && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			info, err := s.fs.Stat(dir)
			private = private || err == nil && info.Mode()&othersEnter == 0
		}
	}
	return private
}

// withoutLinks returns where a file really lies, since a link can lead into a closed folder.
func withoutLinks(file string) string {
	resolved, err := filepath.EvalSymlinks(file)
	if err != nil {
		return file
	}
	return resolved
}

// locate finds a file that a setting names. The operator may be importing a copy, so a path in Slurm's own folder
// is first looked for beside slurm.conf.
func (s *site) locate(name string) (string, error) {
	usable := func(file string) bool {
		_, err := checkFile(s.fs, file, maxFile)
		return err == nil
	}
	name = strings.ReplaceAll(name, "%c", s.clusterName)
	elsewhere := path.IsAbs(name) && confFolder.FindString(name) != name
	if elsewhere && usable(name) {
		return name, nil
	}
	parts := strings.Split(strings.TrimPrefix(name, "/"), "/")
	for i := range parts {
		file := filepath.Join(s.dir, filepath.Join(parts[i:]...))
		if !usable(file) {
			continue
		}
		if elsewhere {
			s.check("%s was not found, so %s, beside %s, stands in for it", name, path.Join(parts[i:]...), s.main)
		}
		return file, nil
	}
	switch {
	case path.IsAbs(name) && usable(name):
		return name, nil
	case strings.ContainsAny(name, "*?["):
		return "", errors.New("is a pattern; give each file a line of its own, and import again")
	}
	return "", errors.New("was not found; put it beside " + s.main + " and import again")
}

// find reads a file that a setting names, with read or readPublic. Its errors are the rest of a sentence that starts with the name.
func (s *site) find(name string, read func(string) (string, error)) (string, error) {
	file, err := s.locate(name)
	if err != nil {
		return "", err
	}
	text, err := read(file)
	return text, describeUnread(err)
}

func describeUnread(err error) error {
	if err == nil || errors.Is(err, errPrivate) {
		return err
	}
	return fmt.Errorf("cannot be read: %w", err)
}
