package conffile

import (
	"strconv"
	"strings"
)

// number parses a whole number as Slurm does, which includes 0x10 and 10k. It returns unset for any other text.
func number(text string, unset uint64) uint64 {
	digits, inKi := strings.CutSuffix(strings.ToLower(text), "k")
	value, err := strconv.ParseUint(digits, 0, 32)
	if err != nil {
		return unset
	}
	if inKi {
		return value << 10
	}
	return value
}
