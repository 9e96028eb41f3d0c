package slurmcheck_test

import (
	"strings"
	"testing"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/lib/membership"
)

func TestAllProblemsAreToldAtOnce(t *testing.T) {
	_, err := newReader().SlurmConf(t.Context(), "ControlMachine=head\nKillWait=soon\nnot a key\nMinJobAge=5\nNodeName=n1 CPUs=2\nCompleteWait=late\nPartitionName=a MaxTiem=5\n")
	require.ErrorContains(t, err, "6 problems")
	for _, problem := range []string{"1: ControlMachine", "2: KillWait is refused; Slurm says", "line 3", "5: NodeName", "6: CompleteWait is refused", "7: MaxTiem"} {
		assert.ErrorContains(t, err, problem)
	}
}

func TestIncludesDefaultsAndTheCharmsOwnValues(t *testing.T) {
	reader := newReader()
	reader.Site = sitefiles.Files{"parts.conf": "PartitionName=all Nodes=ALL\nPartitionName=DEFAULT MaxTime=9\nPartitionName=b Nodes=n1\n"}
	conf, err := reader.SlurmConf(t.Context(), "SlurmUser=slurm SlurmdPort=6818 SuspendTime=INFINITE\nPartitionName=DEFAULT MaxTime=5\ninclude /etc/slurm/parts.conf\n")
	require.NoError(t, err)
	assert.Equal(t, "SuspendTime=INFINITE", line(t, conf.Globals))
	assert.Equal(t, []membership.PartitionSpec{
		{Name: "all", Site: true, Selector: "ALL", Parameters: "MaxTime=5"}, {Name: "b", Site: true, Selector: "n1", Parameters: "MaxTime=9"},
	}, conf.Partitions)

	reader.Site = sitefiles.Files{"loop.conf": "Include loop.conf\nInclude loop.conf\nInclude loop.conf\n"}
	_, err = reader.SlurmConf(t.Context(), "Include loop.conf")
	assert.ErrorContains(t, err, "does it include itself?")
}

func TestSiteFilesAsTyped(t *testing.T) {
	const clean = "prolog.sh: |\n  #!/bin/sh\n\n  true # it\n"
	for _, text := range []string{
		clean, "\ufeff# ours\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.Replace(clean, "|", "|-", 1),
		`{"prolog.sh": "\ufeff#!/bin/sh\r\n\r\ntrue # it\r\n"}`,
	} {
		files, err := newReader().SiteFiles(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, sitefiles.Files{"prolog.sh": "#!/bin/sh\n\ntrue # it\n"}, files, "%q", text)
	}
}

func TestSiteFileRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"#!/bin/sh\ntrue":    "it must be a YAML map of names to their text",
		"a: x\na: y":         "already defined",
		"../shadow: x":       "must be a plain name",
		".hidden: x":         "must be a plain name",
		"Slurm.conf: x":      "Slurm.conf is the charm's own",
		"slurm.key: x":       "slurm.key is the charm's own",
		"muster-fallback: x": "muster-fallback is the charm's own",
		`a.sh: "\x85"`:       "a.sh has a control character",
		"topology.conf: SwitchName=muster-root Nodes=n1": "is a name for the charm's own use",
		"a.sh:":                                           "a.sh has no text",
		"a.sh: [x]":                                       "a.sh has no text",
		`a.sh: "\0"`:                                      "a.sh has a control character",
		"job_submit.lua: if then":                         "job_submit.lua: Lua line:1",
		"job_submit.lua: x = 1":                           "it must define the function slurm_job_submit",
		"plugstack.conf: required x11.so":                 `"x11.so" is required, and is not installed`,
		"plugstack.conf: include more.conf":               `"more.conf" must be in site-files`,
		"oci.conf: Include /opt/x":                        "must be a name in site-files",
		"topology.conf: SwitchName=a Switches=a":          "the switch a is below itself",
		"topology.conf: SwitchName=a Switches=b Nodes=n1": "cannot have both nodes and switches",
		"topology.conf: SwitchName=a Node=n1":             "is none of Nodes, Switches and LinkSpeed",
		"a: " + strings.Repeat("x", 1<<20):                "over the limit of 1 MiB",
	} {
		_, err := newReader().SiteFiles(text)
		assert.ErrorContains(t, err, want, "%.60q", text)
	}
}

func TestScriptNeedsAnInterpreter(t *testing.T) {
	for script, want := range map[string]string{
		"true\n": "must start with its interpreter", "#!/usr/bin/env ruby\n": `needs "ruby", and the controller has none`, "#!/bin/tcsh\n": `needs "/bin/tcsh"`,
	} {
		reader := newReader()
		reader.Site = sitefiles.Files{"p": script}
		_, err := reader.SlurmConf(t.Context(), "Epilog=p")
		assert.ErrorContains(t, err, "Epilog names p, which "+want)
	}
}

func TestComplaintOfAPluginIsItsOwnError(t *testing.T) {
	assert.EqualError(t, slurmcheck.FindComplaint(`[t] error: job_submit/lua: job_submit.lua:1: module 'site' not found:
	no file './site.lua'
[t] error: Couldn't load specified plugin name for job_submit/lua: Plugin init() callback failed
[t] error: cannot create job_submit context for job_submit/lua
[t] fatal: failed to initialize job_submit plugin
`), "Slurm says: job_submit/lua: job_submit.lua:1: module 'site' not found:")
}

func TestKeyCannotBeSentAsAScript(t *testing.T) {
	reader := newReader()
	require.NoError(t, afero.WriteFile(reader.Host.FS, "/etc/slurm/slurm.jwks", nil, 0o600))
	_, err := reader.SlurmConf(t.Context(), "Prolog=slurm.jwks")
	assert.ErrorContains(t, err, "which is not in site-files")
}
