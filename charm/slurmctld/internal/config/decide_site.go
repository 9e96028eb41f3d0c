package config

import (
	"fmt"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/lastgood"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
)

// changedSiteSettings reports which of slurm-conf-parameters and site-files differ from the values.
func changedSiteSettings(options Options, values conffile.Values) (newConf, newSite bool) {
	newConf = options.SlurmConfParameters != values.SlurmConf.Text || values.SlurmConfWaits
	newSite = options.SiteFiles != values.Site.Text
	return newConf, newSite
}

// trySiteSettings tries slurm-conf-parameters and site-files together, since one may need the other.
func (r *resolver) trySiteSettings() {
	conf := r.Options.SlurmConfParameters
	site := r.Options.SiteFiles
	newConf, newSite := changedSiteSettings(r.Options, r.Values)
	switch {
	case newConf && newSite:
		taken := r.trySite(BothOption, r.Checks.Both, conf, site)
		if !taken {
			r.tryEitherAlone()
		}
	case newConf:
		r.trySite(SlurmConfOption, r.Checks.SlurmConf, conf, site)
	case newSite:
		r.trySite(SiteOption, r.Checks.Site, conf, site)
	}
	if unused := r.Values.UnusedScripts(); len(unused) > 0 {
		r.report(juju.Active("site-files: no key of slurm-conf-parameters names %s", words.List(unused, step.MaxNames)))
	}
}

// tryEitherAlone takes the option that is good by itself. It reports nothing more, since the pair's fault
// has been reported, and the next pass says what is wrong with the other option.
func (r *resolver) tryEitherAlone() {
	before := r.Resolved
	taken := r.trySite(SiteOption, r.Checks.Site, before.Values.SlurmConf.Text, r.Options.SiteFiles)
	if !taken {
		taken = r.trySite(SlurmConfOption, r.Checks.SlurmConf, r.Options.SlurmConfParameters, before.Values.Site.Text)
	}
	r.Problems = before.Problems
	r.Rejected = before.Rejected
	changed := r.Values.SlurmConf.Text != before.Values.SlurmConf.Text || r.Values.Site.Text != before.Values.Site.Text
	r.Postponed = r.Postponed || taken && changed
}

func (r *resolver) trySite(option state.Option, check fact.Of[SiteSettings], confText, siteText string) bool {
	meaning, fault := check.Get()
	ofApplications := r.partitionTexts()
	for _, spec := range meaning.Partitions {
		if _, taken := ofApplications[spec.Name]; taken && confText != r.Values.SlurmConf.Text {
			fault = fmt.Errorf("slurm-conf-parameters: PartitionName %s is an application's partition; use its partition-config, or set its partition=false", spec.Name)
		}
	}
	next := r.Values
	next.SlurmConf = lastgood.Option[confpolicy.SlurmConf]{Text: confText, Value: meaning.SlurmConf}
	next.SlurmConfWaits = false
	next.Site = lastgood.Option[sitefiles.Files]{Text: siteText, Value: meaning.Files}
	return r.try(option, next, fault)
}
