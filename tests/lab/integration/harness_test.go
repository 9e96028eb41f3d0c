//go:build lab

package integration

import (
	"archive/zip"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// Every other test relies on the harness to notice a failed hook, even one that passes on its retry.
func TestHarnessSeesAFailedHook(t *testing.T) {
	t.Parallel()
	model := suite.NewModel(t)
	model.HooksMayFail = true
	model.Deploy(flakyCharm(t), "flaky", nil, model.AddMachines(lab.Bare, 1)...)
	model.WaitActive("flaky/0")

	model.Eventually("the failure is in the log", func() error {
		failed, _ := model.FailedHooks()
		return labtest.Expect(len(failed) == 1, "it has %q", failed)
	})
	result := model.TryRun("flaky/0", "refuse", labtest.Params{"times": 2})
	assert.True(t, result.Failed)
	assert.Equal(t, "no", result.Message)
	assert.Equal(t, "2", result.Results["asked.times"])
}

func flakyCharm(t *testing.T) labtest.Charm {
	return shellCharm(t, "flaky", map[string]string{
		"metadata.yaml": "{name: flaky, summary: Fails once, description: Fails once., provides: {a: {interface: x}}, requires: {b: {interface: x}}}",
		"actions.yaml":  "refuse: {description: Fails., params: {times: {type: integer}}}",
		"dispatch": `#!/bin/sh
[ -e /tried ] || { touch /tried; exit 1; }
[ -z "$JUJU_ACTION_NAME" ] || { action-set asked.times="$(action-get times)"; action-fail no; }
status-set active $JUJU_HOOK_NAME`,
	})
}

// shellCharm packs some files as a charm.
func shellCharm(t *testing.T, name string, files map[string]string) labtest.Charm {
	packed := lab.Shared + "/" + name + ".charm"
	file, err := os.Create(suite.Lab().HostPath(packed))
	require.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	files["manifest.yaml"] = fmt.Sprintf("bases: [{name: ubuntu, channel: %q, architectures: [%s]}]", lab.Base, runtime.GOARCH)
	for name, content := range files {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		entry, err := archive.CreateHeader(header)
		require.NoError(t, err)
		fmt.Fprintln(entry, content)
	}
	require.NoError(t, archive.Close())
	return labtest.Charm(packed)
}
