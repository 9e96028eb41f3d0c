package local

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// RequestTimeout limits a request to slurmctld or systemd.
const RequestTimeout = 15 * time.Second

// Client returns the client through which a node asks Slurm.
func Client(h host.Host) *slurm.Client { return slurm.NewClient(h, slurm.WithTimeout(RequestTimeout)) }

// Claim is the name that this machine's slurmd runs under, and the addresses by which Slurm's node of that
// name is known to be this machine. Package identity makes it.
type Claim struct {
	Node string `json:"node"`
	// Addresses holds the last few that the unit has published, since Slurm may still have an earlier one.
	Addresses []string `json:"addresses"`
	// Servers is the value of --conf-server.
	Servers string `json:"servers"`
}

// ClaimFile keeps the [Claim]. It is missing on a machine whose node name no other machine can have.
var ClaimFile = stored.File[Claim]{Path: paths.RecordDir + "/node-name.json", Version: 1}

// ErrTaken means that Slurm has the node on another machine. It is a [slurm.ErrNoSuchNode], since this machine then has no node.
var ErrTaken = fmt.Errorf("%w", slurm.ErrNoSuchNode)

// Node reads Slurm's record of this machine's node. It returns [ErrTaken] if that node is another machine.
func Node(ctx context.Context, h host.Host, name string) (slurm.Node, error) {
	return NodeThrough(ctx, h, Client(h), name)
}

// NodeThrough is [Node] with the caller's own client.
func NodeThrough(ctx context.Context, h host.Host, client *slurm.Client, name string) (slurm.Node, error) {
	node, err := client.Node(ctx, name)
	if err != nil {
		return node, err
	}
	claim, _ := ClaimFile.Load(h)
	if claim.Node == name && !slices.Contains(claim.Addresses, node.Address) {
		return slurm.Node{}, ErrTaken
	}
	return node, nil
}

// SetServers points the [Claim] at other controllers, on a machine that has a claim.
func SetServers(h host.Host, servers string) error {
	claim, err := ClaimFile.Load(h)
	if err != nil || claim.Node == "" {
		return err
	}
	claim.Servers = servers
	return ClaimFile.Save(h, claim)
}
