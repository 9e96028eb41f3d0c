package slurm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

func TestEachTraitChangesAtItsVersion(t *testing.T) {
	for name, trait := range map[string]struct {
		has           func(slurm.Version) bool
		with, without []string
	}{
		"ReadsJWKS":                  {slurm.Version.ReadsJWKS, []string{"24.05.0", "26.05.1"}, []string{"23.11.10"}},
		"CanDisableCgroups":          {slurm.Version.CanDisableCgroups, []string{"24.05.0"}, []string{"23.11.10"}},
		"StepmgrKeepsKeys":           {slurm.Version.StepmgrKeepsKeys, []string{"26.05.0"}, []string{"25.11.9"}},
		"DiesOnSIGTERM":              {slurm.Version.DiesOnSIGTERM, []string{"23.11.7"}, []string{"23.11.8", "24.05.0"}},
		"StallsAfterRefusal":         {slurm.Version.StallsAfterRefusal, []string{"23.11.8", "24.05.0", "24.05.1"}, []string{"23.11.9", "24.05.2"}},
		"KillsJobsOfOtherPartitions": {slurm.Version.KillsJobsOfOtherPartitions, []string{"25.05.9"}, []string{"25.11.0"}},
		"TakesJobsForEmptyPartitions": {
			slurm.Version.TakesJobsForEmptyPartitions, []string{"24.05.9", "24.11.6", "25.05.1"}, []string{"24.11.0", "24.11.5", "25.05.0"},
		},
	} {
		for want, texts := range map[bool][]string{true: trait.with, false: trait.without} {
			for _, text := range texts {
				version, err := slurm.ParseVersion(text)
				require.NoError(t, err)
				assert.Equal(t, want, trait.has(version), "%s of %s", name, text)
			}
		}
	}
}

func TestUnreadableVersionsAreNeitherTheSameNorDifferent(t *testing.T) {
	assert.True(t, slurm.SameRelease("24.11.5-4", "24.11"))
	assert.False(t, slurm.SameRelease("24.11.5", "25.05"))
	assert.Positive(t, slurm.CompareReleases("25.05.0", "24.11.9"))
	assert.Zero(t, slurm.CompareReleases("24.11.1", "24.11.9"))

	assert.False(t, slurm.SameRelease("", ""))
	assert.Zero(t, slurm.CompareReleases("", "24.11.9"))
}
