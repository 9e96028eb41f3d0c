package systemd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// invocation is a parsed command line of systemctl.
type invocation struct {
	verb                       string
	units, properties          []string
	now, noBlock, quiet, value bool
}

func parse(args []string) (invocation, error) {
	var in invocation
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--now":
			in.now = true
		case arg == "--no-block":
			in.noBlock = true
		case arg == "--quiet" || arg == "-q":
			in.quiet = true
		case arg == "--value":
			in.value = true
		case (arg == "-p" || arg == "--property") && i+1 < len(args):
			i++
			in.properties = append(in.properties, strings.Split(args[i], ",")...)
		case strings.HasPrefix(arg, "--property="):
			in.properties = append(in.properties, strings.Split(strings.TrimPrefix(arg, "--property="), ",")...)
		case arg == "--" || arg == "--no-pager":
		case strings.HasPrefix(arg, "-"):
			return in, fmt.Errorf("the simulated systemctl has no option %s", arg)
		case in.verb == "":
			in.verb = arg
		default:
			in.units = append(in.units, arg)
		}
	}
	if in.units == nil && in.verb != "daemon-reload" {
		return in, errors.New("too few arguments")
	}
	return in, nil
}

func refusal(code int, format string, args ...any) host.Output {
	return host.Output{ExitCode: code, Stderr: fmt.Appendf(nil, format+"\n", args...)}
}

// Run is the program systemctl.
func (m *Manager) Run(ctx context.Context, cmd host.Command) (host.Output, error) {
	in, err := parse(cmd.Args)
	if err != nil {
		return refusal(1, "%v", err), nil
	}
	if in.verb == "daemon-reload" {
		m.reloadFiles()
	}
	var all host.Output
	for _, name := range in.units {
		out, err := m.apply(ctx, in, m.unit(name))
		if err != nil {
			return all, err
		}
		if !in.quiet {
			all.Stdout = append(all.Stdout, out.Stdout...)
		}
		all.Stderr = append(all.Stderr, out.Stderr...)
		all.ExitCode = max(all.ExitCode, out.ExitCode)
	}
	return all, nil
}

func (m *Manager) reloadFiles() {
	for _, u := range m.sorted() {
		u.file = nil
		if !m.inUse(u) {
			u.activeAt = time.Time{}
			u.inactiveAt = time.Time{}
			continue
		}
		m.load(u)
		if u.isTimer() && u.state == active {
			m.arm(u)
		}
	}
}

func (m *Manager) apply(ctx context.Context, in invocation, u *unit) (host.Output, error) {
	exists := m.load(u)
	switch in.verb {
	case "show":
		return u.show(in, exists), nil
	case "is-active":
		return answer(u.state, u.state == active, 3), nil
	case "is-failed":
		return answer(u.state, u.state == failed, 1), nil
	case "is-enabled":
		return answer(u.fileState(), u.enabled, 1), nil
	case "enable", "disable":
		if u.hooks == nil && readUnitFile(m.fs, u.name) == nil {
			return refusal(1, "Failed to %s unit: Unit %s does not exist", in.verb, u.name), nil
		}
		u.enabled = in.verb == "enable"
		m.reloadFiles()
		if !in.now {
			return host.Output{}, nil
		}
		in.verb = map[bool]string{true: "start", false: "stop"}[u.enabled]
		m.load(u)
	}
	if !exists {
		return refusal(5, "Failed to %s %s: Unit %[2]s not found.", in.verb, u.name), nil
	}
	return m.control(ctx, in, u)
}

func (m *Manager) control(ctx context.Context, in invocation, u *unit) (host.Output, error) {
	var err error
	switch reload := in.verb == "reload" || in.verb == "reload-or-restart"; {
	case in.verb == "stop":
		m.stop(u)
		return host.Output{}, nil
	case in.verb == "reset-failed" && u.state == failed:
		u.state = inactive
	case in.verb == "reset-failed", in.verb == "try-restart" && u.state != active:
		return host.Output{}, nil
	case reload && u.state == active:
		if u.hooks != nil && u.hooks.Reload != nil {
			err = u.hooks.Reload(ctx)
		}
	case in.verb == "reload":
		err = fmt.Errorf("%s is not active, cannot reload", u.name)
	case in.verb == "start":
		err = m.start(ctx, u)
	case slices.Contains([]string{"restart", "try-restart", "reload-or-restart"}, in.verb):
		m.stop(u)
		err = m.start(ctx, u)
	default:
		return refusal(1, "the simulated systemctl has no command %q", in.verb), nil
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return host.Output{}, err
	case in.noBlock:
		return host.Output{}, nil
	case err != nil:
		return refusal(1, "%v", err), nil
	}
	if err := m.await(u); err != nil || u.state != failed {
		return host.Output{}, err
	}
	return refusal(1, "Job for %s failed because the control process exited with error code.", u.name), nil
}

func answer(word string, yes bool, otherwise int) host.Output {
	out := host.Output{Stdout: []byte(word + "\n")}
	if !yes {
		out.ExitCode = otherwise
	}
	return out
}

func (u *unit) fileState() string {
	if u.enabled {
		return "enabled"
	}
	return "disabled"
}

func (u *unit) show(in invocation, exists bool) host.Output {
	load := "loaded"
	if !exists {
		load = "not-found"
	}
	var out host.Output
	for _, property := range [][2]string{
		{"MainPID", strconv.Itoa(u.pid)}, {"LoadState", load}, {"ActiveState", u.state}, {"UnitFileState", u.fileState()},
	} {
		if in.properties != nil && !slices.Contains(in.properties, property[0]) {
			continue
		}
		if !in.value {
			out.Stdout = append(out.Stdout, property[0]+"="...)
		}
		out.Stdout = append(out.Stdout, property[1]+"\n"...)
	}
	return out
}
