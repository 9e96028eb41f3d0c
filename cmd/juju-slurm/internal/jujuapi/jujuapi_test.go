package jujuapi

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/juju/juju/api/client/action"
	"github.com/juju/juju/domain/deployment/charm"
	"github.com/juju/juju/rpc/params"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
)

// Each of these fails before it would dial.
func TestMissingLoginIsNamed(t *testing.T) {
	const controllers = "controllers:\n  home: {uuid: 8d0c6f1e-52a7-4b39-9c44-7e1f3a6b2d50, api-endpoints: [], ca-cert: none, cloud: none}\n"
	const current = "current-controller: home\n"
	const account = "controllers:\n  home: {user: admin, password: none}\n"
	for _, c := range []struct{ controllers, accounts, model, want string }{
		{"", "", "", "cannot find a Juju controller: run `juju login`, `juju register` or `juju bootstrap`"},
		{controllers, "", "hpc", "cannot choose a Juju controller: use -m CONTROLLER:MODEL or `juju switch`"},
		{controllers, "", "away:hpc", "cannot find controller \"away\": see `juju controllers`"},
		{controllers + current, "", "hpc", "cannot use controller home: not logged in; run `juju login`"},
		{controllers + current, account, "", "cannot choose a model on controller home: use -m or `juju switch`"},
	} {
		dir := t.TempDir()
		t.Setenv("JUJU_DATA", dir)
		t.Setenv("JUJU_MODEL", "")
		t.Setenv("JUJU_CONTROLLER", "")
		require.NoError(t, os.WriteFile(filepath.Join(dir, "controllers.yaml"), []byte(c.controllers), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "accounts.yaml"), []byte(c.accounts), 0o600))
		_, err := Connect(t.Context(), c.model)
		assert.EqualError(t, err, c.want)
	}
}

func TestCharmsAreKnownByTheirBareName(t *testing.T) {
	for _, url := range []string{"local:muster-slurmd-0", "ch:amd64/muster-slurmd-12", "ch:amd64/noble/muster-slurmd-12", "muster-slurmd"} {
		status := &params.FullStatus{Applications: map[string]params.ApplicationStatus{"c": {Charm: url, Units: map[string]params.UnitStatus{
			"c/1": {Machine: "2", AgentStatus: params.DetailedStatus{Status: "lost", Life: "dying"}},
		}}}}
		assert.Equal(t, []cluster.Application{
			{Name: "c", Charm: "muster-slurmd", Units: []cluster.Unit{{Name: "c/1", Machine: "2", Lost: true, Dying: true}}},
		}, applicationsOf(status))
	}
}

func TestOnlyACompletedTaskWithCodeZeroHasSucceeded(t *testing.T) {
	for _, c := range []struct {
		status, message string
		code            float64
		finished        bool
		failure         string
	}{
		{params.ActionPending, "", 0, false, ""},
		{params.ActionRunning, "", 0, false, ""},
		{params.ActionCompleted, "", 0, true, ""},
		{params.ActionCompleted, "", 100, true, "exit status 100"},
		{params.ActionFailed, "no", 0, true, "no"},
		{params.ActionCancelled, "", 0, true, "the task's status is cancelled"},
	} {
		task := taskOf(action.ActionResult{Status: c.status, Message: c.message, Output: map[string]any{"return-code": c.code}})
		assert.Equal(t, c.finished, task.Finished, "%+v", c)
		assert.Equal(t, c.failure, task.Failure, "%+v", c)
	}
}

func TestAUnitThatHasGoneIsKnownOnBothJujus(t *testing.T) {
	assert.Equal(t, entityNotFound, kindOf(&params.Error{Code: params.CodeNotFound, Message: `unit "c/1" not found`}))
	assert.Equal(t, entityNotFound, kindOf(&params.Error{Message: `unit "c/1" does not exist`}))
	assert.Equal(t, loginRefused, kindOf(&params.Error{Code: params.CodeUnauthorized, Message: "permission denied"}))
}

func TestErrorsWithoutACodeHaveTheirKind(t *testing.T) {
	assert.Equal(t, controllerBusy, kindOf(&params.Error{Message: "getting status: database is locked"}))
	assert.Equal(t, loginRefused, kindOf(errors.New(`cannot get discharge from "https://controller/auth": interaction required`)))
	assert.Equal(t, otherError, kindOf(errors.New("connection is shut down")))
}

func TestExportedApplicationIsExposedNoWiderThanItWas(t *testing.T) {
	world := params.ExposedEndpoint{ExposeToCIDRs: []string{"::/0", "0.0.0.0/0"}}
	exposed := func(endpoints map[string]params.ExposedEndpoint) params.ApplicationStatus {
		return params.ApplicationStatus{Charm: "ch:web-1", Exposed: true, ExposedEndpoints: endpoints}
	}
	var text bytes.Buffer
	require.NoError(t, bundleOf(&params.FullStatus{Applications: map[string]params.ApplicationStatus{
		"closed":   {Charm: "ch:web-1"},
		"open":     exposed(map[string]params.ExposedEndpoint{"": world}),
		"network":  exposed(map[string]params.ExposedEndpoint{"": {ExposeToCIDRs: []string{"10.0.0.0/8"}, ExposeToSpaces: []string{"office"}}}),
		"endpoint": exposed(map[string]params.ExposedEndpoint{"api": world}),
	}}).Write(&text))

	source, err := charm.StreamBundleDataSource(&text, ".")
	require.NoError(t, err)
	read, err := charm.ReadAndMergeBundleData(source)
	require.NoError(t, err)
	require.NoError(t, read.Verify(nil, nil, nil))
	for name, app := range read.Applications {
		assert.Equal(t, name == "open", app.Expose, name)
	}
	assert.Equal(t, map[string]charm.ExposedEndpointSpec{"": {ExposeToCIDRs: []string{"10.0.0.0/8"}, ExposeToSpaces: []string{"office"}}},
		read.Applications["network"].ExposedEndpoints)
	assert.Equal(t, map[string]charm.ExposedEndpointSpec{"api": {ExposeToCIDRs: []string{"0.0.0.0/0", "::/0"}}}, read.Applications["endpoint"].ExposedEndpoints)
}
