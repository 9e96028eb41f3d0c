package compat

import (
	"context"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
)

// library is the public packages under lib/, as the compiler sees them.
type library struct {
	importer types.Importer
	// packages are by folder, such as "lib/juju".
	packages map[string]*types.Package
	// objects are by name, such as "juju.Main" and "juju.Unit.Config".
	objects map[string]types.Object
}

func loadLibrary(ctx context.Context, root string) (library, error) {
	listed, err := run(ctx, root, "go", "list", "-trimpath", "-export", "-f", "{{.ImportPath}} {{.Export}}", "./lib/...")
	if err != nil {
		return library{}, fmt.Errorf("cannot compile the library: %w", err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(listed) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	lib := library{packages: map[string]*types.Package{}, objects: map[string]types.Object{}}
	lib.importer = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})
	for path, file := range compiled {
		if file == "" || strings.Contains(path+"/", "/internal/") {
			continue
		}
		pkg, err := lib.importer.Import(path)
		if err != nil {
			return library{}, fmt.Errorf("cannot load %s: %w", path, err)
		}
		_, folder, _ := strings.Cut(path, "/lib/")
		lib.packages["lib/"+folder] = pkg
		for _, name := range pkg.Scope().Names() {
			lib.add(pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
	return lib, nil
}

func (l library) add(owner string, object types.Object) {
	if !object.Exported() {
		return
	}
	name := owner + "." + object.Name()
	l.objects[name] = object
	if _, isType := object.(*types.TypeName); isType {
		for _, member := range members(object.Type()) {
			l.add(name, member)
		}
	}
}

// members returns a type's methods and fields, with those that it gets by embedding.
func members(t types.Type) (found []types.Object) {
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			found = append(found, method.Obj())
		}
	}
	if fields, ok := t.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			if field.Embedded() {
				found = append(members(field.Type()), found...)
			}
			found = append(found, field)
		}
	}
	return found
}

func (l library) names() (names []string) {
	for folder := range l.packages {
		names = append(names, "package "+folder)
	}
	for name := range l.objects {
		names = append(names, "go "+name)
	}
	return names
}
