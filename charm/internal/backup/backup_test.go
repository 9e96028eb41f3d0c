package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

var manifest = Manifest{
	Version: 2, Daemon: "slurmctld", Clusters: []string{"muster"}, SlurmVersion: "24.11.5", Created: created,
	Controller: Controller{
		Model: "8d0c6f1e-52a7-4b39-9c44-7e1f3a6b2d50", Unit: "slurmctld/0", Term: 3, Stopped: created, NextJobID: 9,
		Jobs:         map[string]slurm.JobState{"7": slurm.Running},
		Details:      map[string]Job{"7": {User: "alice", Restarts: 1, Nodes: "compute-0", Hold: slurm.ReasonHeldByUser}},
		Reservations: map[string]string{"course": "compute-0 until 2027-01-01T00:00:00Z"},
		Drains:       map[string]string{"compute-1": "fan"},
	},
}

var created = time.Date(2026, 12, 30, 6, 0, 0, 0, time.UTC)

var files = map[string]string{"job_state": "jobs", "hash.7/job.7/script": "#!/bin/sh\n"}

func create(t *testing.T) (host.Host, Archive) {
	h := host.Host{FS: afero.NewMemMapFs(), Clock: host.Local().Clock}
	for name, content := range files {
		require.NoError(t, afero.WriteFile(h.FS, "/state/"+name, []byte(content), 0o600))
	}
	archive, err := Create(h, manifest, "/state", slices.Sorted(maps.Keys(files)))
	require.NoError(t, err)
	return h, archive
}

func unpack(t *testing.T, h host.Host, path string, want Manifest) {
	found := map[string]string{}
	read, err := Unpack(h, path, func(file File) error {
		content, err := io.ReadAll(file.Content)
		found[file.Name] = string(content)
		return err
	})
	require.NoError(t, err)
	assert.Equal(t, want, read)
	assert.Equal(t, files, found)
}

func TestArchiveIsWholeAndForRootAlone(t *testing.T) {
	h, archive := create(t)
	unpack(t, h, archive.Path, manifest)
	for path, mode := range map[string]fs.FileMode{archive.Path: 0o600, Dir: 0o700} {
		info, err := h.FS.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), path)
	}
}

func TestArchiveOfVersion1IsReadWhole(t *testing.T) {
	want := manifest
	want.Version = 1
	want.Controller = Controller{Jobs: manifest.Jobs}
	unpack(t, host.Local(), "testdata/v1/slurmctld.tar.gz", want)
}

func TestArchiveOfVersion2IsReadWhole(t *testing.T) {
	unpack(t, host.Local(), "testdata/v2/slurmctld.tar.gz", manifest)
}

func TestEveryCutIsNoticed(t *testing.T) {
	h, archive := create(t)
	whole, err := h.ReadFile(archive.Path)
	require.NoError(t, err)
	for size := range whole {
		require.NoError(t, afero.WriteFile(h.FS, "/cut", whole[:size], 0o600))
		_, err := Check(h, "/cut")
		require.ErrorContains(t, err, "is damaged", "cut to %d bytes", size)
	}
}

func TestArchiveThatWasRepackedIsRefused(t *testing.T) {
	for message, entries := range map[string][]string{
		"a checksum is wrong":          {manifestName, `{"version": 1}`, "data/job_state", "other jobs", sumsName, "0"},
		`it has the entry "data/../x"`: {manifestName, `{"version": 1}`, "data/../x", ""},
		"a newer release":              {manifestName, `{"version": 3}`},
		"it does not begin with":       {"slurmctld/job_state", "jobs"},
	} {
		var content bytes.Buffer
		zipped := gzip.NewWriter(&content)
		w := writer{archive: tar.NewWriter(zipped)}
		for entry := range slices.Chunk(entries, 2) {
			require.NoError(t, w.addText(entry[0], []byte(entry[1])))
		}
		require.NoError(t, errors.Join(w.archive.Close(), zipped.Close()))
		h := host.Host{FS: afero.NewMemMapFs()}
		require.NoError(t, afero.WriteFile(h.FS, "/backup", content.Bytes(), 0o600))
		_, err := Check(h, "/backup")
		assert.ErrorContains(t, err, message)
	}
}

func TestFits(t *testing.T) {
	require.NoError(t, manifest.Fits("slurmctld", "26.05.1", []string{"muster"}))
	assert.ErrorContains(t, manifest.Fits("slurmdbd", "24.11.5", nil), `it is a backup of "slurmctld"`)
	assert.ErrorContains(t, manifest.Fits("slurmctld", "24.11.5", []string{"other"}), "and this is other")
	assert.ErrorContains(t, manifest.Fits("slurmctld", "24.05.8", nil), "upgrade Slurm first")
	assert.ErrorContains(t, manifest.Fits("slurmctld", "26.11.0", nil), "only the three releases before")
}
