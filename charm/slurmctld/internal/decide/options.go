package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// typed is what has been asked for, as it was typed. Its digest is stored, so its fields keep their order.
type typed struct {
	clusterName, slurmConf, cgroup string
	healthInterval                 int
	// partitions gives each compute application's partition-config.
	partitions map[string]string
	// accounting is the address of slurmdbd. keepAccounting is set if one may be related, and has given none.
	accounting     string
	keepAccounting bool
}

// options is the values that can take effect now. Any other option keeps its last good value.
type options struct {
	w       *pass.World
	compute *compute

	values   conffile.Values
	record   pass.Settings
	problems []juju.Status
	// trial names the options that slurmctld has yet to accept. More of them wait their turn if postponed is set.
	trial     []pass.Option
	postponed bool
	// rejected counts the options that are bad.
	rejected int
}

func resolveOptions(w *pass.World, compute *compute) (*options, error) {
	o := &options{w: w, compute: compute, values: w.Disk.LastGood(), record: w.Disk.Settings}
	asked := o.typed()
	if inputs := conffile.Digest(fmt.Sprint(asked, w.Packages.Version) + w.Unit.Options.SiteFiles); o.record.Inputs != inputs {
		o.record.Inputs = inputs
		o.record.ForgetRefusals()
	}
	o.record = noteRefusal(w, o.record)
	o.record.Restarting = false
	o.forgetRefusalsOfOutage()
	if err := o.resolveName(asked.clusterName); err != nil {
		return nil, err
	}
	o.resolveTracking()
	if interval := asked.healthInterval; interval < 0 || interval > math.MaxUint16-2 {
		o.report(juju.Blocked("health-check-interval: must be from 0 to %d seconds", math.MaxUint16-2))
	} else {
		o.values.HealthInterval = interval
	}
	o.resolveLogins()
	o.resolveClients()
	o.tryAccounting(asked)
	o.followRestore()
	o.tryCountingGPUs()
	o.trySiteSettings(asked)
	o.tryCgroup(asked)
	o.tryPartitions(asked.partitions)
	o.reportUnenforced()
	o.watchDatabase()
	return o, nil
}

func (o *options) report(problem juju.Status) { o.problems = append(o.problems, problem) }

func (o *options) typed() typed {
	set := o.w.Unit.Options
	asked := typed{
		clusterName: set.ClusterName, slurmConf: set.SlurmConfParameters, cgroup: set.CgroupParameters,
		healthInterval: set.HealthCheckInterval, partitions: map[string]string{}, keepAccounting: o.w.Model.ClientsErr != nil,
	}
	for _, app := range o.compute.applications {
		if !app.partition.None {
			asked.partitions[app.name] = app.partition.Config
		}
	}
	if related := o.w.Model.Accounting; len(related) > 0 {
		asked.accounting, asked.keepAccounting = related[0].Slurmdbd.Hostname, related[0].Slurmdbd.Hostname == ""
		if isMalformed(related[0].Err) {
			o.report(juju.Blocked("%s %v; check its charm", related[0].App, related[0].Err))
		}
	}
	return asked
}

// resolveName lets the cluster's name change only while there are no nodes, jobs or accounting.
func (o *options) resolveName(text string) error {
	current := cmp.Or(o.values.ClusterName, o.w.Disk.SavedClusterName)
	inUse := jobsUnknown(o.w) || len(o.w.Slurm.Nodes) > 0 || len(o.w.Slurm.Jobs) > 0 || o.values.Accounting != ""
	name, err := settings.ClusterName(text)
	switch {
	case err != nil && current == "":
		return juju.Blocked("%v", err)
	case err != nil:
		o.report(juju.Blocked("%v", err))
		name = current
	case current != "" && name != current && inUse:
		o.report(juju.Blocked("cluster-name: cannot change once the cluster has nodes, jobs or accounting; set it back to %s", current))
		name = current
	}
	o.values.ClusterName = name
	return nil
}

// try is the rule for every option that has changed. next is the values with its new text, unless fault
// says why that cannot be read. The first case that matches decides. It reports whether the text was taken.
func (o *options) try(option pass.Option, next conffile.Values, fault error) bool {
	const stays = "%s (its last good value stays in force)"
	switch refusal := o.record.Refused[option]; {
	case refusal != "":
		o.rejected++
		o.report(juju.Blocked(stays, refusal))
	case errors.Is(fault, settings.ErrUnchecked):
		o.report(juju.Waiting("%v", fault))
	case fault != nil:
		o.rejected++
		o.report(juju.Blocked(stays, fault))
	case o.record.OneAtATime && len(o.trial) > 0:
		o.postponed = true
	default:
		return o.takeHarmlessPart(option, next)
	}
	return false
}

