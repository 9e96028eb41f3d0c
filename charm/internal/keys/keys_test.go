package keys_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
)

var slurmUser = host.Owner{UID: 64030, GID: 64030}

func TestKeySetSignsWithTheCurrentKeyAndAcceptsTheOthers(t *testing.T) {
	file, err := keys.AuthFile(slurmctld.AuthKeys{Key: "bm93", KeyID: "b", OldKey: "b2xk", OldKeyID: "a"}, "24.11.5", slurmUser)
	require.NoError(t, err)

	assert.Equal(t, host.File{Path: "/etc/slurm/slurm.jwks", Data: file.Data, Mode: 0o600, Owner: &slurmUser}, file)
	assert.JSONEq(t, `{"keys": [
		{"alg": "HS256", "kty": "oct", "kid": "b", "k": "bm93", "use": "default"},
		{"alg": "HS256", "kty": "oct", "kid": "a", "k": "b2xk"}]}`, string(file.Data))
}

func TestSlurm2311GetsTheRawKey(t *testing.T) {
	file, err := keys.AuthFile(slurmctld.AuthKeys{Key: "bm93", KeyID: "b"}, "23.11.4", slurmUser)
	require.NoError(t, err)
	assert.Equal(t, host.File{Path: "/etc/slurm/slurm.key", Data: []byte("now"), Mode: 0o600, Owner: &slurmUser}, file)
}

func TestUnusableSecretsAreRefusedWithoutQuotingThem(t *testing.T) {
	for _, auth := range []slurmctld.AuthKeys{{}, {Key: "bm93"}, {Key: "hush!", KeyID: "a"}, {Key: "bm93", KeyID: "a", NextKeyID: "b"}} {
		_, err := keys.AuthFile(auth, "24.11.5", slurmUser)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hush")
	}
	_, err := keys.JWTFile(slurmctld.JWTKey{}, slurmUser)
	assert.Error(t, err)
}

func TestNewKeysFollowTheSharedFormat(t *testing.T) {
	auth := keys.NewAuth()
	raw, err := base64.StdEncoding.DecodeString(auth.Key)
	require.NoError(t, err)
	assert.Len(t, raw, 2048)
	assert.NotEqual(t, auth.Key, keys.NewAuth().Key)

	jwt, err := keys.NewJWT()
	require.NoError(t, err)
	block, _ := pem.Decode([]byte(jwt.Key))
	key, err := x509.ParsePKCS1PrivateKey(block.Bytes)
	require.NoError(t, err)
	assert.Equal(t, 2048, key.N.BitLen())
}
