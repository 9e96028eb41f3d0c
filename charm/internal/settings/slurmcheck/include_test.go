package slurmcheck_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
)

func TestLimitsApplyWhileIncludesAreRead(t *testing.T) {
	for included, limit := range map[string]string{
		strings.Repeat("KillWait=5\n", 36_000): "20000 keys",
		strings.Repeat("no key\r", 50_000):     "20000 keys",
		strings.Repeat("# note\r\n", 50_000):   "4 MiB",
	} {
		reader := newReader()
		reader.Site = sitefiles.Files{"big.conf": included}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := reader.SlurmConf(t.Context(), strings.Repeat("Include big.conf\n", 100))
		runtime.ReadMemStats(&after)

		assert.ErrorContains(t, err, "with the files that it includes, the text is over the limit of "+limit)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(48<<20))
	}
}
