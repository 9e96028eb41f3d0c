package view

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/words"
)

// Usage is the controller's sums, and how they were asked for.
type Usage struct {
	Sums                        report.Usage
	Zone                        *time.Location
	By                          []report.UsageGrouping
	Order                       UsageOrder
	Efficiency                  bool
	Accounts, Users, Partitions []string
	// Hint is a note about the command line, or "".
	Hint string
}

// UsageOrder is a value of --sort.
type UsageOrder string

// The orders. A resource's order starts with the row that has most of it.
const (
	SortByCPU    UsageOrder = "cpu"
	SortByMemory UsageOrder = "memory"
	SortByGPU    UsageOrder = "gpu"
	SortByName   UsageOrder = "name"
)

// UsageOrders lists them all.
var UsageOrders = []UsageOrder{SortByCPU, SortByMemory, SortByGPU, SortByName}

// resource is a pair of columns: hours, and efficiency.
type resource struct {
	heading string
	of      func(report.UsageSums) report.ResourceUsage
	// perHour is how much of the controller's unit makes one hour.
	perHour float64
}

var (
	cpus   = resource{"CPU-hours", func(s report.UsageSums) report.ResourceUsage { return s.CPU }, 3600}
	memory = resource{"GiB-hours", func(s report.UsageSums) report.ResourceUsage { return s.Memory }, 3600 * 1024}
	gpus   = resource{"GPU-hours", func(s report.UsageSums) report.ResourceUsage { return s.GPU }, 3600}
)

func (r resource) hours(sums report.UsageSums) float64 {
	return float64(r.of(sums).Allocated) / r.perHour
}

// leading returns the resource that the bars show.
func (v Usage) leading() resource {
	switch v.Order {
	case SortByMemory:
		return memory
	case SortByGPU:
		return gpus
	default:
		return cpus
	}
}

func (v Usage) rows() []report.UsageRow {
	return slices.SortedStableFunc(slices.Values(v.Sums.Rows), func(a, b report.UsageRow) int {
		order := 0
		if v.Order != SortByName {
			order = cmp.Compare(v.leading().hours(b.UsageSums), v.leading().hours(a.UsageSums))
		}
		for _, by := range v.By {
			order = cmp.Or(order, cmp.Compare(a.Name(by), b.Name(by)))
		}
		return order
	})
}

// Lines returns the period, a table and the notes. A terminal gets bars too.
func (v Usage) Lines(s Screen) []string {
	var notes []string
	for _, note := range v.Notes() {
		notes = append(notes, s.sentence(note)...)
	}
	if len(v.Sums.Rows) == 0 {
		return paragraphs(s.sentence(v.heading()), []string{"No job is on record."}, notes)
	}
	return paragraphs(s.sentence(v.heading()), v.table(s), notes)
}

func (v Usage) heading() string {
	var filters []string
	for i, names := range [][]string{v.Accounts, v.Users, v.Partitions} {
		if len(names) > 0 {
			const shown = 5
			filters = append(filters, words.Labelled(string(report.UsageGroupings[i]), names, shown))
		}
	}
	subject := "Usage"
	if len(filters) > 0 {
		subject += " of " + strings.Join(filters, " and ")
	}
	const layout = "2006-01-02 15:04 MST"
	return fmt.Sprintf("%s from %s to %s", subject, v.Sums.Since.In(v.Zone).Format(layout), v.Sums.Until.In(v.Zone).Format(layout))
}

func (v Usage) table(s Screen) []string {
	total := v.Sums.Total()
	resources := []resource{cpus, memory}
	if total.GPU.Allocated > 0 {
		resources = append(resources, gpus)
	}
	var headings []cell
	for _, by := range v.By {
		headings = append(headings, cell{text: strings.ToUpper(string(by[:1])) + string(by[1:])})
	}
	headings = append(headings, cell{text: "Jobs", right: true})
	for _, r := range resources {
		headings = append(headings, cell{text: r.heading, right: true})
		if v.Efficiency {
			headings = append(headings, cell{text: "Used", right: true})
		}
	}
	rows := v.rows()
	cells := [][]cell{headings}
	for _, row := range rows {
		var names []cell
		for _, by := range v.By {
			names = append(names, cell{text: cmp.Or(clean(row.Name(by)), "(none)")})
		}
		cells = append(cells, append(names, v.figures(row.UsageSums, total, resources)...))
	}
	totals := make([]cell, len(v.By), len(headings))
	totals[0] = cell{text: "Total", colour: bold}
	cells = append(cells, append(totals, v.figures(total, total, resources)...))
	if !s.Terminal {
		lines, _ := s.table(cells)
		return lines
	}
	lines, used := s.tableWithin(cells, len(v.By))
	v.addBars(s, lines[1:], rows, s.width()-used-len(gutter))
	return lines
}

// tableWithin shortens the first columns as far as the screen's width needs, but not beyond recognition.
func (s Screen) tableWithin(cells [][]cell, first int) (lines []string, used int) {
	const (
		longest  = 64
		shortest = 12
	)
	lines, used = s.table(cells)
	for limit := longest; used > s.width() && limit >= shortest; limit -= 4 {
		for _, row := range cells {
			for i := range row[:first] {
				row[i].text = cut(row[i].text, limit)
			}
		}
		lines, used = s.table(cells)
	}
	return lines, used
}

func (v Usage) figures(sums, total report.UsageSums, resources []resource) []cell {
	cells := []cell{{text: strconv.FormatInt(sums.Jobs, 10), right: true}}
	for _, r := range resources {
		cells = append(cells, cell{text: hoursText(r.hours(sums), r.hours(total)), right: true})
		if v.Efficiency {
			cells = append(cells, efficiencyCell(r.of(sums)))
		}
	}
	return cells
}

// hoursText has more places in a column whose total is below an hour. It never shows some usage as none.
func hoursText(hours, total float64) string {
	places := 1
	if total < 1 {
		places = 3
	}
	if least := math.Pow10(-places); hours > 0 && hours < least/2 {
		return "<" + strconv.FormatFloat(least, 'f', places, 64)
	}
	return strconv.FormatFloat(hours, 'f', places, 64)
}

func efficiencyCell(r report.ResourceUsage) cell {
	const poor = 0.25
	share, known := r.Efficiency()
	switch {
	case r.Allocated == 0 && !known:
		return cell{text: "-", right: true}
	case !known:
		return cell{text: "?", right: true}
	case share < poor:
		return cell{text: percent(share), colour: yellow, right: true}
	}
	return cell{text: percent(share), right: true}
}

func percent(share float64) string {
	if share > 0 && share < 0.005 {
		return "<1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// addBars gives the row with most hours the whole room.
func (v Usage) addBars(s Screen, lines []string, rows []report.UsageRow, room int) {
	const (
		shortest = 4
		longest  = 40
	)
	glyph := "#"
	if s.Unicode {
		glyph = "█"
	}
	most := 0.0
	for _, row := range rows {
		most = max(most, v.leading().hours(row.UsageSums))
	}
	for i, row := range rows {
		if hours := v.leading().hours(row.UsageSums); hours > 0 && room >= shortest {
			length := max(1, int(math.Round(hours/most*float64(min(room, longest)))))
			lines[i] += gutter + s.paint(blue, strings.Repeat(glyph, length))
		}
	}
}
