// Package scaling serves autoscalers. It keeps their lease and their memory, the shape of each
// application's next node, and tells them what the queue asks for.
package scaling

import (
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
)

// Record has each application that an autoscaler looks after.
type Record map[string]Scaled

// Scaled is the record of one application.
type Scaled struct {
	Max int `json:"max"`
	// Next is kept for when the application has no node.
	Next Shape `json:"next,omitzero"`
	// Holder is the autoscaler that has the lease, and so alone may add and remove units. The lease ends at Until.
	Holder string               `json:"holder,omitempty"`
	Until  time.Time            `json:"until,omitzero"`
	Memory report.ScalingMemory `json:"memory,omitzero"`
}

// Shape is an application's newest node. The next node is assumed to be the same.
type Shape struct {
	Resources string `json:"resources"`
	Labels    string `json:"labels,omitempty"`
	SiteOnly  bool   `json:"site-only,omitempty"`
}

// Stored is where the record lies.
var Stored = state.Record[Record]{Name: "muster-scaling.json", Version: 1}
