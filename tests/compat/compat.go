// Package compat holds the product to the names that the manuals of its releases show.
//
// A name is a line of text that starts with its kind, such as "option muster-slurmd drain-timeout".
package compat

import (
	"context"
	"errors"
	"os/exec"
	"slices"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/tests/lab"
)

// Offered returns the names that the source tree at root has. The charms are that tree's, by name.
func Offered(ctx context.Context, root string, charms map[string]juju.Charm) ([]string, error) {
	lib, err := loadLibrary(ctx, root)
	if err != nil {
		return nil, err
	}
	declared, _, charmErr := charmNames(root)
	plugin, pluginErr := pluginNames(ctx, root)
	return slices.Concat(lib.names(), declared, resultNames(charms), plugin), errors.Join(charmErr, pluginErr)
}

// Gone returns the released names that are neither offered nor named by an upgrade step of the changelog.
func Gone(released, offered []string, changelog []byte) []string {
	excused := upgradeSteps(changelog)
	return slices.DeleteFunc(slices.Clone(released), func(name string) bool {
		return slices.Contains(offered, name) || slices.Contains(excused, name)
	})
}

func run(ctx context.Context, dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return lab.Output(cmd)
}
