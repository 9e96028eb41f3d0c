package compat

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// These match the lists in a help text. The indent tells an entry from a wrapped description.
var (
	commandEntry = regexp.MustCompile(`(?m)^ {2,4}([a-z][a-z-]*) +[A-Z]`)
	flagEntry    = regexp.MustCompile(`(?m)^ {2,6}((?:-\w, )?--[\w-]+)`)
)

// pluginNames builds the plugin, and returns the commands and flags that its help lists.
func pluginNames(ctx context.Context, root string) (names []string, err error) {
	dir, err := os.MkdirTemp("", "muster-plugin-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	plugin := filepath.Join(dir, "juju-slurm")
	// The flags of `make pack`, so that Juju's API client comes from the build cache.
	if _, err := run(ctx, root, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", plugin, "./cmd/juju-slurm"); err != nil {
		return nil, fmt.Errorf("cannot build the plugin: %w", err)
	}
	overview, err := run(ctx, dir, plugin, "--help")
	if err != nil {
		return nil, fmt.Errorf("cannot get the plugin's help: %w", err)
	}
	for _, command := range commandEntry.FindAllStringSubmatch(overview, -1) {
		help, err := run(ctx, dir, plugin, command[1], "--help")
		if err != nil {
			return nil, fmt.Errorf("cannot get the help of %s: %w", command[1], err)
		}
		names = append(names, "command juju slurm "+command[1])
		for _, entry := range flagEntry.FindAllStringSubmatch(help, -1) {
			for flag := range strings.SplitSeq(entry[1], ", ") {
				names = append(names, "flag juju slurm "+command[1]+" "+flag)
			}
		}
	}
	return names, nil
}
