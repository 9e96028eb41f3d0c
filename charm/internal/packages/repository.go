package packages

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

const listsDir = "/etc/apt/sources.list.d/"

// useSource replaces the current repository with the one that the option names, and returns the
// one in force afterwards.
func (s Set) useSource(ctx context.Context, h host.Host, current source, option string) (source, error) {
	next, err := parseSource(option)
	if err != nil || next == current {
		// A pass that was killed, or an earlier release, may have left the password elsewhere.
		if !s.hasLogin(h, current) {
			writeErr := s.writeSource(h, current)
			err = errors.Join(err, writeErr)
		}
		return current, err
	}
	err = s.addSource(ctx, h, next)
	if err == nil && current.isPPA() {
		err = removePPA(ctx, h, current)
	}
	if err != nil {
		// A list that apt cannot read would break apt for the whole machine, so the former list is put back.
		restoreErr := s.writeSource(h, current)
		return current, errors.Join(fmt.Errorf("cannot use package-source: %w", err), restoreErr)
	}
	return next, nil
}

func (s Set) addSource(ctx context.Context, h host.Host, next source) error {
	err := s.writeSource(h, next)
	switch {
	case err != nil || next == "":
		return err
	case next.isPPA():
		return addPPA(ctx, h, next)
	}
	return s.list(next).Check(ctx, h)
}

// addPPA reads the PPA itself, since add-apt-repository succeeds even if the PPA is out of reach or has
// nothing for this release of Ubuntu.
func addPPA(ctx context.Context, h host.Host, ppa source) error {
	if err := run(ctx, h, "add-apt-repository", "--yes", "--no-update", string(ppa)); err != nil {
		return err
	}
	// The list is named OWNER-ubuntu-NAME-RELEASE, with any dots of the name as underscores.
	path := strings.ReplaceAll(strings.TrimPrefix(string(ppa), "ppa:"), ".", "_")
	owner, _, _ := strings.Cut(path, "/")
	own := regexp.MustCompile("^" + regexp.QuoteMeta(listsDir+owner+"-ubuntu-"+filepath.Base(path)) + `-[a-z]+\.(sources|list)$`)
	lists, _ := afero.Glob(h.FS, listsDir+"*")
	for _, list := range lists {
		if !own.MatchString(list) {
			continue
		}
		if err := apt.CheckList(ctx, h, list); err != nil {
			removeErr := removePPA(ctx, h, ppa)
			return errors.Join(err, removeErr)
		}
		return nil
	}
	// The PPA is in some list of the site's own, so all must be read.
	return run(ctx, h, "apt-get", "--quiet", "--error-on=any", "update")
}

func removePPA(ctx context.Context, h host.Host, ppa source) error {
	return run(ctx, h, "add-apt-repository", "--yes", "--no-update", "--remove", string(ppa))
}

// list returns the source as a file of apt's. A PPA gives an empty file, since add-apt-repository writes its own.
func (s Set) list(repository source) apt.Source {
	list := apt.Source{Name: "muster-" + s.Daemon}
	if !repository.isPPA() {
		list.Line, list.Key, _ = strings.Cut(string(repository), "\n")
		list.Line, _, _ = splitLogin(list.Line)
	}
	return list
}

func run(ctx context.Context, h host.Host, name string, args ...string) error {
	_, err := apt.Run(ctx, h, name, args...)
	return err
}
