package compat

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Record writes the baseline of a commit of the repository at root into dir, which is an absolute
// path. It takes nothing from the working tree, and keeps the names and the charms of earlier releases.
func Record(ctx context.Context, root, commit, dir string) error {
	commit, err := run(ctx, root, "git", "rev-parse", "--verify", commit+"^{commit}")
	if err != nil {
		return fmt.Errorf("cannot find the commit: %w", err)
	}
	commit = strings.TrimSpace(commit)
	archive := func(file string, paths ...string) error {
		_, err := run(ctx, root, "git", append([]string{"-c", "tar.umask=022", "archive", "--output", file, commit}, paths...)...)
		return err
	}

	tree, err := os.MkdirTemp("", "muster-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tree)
	if err := archive(filepath.Join(tree, "all.tar")); err != nil {
		return err
	}
	if _, err := run(ctx, tree, "tar", "-xf", "all.tar"); err != nil {
		return err
	}
	names, namesErr := shown(ctx, tree)
	sources, sourcesErr := charmSources(ctx, tree)
	if err := errors.Join(namesErr, sourcesErr); err != nil {
		return err
	}
	release := commit[:7]
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "names"), 0o755),
		os.MkdirAll(filepath.Join(dir, "charms"), 0o755),
		os.RemoveAll(filepath.Join(dir, "motd")),
		os.CopyFS(filepath.Join(dir, "motd"), os.DirFS(filepath.Join(tree, "examples/motd"))),
		os.WriteFile(filepath.Join(dir, "commit"), []byte(commit+"\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "names", release+".txt"), []byte(strings.Join(names, "\n")+"\n"), 0o644),
		archive(filepath.Join(dir, "charms", release+".tar.gz"), sources...),
	)
}

// charmSources returns git's pathspecs for the files that packing the charms reads.
func charmSources(ctx context.Context, tree string) ([]string, error) {
	const format = `{{if and .Module .Module.Main}}{{$dir := slice .Dir (len .Module.Dir)}}` +
		`{{range .GoFiles}}.{{$dir}}/{{.}} {{end}}{{range .IgnoredGoFiles}}.{{$dir}}/{{.}} {{end}}{{range .EmbedFiles}}.{{$dir}}/{{.}} {{end}}{{end}}`
	listed, err := run(ctx, tree, "go", "list", "-deps", "-f", format, "./hooks/...", "./cmd/charm-pack")
	return append(strings.Fields(listed), "Makefile", "go.mod", "go.sum", "README.md", "LICENSE",
		"metadata.yaml", "charmcraft.yaml", ":(glob)charm/*/*.yaml"), err
}
