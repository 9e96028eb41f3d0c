package recipe

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var actionName = regexp.MustCompile(`^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?$`)

// check finds at packing time what Juju would otherwise refuse at deployment.
func (r *Recipe) check() error {
	defaultTags := map[string][]string{
		"string": {"!!str"}, "secret": {"!!str"}, "int": {"!!int"}, "float": {"!!float", "!!int"}, "boolean": {"!!bool"},
	}
	for _, name := range slices.Sorted(maps.Keys(r.Options)) {
		option := r.Options[name]
		tags, known := defaultTags[option.Type]
		if !known {
			return fmt.Errorf("the option %s has the type %q; use string, int, float, boolean or secret", name, option.Type)
		}
		if tag := option.Default.ShortTag(); tag != "!!null" && !slices.Contains(tags, tag) {
			return fmt.Errorf("the default of the option %s is not of type %s", name, option.Type)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Actions)) {
		if !actionName.MatchString(name) || name == "juju" || strings.HasPrefix(name, "juju-") {
			return fmt.Errorf("%q is no name for an action; use lower-case letters, digits and hyphens, and no leading juju", name)
		}
		for _, required := range r.Actions[name].Required {
			if _, declared := r.Actions[name].Params[required]; !declared {
				return fmt.Errorf("the action %s requires %s, which is not among its params", name, required)
			}
		}
	}
	return nil
}
