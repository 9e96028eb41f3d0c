package scalar

import (
	"fmt"

	"github.com/muster-hpc/muster/internal/amount"
	"github.com/muster-hpc/muster/internal/typed"
)

// Limit reads a count, such as "3", or a percentage, such as "25%". Errors start with option.
func Limit(option, text string) (amount.Amount, error) {
	limit, valid := amount.Parse(typed.Trim(text))
	if !valid {
		return amount.Amount{}, fmt.Errorf("%s: %s must be a count such as 3, or a percentage from 0%% to 100%%", option, Quote(text))
	}
	return limit, nil
}
