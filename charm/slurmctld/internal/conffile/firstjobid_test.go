package conffile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
)

func TestFirstJobIDIsAddedOnlyWhereSlurmCanUseIt(t *testing.T) {
	for name, test := range map[string]struct {
		settings string
		id       uint32
		added    bool
	}{
		"by default":           {id: 10001, added: true},
		"above the operator's": {settings: "FirstJobId=500\n", id: 2000, added: true},
		"below the operator's": {settings: "FirstJobId=5k\n", id: 2000},
		"too near MaxJobId":    {settings: "MaxJobId=20000\n", id: 10001},
		"with a large queue":   {settings: "MaxJobCount=1000000\n", id: 66_100_000},
	} {
		rendered := "ClusterName=lab\n" + test.settings
		text := conffile.Files{conffile.SlurmConf: rendered}.WithFirstJobID(test.id)
		assert.Equal(t, test.added, text != rendered, name)
		assert.Equal(t, rendered, conffile.WithoutTrailer(text), name)
	}
}
