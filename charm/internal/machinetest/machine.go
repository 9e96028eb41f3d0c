// Package machinetest simulates what the charms use of an Ubuntu machine: apt, systemd and /proc.
package machinetest

import (
	"context"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/hosttest"
)

// Machine is one simulated machine. It is not safe for concurrent use.
type Machine struct {
	FS afero.Fs
	// Slurm is the version that apt installs. LacksAuthSlurm leaves that plugin out.
	Slurm          string
	LacksAuthSlurm bool
	// OffersSchedMD is set if apt has SchedMD's packages too.
	OffersSchedMD bool
	// Hardware is what slurmd -C prints after the node's name.
	Hardware string
	// Load, if set, is called when a daemon starts or reloads. An error is the daemon's fatal line,
	// and systemd then keeps trying: see [Machine.Retry].
	Load func(daemon string) error
	// Exit, if set, is called when a running daemon stops.
	Exit func(daemon string)
	// Killed, if set, is called before Exit for a daemon that has had no time to stop.
	Killed func(daemon string)
	// Signal is called when a daemon is about to get KILL, STOP or CONT.
	Signal func(signal string)
	// Changes lists each installation and each start, reload or stop asked for, such as "reload slurmd".
	Changes []string

	installed map[string]string
	daemons   map[string]*daemon
	lastPID   int
}

// New prepares fs as the disk of a fresh virtual machine with 4 CPUs and 16000 MiB.
func New(fs afero.Fs, hostname string) *Machine {
	m := &Machine{
		FS: fs, Slurm: "24.11.5",
		Hardware:  "CPUs=4 Boards=1 SocketsPerBoard=1 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=16000",
		installed: map[string]string{}, daemons: map[string]*daemon{},
	}
	m.write("/proc/sys/kernel/hostname", hostname+"\n")
	m.write("/etc/passwd", "root:x:0:0::/root:/bin/bash\n")
	m.write("/bin/sh", "")
	m.write("/etc/pam.d/sshd", "@include common-account\n@include common-session\n")
	m.write("/etc/pam.d/common-session", "session optional pam_systemd.so\n")
	m.write("/proc/mounts", "/dev/sda1 / ext4 rw 0 0\n")
	m.SetAvailableMemory(15500)
	return m
}

// SetAvailableMemory sets MemAvailable, in MiB.
func (m *Machine) SetAvailableMemory(mib int) {
	m.write("/proc/meminfo", fmt.Sprintf("MemTotal:       16384000 kB\nMemAvailable:   %d kB\n", mib<<10))
}

// Runner returns a runner for the programs that the machine knows. Others go to next, which may be nil.
func (m *Machine) Runner(next host.Runner) host.Runner {
	return host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		if out, known := m.run(cmd); known {
			return out, nil
		}
		if next == nil {
			return host.Output{}, fmt.Errorf("cannot run %s: %w", cmd.Name, exec.ErrNotFound)
		}
		return next.Run(ctx, cmd)
	})
}

func (m *Machine) run(cmd host.Command) (out host.Output, known bool) {
	words := slices.DeleteFunc(slices.Clone(cmd.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	switch cmd.Name {
	case "apt-get", "apt-cache", "dpkg-query", "dpkg-repack":
		return m.apt(cmd, words), true
	case "systemd-sysusers":
		return out, hosttest.AddUser(m.FS, words[0]) == nil
	case "getent":
		return host.Output{ExitCode: 2}, true
	case "add-apt-repository", "install", "sync", "runuser":
		return out, true
	case "slurmd":
		return printed("NodeName=machine " + m.Hardware + "\nUpTime=0-00:12:44\n"), m.installed["slurmd"] != ""
	case "journalctl":
		if d := m.daemons[strings.TrimPrefix(cmd.Args[0], "--unit=")]; d != nil && d.fatal != nil {
			out = printed("fatal: " + d.fatal.Error() + "\n")
		}
		return out, true
	case "systemctl":
		return m.systemctl(words, cmd.Args)
	}
	return out, false
}

func (m *Machine) write(name, content string) {
	_ = m.FS.MkdirAll(path.Dir(name), 0o755)
	if err := afero.WriteFile(m.FS, name, []byte(content), 0o644); err != nil {
		panic(err)
	}
}

func printed(text string) host.Output { return host.Output{Stdout: []byte(text)} }
