package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

const (
	jujuModule = "tools/juju"
	// jujuVersion is the version in jujuModule's go.mod; a test holds the two together.
	jujuVersion = "v0.0.0-20260713142945-570e41eadd7e"
	jujuTags    = "minimal,provider_manual,notest,dqlite,libsqlite3"
)

// jujuDir is named after the images too, since the agent is linked against their libraries.
func jujuDir() string { return imagesDir() + "-juju-" + jujuVersion }

// buildJuju compiles on the host, with Go's default flags, so that the packages which Juju shares
// with its API client are compiled once for both. The agent's C headers and libraries come from the
// image, through variables that Go's build cache ignores.
func buildJuju(ctx context.Context, dir string, imagesReady <-chan struct{}) error {
	repository, err := Repository()
	if err != nil {
		return err
	}
	build := func(env []string, programs ...string) error {
		// The image's libraries need a newer libc than the host may have; they get it when they run.
		args := []string{"build", "-buildvcs=false", "-tags", jujuTags, "-ldflags", "-s -w -extldflags=-Wl,--allow-shlib-undefined", "-o", dir + "/"}
		for _, program := range programs {
			args = append(args, "github.com/juju/juju/cmd/"+program)
		}
		cmd := hostCommand(ctx, "go", args...)
		cmd.Dir = filepath.Join(repository, jujuModule)
		cmd.Env = append(append(cmd.Env, "CGO_ENABLED=1"), env...)
		_, err := Output(cmd)
		return err
	}
	if err := build(nil, "juju", "jujuc"); err != nil {
		return err
	}
	select {
	case <-imagesReady:
	case <-ctx.Done():
		return ctx.Err()
	}
	sdk := filepath.Join(dir, "sdk")
	defer os.RemoveAll(sdk)
	if err := gatherSDK(sdk); err != nil {
		return fmt.Errorf("cannot gather dqlite's development files: %w", err)
	}
	return build([]string{"CPATH=" + sdk, "LIBRARY_PATH=" + sdk, "CGO_LDFLAGS_ALLOW=-Wl,-z,now|-Wl,-wrap,pthread_create"}, "jujuagentd")
}

// gatherSDK puts dqlite and SQLite, and nothing else of the image, where the compiler will look.
func gatherSDK(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"dqlite", "sqlite3"} {
		header, err := os.ReadFile(filepath.Join(imagesDir(), "sdk/usr/include", name+".h"))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name+".h"), header, 0o644); err != nil {
			return err
		}
		libraries, _ := filepath.Glob(filepath.Join(imagesDir(), string(Bare), "usr/lib/*/lib"+name+".so.0"))
		if len(libraries) == 0 {
			return fmt.Errorf("the image has no lib%s.so.0", name)
		}
		if err := os.Symlink(libraries[0], filepath.Join(dir, "lib"+name+".so")); err != nil {
			return err
		}
	}
	return nil
}
