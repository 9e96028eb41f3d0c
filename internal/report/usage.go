package report

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// UsageVersion is the version of the usage action's JSON.
const UsageVersion = 1

// Usage is the JSON of the usage action: sums that can be added to those of the time before.
type Usage struct {
	Version int `json:"version"`
	// Since is later than was asked for if the action ran out of time. Ask again, until then, for the rest.
	Since time.Time  `json:"since"`
	Until time.Time  `json:"until"`
	Rows  []UsageRow `json:"rows"`

	// WithoutRecord is the CPU-seconds that sreport charges and no job record explains: the idle time of
	// reservations, and purged jobs. They have no partition, so a filter by partition keeps them out of the rows.
	WithoutRecord int64 `json:"without-record,omitempty"`
	// WithoutAssociation is the CPU-seconds in the rows that sreport charges to no account.
	WithoutAssociation int64 `json:"without-association,omitempty"`
	// BeyondRollup is the CPU-seconds by which the whole cluster's job records exceed sreport's sums.
	BeyondRollup int64 `json:"beyond-rollup,omitempty"`

	// Backlog counts the records that slurmctld has yet to send. It is nil if slurmctld did not answer.
	Backlog *int `json:"backlog"`
	// Runaway lists the jobs that count as running, although slurmctld no longer has them.
	Runaway []string `json:"runaway,omitempty"`
	// UnknownAccounts are those in the filter that the database has never had.
	UnknownAccounts []string `json:"unknown-accounts,omitempty"`
}

// UsageGrouping is what the rows of [Usage] can be told apart by.
type UsageGrouping string

// The groupings.
const (
	ByAccount   UsageGrouping = "account"
	ByUser      UsageGrouping = "user"
	ByPartition UsageGrouping = "partition"
)

// UsageGroupings lists them all.
var UsageGroupings = []UsageGrouping{ByAccount, ByUser, ByPartition}

// UsageRow is the usage of one account, user or partition, or of one combination of them.
type UsageRow struct {
	UsageNames
	UsageSums
}

// UsageNames holds "" for what is not grouped by, and for usage that has no account, user or partition.
type UsageNames struct {
	Account   string `json:"account,omitempty"`
	User      string `json:"user,omitempty"`
	Partition string `json:"partition,omitempty"`
}

// Name returns one of the names.
func (n UsageNames) Name(by UsageGrouping) string {
	switch by {
	case ByAccount:
		return n.Account
	case ByUser:
		return n.User
	}
	return n.Partition
}

// UsageSums counts CPUs, MiB of memory and GPUs, each multiplied by seconds.
type UsageSums struct {
	// Jobs counts each run of a job once, in the answer that has the run's first second within the period.
	Jobs int64 `json:"jobs,omitempty"`
	// EndedJobs counts those of them that have ended.
	EndedJobs int64         `json:"ended-jobs,omitempty"`
	CPU       ResourceUsage `json:"cpu,omitzero"`
	Memory    ResourceUsage `json:"memory,omitzero"`
	GPU       ResourceUsage `json:"gpu,omitzero"`
}

// ResourceUsage is the usage of one resource.
type ResourceUsage struct {
	Allocated int64 `json:"allocated,omitempty"`
	// Measured is the part of Allocated for which Slurm gathered figures, and Used is the part of that which jobs used.
	Measured float64 `json:"measured,omitempty"`
	Used     float64 `json:"used,omitempty"`
}

// Efficiency returns the share of the resource that was used, if Slurm gathered any figure.
func (r ResourceUsage) Efficiency() (share float64, known bool) {
	if r.Measured <= 0 {
		return 0, false
	}
	return r.Used / r.Measured, true
}

func (r *ResourceUsage) add(other ResourceUsage) {
	r.Allocated += other.Allocated
	r.Measured += other.Measured
	r.Used += other.Used
}

// Add adds other to s.
func (s *UsageSums) Add(other UsageSums) {
	s.Jobs += other.Jobs
	s.EndedJobs += other.EndedJobs
	s.CPU.add(other.CPU)
	s.Memory.add(other.Memory)
	s.GPU.add(other.GPU)
}

// UsageTable adds up sums by their names.
type UsageTable map[UsageNames]UsageSums

// Add adds to one row.
func (t UsageTable) Add(names UsageNames, more UsageSums) {
	sums := t[names]
	sums.Add(more)
	t[names] = sums
}

// Rows returns the rows that hold anything, in the order of their names.
func (t UsageTable) Rows() []UsageRow {
	rows := []UsageRow{}
	byName := func(a, b UsageNames) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.User, b.User), cmp.Compare(a.Partition, b.Partition))
	}
	for _, names := range slices.SortedFunc(maps.Keys(t), byName) {
		if t[names] != (UsageSums{}) {
			rows = append(rows, UsageRow{names, t[names]})
		}
	}
	return rows
}

// Total returns the sum of the rows.
func (u Usage) Total() (total UsageSums) {
	for _, row := range u.Rows {
		total.Add(row.UsageSums)
	}
	return total
}

// Extend adds the usage of the time just before.
func (u *Usage) Extend(before Usage) {
	table := UsageTable{}
	for _, row := range slices.Concat(u.Rows, before.Rows) {
		table.Add(row.UsageNames, row.UsageSums)
	}
	u.Since = before.Since
	u.Rows = table.Rows()
	u.WithoutRecord += before.WithoutRecord
	u.WithoutAssociation += before.WithoutAssociation
	u.BeyondRollup += before.BeyondRollup
}
