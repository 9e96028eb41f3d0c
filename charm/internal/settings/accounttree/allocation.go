package accounttree

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
)

const (
	cpuHoursKey = "cpu-hours"
	gpuHoursKey = "gpu-hours"
	renewKey    = "renew"
	// maxHours is a million cores for a century.
	maxHours = 1e12
)

var (
	allocationKeys = []string{cpuHoursKey, gpuHoursKey, renewKey}
	tresOfHours    = map[string]string{cpuHoursKey: CPU, gpuHoursKey: GPU}
	renewals       = []Renewal{Monthly, Quarterly, Yearly, Never}
	decimal        = regexp.MustCompile(`^(\d+(_\d{3})*(\.\d+)?|\.\d+)$`)
	// thousandsOrDecimals matches such as 20.000, which is twenty in one country and twenty thousand in the next.
	thousandsOrDecimals = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
)

func allocationKeyName(typed string) string {
	return strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(typed))
}

func (p *parser) allocation(of entry) *Allocation {
	const form = "such as {cpu-hours: 20000, renew: quarterly}"
	if !p.isMap(of, form) {
		return nil
	}
	allocation := &Allocation{Minutes: map[string]int64{}, Line: of.line}
	given := map[string]int{}
	for _, e := range p.entries(of.value, allocationKeyName, 0) {
		name := allocationKeyName(e.key)
		if !slices.Contains(allocationKeys, name) {
			p.addUnknown(e, "an allocation", allocationKeys)
			continue
		}
		if !p.isFirst(given, name, e) {
			continue
		}
		text, ok := p.text(e)
		switch {
		case !ok:
		case name == renewKey:
			allocation.Renew = p.renewal(e, text)
		default:
			allocation.Minutes[tresOfHours[name]] = p.minutes(e, text)
		}
	}
	if p.isDone() {
		return allocation
	}
	if given[cpuHoursKey] == 0 && given[gpuHoursKey] == 0 {
		p.faults.add(of.line, of.key, "needs cpu-hours, gpu-hours or both, %s", form)
	}
	if given[renewKey] == 0 {
		p.faults.add(of.line, of.key, "needs renew: monthly, quarterly, yearly or never")
	}
	return allocation
}

func (p *parser) renewal(of entry, text string) Renewal {
	renewal := Renewal(strings.ToLower(text))
	if !slices.Contains(renewals, renewal) {
		p.faults.add(of.line, of.key, "is %s, not monthly, quarterly, yearly or never", scalar.Quote(text))
	}
	return renewal
}

// minutes reads hours to the nearest minute, which is Slurm's unit.
func (p *parser) minutes(of entry, text string) int64 {
	hours, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	minutes := int64(math.Round(min(hours, maxHours) * 60))
	switch {
	case !decimal.MatchString(text):
		p.faults.add(of.line, of.key, "is %s, not a number of hours such as 20000 or 0.5", scalar.Quote(text))
	case thousandsOrDecimals.MatchString(text):
		p.faults.add(of.line, of.key, "is %s, which can be read in two ways; write %s, or at most two decimals", text, strings.ReplaceAll(text, ".", ""))
	case hours > maxHours:
		p.faults.add(of.line, of.key, "is over the limit of %.0f", maxHours)
	case hours > 0 && minutes == 0:
		p.faults.add(of.line, of.key, "is less than a minute, which is the least that Slurm counts")
	}
	return minutes
}

func formatAllocation(allocation Allocation) string {
	var pairs []string
	for _, key := range []string{cpuHoursKey, gpuHoursKey} {
		if minutes, given := allocation.Minutes[tresOfHours[key]]; given {
			// Two decimals tell any two minutes apart.
			hours := math.Round(float64(minutes)/60*100) / 100
			pairs = append(pairs, key+": "+strconv.FormatFloat(hours, 'f', -1, 64))
		}
	}
	pairs = append(pairs, renewKey+": "+string(allocation.Renew))
	return "{" + strings.Join(pairs, ", ") + "}"
}
