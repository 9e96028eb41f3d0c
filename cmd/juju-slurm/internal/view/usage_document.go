package view

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/muster-hpc/muster/internal/report"
)

// UsageDocument is the usage as JSON or YAML.
type UsageDocument struct {
	Version int                    `json:"version"`
	Since   time.Time              `json:"since"`
	Until   time.Time              `json:"until"`
	By      []report.UsageGrouping `json:"by"`
	Rows    []UsageRowDocument     `json:"rows"`
	Total   UsageFigures           `json:"total"`
	Notes   []string               `json:"notes"`
}

// UsageRowDocument has only the names that the rows are told apart by.
type UsageRowDocument struct {
	Account   *string `json:"account,omitempty"`
	User      *string `json:"user,omitempty"`
	Partition *string `json:"partition,omitempty"`
	UsageFigures
}

// UsageFigures has nil for an efficiency that is unknown.
type UsageFigures struct {
	Jobs             int64    `json:"jobs"`
	CPUHours         float64  `json:"cpu-hours"`
	MemoryHours      float64  `json:"memory-gib-hours"`
	GPUHours         float64  `json:"gpu-hours"`
	CPUEfficiency    *float64 `json:"cpu-efficiency-percent"`
	MemoryEfficiency *float64 `json:"memory-efficiency-percent"`
	GPUEfficiency    *float64 `json:"gpu-efficiency-percent"`
}

func figuresOf(sums report.UsageSums) UsageFigures {
	// Four places keep each second of an hour apart.
	hours := func(r resource) float64 { return math.Round(r.hours(sums)*1e4) / 1e4 }
	efficiency := func(r resource) *float64 {
		if share, known := r.of(sums).Efficiency(); known {
			return new(math.Round(share*1e4) / 100)
		}
		return nil
	}
	return UsageFigures{
		Jobs: sums.Jobs, CPUHours: hours(cpus), MemoryHours: hours(memory), GPUHours: hours(gpus),
		CPUEfficiency: efficiency(cpus), MemoryEfficiency: efficiency(memory), GPUEfficiency: efficiency(gpus),
	}
}

// Document returns the usage for JSON or YAML.
func (v Usage) Document() UsageDocument {
	document := UsageDocument{
		Version: Version, Since: v.Sums.Since.In(v.Zone), Until: v.Sums.Until.In(v.Zone), By: v.By,
		Rows: []UsageRowDocument{}, Total: figuresOf(v.Sums.Total()), Notes: v.Notes(),
	}
	for _, row := range v.rows() {
		name := func(by report.UsageGrouping) *string {
			if slices.Contains(v.By, by) {
				return new(row.Name(by))
			}
			return nil
		}
		document.Rows = append(document.Rows, UsageRowDocument{
			Account: name(report.ByAccount), User: name(report.ByUser), Partition: name(report.ByPartition), UsageFigures: figuresOf(row.UsageSums),
		})
	}
	return document
}

// Records returns the usage for CSV. There is no total, so that a column can be added up.
func (v Usage) Records() [][]string {
	var headings []string
	for _, by := range v.By {
		headings = append(headings, string(by))
	}
	records := [][]string{append(headings, "jobs", "cpu-hours", "memory-gib-hours", "gpu-hours",
		"cpu-efficiency-percent", "memory-efficiency-percent", "gpu-efficiency-percent", "since", "until")}
	for _, row := range v.rows() {
		var record []string
		for _, by := range v.By {
			record = append(record, textCell(row.Name(by)))
		}
		f := figuresOf(row.UsageSums)
		record = append(record, strconv.FormatInt(f.Jobs, 10))
		for _, number := range []*float64{&f.CPUHours, &f.MemoryHours, &f.GPUHours, f.CPUEfficiency, f.MemoryEfficiency, f.GPUEfficiency} {
			record = append(record, numberCell(number))
		}
		records = append(records, append(record, v.Sums.Since.In(v.Zone).Format(time.RFC3339), v.Sums.Until.In(v.Zone).Format(time.RFC3339)))
	}
	return records
}

func numberCell(number *float64) string {
	if number == nil {
		return ""
	}
	return strconv.FormatFloat(*number, 'f', -1, 64)
}
