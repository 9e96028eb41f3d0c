// Package amount reads a number that is given as a count, such as "3", or as a percentage, such as "25%".
package amount

import (
	"math"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// Amount is a count or a percentage. The zero value is a count of 0.
type Amount struct {
	count int
	// percent applies instead of count if it is not zero.
	percent float64
}

// Count returns the amount that is n of any total.
func Count(n int) Amount { return Amount{count: n} }

// Parse reads a count from 0 up, or a percentage from 0% to 100%. The caller words the error, since it knows
// the option.
func Parse(text string) (amount Amount, ok bool) {
	number, isPercentage := strings.CutSuffix(typed.Trim(text), "%")
	if !isPercentage {
		count, err := strconv.Atoi(number)
		if err != nil || count < 0 {
			return Amount{}, false
		}
		return Count(count), true
	}
	percent, err := strconv.ParseFloat(typed.Trim(number), 64)
	if err != nil || math.IsNaN(percent) || percent < 0 || percent > 100 {
		return Amount{}, false
	}
	return Amount{percent: percent}, true
}

// Of returns how many of total the amount is. A percentage above 0% is rounded down, but not below 1.
func (a Amount) Of(total int) int {
	if a.percent == 0 {
		return a.count
	}
	return max(1, int(a.percent*float64(total)/100))
}

// IsZero reports whether the amount is 0 or 0%.
func (a Amount) IsZero() bool { return a.count == 0 && a.percent == 0 }

// IsWhole reports whether the amount is a count, or a percentage without a fraction.
func (a Amount) IsWhole() bool { return a.percent == math.Trunc(a.percent) }

// String returns a text that [Parse] reads as the same amount.
func (a Amount) String() string {
	if a.percent == 0 {
		return strconv.Itoa(a.count)
	}
	return strconv.FormatFloat(a.percent, 'f', -1, 64) + "%"
}
