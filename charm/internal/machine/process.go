package machine

import (
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
)

// Process is a process that has not exited.
type Process struct {
	PID, Parent, Group int
	Name               string
	// Title is the command line of one of Slurm's processes, up to its first argument.
	Title string
	// PrivateKiB leaves out pages of files, which can be dropped, and shared ones, which belong to a tmpfs.
	PrivateKiB int64
}

// Processes lists the machine's processes. It returns none if /proc cannot be read.
func Processes(h host.Host) []Process {
	paths, _ := afero.Glob(h.FS, "/proc/[0-9]*/status")
	var processes []Process
	for _, path := range paths {
		status, err := h.ReadFile(path)
		if err != nil || strings.HasPrefix(ProcValue(status, "State"), "Z") {
			continue
		}
		p := Process{Name: ProcValue(status, "Name")}
		p.PID, _ = strconv.Atoi(ProcValue(status, "Pid"))
		p.Parent, _ = strconv.Atoi(ProcValue(status, "PPid"))
		// The first is the group's id in the namespace of this /proc.
		group, _, _ := strings.Cut(ProcValue(status, "NSpgid"), "\t")
		p.Group, _ = strconv.Atoi(group)
		p.PrivateKiB, _ = strconv.ParseInt(ProcValue(status, "RssAnon"), 10, 64)
		// Reading a command line can hang on a process that is stuck in the kernel, so only Slurm's are read.
		if strings.HasPrefix(p.Name, "slurm") {
			line, _ := h.ReadFile(strings.TrimSuffix(path, "status") + "cmdline")
			p.Title, _, _ = strings.Cut(string(line), "\x00")
		}
		processes = append(processes, p)
	}
	return processes
}

// ProcValue returns a value, without its unit, from a file such as /proc/meminfo.
func ProcValue(content []byte, key string) string {
	for line := range strings.Lines(string(content)) {
		if value, found := strings.CutPrefix(line, key+":"); found {
			return strings.TrimSuffix(strings.TrimSpace(value), " kB")
		}
	}
	return ""
}
