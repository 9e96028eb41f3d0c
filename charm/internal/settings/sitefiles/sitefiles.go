// Package sitefiles reads the site-files option: the scripts and further files that lie beside slurm.conf.
package sitefiles

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/typed"
)

// The limits of the site-files option. Every node fetches the files at each reconfigure.
const (
	MaxBytes = 1 << 20
	maxFiles = 128
)

// Files gives the text of each file by its name.
type Files map[string]string

// Known lists the files that Slurm looks for by itself.
var Known = []string{
	"acct_gather.conf", "burst_buffer.conf", "burst_buffer.lua", "cli_filter.lua", "helpers.conf", "job_container.conf", "job_submit.lua",
	"mpi.conf", "namespace.yaml", "oci.conf", "plugstack.conf", "scrun.lua", TopologyConf,
}

var (
	fileName  = regexp.MustCompile(`^[A-Za-z0-9_][\w.+-]{0,99}$`)
	ownedFile = regexp.MustCompile(`(?i)^((slurm|slurmdbd|cgroup|gres)\.conf|slurm\.jwks|.*\.key|.*\.conf\.d|muster-.*|topology\.yaml)$`)
)

// CheckName refuses a name that a site file cannot have.
func CheckName(name string) error {
	switch {
	case !fileName.MatchString(name):
		return fmt.Errorf("%s must be a plain name of up to 100 letters, digits and _.+-, with no folder", scalar.Quote(name))
	case ownedFile.MatchString(name):
		return fmt.Errorf("%s is the charm's own; use its options", name)
	}
	return nil
}

// Read reads the site-files option. It reports every problem at once.
func Read(controller Machine, text string) (Files, error) {
	files, problems := decode(text)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, err := range files.check(controller, name) {
			problems.Add(fmt.Errorf("%s: %w", name, err))
		}
	}
	if err := problems.Of("site-files"); err != nil {
		return nil, err
	}
	return files, nil
}

func decode(text string) (files Files, problems keyrules.Problems) {
	const form = "must be a YAML map of names to their text, such as `prolog.sh: |` and then the indented lines"
	if len(text) > MaxBytes {
		return nil, keyrules.Problems{fmt.Errorf("the text is over the limit of %d MiB", MaxBytes>>20)}
	}
	var entries map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
		return nil, keyrules.Problems{fmt.Errorf("it %s: %.200s", form, strings.Join(strings.Fields(err.Error()), " "))}
	}
	if len(entries) > maxFiles {
		return nil, keyrules.Problems{fmt.Errorf("it is over the limit of %d files", maxFiles)}
	}
	files = Files{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		err := CheckName(name)
		switch {
		case err != nil:
			problems.Add(err)
		case entry.Kind != yaml.ScalarNode || entry.Tag == "!!null" || entry.Tag == "!!binary":
			problems.Add(fmt.Errorf("%s has no text; the option %s", name, form))
		case strings.ContainsFunc(entry.Value, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }):
			problems.Add(fmt.Errorf("%s has a control character", name))
		default:
			files[name] = PlainText(entry.Value)
		}
	}
	return files, problems
}

// PlainText returns text without a byte order mark, with Unix line endings, and ending in one.
func PlainText(text string) string {
	text = typed.Text(text)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	return strings.TrimSuffix(text, "\n") + "\n"
}

// Open returns the text of a file that an Include line names. It is for [slurmconf.Scan].
func (files Files) Open(name string) (string, error) {
	if text, supplied := files[strings.TrimPrefix(name, paths.ConfDir+"/")]; supplied {
		return text, nil
	}
	return "", errors.New("is not in site-files")
}

func (files Files) openBare(name string) (string, error) {
	if strings.Contains(name, "/") {
		return "", errors.New("must be a name in site-files, with no folder")
	}
	return files.Open(name)
}
