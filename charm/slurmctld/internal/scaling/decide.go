package scaling

import (
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Facts is the record, and the applications that it is about.
type Facts struct {
	Record    Record
	Relations []model.Relation
	Compute   model.Compute
	// Asked is an application that the plan action asks about. It gets a shape even if it does not scale yet.
	Asked string
}

// Followed is the record brought up to date.
type Followed struct {
	step.Plan
	record Record
	shapes map[string]Shape
}

// Follow notes each application's newest node, and forgets the applications that have left.
func Follow(f Facts) Followed {
	followed := Followed{record: Record{}, shapes: nextShapes(f)}
	changed := false
	for name, scaled := range f.Record {
		isRelated := slices.ContainsFunc(f.Relations, func(r model.Relation) bool { return r.App == name && !r.Dying })
		if !isRelated && f.Compute.Unsure == "" && !slices.Contains(f.Compute.UndecidedPartitions, name) {
			changed = true
			continue
		}
		changed = changed || scaled.Next != followed.shapes[name]
		scaled.Next = followed.shapes[name]
		followed.record[name] = scaled
	}
	if changed {
		followed.Do(Save{Why: "the spares must outlast an application's last node", Record: followed.record})
	}
	return followed
}

// nextShapes gives what each application's next node is assumed to be: its newest, or else the one on record.
func nextShapes(f Facts) map[string]Shape {
	shapes := map[string]Shape{}
	for name, scaled := range f.Record {
		shapes[name] = scaled.Next
	}
	for _, app := range f.Compute.Applications {
		shape, scales := shapes[app.Name]
		if !scales && f.Asked != app.Name {
			continue
		}
		if len(app.Members) > 0 {
			newest := slices.MaxFunc(app.Members, func(a, b membership.Member) int { return hostlist.Compare(a.Unit, b.Unit) })
			shape = Shape{Resources: newest.Resources, Labels: newest.Labels}
		}
		shape.SiteOnly = app.Partition.None
		shapes[app.Name] = shape
	}
	return shapes
}

// Growth tells the planner how far each application may grow.
func (f Followed) Growth() (growing []membership.Growth) {
	for _, name := range slices.Sorted(maps.Keys(f.shapes)) {
		shape := f.shapes[name]
		if shape.Resources == "" {
			continue
		}
		growing = append(growing, membership.Growth{
			Application: name, SiteOnly: shape.SiteOnly, Max: f.record[name].Max, Resources: shape.Resources, Labels: shape.Labels,
		})
	}
	return growing
}
