package conffile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func TestFloorForJobIDsChangesNothingElse(t *testing.T) {
	for name, test := range map[string]struct {
		typed       slurmconf.Params
		floor, want uint32
	}{
		"no floor":                    {want: 1},
		"a floor":                     {floor: 2000, want: 2000},
		"above the operator's":        {typed: slurmconf.Params{{Key: "FirstJobId", Value: "500"}}, floor: 2000, want: 2000},
		"below the operator's":        {typed: slurmconf.Params{{Key: "FirstJobId", Value: "5k"}}, floor: 2000, want: 5120},
		"near the last id":            {floor: 67040000, want: 1},
		"near the operator's last id": {typed: slurmconf.Params{{Key: "MaxJobId", Value: "11000"}}, floor: 2000, want: 1},
	} {
		t.Run(name, func(t *testing.T) {
			source := conffile.Source{Values: conffile.Values{ClusterName: "lab"}}
			source.SlurmConf.Value.Globals = test.typed
			before, idsBefore, err := source.Render()
			require.NoError(t, err)
			source.FirstJobID = test.floor
			after, idsAfter, err := source.Render()
			require.NoError(t, err)

			assert.Equal(t, test.want, after.FirstJobID())
			assert.LessOrEqual(t, strings.Count(after[conffile.SlurmConf], "FirstJobId"), 1)
			assert.Equal(t, idsBefore, idsAfter)
			assert.True(t, after.SameButFirstJobID(before))
		})
	}
}
