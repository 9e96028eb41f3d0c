package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Debs is a folder of Slurm's packages.
type Debs struct {
	Dir string `json:"dir"`
	// Digest covers the content of the .deb files, and not their names.
	Digest string `json:"digest"`
}

// findFolder also looks from the repository's root, since go test runs each package in a directory of its own.
func findFolder(path string) (dir string, found bool) {
	candidates := []string{path}
	repository, err := Repository()
	if err == nil && !filepath.IsAbs(path) {
		candidates = append(candidates, filepath.Join(repository, path))
	}
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		if err == nil && info.IsDir() {
			dir, err = filepath.Abs(candidate)
			return dir, err == nil
		}
	}
	return "", false
}

func readDebs(dir string) (Debs, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return Debs{}, fmt.Errorf("cannot read Slurm's packages: %w", err)
	}
	var digests []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".deb" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return Debs{}, fmt.Errorf("cannot read Slurm's packages: %w", err)
		}
		digests = append(digests, digest(content))
	}
	if len(digests) == 0 {
		return Debs{}, fmt.Errorf("cannot take Slurm from %s: the folder has no .deb file", dir)
	}
	slices.Sort(digests)
	return Debs{Dir: dir, Digest: digest([]byte(strings.Join(digests, " ")))}, nil
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
