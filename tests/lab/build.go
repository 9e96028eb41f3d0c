package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Build installs the host's tools and makes the platform's images and Juju, unless they are cached.
// Compiling Juju needs the working directory to be in the repository. Each step is reported to progress.
func Build(ctx context.Context, platform Platform, progress io.Writer) error {
	// A lab that needs nothing new must not wait while another process builds.
	if exists(baseImages.dir()) && exists(platform.slurmImages(true).dir()) && exists(platform.Juju.dir()) {
		return prepareHost(ctx, progress)
	}
	return withCache(ctx, progress, func() error {
		// The images mostly wait for downloads and the disk, so Juju compiles meanwhile.
		group, ctx := errgroup.WithContext(ctx)
		imagesReady := make(chan struct{})
		group.Go(func() error {
			if err := cached(ctx, progress, "the Debian 13 images", baseImages.dir(), baseImages.build); err != nil {
				return err
			}
			close(imagesReady)
			images := platform.slurmImages(true)
			return cached(ctx, progress, "the images with the chosen Slurm", images.dir(), images.build)
		})
		group.Go(func() error {
			return cached(ctx, progress, "Juju "+string(platform.Juju), platform.Juju.dir(), func(ctx context.Context, dir string) error {
				return platform.Juju.build(ctx, dir, imagesReady)
			})
		})
		return group.Wait()
	})
}

// buildVM adds what a [VM] needs to what [Build] has made.
func buildVM(ctx context.Context, progress io.Writer) error {
	if exists(vmImages.dir()) {
		return nil
	}
	return withCache(ctx, progress, func() error {
		return cached(ctx, progress, "the virtual machine", vmImages.dir(), vmImages.build)
	})
}

func prepareHost(ctx context.Context, progress io.Writer) error {
	if err := requireRoot(); err != nil {
		return err
	}
	return installHostTools(ctx, progress)
}

// withCache runs build while no other process builds.
func withCache(ctx context.Context, progress io.Writer, build func() error) error {
	if err := prepareHost(ctx, progress); err != nil {
		return err
	}
	if err := os.MkdirAll(cacheRoot(), 0o700); err != nil {
		return fmt.Errorf("cannot make the lab's cache: %w", err)
	}
	lock, err := waitLock(ctx, filepath.Join(cacheRoot(), "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	return build()
}

// cached has build fill dir, which appears only once it is complete.
func cached(ctx context.Context, progress io.Writer, what, dir string, build func(ctx context.Context, dir string) error) error {
	if exists(dir) {
		return nil
	}
	fmt.Fprintf(progress, "lab: building %s; this takes some minutes, once\n", what)
	start := time.Now()
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return fmt.Errorf("cannot clear an interrupted build: %w", err)
	}
	defer os.RemoveAll(partial)
	if err := os.Mkdir(partial, 0o755); err != nil {
		return fmt.Errorf("cannot build %s: %w", what, err)
	}
	if err := build(ctx, partial); err != nil {
		return fmt.Errorf("cannot build %s: %w", what, err)
	}
	fmt.Fprintf(progress, "lab: built %s in %s\n", what, time.Since(start).Round(time.Second))
	return os.Rename(partial, dir)
}

func installHostTools(ctx context.Context, progress io.Writer) error {
	var missing []string
	for program, packages := range map[string][]string{
		"debootstrap":    {"debootstrap", "debian-archive-keyring"},
		"systemd-nspawn": {"systemd-container"},
		"ip":             {"iproute2"},
		"nsenter":        {"util-linux"},
		"mke2fs":         {"e2fsprogs"},
		"gcc":            {"gcc", "libc6-dev"},
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, packages...)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("cannot install the lab's tools without apt-get: install the equivalents of %s", strings.Join(missing, ", "))
	}
	fmt.Fprintf(progress, "lab: installing %s\n", strings.Join(missing, ", "))
	// One unreachable repository fails the update although the rest serve; the install decides.
	_ = run(ctx, "apt-get", "-qq", "update")
	return run(ctx, "apt-get", append([]string{"-qq", "-y", "-o", "DPkg::Lock::Timeout=300", "--no-install-recommends", "install"}, missing...)...)
}

// Repository returns the root of the checkout that holds the working directory.
func Repository() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, Juju4.module(), "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("cannot find %s: run this inside Muster's repository", Juju4.module())
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// NextRepository puts the packages of the [Next] Slurm where every machine sees them, and returns a deb line for them.
func (l *Lab) NextRepository(ctx context.Context) (string, error) {
	const dir = Shared + "/next"
	if err := Build(ctx, Platform{Juju: l.Platform.Juju, Slurm: Next}, io.Discard); err != nil {
		return "", err
	}
	return "deb [trusted=yes] file:" + dir + " ./", withCache(ctx, io.Discard, func() error {
		if exists(l.HostPath(dir)) {
			return nil
		}
		return os.CopyFS(l.HostPath(dir), os.DirFS(nextImages.layer(Bare)+"/srv/next"))
	})
}
