package local

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// ReadJobs reads what this machine shows of its jobs. It contacts no daemon.
func ReadJobs(ctx context.Context, h host.Host, node string) Jobs {
	var jobs Jobs
	jobs.IDs, jobs.Err = listJobs(ctx, h, node)
	jobs.Listed = jobs.Err == nil
	// A list that lacks a slurmstepd would show the node idle.
	if processes, err := machine.ReadProcesses(h); err == nil {
		jobs.Processes = processes
	}
	return jobs
}

// listJobs gives scontrol a minimal slurm.conf. The cluster's own file can take half a second to parse, and is
// missing while slurmd is down.
func listJobs(ctx context.Context, h host.Host, node string) ([]uint32, error) {
	config := host.File{
		Path: paths.BootDir + "/local-jobs.conf",
		Data: []byte(confpolicy.Local("SlurmdSpoolDir=" + paths.SlurmdSpoolDir)),
	}
	if _, err := h.WriteFile(config); err != nil {
		return nil, err
	}
	return slurm.NewClient(h, slurm.WithConfigFile(config.Path)).LocalJobs(ctx, node)
}
