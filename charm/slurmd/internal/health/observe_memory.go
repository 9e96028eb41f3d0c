package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

func measure(h host.Host, metadata Metadata) (memoryFigures, error) {
	total, totalErr := metadata.number(realMemoryVariable)
	reserved, reservedErr := metadata.number(memSpecLimitVariable)
	meminfo, readErr := h.ReadFile("/proc/meminfo")
	if err := cmp.Or(totalErr, reservedErr, readErr); err != nil {
		return memoryFigures{}, err
	}
	kib, err := strconv.ParseInt(machine.ProcValue(meminfo, "MemAvailable"), 10, 64)
	if err != nil {
		return memoryFigures{}, errors.New("/proc/meminfo has no MemAvailable")
	}
	return figuresOf(kib>>10, total, reserved), nil
}

// measureIdle fails unless the node is idle both before and after the measurement. If it could not measure, it returns earlier.
func measureIdle(ctx context.Context, h host.Host, metadata Metadata, earlier memoryFigures) (memoryFigures, error) {
	node := metadata.get(nodeNameVariable)
	if err := local.ReadJobs(ctx, h, node).Busy(); err != nil {
		return earlier, err
	}
	figures, err := measure(h, metadata)
	if err != nil {
		return earlier, err
	}
	return figures, local.ReadJobs(ctx, h, node).Busy()
}

// memoryAdvice names the largest holder of memory and what to do about it.
func memoryAdvice(ctx context.Context, h host.Host) string {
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
			name = fmt.Sprintf("%s, pid %d", p.Name, p.PID)
			kib = p.PrivateKiB
		}
	}
	return name, kib
}

func largestTmpfs(ctx context.Context, h host.Host) (mount string, kib int64) {
	// If df fails on one mount, it still prints the others.
	args := []string{"--type=tmpfs", "--block-size=1K", "--output=used,target"}
	out, _ := h.Run(ctx, host.Command{Name: "df", Args: args, Timeout: requestTimeout})
	for line := range strings.Lines(string(out)) {
		used, target, _ := strings.Cut(strings.TrimSpace(line), " ")
		if held, _ := strconv.ParseInt(used, 10, 64); held > kib {
			mount = strings.TrimSpace(target)
			kib = held
		}
	}
	return mount, kib
}
