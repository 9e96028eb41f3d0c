package apt

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// Source is a repository.
type Source struct {
	// Name names its file in /etc/apt/sources.list.d.
	Name string
	// Line is such as "deb https://apt.example.org noble main", and Key is its armoured public key, if it has one.
	Line, Key string
}

func (s Source) path() string { return "/etc/apt/sources.list.d/" + s.Name + ".list" }

// Write adds the repository to apt's sources, or removes it if Line is empty. It uses no network.
func (s Source) Write(h host.Host) error {
	line := s.Line
	switch {
	case line == "":
		_, err := h.RemoveFile(s.path())
		return err
	case strings.ContainsAny(line, "\r\n") || !strings.HasPrefix(line, "deb "):
		return errors.New(`a repository is one line that starts with "deb "`)
	case s.Key != "":
		// apt wants one path for a repository's key, and several charms on a machine may name that repository.
		path := fmt.Sprintf("/etc/apt/keyrings/muster-%.8x.asc", sha256.Sum256([]byte(s.Key)))
		if _, err := h.WriteFile(host.File{Path: path, Data: []byte(s.Key)}); err != nil {
			return err
		}
		if rest, hasOptions := strings.CutPrefix(line, "deb ["); hasOptions {
			line = "deb [signed-by=" + path + " " + rest
		} else {
			line = "deb [signed-by=" + path + "]" + strings.TrimPrefix(line, "deb")
		}
	}
	_, err := h.WriteFile(host.File{Path: s.path(), Data: []byte(line + "\n")})
	return err
}

// Check has apt read the repository, which must have been written.
func (s Source) Check(ctx context.Context, h host.Host) error { return CheckList(ctx, h, s.path()) }

// CheckList has apt read one file of sources alone, and fails if any repository in that file does.
func CheckList(ctx context.Context, h host.Host, path string) error {
	return run(ctx, h, "apt-get", "--quiet", "--error-on=any", "--option=Dir::Etc::SourceList="+path,
		"--option=Dir::Etc::SourceParts=-", "--option=APT::Get::List-Cleanup=0", "update")
}
