// Package claim keeps a machine from acting as a node that is another's.
//
// Slurm believes any slurmd that registers under a name, and ends the jobs that this slurmd does not
// report. Two machines can have one hostname, so a node is this machine's only if Slurm has it at this machine's address.
package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// CachedConfPath is the slurm.conf that slurmd last got from slurmctld.
const CachedConfPath = settings.SlurmdSpoolDir + "/conf-cache/slurm.conf"

// Claim is the name that this machine's slurmd is to run under.
type Claim struct {
	Node string `json:"node"`
	// Addresses holds the latest that the unit has published, since Slurm may still have an earlier one.
	Addresses []string `json:"addresses"`
	// Servers is the value of --conf-server.
	Servers string `json:"servers"`
}

// File is missing on a machine whose name no other can have.
var File = stored.File[Claim]{Path: stored.Dir + "/node-name.json", Version: 1}

// ErrTaken means that Slurm has the node on another machine. To this one, that is as good as having none.
var ErrTaken = fmt.Errorf("%w", slurm.ErrNoSuchNode)

// Renewed returns the claim with what the unit publishes now.
func (c Claim) Renewed(node, address, servers string) Claim {
	const remembered = 4
	if c.Node != node {
		c.Addresses = nil
	}
	if !slices.Contains(c.Addresses, address) {
		c.Addresses = append([]string{address}, c.Addresses[:min(len(c.Addresses), remembered-1)]...)
	}
	return Claim{Node: node, Addresses: c.Addresses, Servers: servers}
}

// SetServers changes where [Confirm] asks, on a machine that has a claim.
func SetServers(h host.Host, servers string) error {
	claim, err := File.Load(h)
	if err != nil || claim.Node == "" {
		return err
	}
	claim.Servers = servers
	return File.Save(h, claim)
}

// Node reads Slurm's record of a node, provided that it is this machine's.
func Node(ctx context.Context, h host.Host, client *slurm.Client, name string) (slurm.Node, error) {
	node, err := client.Node(ctx, name)
	if claim, _ := File.Load(h); err == nil && claim.Node == name && !slices.Contains(claim.Addresses, node.Address) {
		return slurm.Node{}, ErrTaken
	}
	return node, err
}

// ProbeFlag is the first argument of the slurmd that [Confirm] runs, which must be killed whenever the service
// stops. It tries for as long as slurmctld is out of reach, and a stop spares every process but the gate. Once
// through, it would replace the socket of the slurmd that runs by then, and exit.
const ProbeFlag = "-G"

// Confirm returns why slurmd must not start, if it must not. Slurm's clients need a running slurmd,
// so it has slurmd fetch the configuration and exit before it registers.
func Confirm(ctx context.Context, h host.Host) error {
	claim, err := File.Load(h)
	if err != nil || claim.Node == "" {
		return err
	}
	out, err := h.Runner.Run(ctx, host.Command{Name: "slurmd", Args: []string{ProbeFlag, "-N", claim.Node, "--conf-server", claim.Servers}, Timeout: 20 * time.Second})
	if err != nil || out.ExitCode != 0 {
		// The hold reads these words in the journal.
		return fmt.Errorf("slurmd cannot confirm its name: %s", cmp.Or(strings.TrimSpace(string(out.Stderr)), "failed to fetch remote configs"))
	}
	text, err := h.ReadFile(CachedConfPath)
	if err != nil {
		return err
	}
	if address := addressOf(string(text), claim.Node); !slices.Contains(claim.Addresses, address) {
		return fmt.Errorf("fatal: Unable to find node record for this machine: %s is the one at %s", claim.Node, address)
	}
	return nil
}

func addressOf(slurmConf, node string) string {
	records, _ := slurmconf.Parse(slurmConf)
	for _, record := range records {
		names, _ := hostlist.Expand(record.Get("NodeName"))
		addresses := strings.Split(record.Get("NodeAddr"), ",")
		if at := slices.Index(names, node); at >= 0 && at < len(addresses) {
			return addresses[at]
		}
	}
	return "no address"
}
