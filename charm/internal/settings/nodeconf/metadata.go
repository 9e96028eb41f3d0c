package nodeconf

import (
	"fmt"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Metadata reads the node-metadata option: pairs whose keys are the site's own. Keys keep their
// spelling and match in any letter case; of a repeated one the last counts. The result is sorted.
func Metadata(text string) (slurmconf.Params, error) {
	const (
		maxPairs = 256
		maxBytes = 64 << 10
	)
	if len(text) > maxBytes {
		return nil, fmt.Errorf("node-metadata: the text is over the limit of %d KiB", maxBytes>>10)
	}
	records, err := slurmconf.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("node-metadata: %w", err)
	}
	var pairs slurmconf.Params
	for _, param := range slices.Concat(records...) {
		if scalar.IsBlank(param.Value) {
			return nil, fmt.Errorf("node-metadata: %w", param.Errorf("has no value"))
		}
		pairs = pairs.Merge(slurmconf.Params{param})
		if len(pairs) > maxPairs {
			return nil, fmt.Errorf("node-metadata: %w", param.Errorf("is over the limit of %d keys", maxPairs))
		}
	}
	return pairs.Sorted(), nil
}
