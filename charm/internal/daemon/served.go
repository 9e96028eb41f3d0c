package daemon

import (
	"context"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
)

// Served is the node and the cluster that this machine's slurmd was last started for. It outlives the unit.
type Served struct {
	Node string `json:"node"`
	// Unit is set for a node that is named after the machine, since the next unit here has that name too.
	Unit string `json:"unit,omitempty"`
	// Cluster is the id of the controller's secret.
	Cluster string `json:"cluster"`
	// Server is the controller's address and port.
	Server string `json:"server,omitempty"`
}

// ServedFile keeps [Served].
var ServedFile = stored.File[Served]{Path: paths.RecordDir + "/tenancy.json", Version: 1}

// RunsSlurmd reports whether a compute unit has set slurmd up on the machine, and systemd keeps it running.
func RunsSlurmd(ctx context.Context, h host.Host) bool {
	slurmd := systemd.Service{Host: h, Name: "slurmd"}
	if !slurmd.Managed() {
		return false
	}
	state, err := slurmd.State(ctx)
	return err != nil || !state.Stopped()
}
