package slurmctld

import (
	"fmt"
	"strconv"

	"github.com/muster-hpc/muster/lib/juju"
)

// maxBagSize is far above any real node or partition-config.
const maxBagSize = 1 << 20

// decode reads a versioned databag. Its errors are worded to follow the name of the data.
func decode(bag juju.Bag, supported int, into any) error { //nolint:unparam // Each format has a version of its own.
	if size := bag.Size(); size > maxBagSize {
		return fmt.Errorf("has %d KiB, over the limit of %d", size>>10, maxBagSize>>10)
	}
	if version, err := strconv.Atoi(bag["version"]); err == nil && version > supported {
		return fmt.Errorf("has version %d, from a newer release; refresh this charm", version)
	}
	if err := bag.Decode(into); err != nil {
		return fmt.Errorf("is malformed: %w", err)
	}
	return nil
}