// tryCountingGPUs waits for the database, since slurmctld exits if it cannot add a new resource there.
func (o *options) tryCountingGPUs() {
	switch next := o.values; {
	case next.Accounting == "" || next.CountsGPUs || !o.compute.hasGPUs:
	case !databaseAnswers(o.w, next):
	default:
		next.CountsGPUs = true
		o.try(pass.GPUOption, next, nil)
	}
}

// resolveLogins keeps the setting for as long as some application has not said whether it needs it.
func (o *options) resolveLogins() {
	unsure := o.compute.unsure != "" || len(o.compute.undecidedPartitions) > 0
	o.values.ContainsJobs = o.values.ContainsJobs && unsure ||
		slices.ContainsFunc(o.compute.applications, func(app application) bool { return app.partition.AdoptsLogins })
}

// trySiteSettings tries slurm-conf-parameters and site-files together, since one may need the other. If
// that fails, the one that is good by itself still applies.
func (o *options) trySiteSettings(asked typed) {
	site, checks, old := o.w.Unit.Options.SiteFiles, &o.w.Checks, o.values
	try := func(option pass.Option, check pass.Check[pass.SiteSettings], confText, siteText string) bool {
		for _, spec := range check.Value.Partitions {
			if _, taken := asked.partitions[spec.Name]; taken && confText != old.SlurmConf.Text {
				check.Err = fmt.Errorf("slurm-conf-parameters: PartitionName %s is an application's partition; use its partition-config, or set its partition=false", spec.Name)
			}
		}
		next := o.values
		next.SlurmConf, next.SlurmConfWaits = settings.LastGood[settings.SlurmConf]{Text: confText, Value: check.Value.SlurmConf}, false
		next.Site = settings.LastGood[settings.SiteFiles]{Text: siteText, Value: check.Value.Files}
		return o.try(option, next, check.Err)
	}
	switch newConf, newSite := asked.slurmConf != old.SlurmConf.Text || old.SlurmConfWaits, site != old.Site.Text; {
	case newConf && newSite && !try(pass.BothOption, checks.Both, asked.slurmConf, site):
		reported, rejected := len(o.problems), o.rejected
		// The next pass says what is wrong with the other.
		alone := try(pass.SiteOption, checks.Site, old.SlurmConf.Text, site) || try(pass.SlurmConfOption, checks.SlurmConf, asked.slurmConf, old.Site.Text)
		o.rejected = rejected
		o.problems, o.postponed = o.problems[:reported], o.postponed || alone && o.values.SlurmConf.Text+o.values.Site.Text != old.SlurmConf.Text+old.Site.Text
	case newConf && !newSite:
		try(pass.SlurmConfOption, checks.SlurmConf, asked.slurmConf, site)
	case newSite && !newConf:
		try(pass.SiteOption, checks.Site, asked.slurmConf, site)
	}
	if unused := o.values.UnusedScripts(); len(unused) > 0 {
		o.report(juju.Active("site-files: no key of slurm-conf-parameters names %s", words.List(unused, pass.MaxNames)))
	}
}

func (o *options) tryCgroup(asked typed) {
	if next := o.values; asked.cgroup != next.Cgroup.Text || next.CgroupWaits {
		var fault error
		next.Cgroup, fault = next.Cgroup.Offer(asked.cgroup, o.w.Checks.Cgroup.Read)
		next.CgroupWaits = false
		o.try(pass.CgroupOption, next, fault)
	}
}

// tryPartitions also forgets the value of an application once both it and its partition have gone.
func (o *options) tryPartitions(asked map[string]string) {
	kept := map[string]settings.LastGood[membership.PartitionSpec]{}
	for name, good := range o.values.Partitions {
		_, related := asked[name]
		if related || slices.ContainsFunc(o.w.Disk.Conf.Layout.Partitions, func(p membership.LayoutPartition) bool { return p.Name == name }) {
			kept[name] = good
		}
	}
	o.values.Partitions = kept
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		next, good := o.values, o.values.Partitions[name]
		if asked[name] == good.Text {
			// This also notes that a new application's empty text is good.
			o.values.Partitions[name] = good
			continue
		}
		var fault error
		next.Partitions = maps.Clone(next.Partitions)
		next.Partitions[name], fault = good.Offer(asked[name], o.w.Checks.Partitions[name].Read)
		o.try(pass.PartitionOption+pass.Option(name), next, fault)
	}
}
