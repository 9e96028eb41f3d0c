// Command overlay lets the simulations start from each released charm. It unpacks the sources that tests/compat keeps
// into a folder, and prints the path of a file for `go test -overlay`, which adds them to the module under other names.
//
// A release keeps all of its own code but the package lib/host, whose types the simulators use.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"
)

const (
	module      = "github.com/muster-hpc/muster/"
	simulations = "tests/simulations"
	archives    = "tests/compat/testdata/charms/*.tar.gz"
)

// release is one archive, once it is unpacked.
type release struct{ Commit, Dir, Package string }

var glue = template.Must(template.New("").Parse(`package simulations

import (
	"context"

	"{{.Module}}lib/host"
	"{{.Module}}lib/juju"
	"{{.Module}}{{.Package}}/charm/slurmctld"
	"{{.Module}}{{.Package}}/charm/slurmd"
	old "{{.Module}}{{.Package}}/lib/juju"
)

type tools{{.Commit}} struct{ juju.Tools }

func (t tools{{.Commit}}) Call(ctx context.Context, call old.ToolCall) (host.Output, error) {
	return t.Tools.Call(ctx, juju.ToolCall{Name: call.Name, Args: call.Args, Stdin: call.Stdin})
}

func init() {
	dispatch := func(charm old.Charm) func(context.Context, juju.Environment) error {
		return func(ctx context.Context, env juju.Environment) error {
			return old.Dispatch(ctx, charm, old.Environment{Getenv: env.Getenv, Host: env.Host, Tools: tools{{.Commit}}{env.Tools}})
		}
	}
	addRelease("{{.Commit}}", {{printf "%q" .Dir}}, dispatch(slurmctld.New()), dispatch(slurmd.New()), slurmd.RunHealth)
}
`))

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage, in the repository's root: overlay FOLDER")
	}
	index, err := write(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(index)
}

func write(dir string) (index string, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	found, _ := filepath.Glob(archives)
	if len(found) == 0 {
		return "", errors.New("cannot find " + archives)
	}
	replace := map[string]string{}
	var releases []release
	for _, archive := range found {
		commit := strings.TrimSuffix(filepath.Base(archive), ".tar.gz")
		r := release{Commit: commit, Dir: filepath.Join(dir, commit), Package: simulations + "/released/r" + commit}
		if err := r.add(archive, replace); err != nil {
			return "", fmt.Errorf("cannot unpack %s: %w", archive, err)
		}
		releases = append(releases, r)
	}
	if err := addModules(dir, releases, replace); err != nil {
		return "", fmt.Errorf("cannot add the releases' modules: %w", err)
	}
	text, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	index = filepath.Join(dir, "overlay.json")
	return index, os.WriteFile(index, text, 0o600)
}

// add unpacks the release, and enters each of its files in replace.
func (r release) add(archive string, replace map[string]string) error {
	if err := os.MkdirAll(r.Dir, 0o750); err != nil {
		return err
	}
	if out, err := exec.CommandContext(context.Background(), "tar", "-xzf", archive, "-C", r.Dir).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	var registration bytes.Buffer
	fields := struct {
		release
		Module string
	}{r, module}
	if err := glue.Execute(&registration, fields); err != nil {
		return err
	}
	replace[simulations+"/r"+r.Commit+"_test.go"] = r.Dir + ".txt"
	if err := os.WriteFile(r.Dir+".txt", registration.Bytes(), 0o600); err != nil {
		return err
	}
	return filepath.WalkDir(r.Dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "go.mod" {
			return err
		}
		replace[r.Package+strings.TrimPrefix(file, r.Dir)] = file
		return r.moveImports(file)
	})
}

func (r release) moveImports(file string) error {
	if filepath.Ext(file) != ".go" {
		return nil
	}
	source, err := os.ReadFile(filepath.Clean(file))
	if err != nil {
		return err
	}
	const shared = `"` + module + `lib/host"`
	moved := strings.NewReplacer(shared, shared, `"`+module, `"`+module+r.Package+"/").Replace(string(source))
	return os.WriteFile(file, []byte(moved), 0o600)
}
