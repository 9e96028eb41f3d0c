package lab

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Image is what a machine's disk holds at first.
type Image string

const (
	// Bare is Debian 13 with ssh. Its apt offers Slurm and MariaDB from a repository on the disk.
	Bare Image = "bare"
	// Slurm is [Bare] with slurmctld, slurmd, sackd and the clients installed, and disabled.
	Slurm Image = "slurm"
)

//go:embed image.sh
var imageRecipe string

// imagesDir is named after the recipe, so that a change to it makes new images.
func imagesDir() string {
	sum := sha256.Sum256([]byte(imageRecipe + strings.Join(imageSettings(), " ")))
	return filepath.Join(cacheRoot(), fmt.Sprintf("images-%x", sum[:6]))
}

func imageSettings() []string {
	return []string{"BASE=" + Base, "JOB_USER=" + User, fmt.Sprint("JOB_UID=", UserID)}
}

func buildImages(ctx context.Context, dir string) error {
	// With its own mount and process namespaces, the recipe leaves nothing behind however it ends.
	cmd := hostCommand(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-euc", imageRecipe)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, imageSettings()...)
	_, err := Output(cmd)
	return err
}

// layers returns the image's directories as overlayfs wants them, the top one first.
func (i Image) layers() (string, error) {
	bare := filepath.Join(imagesDir(), string(Bare))
	if _, err := os.Stat(bare); err != nil {
		return "", fmt.Errorf("cannot find the lab's images, so build them first: %w", err)
	}
	switch i {
	case Bare:
		return bare, nil
	case Slurm:
		return filepath.Join(imagesDir(), string(Slurm)) + ":" + bare, nil
	}
	return "", fmt.Errorf("cannot use image %q: the images are %s and %s", i, Bare, Slurm)
}
