// Package keys makes the cluster's keys, and the files from which Slurm reads them.
package keys

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Where Slurm looks for the keys.
const (
	KeySetPath    = paths.ConfDir + "/slurm.jwks"
	SingleKeyPath = paths.ConfDir + "/slurm.key"
	JWTPath       = paths.ConfDir + "/jwt_hs256.key"
)

const (
	authKeyBytes = 2048
	jwtKeyBits   = 2048
)

// NewAuth returns a fresh signing key. To start a rotation, take its Key and KeyID as the next ones.
func NewAuth() slurmctld.AuthKeys {
	key := make([]byte, authKeyBytes)
	_, _ = rand.Read(key) // It never fails.
	return slurmctld.AuthKeys{Key: base64.StdEncoding.EncodeToString(key), KeyID: uuid.NewString()}
}

// NewJWT returns a fresh key for users' tokens.
func NewJWT() (slurmctld.JWTKey, error) {
	key, err := rsa.GenerateKey(rand.Reader, jwtKeyBits)
	if err != nil {
		return slurmctld.JWTKey{}, fmt.Errorf("cannot generate the JWT key: %w", err)
	}
	block := pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	return slurmctld.JWTKey{Key: string(pem.EncodeToMemory(&block))}, nil
}

// CanRotate reports whether this version of Slurm accepts more than one key at a time.
func CanRotate(slurmVersion string) bool {
	version, err := slurm.ParseVersion(slurmVersion)
	return err != nil || version.ReadsJWKS()
}

type webKey struct {
	Algorithm string `json:"alg"`
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Key       string `json:"k"`
	Use       string `json:"use,omitempty"`
}

type webKeySet struct {
	Keys []webKey `json:"keys"`
}

// AuthFile returns the file from which this version of Slurm reads the authentication keys.
func AuthFile(auth slurmctld.AuthKeys, slurmVersion string, owner host.Owner) (host.File, error) {
	keys := []webKey{{ID: auth.KeyID, Key: auth.Key, Use: "default"}}
	for _, other := range []webKey{{ID: auth.NextKeyID, Key: auth.NextKey}, {ID: auth.OldKeyID, Key: auth.OldKey}} {
		if other != (webKey{}) {
			keys = append(keys, other)
		}
	}
	var signing []byte
	for i, key := range keys {
		raw, err := base64.StdEncoding.DecodeString(key.Key)
		if err != nil || len(raw) == 0 || key.ID == "" {
			return host.File{}, errors.New("cannot use the authentication secret: each key must be in base64 and have an id")
		}
		if i == 0 {
			signing = raw
		}
		keys[i].Algorithm = "HS256"
		keys[i].Type = "oct"
	}
	if !CanRotate(slurmVersion) {
		return private(SingleKeyPath, signing, owner), nil
	}
	data, err := json.Marshal(webKeySet{Keys: keys})
	if err != nil {
		return host.File{}, fmt.Errorf("cannot encode the authentication keys: %w", err)
	}
	data = append(data, '\n')
	return private(KeySetPath, data, owner), nil
}

// JWTFile returns the file from which Slurm reads the key for users' tokens.
func JWTFile(jwt slurmctld.JWTKey, owner host.Owner) (host.File, error) {
	if jwt.Key == "" {
		return host.File{}, errors.New("cannot use the JWT secret: it has no key")
	}
	return private(JWTPath, []byte(jwt.Key), owner), nil
}

func private(path string, data []byte, owner host.Owner) host.File {
	return host.File{Path: path, Data: data, Mode: 0o600, Owner: &owner}
}
