package clustertest

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// squeue adds the query of pending demand to the simulated squeue. Every pending job asks for whole nodes.
func (m *Machine) squeue(ctx context.Context, cmd host.Command) (host.Output, error) {
	if !slices.Contains(cmd.Args, "--states=PENDING") {
		return m.Slurm.Run(ctx, cmd)
	}
	if !m.Slurm.ReachesController() {
		return failed("slurm_load_jobs error: Unable to contact slurm controller (connect failure)")
	}
	format := strings.TrimPrefix(cmd.Args[len(cmd.Args)-1], "--Format=")
	var out bytes.Buffer
	for _, job := range m.cluster.Slurm.Jobs() {
		if job.State != slurm.Pending {
			continue
		}
		_, tasks, _ := strings.Cut(job.ID, "_")
		values := map[string]string{
			"JobArrayID": job.ID, "ArrayJobID": strconv.Itoa(int(job.Family)), "ArrayTaskID": strings.Trim(tasks, "[]"),
			"Partition": strings.Join(job.Partitions, ","), "Reason": job.Reason, "PriorityLong": strconv.Itoa(int(job.Priority)),
			"RestartCnt": strconv.Itoa(job.Restarts), "NumNodes": job.NodeCount, "NumCPUs": job.NodeCount, "MinCpus": "1",
			"ReqNodes": job.RequiredNodes, "OverSubscribe": "NO", "Exclusive": "NODE",
		}
		for field := range strings.SplitSeq(format, ",") {
			name, suffix, _ := strings.Cut(field, ":")
			out.WriteString(values[name] + suffix)
		}
		out.WriteByte('\n')
	}
	return host.Output{Stdout: out.Bytes()}, nil
}
