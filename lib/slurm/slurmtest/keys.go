package slurmtest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unique"

	"github.com/spf13/afero"
)

// keySet is the keys that a daemon has loaded; the first one signs. Two daemons with none agree.
type keySet []unique.Handle[string]

func (k keySet) agrees(other keySet) bool {
	if len(k) == 0 || len(other) == 0 {
		return len(k) == len(other)
	}
	return slices.Contains(k, other[0]) && slices.Contains(other, k[0])
}

func (c *Cluster) readKeys(m *Machine) keySet {
	if data, err := afero.ReadFile(m.spec.FS, "/etc/slurm/slurm.jwks"); err == nil && cmp.Or(m.release, c.firstVersion).ReadsJWKS() {
		keys, known := c.keySets[string(data)]
		if !known {
			keys = parseKeySet(data)
			c.keySets[string(data)] = keys
		}
		return keys
	}
	if data, err := afero.ReadFile(m.spec.FS, "/etc/slurm/slurm.key"); err == nil {
		return keySet{unique.Make(string(data))}
	}
	return nil
}

// toURLAlphabet lets a key be in either form of base64, as Slurm does.
var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_", "=", "")

func parseKeySet(data []byte) (keys keySet) {
	var file struct {
		Keys []struct{ K, Use string }
	}
	_ = json.Unmarshal(data, &file) // A file that cannot be read holds no key.
	for _, key := range file.Keys {
		at := len(keys)
		if key.Use == "default" {
			at = 0
		}
		// A key is known by its bytes, as one from slurm.key is.
		secret, _ := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(key.K))
		keys = slices.Insert(keys, at, unique.Make(string(secret)))
	}
	return keys
}
