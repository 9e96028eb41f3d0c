package config

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/internal/settings/slurmcheck"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
)

// Checks holds the installed Slurm's word on each option that differs from its last good value, and the database's state.
type Checks struct {
	// SlurmConf is the new slurm-conf-parameters beside the old site-files, Site is the reverse, and Both has both new.
	SlurmConf, Site, Both fact.Of[SiteSettings]
	Texts                 map[state.Option]fact.Of[Edit]
	// Partitions has an entry for each compute application whose partition-config has changed.
	Partitions map[string]fact.Of[membership.PartitionSpec]
	Database   Database
	// ClusterID is the id in slurmctld's state, or "".
	ClusterID string
}

// SiteSettings is the meaning of slurm-conf-parameters and of site-files.
type SiteSettings struct {
	confpolicy.SlurmConf
	Files sitefiles.Files
}

// Observe asks Slurm only about an option that differs from its last good value. It writes only scratch files.
// earlier is the database as an earlier pass of the hook has found it, or the zero value.
func Observe(ctx context.Context, h host.Host, store state.Store, f Facts, earlier Database) Checks {
	values := f.Disk.LastGood()
	values.ClusterName = cmp.Or(values.ClusterName, f.Disk.Saved.ClusterName, "probe")
	checks := Checks{Database: observeDatabase(ctx, h, f, values, earlier)}
	if checks.Database.Answers() {
		values.Accounting = checks.Database.Address
		saved, _ := store.ReadSaved()
		checks.ClusterID = saved.ClusterID
	}

	check := func(conf, site string) fact.Of[SiteSettings] {
		return fact.From(checkSite(ctx, h, values, f.Self, conf, site))
	}
	newConf, newSite := changedSiteSettings(f.Options, values)
	if newConf && newSite {
		checks.Both = check(f.Options.SlurmConfParameters, f.Options.SiteFiles)
	}
	if newConf {
		checks.SlurmConf = check(f.Options.SlurmConfParameters, values.Site.Text)
	}
	if newSite {
		checks.Site = check(values.SlurmConf.Text, f.Options.SiteFiles)
	}

	reader := slurmcheck.Reader{Host: h}
	checks.Texts = map[state.Option]fact.Of[Edit]{}
	for _, option := range textOptions {
		if text := option.text(f.Options); !option.isInForce(values, text) {
			checks.Texts[option.name] = fact.From(option.read(ctx, reader, text))
		}
	}
	checks.Partitions = checkPartitions(ctx, reader, f.Model.Compute, values)
	return checks
}

func checkSite(ctx context.Context, h host.Host, values conffile.Values, self conffile.Controller, conf, site string) (SiteSettings, error) {
	reader := slurmcheck.Reader{Host: h, Site: values.Site.Value, Former: values.Site.Value, Own: values.OwnGlobals(self)}
	if site != values.Site.Text || values.SlurmConfWaits {
		files, err := reader.SiteFiles(site)
		if err != nil {
			return SiteSettings{}, err
		}
		reader.Site = files
	}
	keys, err := reader.SlurmConf(ctx, conf)
	if err != nil {
		return SiteSettings{}, err
	}
	values.Site.Value = reader.Site
	values.SlurmConf.Value = keys
	text, renderErr := values.Globals(self).Lines()
	for _, spec := range keys.Partitions {
		text += partitionLine(spec) + "\n"
	}
	parseErr := reader.CheckFile(ctx, text)
	if err := cmp.Or(renderErr, parseErr); err != nil {
		namedErr := reader.FindRefused(ctx, keys.Globals)
		return SiteSettings{}, cmp.Or(namedErr, fmt.Errorf("slurm-conf-parameters: %w", err))
	}
	return SiteSettings{SlurmConf: keys, Files: reader.Site}, nil
}

func checkPartitions(ctx context.Context, reader slurmcheck.Reader, relations []model.Relation, values conffile.Values) map[string]fact.Of[membership.PartitionSpec] {
	checks := map[string]fact.Of[membership.PartitionSpec]{}
	for _, relation := range relations {
		hasPartition := relation.Err == nil && relation.Partition.Version > 0 && !relation.Partition.None
		if hasPartition && relation.Partition.Config != values.Partitions[relation.App].Text {
			checks[relation.App] = fact.From(checkPartition(ctx, reader, relation.App, relation.Partition.Config))
		}
	}
	return checks
}

func checkPartition(ctx context.Context, reader slurmcheck.Reader, application, text string) (membership.PartitionSpec, error) {
	spec, err := reader.Partition(ctx, application, text)
	if err != nil {
		return spec, fmt.Errorf("%s's %w", application, err)
	}
	if err := reader.CheckRecord(ctx, partitionLine(spec)); err != nil {
		return spec, fmt.Errorf("%s's partition-config: %w", application, err)
	}
	return spec, nil
}

// partitionLine returns a partition's line of slurm.conf, without its nodes.
func partitionLine(spec membership.PartitionSpec) string {
	return strings.TrimSpace("PartitionName=" + spec.Name + " " + spec.Parameters)
}

// ObserveFormerIPv4 returns the address in slurm.conf, if the machine still has that and its binding now gives IPv6. Otherwise it returns "".
func ObserveFormerIPv4(h host.Host, self conffile.Host, inForce conffile.Parsed) string {
	former := inForce.WorkingAddress(self.Hostname)
	if former.Is4() && strings.Contains(self.Address, ":") && machine.HasIPv4(h, former) {
		return former.String()
	}
	return ""
}
