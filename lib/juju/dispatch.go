package juju

import (
	"context"

	"github.com/muster-hpc/muster/lib/host"
)

// ToolCall is one use of a hook tool, such as relation-get.
type ToolCall struct {
	Name  string
	Args  []string
	Stdin []byte
}

// Tools carries hook tool calls to the unit agent. As with [host.Runner], a tool's own failure is
// an exit code, not an error.
type Tools interface {
	Call(ctx context.Context, call ToolCall) (host.Output, error)
}

// Environment is all that one run of a charm gets from outside.
type Environment struct {
	// Getenv reads the variables that Juju sets, such as JUJU_UNIT_NAME.
	Getenv func(key string) string
	Tools  Tools
	Host   host.Host
}
