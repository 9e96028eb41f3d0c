// Package identity names the node, and keeps this machine from acting as a node that is another machine.
//
// Slurm believes any slurmd that registers under a name, and ends the node's jobs that this slurmd does not
// report. Two machines can have one hostname, so a node is this machine only if Slurm has it at this machine's address.
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
)

const probeTimeout = 20 * time.Second

// Choose returns the node's name.
func Choose(h host.Host, request Request) Name {
	facts := nameFacts{Request: request}
	if request.needsHostname() {
		facts.hostname, facts.hostnameErr = machine.Hostname(h)
	}
	return decideName(facts)
}

// Claim records the name for [Confirm], if another machine could have that name. Call it before slurmd is started or reloaded.
func Claim(ctx context.Context, h host.Host, registration Registration) error {
	before, err := local.ClaimFile.Load(h)
	if err != nil {
		return err
	}
	if !registration.needsClaim(before) {
		return nil
	}
	if err := local.ClaimFile.Save(h, registration.renew(before)); err != nil {
		return err
	}
	if !registration.mayBypassGate(before) {
		return nil
	}
	slurmd := local.Slurmd(h)
	if state, _ := slurmd.State(ctx); !state.Running() {
		return nil
	}
	if _, err := local.Node(ctx, h, registration.Node); errors.Is(err, local.ErrTaken) {
		// A restart passes through Confirm, which then keeps slurmd down.
		return slurmd.Restart(ctx)
	}
	return nil
}

// Confirm runs before each start of slurmd, and returns why slurmd must not start, or nil. Slurm's clients need a
// running slurmd, so Confirm reads the node's address from the slurm.conf that a probe has fetched.
//
// Its errors go to slurmd's journal in slurmd's own words, so that slurm.TurnedAway reads both alike.
func Confirm(ctx context.Context, h host.Host) error {
	claim, err := local.ClaimFile.Load(h)
	if err != nil || claim.Node == "" {
		return err
	}
	args := []string{local.ProbeFlag, "-N", claim.Node, "--conf-server", claim.Servers}
	out, err := h.Runner.Run(ctx, host.Command{Name: "slurmd", Args: args, Timeout: probeTimeout})
	if err != nil || out.ExitCode != 0 {
		complaint := cmp.Or(strings.TrimSpace(string(out.Stderr)), "failed to fetch remote configs")
		return fmt.Errorf("slurmd cannot confirm its name: %s", complaint)
	}
	slurmConf, err := h.ReadFile(paths.CachedConf)
	if err != nil {
		return err
	}
	address := addressOf(string(slurmConf), claim.Node)
	if !slices.Contains(claim.Addresses, address) {
		return fmt.Errorf("fatal: Unable to find node record for this machine: %s is the one at %s", claim.Node, address)
	}
	return nil
}

// Forget removes the claim, so that the machine's next unit starts afresh.
func Forget(h host.Host) error {
	_, err := h.RemoveFile(local.ClaimFile.Path)
	return err
}
