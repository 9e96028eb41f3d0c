package slurm

import "context"

// Snapshot is all that slurmctld has.
type Snapshot struct {
	Config       Config
	Nodes        []Node
	Partitions   []Partition
	Reservations []Reservation
	Jobs         []Job
}

// Snapshot reads the whole cluster, in the order of the fields.
func (c *Client) Snapshot(ctx context.Context) (s Snapshot, err error) {
	if s.Config, err = c.Config(ctx); err != nil {
		return Snapshot{}, err
	}
	if s.Nodes, err = c.Nodes(ctx); err != nil {
		return Snapshot{}, err
	}
	if s.Partitions, err = c.Partitions(ctx); err != nil {
		return Snapshot{}, err
	}
	if s.Reservations, err = c.Reservations(ctx); err != nil {
		return Snapshot{}, err
	}
	if s.Jobs, err = c.Jobs(ctx); err != nil {
		return Snapshot{}, err
	}
	return s, nil
}
