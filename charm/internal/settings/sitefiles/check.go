package sitefiles

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua/parse"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Machine answers questions about the controller's machine.
type Machine interface {
	// Exists reports whether there is a file at an absolute path.
	Exists(file string) bool
	// HasPlugin reports whether one of Slurm's plugin folders holds a file of this name.
	HasPlugin(file string) bool
}

// luaFunctions lists the functions without which Slurm refuses a script.
var luaFunctions = map[string][]string{
	"job_submit.lua": {"slurm_job_submit", "slurm_job_modify"},
	"cli_filter.lua": {"slurm_cli_setup_defaults", "slurm_cli_pre_submit", "slurm_cli_post_submit"},
}

// check returns the faults of one file, as far as its name tells its format.
func (files Files) check(controller Machine, name string) (problems keyrules.Problems) {
	switch {
	case strings.HasSuffix(name, ".lua"):
		problems = checkLua(name, files[name])
	case name == "plugstack.conf":
		problems = files.checkPlugstack(controller, name, 0)
	case name == TopologyConf:
		_, problems = files.Topology()
	case slices.Contains(Known, name) && strings.HasSuffix(name, ".conf"):
		// Slurm sends an included file to the nodes only if it is named without a folder.
		_, problems = keyrules.ScanWithin(files[name], files.openBare)
	}
	return problems
}

func checkLua(name, text string) (problems keyrules.Problems) {
	// Lua skips a first line that starts with #, and this parser does not.
	code := regexp.MustCompile(`^#.*`).ReplaceAllString(text, "")
	if _, err := lua.Parse(strings.NewReader(code), "Lua"); err != nil {
		return keyrules.Problems{errors.New(strings.Join(strings.Fields(err.Error()), " "))}
	}
	for _, function := range luaFunctions[name] {
		if !strings.Contains(text, function) {
			problems.Add(fmt.Errorf("it must define the function %s", function))
		}
	}
	return problems
}

// checkPlugstack refuses what would fail every job. The commands on the controller load these plugins too.
func (files Files) checkPlugstack(controller Machine, name string, depth int) (problems keyrules.Problems) {
	for i, line := range strings.Split(files[name], "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		fault := func(format string, args ...any) {
			problems.Add(&slurmconf.Error{Line: i + 1, Reason: fmt.Sprintf(format, args...)})
		}
		switch {
		case len(words) == 0:
		case len(words) < 2 || !slices.Contains([]string{"required", "optional", "include"}, words[0]):
			fault("it must be required, optional or include, and then a path")
		case words[0] == "required" && !isInstalled(controller, words[1]):
			fault("%s is required, and is not installed on the controller; install it on every machine first", scalar.Quote(words[1]))
		case words[0] != "include" || path.IsAbs(words[1]):
		case files[words[1]] == "" || depth > 0:
			fault("%s must be in site-files, and include no further one", scalar.Quote(words[1]))
		default:
			problems = append(problems, files.checkPlugstack(controller, words[1], depth+1)...)
		}
	}
	return problems
}

func isInstalled(controller Machine, plugin string) bool {
	if path.IsAbs(plugin) {
		return controller.Exists(plugin)
	}
	return controller.HasPlugin(plugin)
}
