package observe

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/membership"
)

// defineNodes turns what each compute unit has published into a definition. The installed Slurm parses
// any parameters that slurm.conf does not hold yet, so that one bad node cannot spoil the whole file.
func (o *Observer) defineNodes(ctx context.Context, relations []pass.Relation, defined membership.Layout) {
	definer, verdicts := settings.Definer{}, map[[2]string]error{}
	for i := range defined.Nodes {
		verdicts[[2]string{defined.Nodes[i].Resources, defined.Nodes[i].Labels}] = nil
	}
	for _, relation := range relations {
		for i := range relation.Units {
			unit := &relation.Units[i]
			if unit.Err != nil || unit.Node.Version == 0 {
				continue
			}
			if unit.Definition, unit.Invalid = definer.Define(unit.Node); unit.Invalid != nil {
				continue
			}
			_, labels := settings.SplitSwitch(unit.Definition.Labels)
			keys := [2]string{unit.Definition.Resources, labels}
			if _, known := verdicts[keys]; !known {
				verdicts[keys] = settings.Reader{Host: o.host}.CheckRecord(ctx, "NodeName=probe "+keys[0]+" "+keys[1])
			}
			unit.Invalid = verdicts[keys]
		}
	}
}

// checks asks Slurm only about an option that differs from its last good value.
func (o *Observer) checks(ctx context.Context, w *pass.World) (checks pass.Checks) {
	reader, options, values := settings.Reader{Host: o.host}, w.Unit.Options, w.Disk.LastGood()
	values.ClusterName = cmp.Or(values.ClusterName, w.Disk.SavedClusterName, "probe")
	checks.Database = o.database(ctx, w, values)
	if checks.Database.Answers() {
		values.Accounting = checks.Database.Address
	}
	store := state.Open(o.host, w.Store())
	// A folder that cannot be read stops a load later, where the room is measured again.
	checks.Room, _ = store.ReadRoom()
	checks.Room.AddBacklog(checks.Database.Backlog)
	if checks.Database.Answers() {
		saved, _ := store.ReadSaved()
		checks.ClusterID = saved.ClusterID
	}
	newConf, newSite := options.SlurmConfParameters != values.SlurmConf.Text || values.SlurmConfWaits, options.SiteFiles != values.Site.Text
	check := func(conf, site string) pass.Check[pass.SiteSettings] {
		return o.checkSite(ctx, values, w.Disk.Controller, conf, site)
	}
	if newConf && newSite {
		checks.Both = check(options.SlurmConfParameters, options.SiteFiles)
	}
	if newConf {
		checks.SlurmConf = check(options.SlurmConfParameters, values.Site.Text)
	}
	if newSite {
		checks.Site = check(values.SlurmConf.Text, options.SiteFiles)
	}
	if options.CgroupParameters != values.Cgroup.Text || values.CgroupWaits {
		checks.Cgroup.Value, checks.Cgroup.Err = reader.Cgroup(ctx, options.CgroupParameters)
	}
	checks.Partitions = map[string]pass.Check[membership.PartitionSpec]{}
	for _, relation := range w.Model.Compute {
		if relation.Err != nil || relation.Partition.Version == 0 || relation.Partition.None || relation.Partition.Config == values.Partitions[relation.App].Text {
			continue
		}
		spec, err := reader.Partition(ctx, relation.App, relation.Partition.Config)
		if err == nil {
			err = prefixed("partition-config", reader.CheckRecord(ctx, bareRecord(spec)))
		}
		if err != nil {
			err = fmt.Errorf("%s's %w", relation.App, err)
		}
		checks.Partitions[relation.App] = pass.Check[membership.PartitionSpec]{Value: spec, Err: err}
	}
	return checks
}

func (o *Observer) checkSite(ctx context.Context, values conffile.Values, controller conffile.Controller, conf, site string) (check pass.Check[pass.SiteSettings]) {
	reader := settings.Reader{Host: o.host, Site: values.Site.Value, Former: values.Site.Value, Own: values.OwnGlobals(controller)}
	if site != values.Site.Text || values.SlurmConfWaits {
		if reader.Site, check.Err = reader.SiteFiles(site); check.Err != nil {
			return check
		}
	}
	if check.Value.SlurmConf, check.Err = reader.SlurmConf(ctx, conf); check.Err != nil {
		return check
	}
	check.Value.Files, values.Site.Value, values.SlurmConf.Value = reader.Site, reader.Site, check.Value.SlurmConf
	text, err := values.Globals(controller).Lines()
	for _, spec := range values.SlurmConf.Value.Partitions {
		text += bareRecord(spec) + "\n"
	}
	if err = cmp.Or(err, reader.CheckFile(ctx, text)); err != nil {
		check.Err = cmp.Or(reader.FindRefused(ctx, check.Value.Globals), prefixed("slurm-conf-parameters", err))
	}
	return check
}

func bareRecord(spec membership.PartitionSpec) string {
	return strings.TrimSpace("PartitionName=" + spec.Name + " " + spec.Parameters)
}

func prefixed(option string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", option, err)
}
