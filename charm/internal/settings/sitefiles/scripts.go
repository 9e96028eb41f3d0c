package sitefiles

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// The keys of slurm.conf that name a script, by how it gets to where it runs.
var (
	// SentScripts are sent to the nodes by Slurm.
	SentScripts = []string{"Prolog", "Epilog"}
	// LaunchedScripts run on nodes too, and Slurm does not send them. They travel in slurm.conf, for a launcher to run.
	LaunchedScripts = []string{"TaskProlog", "TaskEpilog", "SrunProlog", "SrunEpilog", "UnkillableStepProgram"}
	// ControllerScripts run on the controller.
	ControllerScripts = []string{"PrologSlurmctld", "EpilogSlurmctld", "ResvProlog", "ResvEpilog", "MailProg", "SlurmctldPrimaryOnProg", "SlurmctldPrimaryOffProg"}
)

// IsScript reports whether a key names a script.
func IsScript(param slurmconf.Param) bool {
	return param.Is(SentScripts...) || param.Is(LaunchedScripts...) || param.Is(ControllerScripts...)
}

// Script returns the name of the site file that a key runs, or "".
func (files Files) Script(param slurmconf.Param) string {
	if name := strings.TrimPrefix(param.Value, paths.ConfDir+"/"); files[name] != "" && IsScript(param) {
		return name
	}
	return ""
}

// LauncherDir has a launcher for each of [LaunchedScripts], under the key's name.
const LauncherDir = paths.LibexecDir + "/muster"

// LaunchedLine starts each line of a launched script in slurm.conf.
func LaunchedLine(key string) string { return "#" + key + ": " }

// Launcher is the program in [LauncherDir]. It gives the script to its interpreter as an open file, which
// works even where every writable folder is mounted noexec.
const Launcher = `#!/bin/sh
# Written by Muster. It runs the site's script of this name, which slurm.conf carries as comments.
set -f
for conf in ` + paths.ClientConfDir + ` ` + paths.CachedConfDir + ` ` + paths.ConfDir + `; do [ -r $conf/slurm.conf ] && break; done
script=$(/usr/bin/sed -n "s/^#${0##*/}: //p" $conf/slurm.conf) || exit
[ -n "$script" ] || exit 0
interpreter=${script%%"
"*}
exec ${interpreter#??} /dev/fd/9 "$@" 9<<END
$script
END
`

// CheckInterpreter refuses a script that could not start, since it would drain every node that ran it.
// It assumes that the nodes have the same interpreters as the controller.
func CheckInterpreter(controller Machine, script string) error {
	first, _, _ := strings.Cut(script, "\n")
	words := strings.Fields(strings.TrimPrefix(first, "#!"))
	if !strings.HasPrefix(first, "#!") || len(words) == 0 || !path.IsAbs(words[0]) {
		return errors.New("must start with its interpreter, such as #!/bin/sh")
	}
	places := []string{words[0]}
	if last := words[len(words)-1]; path.Base(words[0]) == "env" && len(words) == 2 {
		places = []string{last, "/usr/bin/" + last, "/usr/local/bin/" + last}
	}
	if !slices.ContainsFunc(places, func(place string) bool { return path.IsAbs(place) && controller.Exists(place) }) {
		return fmt.Errorf("needs %s, and the controller has none", scalar.Quote(places[0]))
	}
	return nil
}
