package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Platform is a system that a charm runs on, such as ubuntu, 24.04 and amd64.
type Platform struct {
	OS, Release, Architecture string
}

type platformOptions struct {
	BuildFor yaml.Node `yaml:"build-for"`
}

// parsePlatforms takes charmcraft's standard, shorthand and multi-base notations. The newest
// release comes first, which makes it Juju's default.
func parsePlatforms(base string, entries map[string]platformOptions) ([]Platform, error) {
	var platforms []Platform
	for name, entry := range entries {
		targets := []string{name}
		if entry.BuildFor.Kind == yaml.ScalarNode {
			targets = []string{entry.BuildFor.Value}
		} else if !entry.BuildFor.IsZero() {
			if err := entry.BuildFor.Decode(&targets); err != nil {
				return nil, err
			}
		}
		for _, target := range targets {
			system, architecture, multiBase := strings.Cut(target, ":")
			if !multiBase {
				system = base
				architecture = target
			}
			os, release, _ := strings.Cut(system, "@")
			if os == "" || release == "" {
				return nil, fmt.Errorf("the platform %s has no base; write it as ubuntu@24.04:amd64, or set `base: ubuntu@24.04`", name)
			}
			platforms = append(platforms, Platform{OS: os, Release: release, Architecture: architecture})
		}
	}
	if len(platforms) == 0 {
		return nil, errors.New("it needs platforms, such as ubuntu@24.04:amd64")
	}
	slices.SortFunc(platforms, func(a, b Platform) int {
		return cmp.Or(cmp.Compare(a.OS, b.OS), cmp.Compare(b.Release, a.Release), cmp.Compare(a.Architecture, b.Architecture))
	})
	return slices.Compact(platforms), nil
}
