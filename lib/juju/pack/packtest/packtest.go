// Package packtest holds a charm's YAML against its Go types, so that the two cannot drift apart.
package packtest

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/spf13/afero"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/internal/codec"
	"github.com/muster-hpc/muster/lib/juju/internal/recipe"
)

// Check fails the test with whatever [Compare] finds.
func Check(t testing.TB, dir string, config any, charm juju.Charm) {
	t.Helper()
	if err := Compare(dir, config, charm); err != nil {
		t.Errorf("the YAML in %s and the Go types disagree:\n%v", dir, err)
	}
}

// Compare returns every difference between the YAML in a charm's folder and the charm's config
// struct (nil for none) and actions. Options, actions and parameters must exist on both sides, with
// types that fit and defaults that decode. Each action must have a description and set
// additionalProperties, whose default differs between Juju 3 and 4.
func Compare(dir string, config any, charm juju.Charm) error {
	declared, err := recipe.Read(afero.NewOsFs(), dir)
	if err != nil {
		return err
	}
	options := map[string]value{}
	for name, option := range declared.Options {
		options[name] = value{typeName: option.Type, fallback: option.Default}
	}
	if config == nil {
		config = struct{}{}
	}
	problems := compareValues("option", options, reflect.TypeOf(config))

	var actions []juju.Action
	if provider, ok := charm.(juju.ActionProvider); ok {
		actions = provider.Actions()
	}
	for _, action := range actions {
		spec, found := declared.Actions[action.Name()]
		if !found {
			problems = append(problems, fmt.Errorf("action %s is not in the YAML, or is twice in Go", action.Name()))
			continue
		}
		delete(declared.Actions, action.Name())
		problems = append(problems, compareAction(action, spec)...)
	}
	for _, name := range slices.Sorted(maps.Keys(declared.Actions)) {
		problems = append(problems, fmt.Errorf("action %s is not in Go", name))
	}
	return errors.Join(problems...)
}

// value is an option or a parameter. An empty typeName stands for any type.
type value struct {
	typeName string
	fallback yaml.Node
}

func compareAction(action juju.Action, spec recipe.Action) []error {
	params := map[string]value{}
	for name, param := range spec.Params {
		params[name] = value{typeName: param.Type.Value, fallback: param.Default}
	}
	problems := compareValues("action "+action.Name()+": parameter", params, action.Params())
	if spec.Description == "" {
		problems = append(problems, fmt.Errorf("action %s has no description", action.Name()))
	}
	if spec.AdditionalProperties.IsZero() {
		problems = append(problems, fmt.Errorf("action %s does not set additionalProperties", action.Name()))
	}
	return problems
}

func compareValues(what string, declared map[string]value, goType reflect.Type) []error {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() == reflect.Map {
		return nil
	}
	fields, err := codec.Fields(goType)
	if err != nil {
		return []error{err}
	}
	var problems []error
	for _, field := range fields {
		v, found := declared[field.Key]
		delete(declared, field.Key)
		switch {
		case !found:
			problems = append(problems, fmt.Errorf("%s %s is not in the YAML", what, field.Key))
		case !fits(v.typeName, field.Form):
			problems = append(problems, fmt.Errorf("%s %s is %s in the YAML and %s in Go", what, field.Key, v.typeName, field.Type))
		case v.fallback.Kind == yaml.ScalarNode && v.fallback.ShortTag() != "!!null":
			if err := codec.Decode(juju.Bag{field.Key: v.text()}, reflect.New(goType).Interface()); err != nil {
				problems = append(problems, fmt.Errorf("%s %s has a bad default: %w", what, field.Key, err))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		problems = append(problems, fmt.Errorf("%s %s is not in Go", what, name))
	}
	return problems
}

// text returns the default as the charm would get it, where 0x10 and 1_000 have become plain numbers.
func (v value) text() string {
	var parsed any
	if v.fallback.ShortTag() != "!!int" || v.fallback.Decode(&parsed) != nil {
		return v.fallback.Value
	}
	return fmt.Sprint(parsed)
}

func fits(typeName string, form codec.Form) bool {
	switch typeName {
	case "string", "secret":
		return form == codec.String || form == codec.Duration || form == codec.Text || form == codec.JSON
	case "int", "integer":
		return form == codec.Int || form == codec.Uint || form == codec.Text
	case "float", "number":
		return form == codec.Float || form == codec.Text
	case "boolean":
		return form == codec.Bool
	case "array", "object":
		return form == codec.JSON
	}
	return typeName == ""
}
