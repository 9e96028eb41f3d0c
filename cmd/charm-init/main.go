// Command charm-init writes a new charm, in a Go module of its own.
//
//	charm-init [-module PATH] [-muster FOLDER] NAME
package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"text/template"

	"github.com/muster-hpc/muster/internal/version"
	"github.com/muster-hpc/muster/lib/host"
)

const library = "github.com/muster-hpc/muster"

//go:embed template
var templates embed.FS

var charmName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]*[a-z][a-z0-9]*)*$`)

// longestName leaves the charm's user a name that Linux accepts.
const longestName = 27

type project struct {
	Name, Module string
	// checkout is the folder of Muster to build against. Without one, it is this program's own version.
	checkout string
}

func main() {
	var p project
	flag.StringVar(&p.Module, "module", "", "the `path` of the new module (default: example.com/NAME)")
	flag.StringVar(&p.checkout, "muster", "", "the `folder` of a checkout to build against (default: the version of this program)")
	showVersion := flag.Bool("version", false, "print the version of charm-init")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: charm-init [flags] NAME\n\nWrites a charm that runs a service, with its tests, into the new folder NAME.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *showVersion {
		fmt.Println(version.String())
		return
	}
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "charm-init: give one name, after any flags")
		os.Exit(2)
	}
	p.Name = strings.ToLower(strings.TrimSuffix(strings.TrimSpace(flag.Arg(0)), "/"))
	if err := p.create(); err != nil {
		fmt.Fprintln(os.Stderr, "charm-init:", err)
		os.Exit(1)
	}
	fmt.Printf("Wrote %s. Next:\n  cd %[1]s\n  go test\n  go tool charm-pack\n  juju deploy ./%[1]s.charm\n", p.Name)
}

// create leaves no folder behind if it fails.
func (p project) create() error {
	if !charmName.MatchString(p.Name) || len(p.Name) > longestName {
		return fmt.Errorf("%.40q cannot name a charm: use up to %d lower-case letters, digits and inner hyphens, with a letter in each word", p.Name, longestName)
	}
	if err := os.Mkdir(p.Name, 0o755); err != nil {
		return err
	}
	err := p.writeFiles()
	if err == nil {
		err = p.makeModule()
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(p.Name))
	}
	return nil
}

func (p project) writeFiles() error {
	files, err := template.ParseFS(templates, "template/*")
	if err != nil {
		return err
	}
	for _, file := range files.Templates() {
		var text bytes.Buffer
		name := strings.Replace(strings.TrimSuffix(file.Name(), ".tmpl"), "gitignore", ".gitignore", 1)
		if err := file.Execute(&text, p); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(p.Name, name), text.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// makeModule does without `go mod tidy`, which would also download what the library's own tests need.
func (p project) makeModule() error {
	release := version.String()
	checkout := p.checkout
	// A program that was built in a checkout has a version that cannot be fetched.
	_, source, _, _ := runtime.Caller(0)
	if checkout == "" && filepath.IsAbs(source) && !strings.Contains(source, "@v") {
		checkout = filepath.Join(source, "../../..")
	}
	edit := []string{"mod", "edit", "-tool=" + library + "/cmd/charm-pack", "-require=" + library + "@" + release}
	if checkout != "" {
		folder, err := filepath.Abs(checkout)
		if err != nil {
			return err
		}
		edit = append(edit[:len(edit)-1], "-require="+library+"@v0.0.0", "-replace="+library+"="+folder)
	}
	for _, args := range [][]string{
		{"mod", "init", "--", cmp.Or(p.Module, "example.com/"+p.Name)}, edit, {"list", "-mod=mod", "-deps", "-test", ".", "tool"},
	} {
		command := host.Command{Name: "go", Args: args, Dir: p.Name, InheritEnv: true, Env: []string{"GOWORK=off"}}
		if _, err := host.Local().Run(context.Background(), command); err != nil {
			return err
		}
	}
	return nil
}
