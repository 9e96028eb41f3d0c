package peers

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/juju"
)

// Observe reads the application's databag and the primary's.
func Observe(ctx context.Context, unit *juju.Unit) Data {
	relation, err := unit.Relation(ctx, Endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return Data{Err: juju.Waiting("waiting for the peer relation")}
	}
	if err != nil {
		return Data{Err: err}
	}
	bag, err := relation.AppData(ctx)
	if err != nil {
		return Data{Err: err}
	}
	var data Data
	if err := model.Decode(bag, Version, &data.App); err != nil {
		return Data{Err: fmt.Errorf("the peer data %w", err)}
	}
	if data.Primary == "" {
		return Data{}
	}
	_ = bag.Decode(&data.Remembered)
	data.readPrimary(ctx, relation)
	return data
}

func (d *Data) readPrimary(ctx context.Context, relation *juju.Relation) {
	bag, err := relation.UnitData(ctx, d.Primary)
	if err != nil {
		return
	}
	var announced Announcement
	if err := model.Decode(bag, Version, &announced); err != nil {
		return
	}
	d.FromPrimary = announced
	var remembered Remembered
	err = bag.Decode(&remembered)
	// Ignore a databag that is left from the same unit's earlier term as the primary.
	if err == nil && remembered.Unit != "" && announced.Term >= d.Term {
		d.Remembered = remembered
	}
}

// ObserveOthers adds the databag of each other unit that can be read.
func (d *Data) ObserveOthers(ctx context.Context, unit *juju.Unit) {
	relation, err := unit.Relation(ctx, Endpoint)
	if err != nil {
		return
	}
	d.Others = map[string]Announcement{}
	d.Problems = map[string]string{}
	names, _ := relation.Units(ctx)
	for _, name := range names {
		bag, err := relation.UnitData(ctx, name)
		if err != nil {
			continue
		}
		var announced Announcement
		if err := model.Decode(bag, Version, &announced); err == nil {
			d.Others[name] = announced
		}
		var told Problem
		if err := bag.Decode(&told); err == nil && told.Problem != "" {
			d.Problems[name] = told.Problem
		}
	}
}
