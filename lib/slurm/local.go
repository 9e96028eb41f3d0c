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

// Hardware is what slurmd finds on this machine.
type Hardware struct {
	// Hostname is the machine's short name.
	Hostname string
	// Text holds every other key as slurmd printed it, such as "CPUs=8 Boards=1 RealMemory=15990".
	// From 24.11 it includes the Gres that slurmd detects.
	Text string
	CPUs int
	// RealMemory is in MiB.
	RealMemory int64
}

// Hardware runs `slurmd -C`, which needs no configuration.
func (c *Client) Hardware(ctx context.Context) (Hardware, error) {
	var hardware Hardware
	text, err := c.local(ctx, "slurmd", "-C")
	if err == nil {
		hardware, err = parseHardware(text)
	}
	return hardware, cannot("detect hardware", err)
}

func parseHardware(text string) (Hardware, error) {
	for line := range strings.Lines(text) {
		record, ok := strings.CutPrefix(strings.TrimSpace(line), nodeStart)
		if !ok {
			continue
		}
		name, keys, _ := strings.Cut(record, " ")
		cpus, cpuErr := strconv.Atoi(valueOf(record, " CPUs="))
		memory, memoryErr := strconv.ParseInt(valueOf(record, " RealMemory="), 10, 64)
		if cpuErr == nil && memoryErr == nil {
			return Hardware{Hostname: name, Text: keys, CPUs: cpus, RealMemory: memory}, nil
		}
	}
	return Hardware{}, badOutput("no CPUs and RealMemory", text)
}

// InstalledVersion asks a program, such as slurmd or slurmctld, for its version. A daemon that is
// running may be older.
func (c *Client) InstalledVersion(ctx context.Context, program string) (Version, error) {
	var version Version
	text, err := c.local(ctx, program, "-V")
	if err == nil {
		if version, err = ParseVersion(text); err != nil {
			err = badOutput("no version", text)
		}
	}
	return version, cannot("read the version of "+program, err)
}

func (c *Client) local(ctx context.Context, name string, args ...string) (string, error) {
	out, err := c.run(ctx, localTimeout, name, args...)
	if err == nil && out.ExitCode != 0 {
		err = failure(name, out)
	}
	return string(out.Stdout), err
}
