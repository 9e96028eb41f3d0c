// Package pack makes the archive that `juju deploy` takes, from a charm written in Go. It needs
// nothing but the go command, and the same sources and Go release always give the same bytes.
//
// A charm's folder holds its main package and a charmcraft.yaml. The name, endpoints, storage and resources
// may be in a metadata.yaml instead.
//
// From these come the archive's metadata.yaml, config.yaml, actions.yaml and manifest.yaml. The charm's binary is
// stored as "dispatch", which Juju runs for every hook. README.md, LICENSE, icon.svg and
// lxd-profile.yaml are taken along; any other file belongs in the binary, through package embed.
// The parts of charmcraft.yaml are for charmcraft alone, and are not run.
package pack

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/internal/version"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/internal/recipe"
)

// Options says what to pack.
type Options struct {
	// Dir is the charm's folder. It defaults to the working directory.
	Dir string
	// Main is the folder of the charm's main package. It defaults to Dir.
	Main string
	// Architecture is one of amd64, arm64, ppc64el, riscv64 and s390x, and defaults to this
	// machine's. An archive holds one binary, and its manifest names only that architecture.
	Architecture string
	// Version, if set, is what Juju shows as the charm-version, and what the binary prints for --version.
	Version string
}

// Archive is a packed charm.
type Archive struct {
	// Name is the charm's, from metadata.yaml.
	Name string
	// Data is the content of the .charm file.
	Data []byte
}

// Charm builds and packs a charm.
func Charm(ctx context.Context, options Options) (Archive, error) {
	return packOn(ctx, host.Local(), options)
}

func packOn(ctx context.Context, machine host.Host, options Options) (Archive, error) {
	dir := cmp.Or(options.Dir, ".")
	architecture, err := findArchitecture(options.Architecture)
	if err != nil {
		return Archive{}, err
	}
	charm, err := recipe.Read(machine.FS, dir)
	if err != nil {
		return Archive{}, err
	}
	files := charm.Files
	files["manifest.yaml"], err = manifest(charm, architecture.juju)
	if err != nil {
		return Archive{}, err
	}
	for _, name := range []string{"README.md", "LICENSE", "icon.svg", "lxd-profile.yaml"} {
		data, err := machine.ReadFile(filepath.Join(dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return Archive{}, fmt.Errorf("cannot pack %s: %w", name, err)
		}
		files[name] = data
	}
	linker := "-s -w"
	if options.Version != "" {
		if !regexp.MustCompile(`^[\w.+~-]+$`).MatchString(options.Version) {
			return Archive{}, fmt.Errorf("cannot pack %s: the version %q has more than letters, digits and .+~-", charm.Name, options.Version)
		}
		files["version"] = []byte(options.Version + "\n")
		linker += " " + version.Flag + options.Version
	}
	files["dispatch"], err = build(ctx, machine, cmp.Or(options.Main, dir), architecture, linker)
	if err != nil {
		return Archive{}, err
	}
	data, err := compress(files)
	if err != nil {
		return Archive{}, fmt.Errorf("cannot pack %s: %w", charm.Name, err)
	}
	return Archive{Name: charm.Name, Data: data}, nil
}

func manifest(charm *recipe.Recipe, architecture string) ([]byte, error) {
	type base struct {
		Name          string   `yaml:"name"`
		Channel       string   `yaml:"channel"`
		Architectures []string `yaml:"architectures"`
	}
	var bases []base
	for _, platform := range charm.Platforms {
		if platform.Architecture == architecture {
			bases = append(bases, base{Name: platform.OS, Channel: platform.Release, Architectures: []string{architecture}})
		}
	}
	if len(bases) == 0 {
		return nil, fmt.Errorf("cannot pack %s for %s: no platform in charmcraft.yaml names that architecture", charm.Name, architecture)
	}
	return yaml.Marshal(map[string][]base{"bases": bases})
}

// compress leaves out all that could differ between runs: order, times, owners and the umask.
func compress(files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		header.SetMode(0o644)
		if name == "dispatch" {
			header.SetMode(0o755)
		}
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(files[name]); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	return buffer.Bytes(), nil
}
