package health

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// A node looks idle during a Prolog or an Epilog, so one low sample proves nothing.
	samples     = 3
	samplePause = 5 * time.Second

	// The margin is the larger of these.
	leastMarginMiB = 256
	marginPercent  = 2
)

// checkMemory fails an idle node that could not give its next job the memory that Slurm promises.
// mayHaveJobs is false before slurmd's first start, when sockets of the last boot may pose as jobs.
func checkMemory(ctx context.Context, h host.Host, in inputs, mayHaveJobs bool) Finding {
	if !in.settings.Memory {
		return finding(Passed, "idle-memory-check is off")
	}
	expected, margin, err := expectedMemory(in.metadata)
	if err != nil {
		return finding(Unknown, "%v", err)
	}
	for sample := 1; ; sample++ {
		available, err := sampleIdle(ctx, h, in.metadata.get(NodeNameVariable), mayHaveJobs)
		switch {
		case err != nil:
			return finding(Unknown, "memory not judged: %v", err)
		case available >= expected-margin:
			return finding(Passed, "%d MiB of memory available, %d MiB expected, with a margin of %d MiB", available, expected, margin)
		case sample == samples:
			return finding(Failed, "idle with %d MiB of memory available, %d MiB expected; %s", available, expected, advice(ctx, h))
		}
		if err := h.Clock.Sleep(ctx, samplePause); err != nil {
			return finding(Unknown, "memory not judged: %v", err)
		}
	}
}

func expectedMemory(metadata Metadata) (expected, margin int64, err error) {
	total, err := metadata.number(RealMemoryVariable)
	if err != nil {
		return 0, 0, err
	}
	reserved, err := metadata.number(MemSpecLimitVariable)
	return total - reserved, max(leastMarginMiB, total*marginPercent/100), err
}

// sampleIdle returns MemAvailable in MiB, if the node was idle both before and after reading it.
func sampleIdle(ctx context.Context, h host.Host, node string, mayHaveJobs bool) (int64, error) {
	idle := func() error {
		if !mayHaveJobs {
			return nil
		}
		jobs, err := LocalJobs(ctx, h, node)
		if err == nil && len(jobs) > 0 {
			err = fmt.Errorf("the node is busy with job %d", jobs[0])
		}
		return err
	}
	if err := idle(); err != nil {
		return 0, err
	}
	meminfo, err := h.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseInt(strings.TrimSuffix(procValue(meminfo, "MemAvailable"), " kB"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("cannot read MemAvailable in /proc/meminfo: %w", err)
	}
	return kib >> 10, idle()
}

// localConfig is all that scontrol needs to find the jobs on this machine. The cluster's own file
// can take half a second to parse, and is not there while slurmd is down.
const localConfig = "ClusterName=local\nSlurmctldHost=localhost\nAuthType=auth/slurm\nSlurmdSpoolDir=" + settings.SlurmdSpoolDir + "\n"

// LocalJobs returns the jobs that have a step on this machine. It contacts no daemon.
func LocalJobs(ctx context.Context, h host.Host, node string) ([]uint32, error) {
	config := host.File{Path: stored.BootDir + "/local-jobs.conf", Data: []byte(localConfig)}
	if _, err := h.WriteFile(config); err != nil {
		return nil, err
	}
	return slurm.NewClient(h, slurm.WithConfigFile(config.Path)).LocalJobs(ctx, node)
}

func procValue(content []byte, key string) string {
	for line := range strings.Lines(string(content)) {
		if value, found := strings.CutPrefix(line, key+":"); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// advice names the largest holder of memory and what to do about it.
func advice(ctx context.Context, h host.Host) string {
	process, processKiB := largestProcess(h)
	mount, mountKiB := largestTmpfs(ctx, h)
	switch {
	case mountKiB > processKiB:
		return fmt.Sprintf("the largest holder is the tmpfs %.100s (%d MiB): delete its files or reboot", slurm.CleanReason(mount), mountKiB>>10)
	case processKiB > 0:
		return fmt.Sprintf("the largest holder is the process %.100s (%d MiB): end it or reboot", slurm.CleanReason(process), processKiB>>10)
	}
	return "no process or tmpfs holds it: reboot"
}

func largestProcess(h host.Host) (name string, kib int64) {
	paths, _ := afero.Glob(h.FS, "/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := h.ReadFile(path)
		// Pages of files can be dropped, and shared ones belong to a tmpfs.
		held, _ := strconv.ParseInt(strings.TrimSuffix(procValue(status, "RssAnon"), " kB"), 10, 64)
		if held > kib {
			name, kib = procValue(status, "Name")+", pid "+procValue(status, "Pid"), held
		}
	}
	return name, kib
}

func largestTmpfs(ctx context.Context, h host.Host) (mount string, kib int64) {
	// It prints the rest even if it fails on one.
	out, _ := h.Run(ctx, host.Command{Name: "df", Args: []string{"--type=tmpfs", "--block-size=1K", "--output=used,target"}, Timeout: requestTimeout})
	for line := range strings.Lines(string(out)) {
		used, target, _ := strings.Cut(strings.TrimSpace(line), " ")
		if held, _ := strconv.ParseInt(used, 10, 64); held > kib {
			mount, kib = strings.TrimSpace(target), held
		}
	}
	return mount, kib
}
