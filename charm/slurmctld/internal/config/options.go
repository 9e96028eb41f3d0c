// Package config turns the charm's options into Slurm's files, and has slurmctld load them. An option that is
// bad, that slurmctld refuses, or whose change would harm a job, keeps its last good value.
package config

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Options is the charm's options, as typed.
type Options struct {
	ClusterName         string `juju:"cluster-name"`
	DefaultPartition    string `juju:"default-partition"`
	SlurmConfParameters string `juju:"slurm-conf-parameters"`
	SiteFiles           string `juju:"site-files"`
	CgroupParameters    string `juju:"cgroup-parameters"`
	HealthCheckInterval int    `juju:"health-check-interval"`
	StrandedJobRetries  int    `juju:"stranded-job-retries"`
	PackageSource       string `juju:"package-source"`
	StateDirectory      string `juju:"state-directory"`
	MetricsPort         int    `juju:"metrics-port"`
	MetricsAddress      string `juju:"metrics-address"`
	EmailFromName       string `juju:"email-from-name"`
	Accounts            string `juju:"accounts"`
}

// The names under which something is tried on slurmctld. A refusal is stored under its name.
const (
	SlurmConfOption state.Option = "slurm-conf-parameters"
	SiteOption      state.Option = "site-files"
	BothOption      state.Option = "slurm-conf-parameters with site-files"
	CgroupOption    state.Option = "cgroup-parameters"
	GPUOption       state.Option = "accounting of GPUs"
	AccountsOption  state.Option = "accounts"
)

// textOption is an option whose text reaches Slurm's files by itself. A row of [textOptions] is all that such an
// option needs for its check, its last good value, its wait for a harmless moment, its rollback and its history.
type textOption struct {
	name state.Option
	// text returns the option as typed.
	text func(Options) string
	// isInForce reports whether the values hold all of a text.
	isInForce func(values conffile.Values, text string) bool
	// read checks a text, and returns the edit that puts it in force.
	read func(ctx context.Context, reader slurmcheck.Reader, text string) (Edit, error)
	// rendered returns what the values put in Slurm's files for the option.
	rendered func(conffile.Values) string
}

// Edit puts one option's new text in the values.
type Edit func(*conffile.Values)

// textOptions lacks slurm-conf-parameters and site-files, which name each other's parts and so are tried together.
var textOptions = []textOption{{
	name: CgroupOption,
	text: func(o Options) string { return o.CgroupParameters },
	isInForce: func(v conffile.Values, text string) bool {
		return v.Cgroup.Text == text && !v.CgroupWaits
	},
	read: func(ctx context.Context, reader slurmcheck.Reader, text string) (Edit, error) {
		keys, err := reader.Cgroup(ctx, text)
		return func(v *conffile.Values) {
			v.Cgroup = lastgood.Option[slurmconf.Params]{Text: text, Value: keys}
			v.CgroupWaits = false
		}, err
	},
	rendered: func(v conffile.Values) string {
		lines, _ := v.Cgroup.Value.Lines()
		return lines
	},
}}
