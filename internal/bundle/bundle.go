// Package bundle writes Juju bundles.
package bundle

import (
	"errors"
	"io"
	"strings"

	"gopkg.in/yaml.v3"
)

// Bundle is a whole model.
type Bundle struct {
	Applications map[string]*Application `yaml:"applications"`
	Machines     map[string]Machine      `yaml:"machines,omitempty"`
	Relations    [][2]string             `yaml:"relations,omitempty"`
}

// Application is one entry of a bundle.
type Application struct {
	Charm       string            `yaml:"charm"`
	Channel     string            `yaml:"channel,omitempty"`
	Revision    int               `yaml:"revision,omitempty"`
	Base        string            `yaml:"base,omitempty"`
	Units       int               `yaml:"num_units,omitempty"`
	To          []string          `yaml:"to,omitempty,flow"`
	Constraints string            `yaml:"constraints,omitempty"`
	Bindings    map[string]string `yaml:"bindings,omitempty"`
	Expose      bool              `yaml:"expose,omitempty"`
	Options     Options           `yaml:"options,omitempty"`
	// ExposedEndpoints takes the place of Expose if only some networks are let in. The endpoint "" stands for all.
	ExposedEndpoints map[string]Exposure `yaml:"-"`
}

// Exposure is who may reach an endpoint.
type Exposure struct {
	Spaces []string `yaml:"expose-to-spaces,omitempty"`
	CIDRs  []string `yaml:"expose-to-cidrs,omitempty"`
}

// overlay is a bundle's second document, the only place where Juju takes exposed-endpoints.
type overlay struct {
	Applications map[string]overlaidApplication `yaml:"applications"`
}

type overlaidApplication struct {
	ExposedEndpoints map[string]Exposure `yaml:"exposed-endpoints"`
}

// Options holds an application's options. Each has the type that its charm gives it.
type Options map[string]any

// Machine is a machine that units are placed on.
type Machine struct {
	Base        string `yaml:"base,omitempty"`
	Constraints string `yaml:"constraints,omitempty"`
}

// LocalCharm returns where a charm that is in no store is looked for: where `make pack` puts Muster's.
func LocalCharm(name string) string {
	return "./dist/" + strings.TrimPrefix(name, "muster-") + ".charm"
}

// Write writes the bundle as YAML.
func (b Bundle) Write(to io.Writer) error {
	encoder := yaml.NewEncoder(to)
	encoder.SetIndent(2)
	err := encoder.Encode(b)
	second := overlay{Applications: map[string]overlaidApplication{}}
	for name, app := range b.Applications {
		if len(app.ExposedEndpoints) > 0 {
			second.Applications[name] = overlaidApplication{app.ExposedEndpoints}
		}
	}
	if err == nil && len(second.Applications) > 0 {
		err = encoder.Encode(second)
	}
	return errors.Join(err, encoder.Close())
}
