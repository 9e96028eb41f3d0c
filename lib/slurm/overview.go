package slurm

import "context"

// Overview is what slurmctld has loaded: its settings, its nodes and its partitions, read in that order.
type Overview struct {
	Config     Config
	Nodes      []Node
	Partitions []Partition
}

// Overview runs scontrol once for each part, and stops at the first failure.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	config, err := c.Config(ctx)
	if err != nil {
		return Overview{}, err
	}
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return Overview{}, err
	}
	partitions, err := c.Partitions(ctx)
	if err != nil {
		return Overview{}, err
	}
	return Overview{Config: config, Nodes: nodes, Partitions: partitions}, nil
}
