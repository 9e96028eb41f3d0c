// Package apt installs packages on Debian and Ubuntu. It waits for apt's lock, recovers from an interrupted
// installation, and keeps a package from starting a service that has no settings yet.
//
// Give it [github.com/muster-hpc/muster/lib/juju.Unit.HostWithProxy]. Package hosttest has its fake.
package apt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

const (
	// Timeout is how long one run of apt may take.
	Timeout      = 30 * time.Minute
	lockAttempts = 12
	lockPause    = 5 * time.Second

	policyPath      = "/usr/sbin/policy-rc.d"
	savedPolicyPath = policyPath + ".before-muster"
	denyPolicy      = "#!/bin/sh\n# Muster keeps services from starting while it installs packages.\nexit 101\n"
)

// ErrBusy means that another program holds apt's lock. It clears by itself: wait, and try again.
var ErrBusy = errors.New("another program holds apt's lock")

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]*[a-z0-9+](=[\w.+:~-]+)?$`)

// Ensure installs those of the packages that are missing. Each is a name, or NAME=VERSION. With nothing to install, it runs one query.
func Ensure(ctx context.Context, h host.Host, packages ...string) error {
	return ensure(ctx, h, nil, packages)
}

// EnsureReplacing is [Ensure] for packages that conflict with others, which apt would remove without asking. It installs
// nothing unless mayRemove allows each of those.
func EnsureReplacing(ctx context.Context, h host.Host, mayRemove func(name string) bool, packages ...string) error {
	return ensure(ctx, h, mayRemove, packages)
}

func ensure(ctx context.Context, h host.Host, mayRemove func(string) bool, packages []string) error {
	var names []string
	for _, wanted := range packages {
		if !packageName.MatchString(wanted) {
			return fmt.Errorf("cannot install %.80q: it is not the name of a package", wanted)
		}
		name, _, _ := strings.Cut(wanted, "=")
		names = append(names, name)
	}
	installed, err := Versions(ctx, h, names...)
	missing := slices.DeleteFunc(slices.Clone(packages), func(wanted string) bool {
		name, version, _ := strings.Cut(wanted, "=")
		return installed[name] != "" && (version == "" || version == installed[name])
	})
	if err != nil || len(missing) == 0 {
		return errors.Join(err, AllowServices(h))
	}
	if err := Update(ctx, h); err != nil {
		return fmt.Errorf("cannot install %s: %w", strings.Join(missing, ", "), err)
	}
	if mayRemove != nil {
		if err := checkRemovals(ctx, h, mayRemove, missing); err != nil {
			return fmt.Errorf("cannot install %s: %w", strings.Join(missing, ", "), err)
		}
	}
	return Install(ctx, h, missing...)
}

var removal = regexp.MustCompile(`(?m)^(?:Remv|Purg) (\S+)`)

func checkRemovals(ctx context.Context, h host.Host, mayRemove func(string) bool, packages []string) error {
	plan, err := runRepairing(ctx, h, append([]string{"--simulate", "--no-install-recommends", "install"}, packages...))
	var refused []string
	for _, match := range removal.FindAllStringSubmatch(plan, -1) {
		if !mayRemove(match[1]) {
			refused = append(refused, match[1])
		}
	}
	if len(refused) > 0 {
		return fmt.Errorf("apt would remove %s", strings.Join(refused, ", "))
	}
	return err
}

// runRepairing runs apt-get, and once more after finishing an installation that was killed.
func runRepairing(ctx context.Context, h host.Host, args []string) (string, error) {
	out, err := Run(ctx, h, "apt-get", args...)
	if !errors.As(err, new(interruptedError)) {
		return out, err
	}
	// This fails for a package whose dependency is not unpacked yet, and apt can go on all the same.
	_ = run(ctx, h, "dpkg", "--force-confold", "--configure", "--pending")
	return Run(ctx, h, "apt-get", args...)
}

// Versions gives the version of each of the packages that is installed.
func Versions(ctx context.Context, h host.Host, names ...string) (map[string]string, error) {
	// dpkg-query exits with 1 if it does not know a package, and still lists the others.
	args := append([]string{"--show", `--showformat=${Package} ${db:Status-Status} ${Version}\n`, "--"}, names...)
	out, err := h.Runner.Run(ctx, host.Command{Name: "dpkg-query", Args: args})
	if err != nil {
		return nil, fmt.Errorf("cannot list the installed packages: %w", err)
	}
	installed := map[string]string{}
	for line := range strings.Lines(string(out.Stdout)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "installed" {
			installed[fields[0]] = fields[2]
		}
	}
	return installed, nil
}

// Remove removes those of the packages that are installed.
func Remove(ctx context.Context, h host.Host, names ...string) error {
	installed, err := Versions(ctx, h, names...)
	if err != nil || len(installed) == 0 || len(names) == 0 {
		return err
	}
	return run(ctx, h, "apt-get", append([]string{"--quiet", "--yes", "remove"}, slices.Sorted(maps.Keys(installed))...)...)
}

// Update fetches the lists of packages. It fails only with [ErrBusy]. A repository that is out of reach is
// no error, since the others may have the packages.
func Update(ctx context.Context, h host.Host) error {
	if err := run(ctx, h, "apt-get", "--quiet", "update"); errors.Is(err, ErrBusy) {
		return err
	}
	return nil
}

// Install is apt-get install with any arguments, for what [Ensure] does not cover. It starts no service.
func Install(ctx context.Context, h host.Host, names ...string) (err error) {
	if err := denyServices(h); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, AllowServices(h)) }()

	install := append([]string{"--quiet", "--yes", "--no-install-recommends", "--option=Dpkg::Options::=--force-confold", "install"}, names...)
	if _, err := runRepairing(ctx, h, install); err != nil {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.HasPrefix(name, "-") })
		return fmt.Errorf("cannot install %s: %w", strings.Join(names, ", "), err)
	}
	return nil
}

func run(ctx context.Context, h host.Host, name string, args ...string) error {
	_, err := Run(ctx, h, name, args...)
	return err
}

// Run runs a program that needs one of apt's locks, waits up to a minute for the lock, and returns its output.
func Run(ctx context.Context, h host.Host, name string, args ...string) (string, error) {
	command := host.Command{
		Name: name, Args: args, Timeout: Timeout,
		// Juju passes the model's proxy settings in the environment.
		InheritEnv: true,
		Env:        []string{"DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8", "NEEDRESTART_SUSPEND=1"},
	}
	var out []byte
	ran, err := host.Poll{Interval: lockPause, Attempts: lockAttempts}.Until(ctx, h.Clock, func() (bool, error) {
		var err error
		out, err = h.Run(ctx, command)
		err = interpret(err)
		if errors.Is(err, ErrBusy) {
			return false, nil
		}
		return true, err
	})
	if err == nil && !ran {
		return "", ErrBusy
	}
	return string(out), err
}

// interruptedError is apt's refusal to go on after an installation that was killed.
type interruptedError struct{ error }

func (e interruptedError) Unwrap() error { return e.error }

// interpret is the only place that reads apt's words. They are in English, since [Run] sets the locale.
func interpret(err error) error {
	exit, ran := errors.AsType[*host.ExitError](err)
	if !ran {
		return err
	}
	says := func(phrase string) bool { return bytes.Contains(exit.Stderr, []byte(phrase)) }
	switch {
	case says("Could not get lock"), says("locked by another process"):
		return ErrBusy
	case says("dpkg was interrupted"):
		return interruptedError{firstComplaint(exit)}
	}
	return firstComplaint(exit)
}

// firstComplaint keeps apt's first error line, which has the cause; its last only sums up.
func firstComplaint(exit *host.ExitError) error {
	for line := range bytes.Lines(exit.Stderr) {
		if complaint, found := bytes.CutPrefix(line, []byte("E: ")); found {
			return &host.ExitError{Name: exit.Name, Output: host.Output{Stderr: complaint, ExitCode: exit.ExitCode}}
		}
	}
	return exit
}

func denyServices(h host.Host) error {
	if exists(h, policyPath) && !denying(h) {
		if err := h.FS.Rename(policyPath, savedPolicyPath); err != nil {
			return fmt.Errorf("cannot set %s aside: %w", policyPath, err)
		}
	}
	_, err := h.WriteFile(host.File{Path: policyPath, Data: []byte(denyPolicy), Mode: 0o755})
	return err
}

// AllowServices lets packages start their services again, after an installation that was killed. [Ensure] calls it.
func AllowServices(h host.Host) error {
	if denying(h) {
		if _, err := h.RemoveFile(policyPath); err != nil {
			return err
		}
	}
	if exists(h, savedPolicyPath) && !exists(h, policyPath) {
		if err := h.FS.Rename(savedPolicyPath, policyPath); err != nil {
			return fmt.Errorf("cannot restore %s: %w", policyPath, err)
		}
	}
	return nil
}

func denying(h host.Host) bool {
	current, err := h.ReadFile(policyPath)
	return err == nil && string(current) == denyPolicy
}

func exists(h host.Host, path string) bool {
	_, err := h.FS.Stat(path)
	return err == nil
}
