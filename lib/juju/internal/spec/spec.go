// Package spec reads what a charm declares, and checks config and action parameters against it.
package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Role is an endpoint's side of a relation.
type Role int

// The roles of an endpoint.
const (
	Provider Role = iota
	Requirer
	Peer
)

// Endpoint is one entry of provides, requires or peers.
type Endpoint struct {
	Name      string `yaml:"-"`
	Role      Role   `yaml:"-"`
	Interface string `yaml:"interface"`
	Limit     int    `yaml:"limit"`
	Scope     string `yaml:"scope"`
}

// UnmarshalYAML also accepts the short form, which is the interface's name alone.
func (e *Endpoint) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Interface)
	}
	type plain Endpoint
	return node.Decode((*plain)(e))
}

// Storage is one entry of storage.
type Storage struct {
	Type     string `yaml:"type"`
	Location string `yaml:"location"`
	Multiple struct {
		Range string `yaml:"range"`
	} `yaml:"multiple"`
}

// Bounds returns how many instances a unit must and may have. A negative most means no limit.
func (s Storage) Bounds() (least, most int) {
	text := s.Multiple.Range
	if text == "" {
		return 1, 1
	}
	low, high, ranged := strings.Cut(strings.Replace(text, "+", "-", 1), "-")
	least, _ = strconv.Atoi(low)
	if !ranged {
		return least, least
	}
	most, err := strconv.Atoi(high)
	if err != nil {
		return least, -1
	}
	return least, most
}

// Resource is one entry of resources.
type Resource struct {
	Filename string `yaml:"filename"`
}

// Spec is a charm's declarations.
type Spec struct {
	Name          string              `yaml:"name"`
	Subordinate   bool                `yaml:"subordinate"`
	Provides      map[string]Endpoint `yaml:"provides"`
	Requires      map[string]Endpoint `yaml:"requires"`
	Peers         map[string]Endpoint `yaml:"peers"`
	ExtraBindings map[string]struct{} `yaml:"extra-bindings"`
	Storage       map[string]Storage  `yaml:"storage"`
	Resources     map[string]Resource `yaml:"resources"`
	Actions       map[string]Action   `yaml:"actions"`
	Config        struct {
		Options map[string]Option `yaml:"options"`
	} `yaml:"config"`

	// Endpoints holds provides, requires and peers, each sorted by name.
	Endpoints []Endpoint `yaml:"-"`
	// Metadata is a metadata.yaml with the same endpoints, storage and resources.
	Metadata []byte `yaml:"-"`
}

// Parse merges documents in the form of metadata.yaml or charmcraft.yaml.
func Parse(documents ...[]byte) (*Spec, error) {
	s := &Spec{}
	for _, document := range documents {
		if err := yaml.Unmarshal(document, s); err != nil {
			return nil, err
		}
	}
	if s.Name == "" {
		return nil, errors.New("it has no name")
	}
	for role, endpoints := range []map[string]Endpoint{Provider: s.Provides, Requirer: s.Requires, Peer: s.Peers} {
		for _, name := range slices.Sorted(maps.Keys(endpoints)) {
			if _, taken := s.Endpoint(name); taken {
				return nil, fmt.Errorf("endpoint %q is declared twice", name)
			}
			endpoint := endpoints[name]
			endpoint.Name = name
			endpoint.Role = Role(role)
			s.Endpoints = append(s.Endpoints, endpoint)
		}
	}
	for name, option := range s.Config.Options {
		if option.Default == nil {
			continue
		}
		if _, err := s.ConfigValue(name, option.Default); err != nil {
			return nil, err
		}
	}
	var err error
	s.Metadata, err = yaml.Marshal(Spec{Name: s.Name, Provides: s.Provides, Requires: s.Requires, Peers: s.Peers, Storage: s.Storage, Resources: s.Resources})
	return s, err
}

// Info is the endpoint that every charm provides without declaring it.
var Info = Endpoint{Name: "juju-info", Role: Provider, Interface: "juju-info"}

// Endpoint finds an endpoint by name.
func (s *Spec) Endpoint(name string) (Endpoint, bool) {
	for _, endpoint := range s.Endpoints {
		if endpoint.Name == name {
			return endpoint, true
		}
	}
	return Info, name == Info.Name && s.Metadata != nil
}

// HasBinding reports whether network-get knows the name.
func (s *Spec) HasBinding(name string) bool {
	_, endpoint := s.Endpoint(name)
	_, extra := s.ExtraBindings[name]
	return endpoint || extra || name == "juju-info"
}
