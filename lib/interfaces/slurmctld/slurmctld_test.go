package slurmctld

import (
	"encoding/json"
	"testing"

	"github.com/muster-hpc/muster/lib/interfaces/internal/bagtest"
)

func TestFormats(t *testing.T) {
	keys := AuthKeys{Key: "YQ==", KeyID: "1", NextKey: "Yg==", NextKeyID: "2", OldKey: "Yw==", OldKeyID: "3"}
	bagtest.Check(t, "controller", Controller{AuthSecretID: "secret:abc", Controllers: []string{"10.0.0.1:6817"}, SlurmConfig: map[string]json.RawMessage{}})
	bagtest.Check(t, "client-v1", Client{Version: 1, Keys: keys.State()})
	bagtest.Check(t, "client-v1-problem", Client{Version: 1, Problem: "a bad option"})
	bagtest.Check(t, "client-v1-host", Client{Version: 1, Hostname: "login1", Address: "10.0.0.5"})
	bagtest.Check(t, "auth-keys", keys)
	bagtest.Check(t, "jwt-key", JWTKey{Key: "PEM"})
}
