package monitoring_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/muster-hpc/muster/charm/slurmctld/monitoring"
)

func TestOfferIsLimitedToItsOwnApplication(t *testing.T) {
	offer, err := monitoring.Offer(monitoring.Source{Model: "m", ModelUUID: "u", Application: "ctl"}, "192.0.2.1:9342")
	require.NoError(t, err)
	alerts := offer.Config.AlertRules.Groups[0].Rules
	const own = `juju_model="m",juju_model_uuid="u",juju_application="ctl"`
	assert.Equal(t, "max by (slurm_cluster) (muster_slurm_up{"+own+"}) == 0", alerts[0].Expression)
	assert.Equal(t, "max by (slurm_cluster) (muster_nodes{"+own+`,state="down"}) > 0`, alerts[4].Expression)
	assert.Equal(t, "ctl", alerts[0].Labels["juju_application"])

	require.Len(t, offer.Config.Dashboards, 3)
	reader, err := xz.NewReader(bytes.NewReader(offer.Config.Dashboards[2]))
	require.NoError(t, err)
	var dashboard struct{ Title string }
	require.NoError(t, json.NewDecoder(reader).Decode(&dashboard))
	assert.Equal(t, "Slurm cluster", dashboard.Title)
}

func TestEachAlertHasARemedyAndBothTests(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/monitoring.md")
	require.NoError(t, err)
	tests, err := os.ReadFile("alerts_test.yaml")
	require.NoError(t, err)
	offer, err := monitoring.Offer(monitoring.Source{}, "")
	require.NoError(t, err)
	for _, alert := range offer.Config.AlertRules.Groups[0].Rules {
		assert.Regexp(t, "/docs/monitoring.md#"+strings.ToLower(alert.Name)+"$", alert.Annotations["runbook_url"])
		assert.Contains(t, string(manual), "\n#### "+alert.Name+"\n")
		assert.Contains(t, string(tests), "name: "+alert.Name+" fires")
		assert.Contains(t, string(tests), "name: "+alert.Name+" is quiet")
	}
}
