// Package metrics runs the exporter, offers it to cos-agent, and leaves it the figures of each pass.
// Its package exporter serves them.
package metrics

import (
	"context"

	"github.com/muster-hpc/muster/lib/juju"
)

const endpoint = "cos-agent"

// IsMonitored reports whether cos-agent is related.
func IsMonitored(ctx context.Context, unit *juju.Unit) bool {
	relations, _ := unit.Relations(ctx, endpoint)
	return len(relations) > 0
}
