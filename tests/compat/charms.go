package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/juju"
)

type keys map[string]struct{}

type charmYAML struct {
	Name                      string
	Provides, Requires, Peers keys
	Config                    struct{ Options keys }
	Actions                   map[string]struct {
		Description string
		Params      keys
	}
}

// returnsClause is the sentence in which an action's description gives its result keys.
var returnsClause = regexp.MustCompile(`(?s)\bReturns?\s.*`)

// charmNames returns what the charms' YAML declares, and the result keys that its descriptions promise.
func charmNames(root string) (declared, promised []string, err error) {
	found, err := filepath.Glob(filepath.Join(root, "charm/*/metadata.yaml"))
	if err != nil {
		return nil, nil, err
	}
	for _, metadata := range append(found, filepath.Join(root, "metadata.yaml")) {
		charm, err := readCharm(filepath.Dir(metadata))
		if err != nil {
			return nil, nil, err
		}
		declare := func(prefix string, sets ...keys) {
			for _, set := range sets {
				for key := range set {
					declared = append(declared, prefix+" "+key)
				}
			}
		}
		declare("endpoint "+charm.Name, charm.Provides, charm.Requires, charm.Peers)
		declare("option "+charm.Name, charm.Config.Options)
		for name, action := range charm.Actions {
			name = charm.Name + " " + name
			declared = append(declared, "action "+name)
			declare("parameter "+name, action.Params)
			clause := returnsClause.Find([]byte(action.Description))
			for _, key := range codeIn(parseMarkdown(clause), clause) {
				promised = append(promised, "result "+name+" "+key.text)
			}
		}
	}
	return declared, promised, nil
}

func readCharm(dir string) (charm charmYAML, err error) {
	for _, name := range []string{"metadata.yaml", "charmcraft.yaml"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = yaml.Unmarshal(data, &charm)
		}
		if err != nil {
			return charm, fmt.Errorf("cannot read the charm in %s: %w", dir, err)
		}
	}
	return charm, nil
}

// resultNames returns the keys of each action's result type.
func resultNames(charms map[string]juju.Charm) (names []string) {
	for name, charm := range charms {
		provider, ok := charm.(juju.ActionProvider)
		if !ok {
			continue
		}
		for _, action := range provider.Actions() {
			for _, key := range keysOf(action.Results()) {
				names = append(names, strings.Join([]string{"result", name, action.Name(), key}, " "))
			}
		}
	}
	return names
}

// keysOf reads the tags, since an encoded zero value would lack its empty strings.
func keysOf(t reflect.Type) (found []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("juju"), ","); key != "" {
			found = append(found, key)
		}
	}
	return found
}
