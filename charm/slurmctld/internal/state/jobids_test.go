package state

import (
	"bytes"
	"encoding/binary"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

func TestRecordOfJobIDsOfVersion1(t *testing.T) {
	epoch := time.Unix(0, 0).UTC()
	machinetest.CheckStored(t, jobIDsFile, jobIDs{Floor: 10041, Reserved: 21000, Unsaved: true, Started: epoch})
}

func TestOnlyAnEndWithoutASaveSkipsJobIDs(t *testing.T) {
	const conf = "ClusterName=lab\n"
	for name, test := range map[string]struct {
		exit      Exit
		runs      time.Duration
		saves     bool
		wantFirst uint32
	}{
		"a stop":                     {exit: Stopped, runs: time.Hour, saves: true, wantFirst: 1},
		"a stop that could not save": {exit: Stopped, runs: time.Hour, wantFirst: 41 + JobIDMargin},
		"a crash just after a save":  {exit: Crashed, runs: time.Hour, saves: true, wantFirst: 41 + JobIDMargin},
		"a refused file":             {exit: Fatal, runs: time.Second, wantFirst: 1},
		"a fatal error under way":    {exit: Fatal, runs: time.Second, saves: true, wantFirst: 41 + JobIDMargin},
	} {
		t.Run(name, func(t *testing.T) {
			model := jujutest.New(t, jujutest.Options{})
			h := host.Host{FS: model.AddMachine().FS(), Clock: model.Clock()}
			save := func() {
				var header bytes.Buffer
				require.NoError(t, binary.Write(&header, binary.BigEndian, jobStateHeader{NameLength: 17, NextJobID: 41}))
				require.NoError(t, afero.WriteFile(h.FS, conffile.StateDir("")+"/job_state", header.Bytes(), 0o600))
			}
			require.NoError(t, afero.WriteFile(h.FS, paths.SlurmConf, []byte(conf), 0o644))
			require.NoError(t, BeforeStart(h))
			save()
			model.Advance(time.Second)
			require.NoError(t, AfterStop(h, Stopped))

			require.NoError(t, BeforeStart(h))
			model.Advance(test.runs)
			if test.saves {
				save()
			}
			require.NoError(t, AfterStop(h, test.exit))
			require.NoError(t, BeforeStart(h))

			text, err := h.ReadFile(paths.SlurmConf)
			require.NoError(t, err)
			assert.Equal(t, test.wantFirst, conffile.Files{conffile.SlurmConf: string(text)}.FirstJobID())
			assert.Equal(t, conf, ReadFiles(h, conffile.Dir)[conffile.SlurmConf])
		})
	}
}

func TestRestartsOfAStandbyUseNoJobIDs(t *testing.T) {
	for _, exit := range []Exit{Stopped, Terminated} {
		model := jujutest.New(t, jujutest.Options{})
		h := host.Host{FS: model.AddMachine().FS(), Clock: model.Clock()}
		require.NoError(t, jobIDsFile.Save(h, jobIDs{Reserved: 11_000, Unsaved: true, Started: h.Clock.Now()}))
		require.NoError(t, AfterStop(h, exit))
		record, err := jobIDsFile.Load(h)
		require.NoError(t, err)
		assert.False(t, record.Unsaved, exit)
	}
}
