// Package recipe reads a charm's metadata.yaml and charmcraft.yaml.
package recipe

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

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

var charmName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)

// Read reads and checks the files in a folder.
func Read(files afero.Fs, dir string) (*Recipe, error) {
	r := &Recipe{Files: map[string][]byte{}}
	if err := r.readMetadata(files, dir); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", filepath.Join(dir, "metadata.yaml"), err)
	}
	if err := r.readCharmcraft(files, dir); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", filepath.Join(dir, "charmcraft.yaml"), err)
	}
	return r, nil
}

func (r *Recipe) readMetadata(files afero.Fs, dir string) error {
	var metadata struct {
		Name        string `yaml:"name"`
		Summary     string `yaml:"summary"`
		Description string `yaml:"description"`
	}
	data, err := readYAML(files, filepath.Join(dir, "metadata.yaml"), &metadata)
	switch {
	case err != nil:
		return err
	case !charmName.MatchString(metadata.Name):
		return fmt.Errorf("the name %q is not words of lower-case letters and digits, joined by hyphens", metadata.Name)
	case metadata.Summary == "" || metadata.Description == "":
		return errors.New("it needs a summary and a description")
	}
	r.Name, r.Files["metadata.yaml"] = metadata.Name, data
	return nil
}

func (r *Recipe) readCharmcraft(files afero.Fs, dir string) error {
	var craft charmcraft
	_, err := readYAML(files, filepath.Join(dir, "charmcraft.yaml"), &craft)
	if err != nil {
		return err
	}
	if craft.Type != "charm" {
		return errors.New("it needs `type: charm`")
	}
	// charmcraft copies an existing metadata.yaml as it is, so these would never reach Juju.
	for _, key := range []string{
		"name", "summary", "description", "title", "assumes", "subordinate", "provides", "requires",
		"peers", "extra-bindings", "storage", "resources", "devices", "containers",
	} {
		if _, found := craft.Rest[key]; found {
			return fmt.Errorf("%s belongs in metadata.yaml", key)
		}
	}
	if r.Platforms, err = parsePlatforms(craft.Base, craft.Platforms); err != nil {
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
	plain.Anchor, plain.Content = "", slices.Clone(node.Content)
	for i, child := range plain.Content {
		plain.Content[i] = withoutAliases(child)
	}
	return &plain
}

func readYAML(files afero.Fs, path string, into any) ([]byte, error) {
	data, err := afero.ReadFile(files, path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	} else if err != nil {
		return nil, err
	}
	// A full decoding first: it refuses cycles and runaway aliases even in parts kept as nodes.
	if err := yaml.Unmarshal(data, new(any)); err != nil {
		return nil, err
	}
	return data, yaml.Unmarshal(data, into)
}
