package version

import (
	"strconv"
	"strings"
)

// Number returns the number of a charm's release, which is in a tag of its metadata such as muster-release-3.
// The first two releases have no tag, and only the second has the action upgrade-slurm.
func Number(tags []string, upgradesSlurm bool) int {
	for _, tag := range tags {
		digits, found := strings.CutPrefix(tag, "muster-release-")
		number, err := strconv.Atoi(digits)
		if found && err == nil {
			return number
		}
	}
	if upgradesSlurm {
		return 2
	}
	return 1
}
