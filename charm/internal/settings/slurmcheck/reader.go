// Package slurmcheck checks settings against the Slurm that is installed: it runs Slurm's own parser, and looks for
// plugins and files. It is the only package under settings that does I/O.
package slurmcheck

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/nodeconf"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Reader reads options whose keys the installed Slurm may know better than the charm does. It asks
// Slurm only about a key that is not in the charm's own tables.
type Reader struct {
	Host host.Host
	// Site holds the files that slurm-conf-parameters may name, and Former those that they replace.
	Site, Former sitefiles.Files
	// Own is what the charm sets in slurm.conf. An operator may repeat it.
	Own slurmconf.Params
}

// SlurmConf is [confpolicy.ReadSlurmConf] on this machine.
func (r Reader) SlurmConf(ctx context.Context, text string) (confpolicy.SlurmConf, error) {
	return confpolicy.ReadSlurmConf(r.controller(ctx), text)
}

// FindRefused is [confpolicy.FindRefused] on this machine.
func (r Reader) FindRefused(ctx context.Context, globals slurmconf.Params) error {
	return confpolicy.FindRefused(r.controller(ctx), globals)
}

// Partition is [confpolicy.ReadPartition] on this machine.
func (r Reader) Partition(ctx context.Context, application, text string) (membership.PartitionSpec, error) {
	return confpolicy.ReadPartition(r.installed(ctx), application, text)
}

// Cgroup is [confpolicy.ReadCgroup] on this machine.
func (r Reader) Cgroup(ctx context.Context, text string) (slurmconf.Params, error) {
	return confpolicy.ReadCgroup(r.installed(ctx), text)
}

// Slurmdbd is [confpolicy.ReadSlurmdbd] on this machine.
func (r Reader) Slurmdbd(ctx context.Context, text string) (slurmconf.Params, error) {
	return confpolicy.ReadSlurmdbd(r.installed(ctx), text)
}

// NodeConfig is [nodeconf.ReadAction] on this machine.
func (r Reader) NodeConfig(ctx context.Context, text string) (slurmconf.Params, error) {
	return nodeconf.ReadAction(r.installed(ctx), text)
}

// NodeSettings is [nodeconf.ReadOption] on this machine.
func (r Reader) NodeSettings(ctx context.Context, text string, names []string) (slurmconf.Params, error) {
	return nodeconf.ReadOption(r.installed(ctx), text, names)
}

// SiteFiles is [sitefiles.Read] on this machine. It runs no program.
func (r Reader) SiteFiles(text string) (sitefiles.Files, error) {
	return sitefiles.Read(r.installed(context.Background()), text)
}

func (r Reader) installed(ctx context.Context) installed { return installed{ctx: ctx, host: r.Host} }

func (r Reader) controller(ctx context.Context) confpolicy.Controller {
	return confpolicy.Controller{Machine: r.installed(ctx), Site: r.Site, Former: r.Former, Own: r.Own}
}
