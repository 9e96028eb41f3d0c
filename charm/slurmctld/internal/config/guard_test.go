package config_test

import (
	"context"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/config"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// lenientHost has a Slurm that takes any file, as a later release takes keys that we do not know.
func lenientHost() host.Host {
	accept := func(context.Context, host.Command) (host.Output, error) { return host.Output{}, nil }
	return host.Host{FS: afero.NewMemMapFs(), Runner: host.RunnerFunc(accept)}
}

func TestKeysOfLaterReleasesAreGuarded(t *testing.T) {
	busy := config.Usage{Jobs: []slurm.Job{{State: slurm.Running}}}
	for want, in := range map[string]config.Inputs{
		"a change of NamespaceType would harm running jobs": {Usage: busy, Options: config.Options{SlurmConf: "namespacetype=namespace/tmpfs"}},
		"MetricsType waits until every node runs":           {OlderNodes: true, Options: config.Options{SlurmConf: "MetricsType=metrics/openmetrics"}},
	} {
		settings, err := config.Resolve(t.Context(), lenientHost(), in)
		require.NoError(t, err)
		require.Len(t, settings.Problems, 1)
		assert.Contains(t, settings.Problems[0].Message, want)
	}
}
