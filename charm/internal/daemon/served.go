package daemon

import (
	"context"
	"errors"
	"io/fs"
	"regexp"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/slurm"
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

func slurmdService(h host.Host) systemd.Service { return systemd.Service{Host: h, Name: "slurmd"} }

var nodeArgument = regexp.MustCompile(`(?m)^ExecStart=.* -N (\S+)`)

// ServedNode returns the node that this machine's slurmd was last started for, or "". If [ServedFile] gives no
// name, slurmd's command line does. The error is set if a read has failed and neither names the node.
func ServedNode(h host.Host) (string, error) {
	served, recordErr := ServedFile.Load(h)
	if served.Node != "" {
		return served.Node, nil
	}
	dropIn, err := h.ReadFile(slurmdService(h).DropInPath())
	if match := nodeArgument.FindSubmatch(dropIn); match != nil {
		return string(match[1]), nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", recordErr
	}
	return "", errors.Join(recordErr, err)
}

// RunsSlurmd reports whether a compute unit has set slurmd up on the machine, and systemd keeps it running.
func RunsSlurmd(ctx context.Context, h host.Host) bool {
	slurmd := slurmdService(h)
	if !slurmd.Managed() {
		return false
	}
	state, err := slurmd.State(ctx)
	return err != nil || !state.Stopped()
}

// SlurmdIsTurnedAway reports whether the machine's slurmd keeps failing to start, because slurmctld does not know its
// key or its node. No command on the machine can then ask slurmctld anything.
func SlurmdIsTurnedAway(ctx context.Context, h host.Host) bool {
	slurmd := slurmdService(h)
	state, err := slurmd.State(ctx)
	if err != nil || state.Running() || state.Stopped() {
		return false
	}
	return slurm.TurnedAway(slurmd.Journal(ctx))
}
