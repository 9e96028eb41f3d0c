package hardware

import (
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/lib/juju"
)

// LostStatus is the status of a unit whose machine has [Definition.Lost] something.
func (d Definition) LostStatus(unit string) juju.Status {
	return juju.Blocked("this machine has lost %s; repair it, or run `juju run %s node-configured` to accept that", d.Lost, unit)
}

// ReadyStatus is the status of a unit with nothing else to report.
func (d Definition) ReadyStatus(node string) juju.Status {
	if d.undefinedGPUs > 0 {
		return juju.Active("node %s is ready, without its GPUs; to define them, add gpu:%d to the Gres of set-node-config", node, d.undefinedGPUs)
	}
	return juju.Active("node %s is ready", node)
}

// describeSources gives each key a line, such as "CPUs=4 (detected)".
func (d Definition) describeSources() string {
	var lines []string
	for _, param := range d.Params {
		lines = append(lines, fmt.Sprintf("%s=%s (%s)", param.Key, param.Value, d.sources[param.Key]))
	}
	return strings.Join(lines, "\n")
}
