package lab

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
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
	// FileServer is [Bare] with the kernel's NFS server, and so only for a [VM].
	FileServer Image = "nfs"
)

//go:embed recipes
var recipes embed.FS

// imageSet is the layers that one recipe makes. Every set but baseImages lies on top of baseImages.
type imageSet struct {
	recipe string
	// debs is set for the recipe that takes Slurm from a folder.
	debs Debs
}

var (
	baseImages = imageSet{recipe: "base"}
	nextImages = imageSet{recipe: "next"}
	vmImages   = imageSet{recipe: "vm"}
)

func recipe(name string) string {
	script, _ := recipes.ReadFile("recipes/" + name + ".sh")
	return string(script)
}

func (s imageSet) script() string { return recipe("common") + recipe(s.recipe) }

func (s imageSet) settings() []string {
	settings := []string{"BASE=" + Base, "JOB_USER=" + User, fmt.Sprint("JOB_UID=", UserID), "SHARED=" + Shared}
	if s != baseImages {
		settings = append(settings, "IMAGES="+baseImages.dir())
	}
	return settings
}

// dir is named after the recipe and its packages, so that a change to either makes new images.
func (s imageSet) dir() string {
	sum := sha256.Sum256([]byte(s.script() + strings.Join(s.settings(), " ") + s.debs.Digest))
	return filepath.Join(cacheRoot(), fmt.Sprintf("%s-%x", s.recipe, sum[:6]))
}

func (s imageSet) layer(name Image) string { return filepath.Join(s.dir(), string(name)) }

func (s imageSet) build(ctx context.Context, dir string) error {
	// With its own mount and process namespaces, the recipe leaves nothing behind however it ends.
	cmd := hostCommand(ctx, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-euc", s.script())
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, s.settings()...)
	cmd.Env = append(cmd.Env, "DEBS="+s.debs.Dir)
	_, err := Output(cmd)
	return err
}

// slurmImages returns the set that has the Slurm for a [Head] machine, or for any other.
func (p Platform) slurmImages(head bool) imageSet {
	switch {
	case p.Slurm == Folder:
		return imageSet{recipe: "folder", debs: p.Debs}
	case p.Slurm == Next, p.Slurm == Mixed && head:
		return nextImages
	}
	return baseImages
}

// imageLayers returns the directories of the machine's image as overlayfs wants them, the top one first.
func (m *Machine) imageLayers() (string, error) {
	set := m.lab.Platform.slurmImages(m.is(Head))
	layers := baseImages.layer(Bare)
	if set != baseImages {
		layers = set.layer(Bare) + ":" + layers
	}
	switch {
	case !exists(set.dir()):
		return "", fmt.Errorf("cannot find the lab's images in %s, so build them first", set.dir())
	case m.Image == Bare:
		return layers, nil
	case m.Image == Slurm:
		return set.layer(Slurm) + ":" + layers, nil
	case m.Image == FileServer && m.is(VM):
		return vmImages.layer(FileServer) + ":" + baseImages.layer(Bare), nil
	}
	return "", fmt.Errorf("cannot use image %q: the images are %s and %s, and for a virtual machine %s", m.Image, Bare, Slurm, FileServer)
}
