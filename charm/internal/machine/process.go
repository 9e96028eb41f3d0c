package machine

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"syscall"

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

// Step returns the job and the step of a slurmstepd, whose title is such as "slurmstepd: [41.batch]".
// The job is "" for any other process.
func (p Process) Step() (job, step string) {
	id, isStep := strings.CutPrefix(p.Title, "slurmstepd: [")
	if !isStep {
		return "", ""
	}
	job, step, _ = strings.Cut(strings.TrimRight(id, "] "), ".")
	return job, step
}

// RunningJobs returns the jobs that have a task among the processes. The extern step's one child only sleeps.
func RunningJobs(processes []Process) []string {
	isParent := map[int]bool{}
	for _, p := range processes {
		isParent[p.Parent] = true
	}
	var jobs []string
	for _, p := range processes {
		job, step := p.Step()
		if job != "" && !strings.HasPrefix(step, "extern") && isParent[p.PID] {
			jobs = append(jobs, job)
		}
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}

// Processes lists the processes that can be read. To show that the machine has no work, use [ReadProcesses].
func Processes(h host.Host) []Process {
	processes, _ := ReadProcesses(h)
	return processes
}

// ReadProcesses lists the machine's processes. Beside an error, the list may lack some.
func ReadProcesses(h host.Host) ([]Process, error) {
	names, failure := procEntries(h)
	var processes []Process
	for _, name := range names {
		if _, err := strconv.Atoi(name); err != nil {
			continue
		}
		dir := "/proc/" + name
		status, err := h.ReadFile(dir + "/status")
		failure = cmp.Or(failure, readFailure(err))
		if err != nil || strings.HasPrefix(ProcValue(status, "State"), "Z") {
			continue
		}
		p := parseStatus(status)
		// Reading a command line can hang on a process that is stuck in the kernel, so only Slurm's are read.
		if strings.HasPrefix(p.Name, "slurm") {
			line, err := h.ReadFile(dir + "/cmdline")
			failure = cmp.Or(failure, readFailure(err))
			p.Title, _, _ = strings.Cut(string(line), "\x00")
		}
		processes = append(processes, p)
	}
	return processes, failure
}

func procEntries(h host.Host) ([]string, error) {
	proc, err := h.FS.Open("/proc")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// readFailure returns nil for the errors that a sound /proc gives. A process can exit during the read. A security
// policy can hide another container's process from root, and a hold that waited to see it would never end.
func readFailure(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func parseStatus(status []byte) Process {
	p := Process{Name: ProcValue(status, "Name")}
	p.PID, _ = strconv.Atoi(ProcValue(status, "Pid"))
	p.Parent, _ = strconv.Atoi(ProcValue(status, "PPid"))
	// The first is the group's id in the namespace of this /proc.
	group, _, _ := strings.Cut(ProcValue(status, "NSpgid"), "\t")
	p.Group, _ = strconv.Atoi(group)
	p.PrivateKiB, _ = strconv.ParseInt(ProcValue(status, "RssAnon"), 10, 64)
	return p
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
