package machinetest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/hosttest"
)

func (m *Machine) apt(cmd host.Command, words []string) (out host.Output) {
	switch {
	case cmd.Name == "dpkg-repack":
		for _, name := range words {
			m.write(cmd.Dir+"/"+name+"_"+m.installed[name]+"_amd64.deb", "")
		}
	case cmd.Name == "dpkg-query":
		return m.query(words)
	case slices.Contains(cmd.Args, "--simulate"):
	case words[0] == "install" && m.diskIsFull():
		return host.Output{Stderr: []byte("E: You don't have enough free space in /var/cache/apt/archives/.\n"), ExitCode: 100}
	case words[0] == "install" && !slices.Contains(cmd.Args, "--download-only"):
		m.Install(words[1:]...)
	case words[0] == "madison":
		for _, name := range words[1:] {
			out.Stdout = fmt.Appendf(out.Stdout, " %s | %s-1 | file:/srv ./ Packages\n", name, m.Slurm)
		}
	case words[0] == "show" && !m.OffersSchedMD:
		out.ExitCode = 100
	case words[0] == "show":
		return printed("Package: " + words[1] + "\n")
	}
	return out
}

// diskIsFull reports that a package would not fit.
func (m *Machine) diskIsFull() bool {
	const packageSize = 1 << 20
	root, err := m.FS.Open("/")
	if err != nil {
		return false
	}
	defer root.Close()
	file, measured := root.(interface{ FreeBytes() int64 })
	return measured && file.FreeBytes() < packageSize
}

// query lists every package with its source if none is named.
func (m *Machine) query(names []string) (out host.Output) {
	if len(names) == 0 {
		for _, name := range slices.Sorted(maps.Keys(m.installed)) {
			out.Stdout = fmt.Appendf(out.Stdout, "%s installed slurm-wlm\n", name)
		}
	}
	for _, name := range names {
		if version := m.installed[name]; version != "" {
			out.Stdout = fmt.Appendf(out.Stdout, "%s installed %s-1ubuntu1\n", name, version)
		} else {
			out.ExitCode = 1
		}
	}
	return out
}

// Uninstall removes a package, and leaves its daemon running.
func (m *Machine) Uninstall(name string) { delete(m.installed, name) }

// Installed returns a package's version, or "".
func (m *Machine) Installed(name string) string { return m.installed[name] }

// Install installs or upgrades packages, at the version in [Machine.Slurm] or in the name of a file.
func (m *Machine) Install(names ...string) {
	m.Changes = append(m.Changes, "install "+strings.Join(names, " "))
	for _, name := range names {
		name, _, _ = strings.Cut(name, "=")
		version := m.Slurm
		if parts := strings.Split(path.Base(name), "_"); len(parts) == 3 {
			name = parts[0]
			version = parts[1]
		}
		m.installed[name] = version
		if name == "libpam-slurm-adopt" {
			m.write("/usr/lib/x86_64-linux-gnu/security/pam_slurm_adopt.so", "")
		}
		name = strings.TrimPrefix(strings.TrimSuffix(name, "-server"), "slurm-smd-")
		if slices.Contains(daemonNames, name) {
			// A program's size stands for its version, since two installations can come in one instant.
			m.write("/usr/sbin/"+name, strings.Repeat("x", len(m.Changes)))
			if m.daemons[name] == nil {
				m.daemons[name] = &daemon{enabled: true}
			}
		}
	}
	if !strings.Contains(m.ReadFile("/etc/passwd"), "slurm:") {
		_ = hosttest.AddUser(m.FS, "u slurm 64030")
	}
	if !m.LacksAuthSlurm {
		m.write("/usr/lib/x86_64-linux-gnu/slurm-wlm/auth_slurm.so", "")
	}
}
