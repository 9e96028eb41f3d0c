// Package recipe reads a charm's metadata.yaml and charmcraft.yaml.
package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"gopkg.in/yaml.v3"
)

// Recipe is what a charm's YAML files say.
type Recipe struct {
	Name      string
	Platforms []Platform
	Options   map[string]Option
	Actions   map[string]Action
	// Files holds metadata.yaml, and config.yaml and actions.yaml if there is anything to put in them.
	Files map[string][]byte
}

// Option is a config option.
type Option struct {
	Type    string    `yaml:"type"`
	Default yaml.Node `yaml:"default"`
}

// Action is the declaration of an action.
type Action struct {
	Description          string           `yaml:"description"`
	Params               map[string]Param `yaml:"params"`
	Required             []string         `yaml:"required"`
	AdditionalProperties yaml.Node        `yaml:"additionalProperties"`
}

// Param is a parameter of an action. Its type may be a list of types.
type Param struct {
	Type    yaml.Node `yaml:"type"`
	Default yaml.Node `yaml:"default"`
}

type charmcraft struct {
	Type      string                     `yaml:"type"`
	Base      string                     `yaml:"base"`
	Platforms map[string]platformOptions `yaml:"platforms"`
	Config    yaml.Node                  `yaml:"config"`
	Actions   yaml.Node                  `yaml:"actions"`
	Rest      map[string]yaml.Node       `yaml:",inline"`
}

// Read reads and checks the files in a folder.
func Read(files afero.Fs, dir string) (*Recipe, error) {
	r := &Recipe{Files: map[string][]byte{}}
	path := filepath.Join(dir, "metadata.yaml")
	data, err := readYAML(files, path, new(yaml.Node))
	apart := !errors.Is(err, fs.ErrNotExist)
	if !apart {
		path = filepath.Join(dir, "charmcraft.yaml")
		data, err = metadataOf(files, path)
	}
	if err == nil {
		r.Files["metadata.yaml"] = data
		r.Name, err = checkMetadata(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if err := r.readCharmcraft(files, dir, apart); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", filepath.Join(dir, "charmcraft.yaml"), err)
	}
	return r, nil
}

// metadataOf makes a metadata.yaml out of a charmcraft.yaml.
func metadataOf(files afero.Fs, path string) ([]byte, error) {
	var craft map[string]yaml.Node
	if _, err := readYAML(files, path, &craft); err != nil {
		return nil, err
	}
	metadata := map[string]*yaml.Node{}
	for key, node := range craft {
		if slices.Contains(metadataKeys, key) {
			metadata[strings.Replace(key, "title", "display-name", 1)] = withoutAliases(&node)
		}
	}
	return yaml.Marshal(metadata)
}

func (r *Recipe) readCharmcraft(files afero.Fs, dir string, metadataApart bool) error {
	var craft charmcraft
	_, err := readYAML(files, filepath.Join(dir, "charmcraft.yaml"), &craft)
	if err != nil {
		return err
	}
	if craft.Type != "charm" {
		return errors.New("it needs `type: charm`")
	}
	for _, key := range slices.Sorted(maps.Keys(craft.Rest)) {
		// charmcraft copies an existing metadata.yaml as it is, so these would never reach Juju.
		if metadataApart && slices.Contains(metadataKeys, key) {
			return fmt.Errorf("%s belongs in metadata.yaml", key)
		}
		if err := checkKey(key, craft.Rest[key], metadataKeys, craftKeys); err != nil {
			return err
		}
	}
	r.Platforms, err = parsePlatforms(craft.Base, craft.Platforms)
	if err != nil {
		return err
	}
	var config struct {
		Options map[string]Option `yaml:"options"`
	}
	if err := r.section(files, dir, "config", &craft.Config, &config); err != nil {
		return err
	}
	r.Options = config.Options
	if err := r.section(files, dir, "actions", &craft.Actions, &r.Actions); err != nil {
		return err
	}
	return r.check()
}

// section takes config or actions from charmcraft.yaml, or else from a file of their own.
func (r *Recipe) section(files afero.Fs, dir, name string, node *yaml.Node, into any) error {
	file := name + ".yaml"
	data, err := readYAML(files, filepath.Join(dir, file), into)
	switch inline := !node.IsZero() && node.Tag != "!!null"; {
	case err == nil && inline:
		return fmt.Errorf("it has %s, and so does %s; keep one", name, file)
	case err == nil:
		r.Files[file] = data
		return nil
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", file, err)
	case !inline:
		return nil
	}
	if err := node.Decode(into); err != nil {
		return err
	}
	r.Files[file], err = yaml.Marshal(withoutAliases(node))
	return err
}

// withoutAliases lets a section stand alone, though it refers to an anchor elsewhere in its file.
// Decoding has already refused cycles.
func withoutAliases(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return withoutAliases(node.Alias)
	}
	plain := *node
	plain.Anchor = ""
	plain.Content = slices.Clone(node.Content)
	for i, child := range plain.Content {
		plain.Content[i] = withoutAliases(child)
	}
	return &plain
}

func readYAML(files afero.Fs, path string, into any) ([]byte, error) {
	data, err := afero.ReadFile(files, path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if err != nil {
		return nil, err
	}
	// A full decoding first: it refuses cycles and runaway aliases even in parts kept as nodes.
	if err := yaml.Unmarshal(data, new(any)); err != nil {
		return nil, err
	}
	return data, yaml.Unmarshal(data, into)
}
