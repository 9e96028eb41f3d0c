package scaling

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Queue is what an autoscaler needs of Slurm, beyond what a pass reads.
type Queue struct {
	Requests     []slurm.Request
	Loads        []slurm.Load
	Reservations []slurm.Reservation
}

// ObserveQueue reads what the pending jobs ask for, and what an application's nodes have in use.
func ObserveQueue(ctx context.Context, h host.Host, reading *live.Slurm, relations []model.Relation, application string) (queue Queue, err error) {
	client := slurm.NewClient(h)
	queue.Requests, err = client.Requests(ctx, reading.Version)
	if err != nil {
		return queue, err
	}
	queue.Reservations, err = client.Reservations(ctx)
	if err != nil {
		return queue, err
	}
	queue.Loads, err = client.Loads(ctx, nodesOf(application, relations, reading.Nodes))
	return queue, err
}

// nodesOf names the application's nodes that Slurm has.
func nodesOf(application string, relations []model.Relation, seen []slurm.Node) (names []string) {
	published := map[string]bool{}
	for _, relation := range relations {
		if relation.App != application {
			continue
		}
		for i := range relation.Units {
			published[relation.Units[i].Node.Name] = true
		}
	}
	for i := range seen {
		if published[seen[i].Name] {
			names = append(names, seen[i].Name)
		}
	}
	return names
}
