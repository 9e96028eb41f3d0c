package slurmtest_test

import (
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const forever = "--wrap=sleep infinity"

func TestPowerCutLosesOnlyWhatWasNotYetSaved(t *testing.T) {
	for wait, want := range map[time.Duration][]string{
		slurmtest.SaveInterval - time.Second: {"1 killed: killed before the save", "1 reissued: killed before the save"},
		slurmtest.SaveInterval:               nil,
	} {
		s := newSite(t, 24, 11)
		s.run("sbatch", "--hold")
		s.wait(wait)
		s.head.PowerOff()
		s.load(twoPartitions)
		s.run("sbatch", "--hold")
		assert.Equal(t, want, s.losses)
	}
}

func TestEarlyReleaseOf2311SavesAtSIGTERMOnlyAfterAReconfigure(t *testing.T) {
	for reconfigured, want := range map[bool][]string{false: {"1 killed: stopped without a save"}, true: nil} {
		s := newSite(t, 23, 11)
		if reconfigured {
			s.run("scontrol", "reconfigure")
		}
		s.run("sbatch", "--hold")
		s.head.StopSlurmctld()
		s.load(twoPartitions)
		assert.Equal(t, want, s.losses)
	}
}

func TestOlderCopyBringsBackItsOwnMoment(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("sbatch", "--hold", "--array=1-2", forever)
	s.run("scontrol", "update", "nodename=n1", "comment=old")
	s.head.StopSlurmctld()
	disk := s.head.Spec().FS
	older := map[string][]byte{}
	for _, name := range []string{"/state/job_state", "/state/node_state"} {
		data, err := afero.ReadFile(disk, name)
		require.NoError(t, err)
		older[name] = data
	}

	s.load(twoPartitions)
	s.run("scontrol", "release", "1")
	s.Finish("1_1")
	s.wait(2 * time.Second)
	s.run("sbatch", "--hold")
	s.run("scontrol", "update", "nodename=n1", "state=drain", "reason=new")
	s.head.StopSlurmctld()
	for name, data := range older {
		require.NoError(t, afero.WriteFile(disk, name, data, 0o600))
	}
	s.load(twoPartitions)

	assert.Equal(t, []string{"1_2 requeued: state lost", "3 killed: state lost", "1_1 revived: state lost"}, s.losses)
	assert.Equal(t, "1_[1-2]", s.Jobs()[0].ID)
	assert.Equal(t, "IDLE", s.Nodes()[0].StateText)
	assert.Empty(t, s.worker.Steps())
}

func TestUpdateOfSomeTasksSplitsTheirArray(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("scontrol", "update", "nodename=n1", "state=drain", "reason=wait")
	s.run("sbatch", "--array=1-4")
	s.run("scontrol", "uhold", "1_[2-3]")
	priorities := map[string]uint32{}
	for _, job := range s.Jobs() {
		priorities[job.ID] = job.Priority
	}
	assert.Equal(t, map[string]uint32{"1_[1,4]": 1, "1_2": 0, "1_3": 0}, priorities)
}

func TestStaleJobLeavesANodeThatWasSavedAsDown(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("sbatch", forever)
	s.run("scontrol", "reconfigure")
	older, err := afero.ReadFile(s.head.Spec().FS, "/state/job_state")
	require.NoError(t, err)
	s.run("scontrol", "update", "nodename=n1", "state=down", "reason=broken")
	s.head.StopSlurmctld()
	require.NoError(t, afero.WriteFile(s.head.Spec().FS, "/state/job_state", older, 0o600))
	s.load(twoPartitions)
	assert.Equal(t, []string{"1 requeued: node set down", "1 requeued: state lost"}, s.losses)
}
