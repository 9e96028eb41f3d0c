package confpolicy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
)

func TestMinimalFileSetsEachRequiredKeyOnce(t *testing.T) {
	assert.Equal(t, "ClusterName=c\nSlurmctldHost=h(10.0.0.1)\nAuthType=auth/slurm\nCredType=cred/slurm\nKillWait=5\n",
		confpolicy.Minimal("c", "h(10.0.0.1)", "KillWait=5"))
}
