package spec

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
)

// Option is a config option.
type Option struct {
	Type    string `yaml:"type"`
	Default any    `yaml:"default"`
}

// Action is an action's schema.
type Action struct {
	Params               map[string]Param `yaml:"params"`
	Required             []string         `yaml:"required"`
	AdditionalProperties *bool            `yaml:"additionalProperties"`
}

// Param is the part of JSON Schema that is checked for an action's parameter.
type Param struct {
	Type    string   `yaml:"type"`
	Default any      `yaml:"default"`
	Enum    []any    `yaml:"enum"`
	Minimum *float64 `yaml:"minimum"`
	Maximum *float64 `yaml:"maximum"`
	Pattern string   `yaml:"pattern"`
	// Properties are those of an object.
	Properties map[string]Param `yaml:"properties"`
}

// ConfigValue converts a value to its option's type. Text is parsed, as on the command line.
func (s *Spec) ConfigValue(name string, value any) (any, error) {
	option, ok := s.Config.Options[name]
	if !ok {
		return nil, fmt.Errorf("unknown option %q", name)
	}
	text := fmt.Sprint(value)
	var (
		parsed any = text
		err    error
	)
	switch option.Type {
	case "int":
		parsed, err = strconv.Atoi(text)
	case "float":
		parsed, err = strconv.ParseFloat(text, 64)
	case "boolean":
		parsed, err = strconv.ParseBool(text)
	}
	if err != nil {
		return nil, fmt.Errorf("option %q expected %s, got %q", name, option.Type, text)
	}
	return parsed, nil
}

// Settings lays the values that were set over the defaults. An option with neither is nil.
func (s *Spec) Settings(set map[string]any) map[string]any {
	settings := make(map[string]any, len(s.Config.Options))
	for name, option := range s.Config.Options {
		value, ok := set[name]
		if !ok {
			value = option.Default
		}
		settings[name] = value
	}
	return settings
}

// ActionParams checks parameters and adds the defaults. Undeclared ones pass if the action allows
// them, or says nothing and lenient is set.
func (s *Spec) ActionParams(name string, given map[string]any, lenient bool) (map[string]any, error) {
	action, ok := s.Actions[name]
	if !ok {
		return nil, fmt.Errorf("action %q not defined", name)
	}
	if action.AdditionalProperties != nil {
		lenient = *action.AdditionalProperties
	}
	for _, key := range action.Required {
		if _, ok := given[key]; !ok {
			return nil, fmt.Errorf("validation failed: %q property is missing and required", key)
		}
	}
	params := make(map[string]any, len(action.Params))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		param, declared := action.Params[key]
		if !declared && !lenient {
			return nil, fmt.Errorf("validation failed: additional property %q is not allowed", key)
		}
		if err := param.check(given[key]); err != nil {
			return nil, fmt.Errorf("validation failed: %s %w", key, err)
		}
		params[key] = given[key]
	}
	return withDefaults(params, action.Params), nil
}

// withDefaults adds the declared defaults, also inside objects, and even inside objects that were left out.
func withDefaults(given map[string]any, declared map[string]Param) map[string]any {
	params := map[string]any{}
	maps.Copy(params, given)
	for key, param := range declared {
		if params[key] == nil && param.Default != nil {
			params[key] = param.Default
			continue
		}
		inner := asObject(params[key])
		if len(param.Properties) > 0 && (inner != nil || params[key] == nil) {
			params[key] = withDefaults(inner, param.Properties)
		}
	}
	return params
}

// asObject accepts a map of any named type, and returns nil for anything else.
func asObject(value any) map[string]any {
	v := reflect.ValueOf(value)
	object := reflect.TypeFor[map[string]any]()
	if v.IsValid() && v.CanConvert(object) {
		return v.Convert(object).Interface().(map[string]any)
	}
	return nil
}

func (p Param) check(value any) error {
	kind, number := classify(value)
	switch {
	case p.Type != "" && p.Type != kind && (p.Type != "number" || kind != "integer"):
		return fmt.Errorf("must be of type %s", p.Type)
	case p.Enum != nil && !slices.ContainsFunc(p.Enum, func(v any) bool { return fmt.Sprint(v) == fmt.Sprint(value) }):
		return fmt.Errorf("must be one of %v", p.Enum)
	case p.Minimum != nil && number < *p.Minimum:
		return fmt.Errorf("must be at least %v", *p.Minimum)
	case p.Maximum != nil && number > *p.Maximum:
		return fmt.Errorf("must be at most %v", *p.Maximum)
	}
	if matches, _ := regexp.MatchString(p.Pattern, fmt.Sprint(value)); kind == "string" && !matches {
		return fmt.Errorf("does not match pattern '%s'", p.Pattern)
	}
	for key, inner := range asObject(value) {
		if err := p.Properties[key].check(inner); err != nil {
			return fmt.Errorf("%s %w", key, err)
		}
	}
	return nil
}

// classify returns a value's type in JSON Schema, and its size if it is a number.
func classify(value any) (kind string, number float64) {
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return "integer", float64(v.Int())
	case v.CanUint():
		return "integer", float64(v.Uint())
	case v.CanFloat():
		return "number", v.Float()
	case v.Kind() == reflect.String:
		return "string", 0
	case v.Kind() == reflect.Bool:
		return "boolean", 0
	case v.Kind() == reflect.Slice:
		return "array", 0
	}
	return "object", 0
}
