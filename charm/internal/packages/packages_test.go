package packages_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/apt"
)

const (
	policyPath = "/usr/sbin/policy-rc.d"
	listPath   = "/etc/apt/sources.list.d/muster-slurmd.list"
	debLine    = "deb [trusted=yes] file:/srv/slurm ./"
)

type rig struct {
	*machinetest.Machine
	host host.Host
	ran  []string
	// fail, if set, returns what a command prints as it fails, or "" to let it run.
	fail func(line string) string
}

func newRig() *rig {
	r := &rig{Machine: machinetest.New(afero.NewMemMapFs(), "w1")}
	r.host = host.Host{FS: r.FS, Clock: &machinetest.Clock{}}
	r.host.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
		line := cmd.Name + " " + strings.Join(cmd.Args, " ")
		r.ran = append(r.ran, line)
		if r.fail != nil {
			if complaint := r.fail(line); complaint != "" {
				return host.Output{Stderr: []byte(complaint), ExitCode: 100}, nil
			}
		}
		return r.Runner(nil).Run(ctx, cmd)
	})
	return r
}

func (r *rig) ensure(source string) (string, error) {
	return packages.Slurmd.Ensure(context.Background(), r.host, source)
}

func (r *rig) read(path string) string {
	data, _ := r.host.ReadFile(path)
	return string(data)
}

func TestSecondPassRunsNothingUntilSlurmIsUpgraded(t *testing.T) {
	r := newRig()
	_, err := r.ensure(debLine)
	require.NoError(t, err)
	r.ran = nil
	version, err := r.ensure(debLine)
	require.NoError(t, err)
	assert.Equal(t, "24.11.5", version)
	assert.Empty(t, r.ran)

	r.Slurm = "1:25.11.2"
	r.Install("slurmd")
	version, err = packages.Slurmd.Inspect(t.Context(), r.host, debLine)
	require.NoError(t, err, "an action must work before the next pass")
	assert.Equal(t, "25.11.2", version)
	version, _ = r.ensure(debLine)
	assert.Equal(t, "25.11.2", version)
}

func TestServicesCannotStartAndTheSitesPolicyReturnsEvenAfterAKill(t *testing.T) {
	for _, sitePolicy := range []string{"", "#!/bin/sh\nexit 0\n"} {
		r := newRig()
		if sitePolicy != "" {
			require.NoError(t, afero.WriteFile(r.FS, policyPath, []byte(sitePolicy), 0o755))
		}
		disk := r.FS
		r.fail = func(line string) string {
			if strings.Contains(line, " install ") {
				assert.Contains(t, r.read(policyPath), "exit 101")
			}
			return ""
		}
		// A killed process cleans nothing up: its disk stops taking writes.
		dying := r.host
		frozen := &struct{ afero.Fs }{disk}
		dying.FS = frozen
		dying.Runner = host.RunnerFunc(func(ctx context.Context, cmd host.Command) (host.Output, error) {
			if slices.Contains(cmd.Args, "install") {
				frozen.Fs = afero.NewReadOnlyFs(disk)
			}
			return r.host.Runner.Run(ctx, cmd)
		})
		_, err := packages.Slurmd.Ensure(t.Context(), dying, "")
		require.Error(t, err)

		_, err = r.ensure("")
		require.NoError(t, err)
		assert.Equal(t, sitePolicy, r.read(policyPath))
	}
}

func TestHeldLockIsRetried(t *testing.T) {
	r := newRig()
	refusals := 15
	r.fail = func(line string) string {
		if !strings.Contains(line, " install ") || refusals == 0 {
			return ""
		}
		refusals--
		return "E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 7\n"
	}
	_, err := r.ensure("")
	assert.ErrorIs(t, err, apt.ErrBusy)
	_, err = r.ensure("")
	assert.NoError(t, err)
}

func TestMissingAuthSlurmBlocksUntilASourceHasIt(t *testing.T) {
	r := newRig()
	r.Slurm = "23.11.4"
	r.LacksAuthSlurm = true
	version, err := r.ensure("")
	assert.Empty(t, version)
	assert.ErrorContains(t, err, "Slurm 23.11.4 lack auth/slurm; set package-source")

	r.Slurm = "25.11.2"
	r.LacksAuthSlurm = false
	version, err = r.ensure("ppa:site/slurm")
	require.NoError(t, err)
	assert.Equal(t, "25.11.2", version)
}

func TestSourceAsPeopleSaveIt(t *testing.T) {
	r := newRig()
	_, err := r.ensure("\ufeff# ours\r\n\r\n  DEB  [trusted=yes]\tfile:/srv/slurm ./ # local\r\n")
	require.NoError(t, err)
	assert.Equal(t, debLine+"\n", r.read(listPath))

	_, err = r.ensure("")
	require.NoError(t, err)
	assert.False(t, machine.Exists(r.host, listPath))
}

func TestBadSourceInstallsNothingAndStopsNothing(t *testing.T) {
	for _, source := range []string{"--remove", "ppa:a/b --yes", "deb file:/srv", "deb file:/srv noble", debLine + "\n" + debLine, strings.Repeat("x", 70_000)} {
		r := newRig()
		version, err := r.ensure(source)
		assert.ErrorContains(t, err, "package-source", source)
		assert.Empty(t, version)
		assert.Empty(t, r.Changes)

		_, err = r.ensure(debLine)
		require.NoError(t, err)
		version, err = r.ensure(source)
		assert.Error(t, err)
		assert.Equal(t, "24.11.5", version)
		assert.Equal(t, debLine+"\n", r.read(listPath))
	}
}

