package metrics

import (
	"cmp"
	"time"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/membership"
)

// FiguresPath is where each hook leaves its [Figures].
const FiguresPath = paths.BootDir + "/figures.json"

// Figures is what the exporter shows of the last pass.
type Figures struct {
	Version int           `json:"version"`
	Ended   time.Time     `json:"ended"`
	Took    time.Duration `json:"took"`
	Primary bool          `json:"primary"`
	Blocked bool          `json:"blocked"`
	// Cluster is nil unless the pass has planned with an answer from Slurm.
	Cluster *ClusterFigures `json:"cluster,omitempty"`
}

// ClusterFigures counts what the pass has concluded.
type ClusterFigures struct {
	Phases map[string]int `json:"phases"`
	// Out counts the nodes that are out of service, by Muster's cause or else by who took them out.
	Out map[string]int `json:"out"`
	// BlockedSince is when the oldest removal that something holds up began.
	BlockedSince    time.Time `json:"blocked-since,omitzero"`
	Stranded        int       `json:"stranded"`
	Rejected        int       `json:"rejected"`
	SetAside        int       `json:"set-aside"`
	UnreadyStandbys int       `json:"unready-backups"`
	// Accounting is set if slurmdbd is in use, and AccountingUp if slurmdbd and its database answered.
	Accounting   bool `json:"accounting,omitempty"`
	AccountingUp bool `json:"accounting-up,omitempty"`
	DiskLow      bool `json:"disk-low,omitempty"`
	// AllocationsRead is when the Allocations were last read from the database.
	Allocations     []Allocation `json:"allocations,omitempty"`
	AllocationsRead time.Time    `json:"allocations-read,omitzero"`
}

// Allocation is where one TRES of an account's allocation stands, in minutes.
type Allocation struct {
	Account   string `json:"account"`
	TRES      string `json:"tres"`
	Budget    int64  `json:"budget"`
	Spent     int64  `json:"spent"`
	Committed int64  `json:"committed"`
	// Renews is zero if the allocation is never renewed.
	Renews time.Time `json:"renews,omitzero"`
}

// CountNodes fills in the figures that come from the planner.
func CountNodes(planned *membership.Result) *ClusterFigures {
	counts := &ClusterFigures{Phases: map[string]int{}, Out: map[string]int{}, Stranded: len(planned.Stranded), SetAside: len(planned.SetAside)}
	for i := range planned.Nodes {
		node := &planned.Nodes[i]
		counts.Phases[string(node.Phase)]++
		if node.OutBy != "" {
			cause, _ := membership.CauseOf(node.Seen.Reason)
			counts.Out[cmp.Or(string(cause), string(node.OutBy))]++
		}
	}
	return counts
}
