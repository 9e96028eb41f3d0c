// Package probe is a charm that shows a test what a charm sees of its agent.
package probe

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// The files through which a test steers the probe.
const (
	// ScriptFile holds a [Script], and ReplyFile then gets its [Reply].
	ScriptFile = "/run/probe-script.json"
	ReplyFile  = "/run/probe-reply.json"
	// FailFile makes timed passes fail after their writes.
	FailFile = "/run/probe-fail"
	// RebootFile makes the next timed pass ask for a reboot.
	RebootFile = "/run/probe-reboot"
	// StayFile keeps a unit in the first hook of its removal.
	StayFile = "/run/probe-stay"
	// SocketOnlyFile hides the hook tools' programs, so that a fallback to them cannot go unnoticed.
	SocketOnlyFile = "/etc/probe-socket-only"
)

// ScriptCommand is what juju-exec takes to run the [Script]. The action "script" does the same.
const ScriptCommand = "JUJU_DISPATCH_PATH=hooks/script ./dispatch"

// Script is hook tool calls to make in one hook context.
type Script struct {
	Calls []juju.ToolCall
}

// Reply is the output of each call of a [Script], and the time that they took together.
type Reply struct {
	Outputs []host.Output
	Took    time.Duration
}

// Dispatch runs the charm.
func Dispatch(ctx context.Context, env juju.Environment) error {
	if path := env.Getenv("JUJU_DISPATCH_PATH"); path != "hooks/script" && path != "actions/script" {
		return juju.Dispatch(ctx, charm{hook: path, secret: env.Getenv("JUJU_SECRET_LABEL")}, env)
	}
	data, err := env.Host.ReadFile(ScriptFile)
	if err != nil {
		return err
	}
	var script Script
	if err := json.Unmarshal(data, &script); err != nil {
		return err
	}
	var reply Reply
	start := env.Host.Clock.Now()
	for _, call := range script.Calls {
		out, err := perform(ctx, env, call)
		if err != nil {
			return err
		}
		reply.Outputs = append(reply.Outputs, out)
	}
	reply.Took = env.Host.Clock.Now().Sub(start)
	data, err = json.Marshal(reply)
	if err != nil {
		return err
	}
	_, err = env.Host.WriteFile(host.File{Path: ReplyFile, Data: data})
	return err
}

// Disk stands in a [Script] for a hook tool. With a path it creates that file, and with a user's id as well it calls [host.Host.WriteFile].
const Disk = "disk"

func perform(ctx context.Context, env juju.Environment, call juju.ToolCall) (host.Output, error) {
	if call.Name != Disk {
		return env.Tools.Call(ctx, call)
	}
	var changed bool
	var err error
	if len(call.Args) == 1 {
		err = afero.WriteFile(env.Host.FS, call.Args[0], nil, 0o600)
	} else {
		id, _ := strconv.Atoi(call.Args[1])
		changed, err = env.Host.WriteFile(host.File{Path: call.Args[0], Owner: &host.Owner{UID: id, GID: id}})
	}
	if err != nil {
		return host.Output{Stderr: []byte(err.Error()), ExitCode: 1}, nil //nolint:nilerr // The script's author judges it.
	}
	return host.Output{Stdout: strconv.AppendBool(nil, changed)}, nil
}
