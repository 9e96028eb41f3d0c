package hold

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/host"
)

// withSlurmstepd returns a machine whose only process is a slurmstepd with no task.
func withSlurmstepd(t *testing.T) *machinetest.Machine {
	m := machinetest.New(afero.NewMemMapFs(), "login")
	m.StartProcess(machinetest.Process{PID: 9, Parent: 1, Name: "slurmstepd"})
	require.NoError(t, afero.WriteFile(m.FS, "/proc/9/cmdline", []byte("slurmstepd: [4.batch]"), 0o444))
	return m
}

func TestProcessesThatCannotBeReadCountAsWork(t *testing.T) {
	for _, path := range []string{"/proc", "/proc/9/status", "/proc/9/cmdline"} {
		h := host.Host{FS: machinetest.Unreadable{Fs: withSlurmstepd(t).FS, Path: path, Err: syscall.ENOMEM}}
		assert.Equal(t, Awaited{Name: "processes that /proc fails to show", Brief: "/proc"}, MachineWork(t.Context(), h), path)
		assert.NotEmpty(t, Sessions(h), path)
		assert.True(t, HasJobs(t.Context(), h), path)
	}
}

func TestProcessThatHasExitedOrIsForbiddenIsNoWork(t *testing.T) {
	for _, path := range []string{"/proc/9/status", "/proc/9/cmdline"} {
		for _, cause := range []error{syscall.ENOENT, syscall.ESRCH, syscall.EACCES} {
			h := host.Host{FS: machinetest.Unreadable{Fs: withSlurmstepd(t).FS, Path: path, Err: cause}}
			assert.Zero(t, MachineWork(t.Context(), h), "%s: %v", path, cause)
			assert.False(t, HasJobs(t.Context(), h), "%s: %v", path, cause)
		}
	}
}

// noJobs is squeue's empty answer: a header, with the mark that --Format gives after each column.
func noJobs(squeue host.Command) host.Output {
	var header string
	for _, arg := range squeue.Args {
		if format, isFormat := strings.CutPrefix(arg, "--Format="); isFormat {
			for column := range strings.SplitSeq(format, ",") {
				_, mark, _ := strings.Cut(column, ":")
				header += "JOBID" + mark
			}
		}
	}
	return host.Output{Stdout: []byte(header + "\n")}
}

func TestSlurmIsAskedAboutANodeWhoseRecordCannotBeRead(t *testing.T) {
	const dropIn = "/etc/systemd/system/slurmd.service.d/50-muster.conf"
	disk := afero.NewMemMapFs()
	require.NoError(t, afero.WriteFile(disk, dropIn, []byte("ExecStart=\nExecStart=/usr/sbin/slurmd --systemd -N r1n01 --conf-server ctl:6817\n"), 0o644))
	state := "active"
	asked := false
	h := host.Host{FS: machinetest.Unreadable{Fs: disk, Path: daemon.ServedFile.Path, Err: syscall.EIO}}
	h.Runner = host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		if cmd.Name == "systemctl" {
			return host.Output{Stdout: []byte("LoadState=loaded\nActiveState=" + state + "\n")}, nil
		}
		asked = asked || slices.Contains(cmd.Args, "--nodelist=r1n01")
		return noJobs(cmd), nil
	})
	assert.Zero(t, MachineWork(t.Context(), h), "Slurm has no job on the node")
	assert.True(t, asked)

	h.FS = machinetest.Unreadable{Fs: h.FS, Path: dropIn, Err: syscall.EIO}
	assert.Equal(t, ForAnswer(), MachineWork(t.Context(), h), "nothing names the node")

	state = "inactive"
	assert.Zero(t, MachineWork(t.Context(), h), "slurmd is stopped")
}
