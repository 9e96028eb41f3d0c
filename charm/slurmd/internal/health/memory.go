package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmd/internal/decide"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// Memory can be low for a moment, as just after a job, so one low sample proves nothing.
	samples     = 3
	samplePause = 5 * time.Second
)

// checkMemory fails an idle node that could not give its next job the memory that Slurm promises.
// mayHaveJobs is false before slurmd's first start, when sockets of the last boot may pose as jobs.
func checkMemory(ctx context.Context, h host.Host, in inputs, mayHaveJobs bool) (decide.Finding, decide.Memory) {
	for sample := 1; ; sample++ {
		figures, err := measure(h, in.metadata)
		if !in.settings.Memory {
			return decide.Found(decide.Passed, "idle-memory-check is off"), figures
		}
		if err == nil && mayHaveJobs {
			figures, err = measureIdle(ctx, h, in.metadata, figures)
		}
		amounts := fmt.Sprintf("%d MiB of memory available, %d MiB expected", figures.Available, figures.Expected)
		switch {
		case err != nil:
			return decide.Found(decide.Unknown, "memory not judged: %v", err), figures
		case figures.Enough():
			return decide.Found(decide.Passed, "%s", amounts), figures
		case sample == samples:
			return decide.Found(decide.Failed, "idle with %s; %s", amounts, advice(ctx, h)), figures
		}
		if err := h.Clock.Sleep(ctx, samplePause); err != nil {
			return decide.Found(decide.Unknown, "memory not judged: %v", err), figures
		}
	}
}

func measure(h host.Host, metadata Metadata) (decide.Memory, error) {
	total, totalErr := metadata.number(RealMemoryVariable)
	reserved, reservedErr := metadata.number(MemSpecLimitVariable)
	meminfo, readErr := h.ReadFile("/proc/meminfo")
	if err := cmp.Or(totalErr, reservedErr, readErr); err != nil {
		return decide.Memory{}, err
	}
	kib, err := strconv.ParseInt(machine.ProcValue(meminfo, "MemAvailable"), 10, 64)
	if err != nil {
		return decide.Memory{}, errors.New("/proc/meminfo has no MemAvailable")
	}
	return decide.MemoryOf(kib>>10, total, reserved), nil
}

// measureIdle fails unless the node is idle both before and after it measures. The figures are then the earlier ones.
func measureIdle(ctx context.Context, h host.Host, metadata Metadata, earlier decide.Memory) (decide.Memory, error) {
	idle := func() error { return LocalJobs(ctx, h, metadata.get(NodeNameVariable)).Busy() }
	if err := idle(); err != nil {
		return earlier, err
	}
	figures, err := measure(h, metadata)
	if err != nil {
		return earlier, err
	}
	return figures, idle()
}

// localConfig is all that scontrol needs to find the jobs on this machine. The cluster's own file
// can take half a second to parse, and is not there while slurmd is down.
const localConfig = "ClusterName=local\nSlurmctldHost=localhost\nAuthType=auth/slurm\nCredType=cred/slurm\nSlurmdSpoolDir=" + settings.SlurmdSpoolDir + "\n"

// LocalJobs reads what this machine shows of its jobs. It contacts no daemon.
func LocalJobs(ctx context.Context, h host.Host, node string) (m decide.Machine) {
	config := host.File{Path: stored.BootDir + "/local-jobs.conf", Data: []byte(localConfig)}
	if _, m.Err = h.WriteFile(config); m.Err == nil {
		m.Jobs, m.Err = slurm.NewClient(h, slurm.WithConfigFile(config.Path)).LocalJobs(ctx, node)
	}
	m.Processes = machine.Processes(h)
	return m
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
	for _, p := range machine.Processes(h) {
		if p.PrivateKiB > kib {
			name, kib = fmt.Sprintf("%s, pid %d", p.Name, p.PID), p.PrivateKiB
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
