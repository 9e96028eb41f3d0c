// Package hosttest gives a simulated machine the programs behind the packages apt, snap and users.
//
//	jujutest.Options{Provision: func(m *jujutest.Machine) { hosttest.Attach(m) }}
package hosttest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/snap"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// Ubuntu is what is installed on one machine.
type Ubuntu struct {
	// Packages gives the version of each that is installed. Snaps is by name too.
	Packages map[string]string
	Snaps    map[string]*snap.Snap
	// OnInstall, if set, is called before each package or snap is installed. It can add its files and
	// services to the machine, or refuse with an error.
	OnInstall func(name string) error
	fs        afero.Fs
}

// Attach installs the fakes. Every package and snap is on offer, at version 1.0 or the one that is asked for.
func Attach(machine *jujutest.Machine) *Ubuntu {
	u := &Ubuntu{Packages: map[string]string{}, Snaps: map[string]*snap.Snap{}, fs: machine.FS()}
	for name, program := range map[string]func(words, args []string) (string, error){
		"apt-get": u.aptGet, "dpkg-query": u.dpkgQuery, "snap": u.snap, "systemd-sysusers": u.sysusers,
		"getent":     func(_, _ []string) (string, error) { return "", errors.New("not found") },
		"journalctl": func(_, _ []string) (string, error) { return "", nil },
	} {
		machine.Install(name, host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
			words := slices.DeleteFunc(slices.Clone(cmd.Args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
			out, err := program(words, cmd.Args)
			if err != nil {
				return host.Output{Stderr: []byte("E: " + err.Error() + "\n"), ExitCode: 1}, nil //nolint:nilerr // A program's own failure is an exit code.
			}
			return host.Output{Stdout: []byte(out)}, nil
		}))
	}
	return u
}

// Provision is [Attach] in the form that [jujutest.Options] and [jujutest.State] take.
func Provision(machine *jujutest.Machine) { Attach(machine) }

func (u *Ubuntu) admit(name string) error {
	if u.OnInstall == nil {
		return nil
	}
	return u.OnInstall(name)
}

func (u *Ubuntu) aptGet(words, _ []string) (string, error) {
	for _, wanted := range words[1:] {
		name, version, _ := strings.Cut(wanted, "=")
		if words[0] == "remove" {
			delete(u.Packages, name)
			continue
		}
		if err := u.admit(name); err != nil {
			return "", err
		}
		u.Packages[name] = cmp.Or(version, "1.0")
	}
	return "", nil
}

func (u *Ubuntu) dpkgQuery(names, _ []string) (out string, _ error) {
	for _, name := range names {
		if version := u.Packages[name]; version != "" {
			out += name + " installed " + version + "\n"
		}
	}
	return out, nil
}

func (u *Ubuntu) snap(words, args []string) (string, error) {
	verb := words[0]
	name := words[1]
	installed := u.Snaps[name]
	switch {
	case verb == "install":
		if err := u.admit(name); err != nil {
			return "", err
		}
		installed = &snap.Snap{Name: name, Config: map[string]string{}}
		u.Snaps[name] = installed
		fallthrough
	case verb == "refresh" && installed != nil:
		installed.Channel = strings.TrimPrefix(args[1], "--channel=")
		installed.Classic = slices.Contains(args, "--classic")
	case installed == nil:
		return "", errors.New("no matching snaps installed")
	case verb == "list":
		return "Name Version Rev Tracking Publisher Notes\n" + name + " 1.0 1 " + installed.Channel + " - -\n", nil
	case verb == "get":
		return installed.Config[words[2]] + "\n", nil
	case verb == "set":
		for _, pair := range words[2:] {
			key, value, _ := strings.Cut(pair, "=")
			installed.Config[key] = value
		}
	}
	return "", nil
}

func (u *Ubuntu) sysusers(lines, _ []string) (string, error) { return "", AddUser(u.fs, lines[0]) }

// AddUser does to a disk's /etc/passwd what systemd-sysusers does with a line such as "u www -".
func AddUser(disk afero.Fs, line string) error {
	passwd, _ := afero.ReadFile(disk, "/etc/passwd")
	fields := strings.Fields(line)
	id := fields[2]
	if id == "-" {
		id = strconv.Itoa(999 - bytes.Count(passwd, []byte("\n")))
	}
	return afero.WriteFile(disk, "/etc/passwd", fmt.Appendf(passwd, "%s:x:%s:%[2]s::/nonexistent:/usr/sbin/nologin\n", fields[1], id), 0o644)
}
