package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/lib/juju/internal/spec"
)

var (
	// metadataKeys may be in metadata.yaml, or in charmcraft.yaml if there is none. The other two lists are for one file each.
	metadataKeys = []string{
		"name", "summary", "description", "title", "assumes", "subordinate", "provides", "requires",
		"peers", "extra-bindings", "storage", "resources", "devices", "containers", "terms", "charm-user",
	}
	metadataOnlyKeys = []string{"display-name", "maintainer", "maintainers", "tags", "categories", "docs", "issues", "source", "website", "series", "min-juju-version"}
	craftKeys        = []string{"parts", "links", "analysis", "charm-libs", "build-base", "bases", "adopt-info", "charmhub"}

	charmName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)
)

// checkKey refuses a key that Juju would silently ignore, such as a misspelt "requires". A key that only holds an anchor may have any name.
func checkKey(key string, value yaml.Node, known ...[]string) error {
	if slices.Contains(slices.Concat(known...), key) || value.Anchor != "" || strings.HasPrefix(key, "x-") {
		return nil
	}
	return fmt.Errorf("the key %q is not known; check its spelling, or start it with x-", key)
}

// checkMetadata returns the charm's name.
func checkMetadata(data []byte) (string, error) {
	var keys map[string]yaml.Node
	var metadata struct {
		Name, Summary, Description string
		Storage, Resources         map[string]struct{ Type string }
		Provides, Requires, Peers  map[string]spec.Endpoint
	}
	if err := cmp.Or(yaml.Unmarshal(data, &keys), yaml.Unmarshal(data, &metadata)); err != nil {
		return "", err
	}
	var problems []error
	refuse := func(bad bool, format string, args ...any) {
		if bad {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	refuse(!charmName.MatchString(metadata.Name), "the name %q is not words of lower-case letters and digits, joined by hyphens", metadata.Name)
	refuse(metadata.Summary == "" || metadata.Description == "", "it needs a summary and a description")
	for key, value := range keys {
		problems = append(problems, checkKey(key, value, metadataKeys, metadataOnlyKeys))
	}
	for name, storage := range metadata.Storage {
		refuse(storage.Type != "filesystem" && storage.Type != "block", "the storage %s has the type %q; use filesystem or block", name, storage.Type)
	}
	for name, resource := range metadata.Resources {
		refuse(!slices.Contains([]string{"", "file", "oci-image"}, resource.Type), "the resource %s has the type %q; use file", name, resource.Type)
	}
	for _, endpoints := range []map[string]spec.Endpoint{metadata.Provides, metadata.Requires, metadata.Peers} {
		for name, endpoint := range endpoints {
			refuse(endpoint.Interface == "", "the endpoint %s has no interface", name)
			refuse(!slices.Contains([]string{"", "global", "container"}, endpoint.Scope), "the endpoint %s has the scope %q; use global or container", name, endpoint.Scope)
		}
	}
	return metadata.Name, errors.Join(problems...)
}
