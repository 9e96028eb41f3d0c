package scalar

import (
	"fmt"
	"path"
	"regexp"

	"github.com/muster-hpc/muster/internal/typed"
)

var directoryPattern = regexp.MustCompile(`^(/[\w.+@:-]+)+$`)

// StateDirectory reads the state-directory option. It returns "" for an option that is not set.
func StateDirectory(text string) (string, error) {
	const longest = 200
	text = typed.Trim(text)
	if text == "" {
		return "", nil
	}
	dir := path.Clean(text)
	if len(text) > longest || !directoryPattern.MatchString(dir) {
		return "", fmt.Errorf("state-directory: %.60q must be an absolute path of at most %d letters, digits and /_.+@:-", text, longest)
	}
	return dir, nil
}
