package packages

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

const maxSourceBytes = 4096

var (
	ppaPattern = regexp.MustCompile(`^ppa:[a-z0-9][a-z0-9.+-]*(/[a-z0-9][a-z0-9.+-]*){1,2}$`)
	// Options, the address, and then a folder or a suite with its components.
	debPattern = regexp.MustCompile(`^deb (\[[^\[\]]+\] )?[a-z][a-z0-9+-]*:[!-~]+ ([!-~]*/|[\w.+/-]*[\w.+-]( [\w.+/-]+)+)$`)
)

// parseSource returns the one PPA or deb line in text, or "" if there is none.
// Its errors do not quote the text, since a repository's address may hold a password.
func parseSource(text string) (string, error) {
	if len(text) > maxSourceBytes {
		return "", fmt.Errorf("package-source is longer than %d bytes", maxSourceBytes)
	}
	var source string
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if source != "" {
			return "", errors.New("package-source names more than one repository")
		}
		words[0] = strings.ToLower(words[0])
		source = strings.Join(words, " ")
	}
	if source != "" && !ppaPattern.MatchString(source) && !debPattern.MatchString(source) {
		return "", errors.New(`package-source must be "ppa:OWNER/NAME" or "deb [OPTIONS] URL SUITE COMPONENT..."`)
	}
	return source, nil
}

// useSource replaces the current repository with the one that the option names, and returns the
// one in force afterwards.
func (s Set) useSource(ctx context.Context, h host.Host, current, option string) (string, error) {
	next, err := parseSource(option)
	if err != nil {
		return current, err
	}
	if next != current {
		err = s.addSource(ctx, h, next)
	}
	if err == nil && next != current && isPPA(current) {
		err = apt(ctx, h, "add-apt-repository", "--yes", "--no-update", "--remove", current)
	}
	if err != nil {
		// A list that apt cannot read would break it for the whole machine.
		return current, errors.Join(fmt.Errorf("cannot use package-source: %w", err), s.writeList(h, current))
	}
	return next, nil
}

func (s Set) addSource(ctx context.Context, h host.Host, source string) error {
	if err := s.writeList(h, source); err != nil || source == "" {
		return err
	}
	if isPPA(source) {
		return apt(ctx, h, "add-apt-repository", "--yes", source)
	}
	// Read this list alone, so that its failure is an error and that of any other is not.
	return apt(ctx, h, "apt-get", "--quiet", "--error-on=any", "--option=Dir::Etc::SourceList="+s.listPath(),
		"--option=Dir::Etc::SourceParts=-", "--option=APT::Get::List-Cleanup=0", "update")
}

func (s Set) writeList(h host.Host, source string) (err error) {
	if source == "" || isPPA(source) {
		_, err = h.RemoveFile(s.listPath())
	} else {
		_, err = h.WriteFile(host.File{Path: s.listPath(), Data: []byte(source + "\n")})
	}
	return err
}

func (s Set) listPath() string { return "/etc/apt/sources.list.d/muster-" + s.Daemon + ".list" }

func isPPA(source string) bool { return strings.HasPrefix(source, "ppa:") }
