// Package snap installs and configures snaps. Package hosttest has its fake; it has not been run against a real snapd.
package snap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const timeout = 30 * time.Minute

// Snap is what should be installed.
type Snap struct {
	Name string
	// Channel has its track, as in latest/stable, which is the default.
	Channel string
	Classic bool
	// Config holds options for `snap set`. Any user of the machine can see them as they are set, so they are no place for a secret.
	Config map[string]string
}

// Ensure installs the snap, moves it to its channel, and sets the options that differ.
func Ensure(ctx context.Context, h host.Host, snap Snap) error {
	run := func(args ...string) (host.Output, error) {
		return h.Runner.Run(ctx, host.Command{Name: "snap", Args: args, Timeout: timeout})
	}
	change := func(args ...string) error {
		_, err := h.Run(ctx, host.Command{Name: "snap", Args: args, Timeout: timeout})
		return err
	}
	listed, err := run("list", "--unicode=never", "--", snap.Name)
	channel := cmp.Or(snap.Channel, "latest/stable")
	if err == nil && !slices.Contains(strings.Fields(string(listed.Stdout)), channel) {
		args := []string{"refresh", "--channel=" + channel}
		if listed.ExitCode != 0 {
			args[0] = "install"
		}
		if snap.Classic {
			args = append(args, "--classic")
		}
		args = append(args, "--", snap.Name)
		err = change(args...)
	}
	if err != nil {
		return fmt.Errorf("cannot install the snap %s: %w", snap.Name, err)
	}
	var changed []string
	for _, key := range slices.Sorted(maps.Keys(snap.Config)) {
		current, err := run("get", "--", snap.Name, key)
		if err != nil {
			return err
		}
		if current.ExitCode != 0 || strings.TrimSuffix(string(current.Stdout), "\n") != snap.Config[key] {
			changed = append(changed, key+"="+snap.Config[key])
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return change(append([]string{"set", "--", snap.Name}, changed...)...)
}
