// Package engine is what the commands that change a cluster share: the preview and its confirmation, the loop
// that observes and advances, drains, and the report of how far things have come.
//
// An operation keeps its progress in the cluster, such as in the nodes' tags, so any client can continue
// what another has begun.
package engine

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/view"
)

// Session is one run of an operation.
type Session struct {
	Cluster *cluster.Cluster
	// Preview shows what is about to be done, and Progress how that goes.
	Preview  view.Screen
	Progress *view.Progress
	// Confirm returns an error unless the operator wants to go on. If it is nil, nobody is asked.
	Confirm func(ctx context.Context) error
	DryRun  bool
	// Timeout limits all that follows the confirmation. Zero is no limit.
	Timeout time.Duration
	// Program starts the commands that are suggested, and Options choose their model and cluster.
	Program string
	Options []string
}

// Begin asks the operator to confirm the preview, and starts the timeout. It reports whether to go on.
func (s Session) Begin(ctx context.Context) (bool, error) {
	if s.DryRun {
		return false, nil
	}
	if s.Confirm != nil {
		if err := s.Confirm(ctx); err != nil {
			return false, err
		}
	}
	s.Cluster.SetTimeout(s.Timeout)
	return true, nil
}

// CommandLine returns a command of this plugin, for the operator to copy.
func (s Session) CommandLine(name string, args ...string) string {
	line := []string{s.Program, name}
	for _, arg := range slices.Concat(s.Options, args) {
		line = append(line, Quote(arg))
	}
	return strings.Join(line, " ")
}

// assignmentWithTilde matches a word such as PATH=~/bin. bash expands its tilde even if the word is an argument.
var assignmentWithTilde = regexp.MustCompile(`^\w+\+?=.*~`)

// Quote makes text one word of a shell.
func Quote(text string) string {
	word := shellquote.Join(text)
	// The library leaves two things unescaped that bash reads.
	switch {
	case strings.HasPrefix(word, "#"):
		return `\` + word
	case assignmentWithTilde.MatchString(word):
		return strings.Replace(word, "=", `\=`, 1)
	}
	return word
}
