package slurmtest

import (
	"encoding/json"
	"slices"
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
	if data, err := afero.ReadFile(m.spec.FS, "/etc/slurm/slurm.jwks"); err == nil && c.since(24, 5) {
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

func parseKeySet(data []byte) (keys keySet) {
	var file struct {
		Keys []struct{ Kid, K, Use string }
	}
	_ = json.Unmarshal(data, &file) // A file that cannot be read holds no key.
	for _, key := range file.Keys {
		at := len(keys)
		if key.Use == "default" {
			at = 0
		}
		keys = slices.Insert(keys, at, unique.Make(key.Kid+":"+key.K))
	}
	return keys
}
