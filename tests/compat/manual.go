package compat

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var codeWord = regexp.MustCompile(`[\w./-]+`)

// shown returns the sorted names that the tree at root has, and that its manual shows as code.
func shown(ctx context.Context, root string) ([]string, error) {
	lib, err := loadLibrary(ctx, root)
	if err != nil {
		return nil, err
	}
	declared, names, charmErr := charmNames(root)
	plugin, pluginErr := pluginNames(ctx, root)
	pages, globErr := filepath.Glob(filepath.Join(root, "docs/*.md"))
	if err := errors.Join(charmErr, pluginErr, globErr); err != nil {
		return nil, err
	}
	var words []string
	for _, page := range append(pages, filepath.Join(root, "README.md")) {
		source, err := os.ReadFile(page)
		if err != nil {
			return nil, err
		}
		pieces := codeIn(parseMarkdown(source), source)
		names = append(names, lib.shownOn(pieces)...)
		for _, piece := range pieces {
			words = append(words, codeWord.FindAllString(piece.text, -1)...)
		}
	}
	for _, name := range slices.Concat(declared, plugin) {
		if slices.Contains(words, name[strings.LastIndex(name, " ")+1:]) {
			names = append(names, name)
		}
	}
	for folder, pkg := range lib.packages {
		if slices.Contains(words, folder) || slices.Contains(words, pkg.Name()) || slices.Contains(words, pkg.Path()) {
			names = append(names, "package "+folder)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
