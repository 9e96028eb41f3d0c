package decide

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const maxScalingMemory = 1 << 20

func setScaling(w *pass.World, d *pass.Decision, intent pass.SetScaling) error {
	name := strings.ToLower(strings.TrimSpace(intent.Application))
	switch related := slices.ContainsFunc(w.Model.Compute, func(r pass.Relation) bool { return r.App == name }); {
	case w.Disk.Err != nil:
		return w.Disk.Err
	case intent.Max < 0 || intent.Max > report.MaxScale:
		return fmt.Errorf("max: must be from 0 to %d", report.MaxScale)
	case len(intent.Holder) > 64 || len(intent.Memory) > maxScalingMemory:
		return errors.New("holder may have 64 bytes, and memory 1 MiB")
	case !related && intent.Max > 0:
		return fmt.Errorf("application: %.64q is not related as a compute application", name)
	}
	record, scaling := w.Disk.Scaling[name], pass.Scaling{}
	maps.Copy(scaling, w.Disk.Scaling)
	record.Max = intent.Max
	// An end that is further off than a turn lasts comes from a clock that has been set back.
	if left := record.Until.Sub(w.Now); intent.Holder != "" && (record.Holder == intent.Holder || left <= 0 || left > report.Turn) {
		// Whoever ends a turn that has passed to another has nothing new to tell.
		if record.Holder == intent.Holder && intent.Memory != "" {
			record.Memory = report.ScalingMemory{}
			if err := json.Unmarshal([]byte(intent.Memory), &record.Memory); err != nil {
				return fmt.Errorf("memory: %w", err)
			}
		}
		record.Holder = intent.Holder
		record.Until = w.Now.Add(report.Turn).UTC()
		if intent.Release {
			record.Holder = ""
			record.Until = time.Time{}
		}
	}
	scaling[name] = record
	d.Answer = record.Holder
	if intent.Max == 0 {
		delete(scaling, name)
	}
	d.Steps = append(d.Steps, pass.SaveScaling{Why: "an autoscaler has asked for it", Scaling: scaling})
	return nil
}

// nextShapes gives what each application's next node is taken to be: its newest, or else the one on record.
func nextShapes(w *pass.World, compute *compute) map[string]pass.Shape {
	shapes := map[string]pass.Shape{}
	for name, record := range w.Disk.Scaling {
		shapes[name] = record.Next
	}
	plan, _ := w.Intent.(pass.Plan)
	for _, app := range compute.applications {
		shape, scales := shapes[app.name]
		if !scales && plan.Demand != app.name {
			continue
		}
		if len(app.members) > 0 {
			newest := slices.MaxFunc(app.members, func(a, b membership.Member) int { return hostlist.Compare(a.Unit, b.Unit) })
			shape = pass.Shape{Resources: newest.Resources, Labels: newest.Labels}
		}
		shape.SiteOnly = app.partition.None
		shapes[app.name] = shape
	}
	return shapes
}

// followScaling returns the record with the latest shapes, and without the applications that have left.
func followScaling(w *pass.World, c *cluster) (scaling pass.Scaling, changed bool) {
	scaling = pass.Scaling{}
	for name, record := range w.Disk.Scaling {
		related := slices.ContainsFunc(w.Model.Compute, func(r pass.Relation) bool { return r.App == name && !r.Dying })
		if !related && c.compute.unsure == "" && !slices.Contains(c.compute.undecidedPartitions, name) {
			changed = true
			continue
		}
		changed = changed || record.Next != c.shapes[name]
		record.Next = c.shapes[name]
		scaling[name] = record
	}
	return scaling, changed
}

// growth also lists an application that does not scale yet but that a plan asks about, with no spare.
func growth(w *pass.World, c *cluster) (growing []membership.Growth) {
	scaling, _ := followScaling(w, c)
	for _, name := range slices.Sorted(maps.Keys(c.shapes)) {
		if shape := c.shapes[name]; shape.Resources != "" {
			growing = append(growing, membership.Growth{
				Application: name, SiteOnly: shape.SiteOnly, Max: scaling[name].Max, Resources: shape.Resources, Labels: shape.Labels,
			})
		}
	}
	return growing
}
