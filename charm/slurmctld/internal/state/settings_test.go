package state_test

import (
	"os"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const settingsPath = paths.StateSaveLocation + "/muster-settings.json"

// firstSettings has every field of version 1 as the first release wrote it.
func firstSettings() state.Settings {
	good := conffile.Values{ClusterName: "lab", HealthInterval: 60, Container: true, Accounting: "192.0.2.9"}
	good.SlurmConf.Text = "KillWait=7\nPartitionName=site Nodes=ALL"
	good.SlurmConf.Value.Globals = slurmconf.Params{{Key: "KillWait", Value: "7"}}
	good.SlurmConf.Value.Partitions = []membership.PartitionSpec{{Name: "site", Site: true, Selector: "ALL"}}
	good.Cgroup.Text = "ConstrainCores=no"
	good.Cgroup.Value = slurmconf.Params{{Key: "ConstrainCores", Value: "no"}}
	good.Partitions = map[string]lastgood.Option[membership.PartitionSpec]{
		"compute": {Text: "MaxTime=5", Value: membership.PartitionSpec{Name: "compute", Parameters: "MaxTime=5"}},
	}
	return state.Settings{Good: &good, Pushed: "p", Inputs: "i", Refused: map[state.Option]string{state.PartitionOption("gpu"): "no"}, OneAtATime: true}
}

// laterSettings adds what the second release wrote under the same version.
func laterSettings() state.Settings {
	record := firstSettings()
	record.MayStall = time.Unix(60, 0).UTC()
	record.Restarting = true
	good := record.Good
	good.ContainsJobs = true
	good.CountsGPUs = true
	good.SendsMail = true
	good.SlurmConfWaits = true
	good.CgroupWaits = true
	good.TokenKey = "t"
	good.AccountingStandby = "192.0.2.10"
	good.Site.Text = "a.conf: b"
	good.Site.Value = sitefiles.Files{"a.conf": "b\n"}
	return record
}

func currentSettings() state.Settings {
	record := laterSettings()
	record.Repaired = time.Unix(120, 0).UTC()
	record.Reconfigured = time.Unix(180, 0).UTC()
	record.RefusedInOutage = true
	record.Good.Restored = "r"
	return record
}

func TestEveryStoredShapeOfTheSettingsOpensWhole(t *testing.T) {
	for fixture, want := range map[string]state.Settings{
		"v1/muster-settings-first.json": firstSettings(), "v1/muster-settings.json": laterSettings(), "v2/muster-settings.json": currentSettings(),
	} {
		t.Run(fixture, func(t *testing.T) {
			data, err := os.ReadFile("testdata/" + fixture)
			require.NoError(t, err)
			h := host.Host{FS: afero.NewMemMapFs()}
			require.NoError(t, afero.WriteFile(h.FS, settingsPath, data, 0o600))
			store := state.Open(h, state.Location{})

			got, err := state.SettingsRecord.Load(store)
			require.NoError(t, err)
			assert.Equal(t, want, got)

			require.NoError(t, state.SettingsRecord.Save(store, got))
			_, err = stored.File[state.Settings]{Path: settingsPath, Version: 1}.Load(h)
			assert.ErrorIs(t, err, stored.ErrNewer, "an earlier release must refuse what this one has written")
		})
	}
}
