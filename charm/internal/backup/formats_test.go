package backup

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/stored"
)

func TestDatabaseThatAManifestDoesNotNameIsTheDefault(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 1, "daemon": "slurmdbd"}`:                     "slurm_acct_db",
		`{"version": 2, "daemon": "slurmdbd"}`:                     "slurm_acct_db",
		`{"version": 2, "daemon": "slurmdbd", "database": "ours"}`: "ours",
		`{"version": 1, "daemon": "slurmctld"}`:                    "",
	} {
		decoded, err := decodeManifest([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, decoded.Database, text)
	}
}

func TestLaterManifestIsRefusedWhateverItsShape(t *testing.T) {
	_, err := decodeManifest([]byte(`{"created": "soon", "clusters": 7, "version": 3}`))
	assert.ErrorIs(t, err, stored.ErrNewer)
}
