package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// inlineName matches inline code such as Dying, Unit.Config, juju.Wake and unit.Host().
var inlineName = regexp.MustCompile(`^\*?((?:\w+\.)*[A-Z]\w*)(?:\(.*\))?$`)

// shownOn returns the Go names in the code of one page.
func (l library) shownOn(page []code) []string {
	found, imported := l.usedIn(page)
	var previous code
	var owner string
	for _, piece := range page {
		match := inlineName.FindStringSubmatch(piece.text)
		if match == nil {
			continue
		}
		if piece.paragraph != previous.paragraph {
			owner = ""
		}
		previous = piece
		for _, name := range l.resolve(match[1], owner, imported) {
			found = append(found, name)
			if strings.Count(name, ".") == 2 {
				owner = name[:strings.LastIndex(name, ".")]
				found = append(found, owner)
			}
		}
	}
	for i, name := range found {
		found[i] = "go " + name
	}
	return found
}

// usedIn type-checks a page's Go files. It returns the names that they use, and the sorted names of
// the packages that they import.
func (l library) usedIn(page []code) (used, imported []string) {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, piece := range page {
		if piece.language == "go" {
			file, _ := parser.ParseFile(positions, "", piece.text, parser.SkipObjectResolution)
			files = append(files, file)
		}
	}
	// Only the library can be imported, so errors are expected and passed over.
	config := types.Config{Importer: l.importer, Error: func(error) {}}
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	checked, _ := config.Check("page", positions, files, &info)
	for _, pkg := range checked.Imports() {
		imported = append(imported, pkg.Name())
	}
	objects := map[types.Object]bool{}
	for _, object := range info.Uses {
		// A generic type's members are copied for each instance.
		switch member := object.(type) {
		case *types.Var:
			object = member.Origin()
		case *types.Func:
			object = member.Origin()
		}
		objects[object] = true
	}
	for name, object := range l.objects {
		if objects[object] {
			used = append(used, name)
		}
	}
	slices.Sort(imported)
	return used, imported
}

// resolve reads inline code as a reader would: as a full name, a member of the type last named, a name in a package that
// the page imports, or a member of any type there. A member with its type, such as Unit.Config, needs no import. Without
// an import, a single word such as Weight is Slurm's.
func (l library) resolve(word, owner string, imported []string) (found []string) {
	candidates := []string{word, owner + "." + word}
	for _, pkg := range imported {
		// A variable is named after its type.
		candidates = append(candidates, pkg+"."+strings.ToUpper(word[:1])+word[1:])
	}
	if i := slices.IndexFunc(candidates, func(name string) bool { return l.objects[name] != nil }); i >= 0 {
		return candidates[i : i+1]
	}
	for _, name := range slices.Sorted(maps.Keys(l.objects)) {
		pkg, _, _ := strings.Cut(name, ".")
		inScope := slices.Contains(imported, pkg) || strings.Contains(word, ".")
		if inScope && strings.HasSuffix(name, "."+word) {
			found = append(found, name)
		}
	}
	return found
}
