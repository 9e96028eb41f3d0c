package settings

import (
	"fmt"
	"strconv"
	"strings"
)

// Limit is a number of nodes, given outright or as a share. The zero value allows none.
type Limit struct {
	Count int
	// Percent applies if it is not zero.
	Percent float64
}

// ParseLimit reads a count, such as "3", or a percentage, such as "25%". Errors start with option.
func ParseLimit(option, text string) (Limit, error) {
	if number, isShare := strings.CutSuffix(trim(text), "%"); isShare {
		if percent, err := strconv.ParseFloat(trim(number), 64); err == nil && percent >= 0 && percent <= 100 {
			return Limit{Percent: percent}, nil
		}
	} else if count, err := strconv.Atoi(number); err == nil && count >= 0 {
		return Limit{Count: count}, nil
	}
	return Limit{}, fmt.Errorf("%s: %s must be a count such as 3, or a percentage from 0%% to 100%%", option, shown(text))
}

// Of returns the limit among total nodes. A share is rounded down, but allows at least one node.
func (l Limit) Of(total int) int {
	if l.Percent == 0 {
		return l.Count
	}
	return max(1, int(l.Percent*float64(total)/100))
}
