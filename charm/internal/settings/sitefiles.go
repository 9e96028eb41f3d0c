package settings

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/afero"
	lua "github.com/yuin/gopher-lua/parse"
	"gopkg.in/yaml.v3"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// ConfDir is where the site's files lie on the controller, beside slurm.conf.
const ConfDir = "/etc/slurm"

// The limits of the site-files option. Every node fetches the files at each reconfigure.
const (
	MaxSiteBytes = 1 << 20
	maxSiteFiles = 128
)

// SiteFiles gives the text of each file by its name.
type SiteFiles map[string]string

// Known lists the files that Slurm looks for by itself.
var Known = []string{
	"acct_gather.conf", "burst_buffer.conf", "burst_buffer.lua", "cli_filter.lua", "helpers.conf", "job_container.conf", "job_submit.lua",
	"mpi.conf", "namespace.yaml", "oci.conf", "plugstack.conf", "scrun.lua", TopologyConf,
}

var (
	fileName  = regexp.MustCompile(`^[A-Za-z0-9_][\w.+-]{0,99}$`)
	ownedFile = regexp.MustCompile(`(?i)^((slurm|slurmdbd|cgroup|gres)\.conf|slurm\.jwks|.*\.key|.*\.conf\.d|muster-.*|topology\.yaml)$`)
	// luaFunctions are those without which Slurm refuses a script.
	luaFunctions = map[string][]string{
		"job_submit.lua": {"slurm_job_submit", "slurm_job_modify"},
		"cli_filter.lua": {"slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit"},
	}
)

// CheckFileName returns why a site file cannot have a name, if it cannot.
func CheckFileName(name string) error {
	switch {
	case !fileName.MatchString(name):
		return fmt.Errorf("%s must be a plain name of up to 100 letters, digits and _.+-, with no folder", shown(name))
	case ownedFile.MatchString(name):
		return fmt.Errorf("%s is the charm's own; use its options", name)
	}
	return nil
}

// SiteFiles reads the site-files option. It reports every problem at once.
func (r Reader) SiteFiles(text string) (SiteFiles, error) {
	files, problems := decodeSiteFiles(text)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for _, err := range r.checkSiteFile(files, name) {
			problems.add(fmt.Errorf("%s: %w", name, err))
		}
	}
	if err := problems.of("site-files"); err != nil {
		return nil, err
	}
	return files, nil
}

func decodeSiteFiles(text string) (files SiteFiles, problems Problems) {
	const form = "must be a YAML map of names to their text, such as `prolog.sh: |` and then the indented lines"
	if len(text) > MaxSiteBytes {
		return nil, Problems{fmt.Errorf("the text is over the limit of %d MiB", MaxSiteBytes>>20)}
	}
	var entries map[string]yaml.Node
	if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
		return nil, Problems{fmt.Errorf("it %s: %.200s", form, strings.Join(strings.Fields(err.Error()), " "))}
	} else if len(entries) > maxSiteFiles {
		return nil, Problems{fmt.Errorf("it is over the limit of %d files", maxSiteFiles)}
	}
	files = SiteFiles{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		switch entry, err := entries[name], CheckFileName(name); {
		case err != nil:
			problems.add(err)
		case entry.Kind != yaml.ScalarNode || entry.Tag == "!!null" || entry.Tag == "!!binary":
			problems.add(fmt.Errorf("%s has no text; the option %s", name, form))
		case strings.ContainsFunc(entry.Value, func(r rune) bool { return unicode.IsControl(r) && !strings.ContainsRune("\t\r\n", r) }):
			problems.add(fmt.Errorf("%s has a control character", name))
		default:
			files[name] = PlainText(entry.Value)
		}
	}
	return files, problems
}

// PlainText returns a text without a byte order mark, and with Unix line endings up to its last line.
func PlainText(text string) string {
	return strings.TrimSuffix(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff")), "\n") + "\n"
}

// open is for [slurmconf.Scan].
func (files SiteFiles) open(name string) (string, error) {
	if text, supplied := files[strings.TrimPrefix(name, ConfDir+"/")]; supplied {
		return text, nil
	}
	return "", errors.New("is not in site-files")
}

func (files SiteFiles) openBare(name string) (string, error) {
	if strings.Contains(name, "/") {
		return "", errors.New("must be a name in site-files, with no folder")
	}
	return files.open(name)
}

func (r Reader) checkSiteFile(files SiteFiles, name string) (problems Problems) {
	switch text := files[name]; {
	case strings.HasSuffix(name, ".lua"):
		// Lua skips a first line that starts with #.
		if _, err := lua.Parse(strings.NewReader(regexp.MustCompile(`^#.*`).ReplaceAllString(text, "")), "Lua"); err != nil {
			return Problems{errors.New(strings.Join(strings.Fields(err.Error()), " "))}
		}
		for _, function := range luaFunctions[name] {
			if !strings.Contains(text, function) {
				problems.add(fmt.Errorf("it must define the function %s", function))
			}
		}
	case name == "plugstack.conf":
		return r.checkPlugstack(files, name, 0)
	case name == TopologyConf:
		_, problems = files.Topology()
	case slices.Contains(Known, name) && strings.HasSuffix(name, ".conf"):
		// Slurm sends an included file to the nodes only if it is named without a folder.
		_, problems = ScanWithin(text, files.openBare)
	}
	return problems
}

// checkPlugstack refuses what would fail every job. The commands on the controller load these plugins too.
func (r Reader) checkPlugstack(files SiteFiles, name string, depth int) (problems Problems) {
	for i, line := range strings.Split(files[name], "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		fault := func(format string, args ...any) {
			problems.add(&slurmconf.Error{Line: i + 1, Reason: fmt.Sprintf(format, args...)})
		}
		switch {
		case len(words) == 0:
		case len(words) < 2 || !slices.Contains([]string{"required", "optional", "include"}, words[0]):
			fault("it must be required, optional or include, and then a path")
		case words[0] == "required" && !r.hasPlugin(words[1]):
			fault("%s is required, and is not installed on the controller; install it on every machine first", shown(words[1]))
		case words[0] != "include" || path.IsAbs(words[1]):
		case files[words[1]] == "" || depth > 0:
			fault("%s must be in site-files, and include no further one", shown(words[1]))
		default:
			problems = append(problems, r.checkPlugstack(files, words[1], depth+1)...)
		}
	}
	return problems
}

func (r Reader) hasPlugin(name string) bool {
	if path.IsAbs(name) {
		return machine.Exists(r.Host, name)
	}
	found, _ := afero.Glob(r.Host.FS, "/usr/lib/*/slurm*/"+name)
	return len(found) > 0
}
