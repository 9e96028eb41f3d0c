package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// checksums is a SHA256SUMS file. The zero value stands for none.
type checksums struct {
	path string
	// digests are by absolute path.
	digests map[string]string
}

// findChecksums also looks above a folder such as amd64, since a release has one file for both architectures.
func findChecksums(folder string) (checksums, error) {
	dir, err := filepath.Abs(folder)
	if err != nil {
		return checksums{}, err
	}
	sums, err := readChecksums(dir)
	if err == nil && sums.path == "" && slices.Contains([]string{"amd64", "arm64"}, filepath.Base(dir)) {
		return readChecksums(filepath.Dir(dir))
	}
	return sums, err
}

func readChecksums(dir string) (checksums, error) {
	sums := checksums{path: filepath.Join(dir, "SHA256SUMS"), digests: map[string]string{}}
	data, err := os.ReadFile(sums.path)
	if errors.Is(err, fs.ErrNotExist) {
		return checksums{}, nil
	}
	if err != nil {
		return checksums{}, fmt.Errorf("cannot read the checksums: %w", err)
	}
	for line := range strings.Lines(typed.Text(string(data))) {
		digest, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		// A star marks a file that was read as binary.
		sums.digests[filepath.Join(dir, strings.TrimLeft(name, " *"))] = strings.ToLower(digest)
	}
	return sums, nil
}

func (c checksums) check(charm Charm) error {
	if c.path == "" {
		return nil
	}
	path, err := filepath.Abs(charm.Path)
	switch listed := c.digests[path]; {
	case err != nil:
		return err
	case listed == "":
		return fmt.Errorf("%s is not in %s", charm.Path, c.path)
	case listed != charm.Digest:
		return fmt.Errorf("%s does not match its checksum in %s; get the release again", charm.Path, c.path)
	}
	return nil
}
