package clustertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm"
)

// OnNode is an option of [Cluster.Submit].
func OnNode(name string) string { return "--nodelist=" + name }

// InPartition is an option of [Cluster.Submit].
func InPartition(names ...string) string { return "--partition=" + strings.Join(names, ",") }

// For is an option of [Cluster.Submit]. Without it a job runs until [Cluster.Finish].
func For(d time.Duration) string { return fmt.Sprintf("--wrap=sleep %.0f", d.Seconds()) }

// Submit submits a job with sbatch's long options, and returns its id.
func (c *Cluster) Submit(options ...string) string {
	c.t.Helper()
	id, err := c.TrySubmit(options...)
	if err != nil {
		c.t.Fatalf("cannot submit %v: %v", options, err)
	}
	return id
}

// TrySubmit is [Cluster.Submit] for a job that Slurm may refuse.
func (c *Cluster) TrySubmit(options ...string) (string, error) {
	id, err := c.Slurm.Run("sbatch", append([]string{"--parsable", "--uid=alice", "--wrap=sleep infinity"}, options...)...)
	return strings.TrimSpace(id), err
}

// Finish lets running jobs end, and waits until Slurm has cleared them away.
func (c *Cluster) Finish(ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		c.Slurm.Finish(id)
	}
	c.Advance(time.Second)
}

// Scontrol runs scontrol as an operator.
func (c *Cluster) Scontrol(args ...string) {
	c.t.Helper()
	if err := c.ByHand("scontrol", args...); err != nil {
		c.t.Fatalf("cannot run scontrol %v: %v", args, err)
	}
}

// ByHand runs one of Slurm's programs as an operator. What it does to jobs is the operator's doing,
// and a drain that it sets must last until the operator lifts it.
func (c *Cluster) ByHand(program string, args ...string) error {
	c.watch.byHand = true
	_, err := c.Slurm.Run(program, args...)
	c.watch.byHand = false
	if err == nil {
		c.watch.noteUpdate(args, c.Slurm.Nodes())
	}
	return err
}

func find[Item any](items []Item, wanted func(Item) bool) (item Item) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i]
	}
	return item
}

// Job returns a job's record, or the zero value if there is none.
func (c *Cluster) Job(id string) slurm.Job {
	return find(c.Slurm.Jobs(), func(job slurm.Job) bool { return job.ID == id })
}

// Node returns a node, or the zero value if Slurm has none.
func (c *Cluster) Node(name string) slurm.Node {
	return find(c.Slurm.Nodes(), func(node slurm.Node) bool { return node.Name == name })
}

// Partition returns a partition, or the zero value if Slurm has none.
func (c *Cluster) Partition(name string) slurm.Partition {
	return find(c.Slurm.Partitions(), func(partition slurm.Partition) bool { return partition.Name == name })
}

// NodeNames lists Slurm's nodes in natural order.
func (c *Cluster) NodeNames() (names []string) {
	for _, node := range c.Slurm.Nodes() {
		names = append(names, node.Name)
	}
	return names
}

// UntilIdle waits until each node is in a partition and in service, with no job.
func (c *Cluster) UntilIdle(names ...string) {
	c.t.Helper()
	c.Until(fmt.Sprint(names, " are idle"), func() bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			node := c.Node(name)
			return node.StateText != "IDLE" || len(node.Partitions) == 0
		})
	})
}

// UntilGone waits until Slurm has no node or partition of these names.
func (c *Cluster) UntilGone(names ...string) {
	c.t.Helper()
	c.Until(fmt.Sprint(names, " have gone"), func() bool {
		return !slices.ContainsFunc(names, func(name string) bool { return c.Node(name).Name != "" || c.Partition(name).Name != "" })
	})
}

// UntilJob waits until a job is in a state, and returns it.
func (c *Cluster) UntilJob(id string, state slurm.JobState) slurm.Job {
	c.t.Helper()
	c.Until(fmt.Sprintf("job %s is %s", id, state), func() bool { return c.Job(id).State == state })
	return c.Job(id)
}
