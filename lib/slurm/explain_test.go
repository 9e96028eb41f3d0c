package slurm_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// The other readings of explain*.go are held against real Slurm by the scenes of charm/slurmctld/internal/why.

func TestJobRefAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"41": "41", " 41\r\n": "41", "\ufeff041": "41", "JobId=41": "41", "job 41": "41", "41.batch": "41", "41_*": "41",
		"41_3": "41_3", "41 _ 3": "41_3", "41_[3]": "41_3", "41_3.0": "41_3", "41_0": "41_0", "41+0": "41+0", "41 + 1": "41+1",
		"41_[1-5]": "41_[1-5]", "41_[5, 1-3, 2]": "41_[1-3,5]", "41_[1-9%2]": "41_[1-9]", "41_[1-5:2]": "41_[1,3,5]",
	} {
		ref, err := slurm.ParseJobRef(typed)
		require.NoError(t, err, typed)
		assert.Equal(t, want, ref.String(), typed)
	}
	for _, typed := range []string{
		"", "0", "-41", "41 42", "41,42", "train", "41_", "41_[]", "41_[5-1]", "41_[1-5:0]", "41_[1,]", "41_3+1", "4294967296", "41;id",
		"41_[0-4294967295]", "41_[0-4000000,0-4000000]",
	} {
		_, err := slurm.ParseJobRef(typed)
		assert.ErrorContains(t, err, "is not one job's id", typed)
	}
}

func TestDependenciesAsSlurmShowsThem(t *testing.T) {
	job := slurm.JobDetail{Dependency: "after:7+5(unfulfilled)?afterok:8_*(failed)?afterany:9_2(unfulfilled)?singleton(unfulfilled)"}
	terms, anyOne := job.Dependencies()
	assert.True(t, anyOne)
	assert.Equal(t, []slurm.Dependency{
		{Kind: "after", Job: slurm.JobRef{Number: 7}, Delay: 5 * time.Minute, Text: "after:7+5"},
		{Kind: "afterok", Job: slurm.JobRef{Number: 8}, Failed: true, Text: "afterok:8"},
		{Kind: "afterany", Job: slurm.JobRef{Number: 9, Tasks: []uint32{2}}, Text: "afterany:9_2"},
		{Kind: "singleton", Text: "singleton"},
	}, terms)
}

func TestWhatExplainsAJobIsNotEmptyWhenUnreadable(t *testing.T) {
	for _, text := range []string{"", "hello\n"} {
		client := answering(host.Output{Stdout: []byte(text)}, nil)
		_, detailsErr := client.JobDetails(t.Context(), slurm.Version{}, 41)
		_, runsErr := client.JobRuns(t.Context(), 41)
		_, rulesErr := client.PartitionRules(t.Context())
		_, offersErr := client.NodeOffers(t.Context())
		_, bookingsErr := client.Bookings(t.Context())
		_, entitlementsErr := client.Entitlements(t.Context(), "c", []string{"alice"})
		for _, err := range []error{detailsErr, runsErr, rulesErr, offersErr, bookingsErr, entitlementsErr} {
			assert.ErrorIs(t, err, slurm.ErrBadOutput, text)
		}
	}
}

// With --noconvert, sacct of 24.11 and 26.05 prints bytes.
func TestPeakMemoryIsThatOfTheLargestStep(t *testing.T) {
	client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		const rows = "JobID~MaxRSS~\n2~~\n2.batch~3608576~\n2.0~102760448~\n"
		at := slices.IndexFunc(cmd.Args, func(arg string) bool { return strings.HasPrefix(arg, "--delimiter=") })
		return host.Output{Stdout: []byte(strings.ReplaceAll(rows, "~", strings.TrimPrefix(cmd.Args[at], "--delimiter=")))}, nil
	})})
	peak, err := client.PeakMemory(t.Context(), slurm.JobRef{Number: 2})
	require.NoError(t, err)
	assert.EqualValues(t, 98, peak)
}
