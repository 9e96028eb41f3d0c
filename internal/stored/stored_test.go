package stored_test

import (
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
)

type note struct {
	Text  string `json:"text"`
	Count int    `json:"count"`
}

var file = stored.File[note]{Path: "/note.json", Version: 1}

func holding(t *testing.T, content string) host.Host {
	h := host.Host{FS: afero.NewMemMapFs()}
	require.NoError(t, afero.WriteFile(h.FS, file.Path, []byte(content), 0o600))
	return h
}

func TestDamagedFileReadsAsEmptyAndIsReplaced(t *testing.T) {
	for _, content := range []string{"", "{", "[]", `{"version":1}`, `{"version":1,"data":{"text":"half","count":"x"}}`} {
		h := holding(t, content)
		got, err := file.Load(h)
		require.NoError(t, err)
		assert.Zero(t, got, content)

		require.NoError(t, file.Save(h, note{Text: "new"}))
		got, _ = file.Load(h)
		assert.Equal(t, "new", got.Text)
	}
}

func TestNewerFileIsNeitherReadNorOverwritten(t *testing.T) {
	const newer = `{"version":2,"data":["another shape"]}`
	h := holding(t, newer)

	_, err := file.Load(h)
	assert.ErrorIs(t, err, stored.ErrNewer)
	assert.ErrorIs(t, file.Save(h, note{}), stored.ErrNewer)
	content, _ := h.ReadFile(file.Path)
	assert.JSONEq(t, newer, string(content))
}

func TestOlderFileGoesThroughEachLaterMigration(t *testing.T) {
	migrated := stored.File[note]{Path: file.Path, Version: 4, Migrations: stored.Migrations{
		1: stored.Convert(func(text string) note { return note{Text: text} }),
		3: stored.Convert(func(old note) note { return note{Text: old.Text, Count: old.Count + 1} }),
	}}
	for content, want := range map[string]note{
		`{"version":1,"data":"bare"}`:                 {Text: "bare", Count: 1},
		`{"version":2,"data":{"text":"a","count":5}}`: {Text: "a", Count: 6},
		`{"version":4,"data":{"text":"a","count":5}}`: {Text: "a", Count: 5},
		`{"version":1,"data":["damaged"]}`:            {},
	} {
		got, err := migrated.Load(holding(t, content))
		require.NoError(t, err)
		assert.Equal(t, want, got, content)
	}
}