func TestUnreadableSourceIsTakenOutAgain(t *testing.T) {
	r := newRig()
	r.fail = func(line string) string {
		if strings.Contains(line, "update") {
			return "E: Failed to fetch file:/srv/slurm/./Packages\nE: Some index files failed to download.\n"
		}
		return ""
	}
	_, err := r.ensure(debLine)
	assert.EqualError(t, err, "cannot use package-source: apt-get: Failed to fetch file:/srv/slurm/./Packages")
	assert.False(t, machine.Exists(r.host, listPath))
	assert.Empty(t, r.Changes)
}

const key = "-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nbWFkZSB1cA==\n-----END PGP PUBLIC KEY BLOCK-----\n"

func TestADebLineBringsItsKey(t *testing.T) {
	for line, want := range map[string]string{
		"deb file:/srv ./":              `^deb \[signed-by=(\S+)\] file:/srv ./\n$`,
		"deb [arch=amd64] file:/srv ./": `^deb \[signed-by=(\S+) arch=amd64\] file:/srv ./\n$`,
	} {
		r := newRig()
		_, err := r.ensure(line + "\r\n  " + strings.ReplaceAll(key, "\n", "\r\n  "))
		require.NoError(t, err)
		match := regexp.MustCompile(want).FindStringSubmatch(r.read(listPath))
		require.NotNil(t, match, r.read(listPath))
		assert.Equal(t, key, r.read(match[1]))
	}
}

func TestAKeyThatCannotServeIsRefused(t *testing.T) {
	for source, want := range map[string]string{
		key:               "only with a deb line",
		"ppa:a/b\n" + key: "only with a deb line",
		"deb [signed-by=/k] file:/srv ./\n" + key:                     "has no signed-by",
		debLine + "\n" + key[:50]:                                     "one whole key",
		debLine + "\n" + key + key:                                    "one whole key",
		debLine + "\n" + strings.ReplaceAll(key, "PUBLIC", "PRIVATE"): "has a private key",
	} {
		_, err := newRig().ensure(source)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestAnUnreadablePPAIsTakenOutAgain(t *testing.T) {
	const list = "/etc/apt/sources.list.d/site-ubuntu-slurm-25_11-noble.sources"
	r := newRig()
	for _, path := range []string{list, "/etc/apt/sources.list.d/site-ubuntu-slurm-25_11-beta-noble.sources"} {
		require.NoError(t, afero.WriteFile(r.FS, path, nil, 0o644))
	}
	r.fail = func(line string) string {
		if strings.Contains(line, "--error-on=any") && strings.Contains(line, list) {
			return "E: The repository does not have a Release file.\n"
		}
		return ""
	}
	_, err := r.ensure("ppa:site/slurm-25.11")
	assert.EqualError(t, err, "cannot use package-source: apt-get: The repository does not have a Release file.")
	assert.Contains(t, r.ran, "add-apt-repository --yes --no-update --remove ppa:site/slurm-25.11")
	assert.Empty(t, r.Changes)
}

func TestSchedMDsPackagesAreUsedUnlessTheMachineHasDebians(t *testing.T) {
	r := newRig()
	r.OffersSchedMD = true
	version, err := r.ensure(debLine)
	require.NoError(t, err)
	assert.Equal(t, "24.11.5", version)
	assert.Equal(t, []string{"install slurm-smd-slurmd slurm-smd-client"}, r.Changes)
	assert.True(t, packages.Slurmd.UpToDate(r.host, debLine))

	r = newRig()
	r.OffersSchedMD = true
	r.Install("slurmctld", "slurm-client", "slurm-wlm-jwt-plugin")
	_, err = r.ensure(debLine)
	require.NoError(t, err)
	assert.Equal(t, "install slurmd", r.Changes[1])
}

func TestThePMIxPluginGetsTheLibraryThatItOpens(t *testing.T) {
	for opens, want := range map[string]string{"libpmix.so": "libpmix-dev", "libpmix.so.2": "libpmix2t64"} {
		r := newRig()
		require.NoError(t, afero.WriteFile(r.FS, "/usr/lib/x86_64-linux-gnu/slurm-wlm/mpi_pmix_v5.so", []byte("\x00"+opens+"\x00"), 0o644))
		r.fail = func(line string) string {
			if strings.Contains(line, "libpmix") {
				return "E: Unable to locate package\n"
			}
			return ""
		}
		version, err := r.ensure("")
		assert.Equal(t, "24.11.5", version, "Slurm runs without it")
		require.EqualError(t, err, "srun --mpi=pmix will not work: cannot install "+want+": apt-get: Unable to locate package")

		r.fail = nil
		r.ran = nil
		_, err = r.ensure("")
		require.Error(t, err)
		assert.Empty(t, r.ran, "apt is not run in every hook")

		require.NoError(t, r.host.Clock.Sleep(t.Context(), time.Hour))
		_, err = r.ensure("")
		require.NoError(t, err)
		assert.Equal(t, "install "+want, r.Changes[len(r.Changes)-1])
	}
}
