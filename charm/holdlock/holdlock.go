// Package holdlock is the part of a hold that runs outside Juju. It keeps a leaving unit's subordinates from
// tearing down under a job if the unit's agent restarts.
package holdlock

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/lib/host"
)

// RunIfAsked comes first in a charm's main. If the program was started for this, it does not return.
func RunIfAsked() {
	if !slices.Equal(os.Args[1:], []string{hold.LockArgument}) {
		return
	}
	if err := hold.KeepLock(context.Background(), host.Local()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
