package slurmtest_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

const enforced = twoPartitions + "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=safe\n"

func (s *site) sacctmgr(commands ...string) {
	for _, command := range commands {
		_, err := s.Run("sacctmgr", strings.Fields("-i "+command)...)
		require.NoError(s.t, err)
	}
}

func TestSlurmctldKeepsItsCopyOfAReplacedDatabase(t *testing.T) {
	s := newSite(t, 24, 11)
	s.load(enforced)
	s.sacctmgr("add account name=physics", "add user name=alice account=physics")
	submit := func() error {
		_, err := s.Run("sbatch", "--uid=alice", "--hold")
		return err
	}
	dump := s.Database().Dump()

	require.NoError(t, s.Database().Load(nil))
	assert.NotContains(t, s.Database().Records(), slurmdb.UserID("alice"))
	assert.NoError(t, submit())

	reachable := false
	s.Database().ReachedIf(func() bool { return reachable })
	s.load(enforced)
	assert.NoError(t, submit(), "a start without slurmdbd goes by the copy")
	reachable = true
	s.load(enforced)
	assert.ErrorContains(t, submit(), "Invalid account")

	require.NoError(t, s.Database().Load(dump))
	s.load(enforced)
	assert.NoError(t, submit())
}

func TestSlurmctldsUsageDecaysAndOutlastsItsUser(t *testing.T) {
	s := newSite(t, 24, 11)
	s.load(enforced + "PriorityDecayHalfLife=1-0\n")
	s.sacctmgr("add account name=physics", "add user name=alice account=physics")
	began := s.clock.now
	_, err := s.Run("sbatch", "--uid=alice", "--wrap=sleep 1200")
	require.NoError(t, err)

	s.clock.now = s.clock.now.Add(24*time.Hour + 20*time.Minute)
	s.sacctmgr("delete user where name=alice account=physics")
	text, err := s.Run("scontrol", "--oneliner", "show", "assoc_mgr")
	require.NoError(t, err)
	metering, err := slurm.ParseMetering(text)
	require.NoError(t, err)
	assert.Equal(t, "physics", metering.Associations[0].Account)
	assert.InDelta(t, 10, metering.Associations[0].TRES["GrpTRESMins"]["cpu"].Used, 1)
	assert.InDelta(t, 20, s.Database().CPUMinutes("physics", began), 0.1)
}
