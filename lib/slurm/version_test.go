package slurm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

func version(t *testing.T, text string) slurm.Version {
	v, err := slurm.ParseVersion(text)
	require.NoError(t, err)
	return v
}

func TestParseVersion(t *testing.T) {
	for text, want := range map[string]string{
		"24.11": "24.11.0", "slurm-wlm 24.11.5\n": "24.11.5", "slurm 26.05.5": "26.05.5", "1:23.11.4-1.2ubuntu5": "23.11.4", "25.05.0~rc1": "25.05.0",
	} {
		assert.Equal(t, want, version(t, text).String())
	}
	for _, text := range []string{"", "24", "latest", "24.11.5 24.11.6"} {
		_, err := slurm.ParseVersion(text)
		assert.ErrorContains(t, err, "cannot read Slurm version", text)
	}
}

func TestVersionsCompare(t *testing.T) {
	assert.Negative(t, version(t, "24.05.9").Compare(version(t, "24.11.0")))
	assert.Positive(t, version(t, "24.11.10").Compare(version(t, "24.11.9")))
	assert.Zero(t, version(t, "24.11.10").CompareRelease(version(t, "24.11.9")))
	for worker, want := range map[string]bool{"26.11": false, "26.05.9": true, "24.11": true, "24.05": false} {
		assert.Equal(t, want, version(t, "26.05.1").Serves(version(t, worker)), worker)
	}
}

func TestReleasesWithKnownFaults(t *testing.T) {
	for text, want := range map[string]bool{"23.11.4": true, "23.11.8": true, "23.11.9": false, "24.05.1": true, "24.05.2": false, "24.11.0": false} {
		assert.Equal(t, want, version(t, text).StallsAfterRefusal(), text)
	}
	for text, want := range map[string]bool{"23.11.4": true, "25.05.9": true, "25.11.0": false, "26.05.1": false} {
		assert.Equal(t, want, version(t, text).KillsJobsOfOtherPartitions(), text)
	}
}
