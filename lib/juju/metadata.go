package juju

import (
	"fmt"
	"path/filepath"
	"sync"

	"gopkg.in/yaml.v3"
)

// metadata is the part of the charm's metadata.yaml that is needed to refuse a misspelt name.
type metadata struct {
	Provides, Requires, Peers, Storage, Resources map[string]yaml.Node
}

// metadataByText spares a simulation from parsing the same file in each hook.
var metadataByText sync.Map

// metadata returns nil if the file cannot be read, and then no name is refused.
func (u *Unit) metadata() *metadata {
	text, err := u.Host().ReadFile(filepath.Join(u.CharmDir(), "metadata.yaml"))
	if known, ok := metadataByText.Load(string(text)); ok {
		return known.(*metadata)
	}
	var parsed metadata
	if err != nil || yaml.Unmarshal(text, &parsed) != nil {
		return nil
	}
	metadataByText.Store(string(text), &parsed)
	return &parsed
}

func (m *metadata) endpoint(name string) (_ yaml.Node, declared bool) {
	for _, endpoints := range []map[string]yaml.Node{m.Provides, m.Requires, m.Peers} {
		if node, found := endpoints[name]; found {
			return node, true
		}
	}
	return yaml.Node{}, name == "juju-info"
}

func (u *Unit) checkEndpoint(name string) error {
	if m := u.metadata(); m != nil {
		if _, declared := m.endpoint(name); !declared {
			return fmt.Errorf("the charm has no endpoint %q", name)
		}
	}
	return nil
}

func (u *Unit) hasContainerScope(endpoint string) bool {
	var declared struct{ Scope string }
	if m := u.metadata(); m != nil {
		node, _ := m.endpoint(endpoint)
		_ = node.Decode(&declared) // The short form has no scope.
	}
	return declared.Scope == "container"
}
