package usage

import (
	"encoding/json"
	"errors"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
)

// ErrNoAccounting is the answer of a cluster without a database.
var ErrNoAccounting = errors.New("the cluster keeps no record of usage, since accounting is off; deploy slurmdbd and integrate it with the controller")

// Result is the result of the usage action.
type Result struct {
	JSON string `juju:"json,omitempty"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
}

// Encode returns the usage as the action's JSON.
func Encode(usage report.Usage) (string, error) {
	encoded, err := json.Marshal(usage)
	return string(encoded), err
}

func (t *tally) present(read slurm.Period, runaway []slurm.RunawayJob) report.Usage {
	usage := t.usage
	usage.Version = report.UsageVersion
	usage.Since = read.Since.UTC()
	usage.Until = read.Until.UTC()
	usage.WithoutRecord = max(0, usage.WithoutRecord)
	// When an account moves, sreport leaves the usage of its deleted users with the old parent. So a row that has no
	// user can come out below zero.
	for names, sums := range t.table {
		for _, resource := range []*report.ResourceUsage{&sums.CPU, &sums.Memory, &sums.GPU} {
			resource.Allocated = max(0, resource.Allocated)
		}
		t.table[names] = sums
	}
	usage.Rows = t.table.Rows()
	for _, job := range runaway {
		if t.unended[job.Number] {
			usage.Runaway = append(usage.Runaway, job.ID)
		}
	}
	for _, account := range t.accounts {
		if _, known := t.parents[account]; !known {
			usage.UnknownAccounts = append(usage.UnknownAccounts, account)
		}
	}
	return usage
}
