package slurmctld_test

import (
	"testing"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/juju/pack/packtest"
)

// The charm's behaviour is tested with the compute charm's, in tests/scenarios.
func TestYAMLMatchesTheCode(t *testing.T) {
	packtest.Check(t, "../..", slurmctld.Config{}, slurmctld.New())
}
