package packages

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const trialDir = CacheDir + "/trial"

// Trial is a release that is unpacked beside the installed one, to be asked about settings.
type Trial struct {
	host host.Host
}

// Try unpacks the new release, calls f, and deletes it again.
func (u Upgrade) Try(ctx context.Context, f func(Trial) error) error {
	h := u.host
	packages, err := u.needed(ctx)
	if len(packages) == 0 {
		return err
	}
	if err := emptyDir(h, trialDir); err != nil {
		return err
	}
	defer func() { _ = h.FS.RemoveAll(trialDir) }()
	// Juju passes the model's proxy settings in the environment.
	download := host.Command{Name: "apt-get", Args: append([]string{"--quiet", "download"}, packages...), Dir: trialDir, InheritEnv: true, Timeout: apt.Timeout}
	if _, err := h.Run(ctx, download); err != nil {
		return fmt.Errorf("cannot download Slurm %s: %w", u.to.Release(), err)
	}
	files, _ := afero.Glob(h.FS, trialDir+"/*.deb")
	for _, file := range files {
		if _, err := h.Run(ctx, host.Command{Name: "dpkg-deb", Args: []string{"--extract", file, trialDir}}); err != nil {
			return err
		}
	}
	return f(Trial{host: h})
}

func (t Trial) glob(patterns ...string) (found []string) {
	for _, pattern := range patterns {
		matches, _ := afero.Glob(t.host.FS, pattern)
		found = append(found, matches...)
	}
	return found
}

// CheckSlurmConf returns why the new release refuses a slurm.conf: a line that it cannot parse, or a plugin that it lacks.
func (t Trial) CheckSlurmConf(ctx context.Context, text string) error {
	pluginDirs := t.glob(trialDir+"/usr/lib/*-linux-gnu/slurm*", trialDir+"/usr/lib/slurm*")
	libraries := slices.Concat(pluginDirs, t.glob(trialDir+"/usr/lib/*-linux-gnu"))
	// The release may bring a newer C library, which only its own loader can load.
	loaders := t.glob(trialDir+"/usr/lib/*-linux-gnu/ld-linux-*", "/usr/lib/*-linux-gnu/ld-linux-*")
	if len(loaders) == 0 || len(pluginDirs) == 0 {
		return errors.New("its packages are laid out in a way that Muster cannot try")
	}
	unpacked := t.host
	unpacked.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		cmd.Args = append([]string{"--library-path", strings.Join(libraries, ":"), trialDir + "/usr/bin/" + cmd.Name}, cmd.Args...)
		cmd.Name = loaders[0]
		return t.host.Runner.Run(ctx, cmd)
	})
	if err := (slurmcheck.Reader{Host: unpacked}).CheckFile(ctx, text+"\nPluginDir="+strings.Join(pluginDirs, ":")+"\n"); err != nil {
		return err
	}
	records, _ := slurmconf.Parse(text)
	for _, param := range slices.Concat(records...) {
		for _, plugin := range pluginsOf(param) {
			if len(plugins(t.host, plugin)) > 0 && len(t.glob(pluginDirs[0]+"/"+plugin+".so")) == 0 && !slices.Contains(renamedPlugins, plugin) {
				return fmt.Errorf("%s=%s needs the plugin %s, which its packages lack", param.Key, param.Value, plugin)
			}
		}
	}
	return nil
}

// renamedPlugins are those that later releases have under other names, and still accept the old ones.
var renamedPlugins = []string{"job_container_tmpfs", "topology_default"}

// pluginKinds gives the kind of plugin for the keys whose values may leave it out.
var pluginKinds = map[string]string{
	"mpidefault": "mpi", "jobsubmitplugins": "job_submit", "clifilterplugins": "cli_filter", "nodefeaturesplugins": "node_features", "taskplugin": "task",
}

var pluginName = regexp.MustCompile(`^[a-z_]+/\w+$`)

// pluginsOf returns the names of the plugins' files that a setting may stand for.
func pluginsOf(param slurmconf.Param) (names []string) {
	for value := range strings.SplitSeq(strings.ToLower(param.Value), ",") {
		if !strings.Contains(value, "/") {
			value = pluginKinds[strings.ToLower(param.Key)] + "/" + value
		}
		if pluginName.MatchString(value) {
			names = append(names, strings.Replace(value, "/", "_", 1))
		}
	}
	return names
}

// CheckSlurmdbdConf returns the first key that the installed slurmdbd names and the new one does not. No
// program parses that file without also opening the database.
func (t Trial) CheckSlurmdbdConf(text string) error {
	const program = paths.DaemonDir + "/slurmdbd"
	installed, _ := t.host.ReadFile(program)
	unpacked, err := t.host.ReadFile(trialDir + program)
	if err != nil {
		return err
	}
	installed = bytes.ToLower(installed)
	unpacked = bytes.ToLower(unpacked)
	records, _ := slurmconf.Parse(text)
	for _, param := range slices.Concat(records...) {
		if key := []byte(strings.ToLower(param.Key) + "\x00"); bytes.Contains(installed, key) && !bytes.Contains(unpacked, key) {
			return fmt.Errorf("slurmdbd no longer knows %s", param.Key)
		}
	}
	return nil
}
