package slurm

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// LocalJobs returns the ids of the jobs that have a step on this machine, without contacting
// slurmctld. No ids and no error mean idle; an error means unknown.
//
// The node's name must be right, for a wrong one looks idle. So does a node whose job is in its
// Prolog or Epilog. While a configless slurmd is stopped, the client needs [WithConfigFile] and the
// slurm.conf in the conf-cache folder of SlurmdSpoolDir.
func (c *Client) LocalJobs(ctx context.Context, nodeName string) ([]uint32, error) {
	ids, err := c.listJobs(ctx, nodeName)
	slices.Sort(ids)
	return slices.Compact(ids), cannot("list this machine's jobs", err)
}

func (c *Client) listJobs(ctx context.Context, nodeName string) ([]uint32, error) {
	if err := checkName("node", nodeName); err != nil {
		return nil, err
	}
	out, err := c.run(ctx, localTimeout, "scontrol", "--json", "listjobs", nodeName)
	stderr := string(out.Stderr)
	switch {
	case err != nil:
		return nil, err
	case strings.Contains(stderr, "invalid keyword"):
		// listjobs came in 24.11.
		return c.listPIDs(ctx, nodeName)
	case spoolUnreadable(stderr):
		return nil, failure("scontrol", out)
	case out.ExitCode == 1 && strings.Contains(stderr, "No slurmstepd's found"):
		return nil, nil
	case out.ExitCode != 0:
		return nil, failure("scontrol", out)
	}
	reply, err := parseJSON(string(out.Stdout))
	if err != nil {
		return nil, err
	}
	if reply.Jobs == nil {
		return nil, badOutput("no list of jobs", string(out.Stdout))
	}
	var ids []uint32
	for _, job := range reply.Jobs {
		ids = append(ids, job.ID)
	}
	return ids, nil
}

// spoolUnreadable reports whether scontrol could not look for steps, which it then takes for none.
func spoolUnreadable(stderr string) bool {
	return strings.Contains(stderr, "Domain socket directory") || strings.Contains(stderr, "Unable to open directory")
}

func (c *Client) listPIDs(ctx context.Context, nodeName string) ([]uint32, error) {
	out, err := c.run(ctx, localTimeout, "scontrol", "listpids", "*", nodeName)
	stderr := string(out.Stderr)
	switch {
	case err != nil:
		return nil, err
	case out.ExitCode == 1 && strings.Contains(stderr, "No job steps exist on this node") && !spoolUnreadable(stderr):
		return nil, nil
	case out.ExitCode != 0:
		return nil, failure("scontrol", out)
	}
	header, rows, _ := strings.Cut(string(out.Stdout), "\n")
	if !strings.HasPrefix(header, "PID") || rows == "" {
		return nil, badOutput("no list of processes", string(out.Stdout))
	}
	var ids []uint32
	for line := range strings.Lines(rows) {
		_, afterPID, _ := strings.Cut(line, " ")
		id, err := strconv.ParseUint(firstWord(strings.TrimSpace(afterPID)), 10, 32)
		if err != nil {
			return nil, badOutput("no job id", line)
		}
		ids = append(ids, uint32(id))
	}
	return ids, nil
}
