package slurmcheck

import (
	"bytes"
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// pluginDirs matches the folder of Slurm's plugins in Debian's packages and in SchedMD's.
const pluginDirs = "/usr/lib/*/slurm*/"

// installed answers the policies' questions about this machine. It lives for one call of a [Reader], whose context it carries.
type installed struct {
	ctx  context.Context
	host host.Host
}

func (m installed) Exists(file string) bool { return machine.Exists(m.host, file) }

func (m installed) HasPlugin(file string) bool {
	found, _ := afero.Glob(m.host.FS, pluginDirs+file)
	return len(found) > 0
}

func (m installed) PluginDir() string {
	// Every build of Slurm has this plugin.
	found, _ := afero.Glob(m.host.FS, pluginDirs+"proctrack_linuxproc.so")
	if len(found) == 0 {
		return ""
	}
	return path.Dir(found[0])
}

func (m installed) SlurmCanWrite(file string) bool {
	if path.Dir(file) == paths.LogDir {
		return true
	}
	if !m.Exists(file) {
		file = path.Dir(file)
	}
	_, err := m.host.Run(m.ctx, host.Command{Name: "runuser", Args: []string{"--user=slurm", "--", "test", "-w", file}, Timeout: time.Minute})
	return err == nil && path.IsAbs(file)
}

func (m installed) Refusal(lines string) error {
	err := Reader{Host: m.host}.CheckRecord(m.ctx, lines)
	if complaint, refused := errors.AsType[Complaint](err); refused {
		return complaint
	}
	return nil
}

func (m installed) Knows(kind slurmconf.Kind, param slurmconf.Param) (bool, error) {
	record := slurmconf.Params{param}
	switch kind {
	case slurmconf.Global:
	case slurmconf.Node:
		record = slurmconf.Params{{Key: "NodeName", Value: "probe"}, param}
	case slurmconf.Partition:
		record = slurmconf.Params{{Key: "PartitionName", Value: "probe"}, param}
	case slurmconf.Cgroup:
		return m.programNames(param.Key, "/usr/lib/*/slurm-wlm/libslurmfull.so", "/usr/lib/*/slurm/libslurmfull.so"), nil
	case slurmconf.Slurmdbd:
		return m.programNames(param.Key, paths.DaemonDir+"/slurmdbd"), nil
	case slurmconf.Gres:
		return false, nil
	}
	line, err := record.Line()
	if err != nil {
		return false, err
	}
	err = Reader{Host: m.host}.CheckRecord(m.ctx, line)
	complaint, refused := errors.AsType[Complaint](err)
	if !refused {
		return err == nil, err
	}
	// A complaint about the value is reported when the whole candidate is checked.
	return !complaint.isUnknownKey(), nil
}

// programNames reports whether the program that parses a file holds a key as a string. No Slurm
// command checks these files offline; the daemon has the last word when it loads them.
func (m installed) programNames(key string, patterns ...string) bool {
	if keyrules.OptionFor(key) != "" || key == strings.ToLower(key) {
		return false
	}
	for _, pattern := range patterns {
		files, _ := afero.Glob(m.host.FS, pattern)
		for _, file := range files {
			if program, err := m.host.ReadFile(file); err == nil && bytes.Contains(program, []byte("\x00"+key+"\x00")) {
				return true
			}
		}
	}
	return false
}
