package labtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Slurm uses a cluster from one of its machines. It runs Slurm's own clients, and none of Muster's
// code, so that a fault in the product cannot hide itself.
type Slurm struct {
	suite      *Suite
	client     *Machine
	eventually func(what string, check func() error)
}

// Slurm returns the cluster as a machine sees it, such as a login node.
func (s *Suite) Slurm(client *Machine) Slurm {
	return Slurm{suite: s, client: client, eventually: func(what string, check func() error) {
		client.t.Helper()
		Eventually(client.t, what, check)
	}}
}

// Node is Slurm's record of a node.
type Node struct {
	Name string `json:"name"`
	// State is the base state and its flags, such as IDLE and DRAIN.
	State      []string `json:"state"`
	Reason     string   `json:"reason"`
	Address    string   `json:"address"`
	Partitions []string `json:"partitions"`
	CPUs       int      `json:"cpus"`
	RealMemory int      `json:"real_memory"`
	Weight     int      `json:"weight"`
}

// Is reports whether the node has that state or flag.
func (n Node) Is(state string) bool { return slices.Contains(n.State, state) }

// TryNodes returns every node, by name.
func (s Slurm) TryNodes() (map[string]Node, error) {
	out, err := s.client.Try("scontrol", "--all", "--json", "show", "nodes")
	if err != nil {
		return nil, err
	}
	var shown struct {
		Nodes []Node `json:"nodes"`
	}
	if err := json.Unmarshal([]byte(out), &shown); err != nil {
		return nil, fmt.Errorf("cannot read the nodes: %w", err)
	}
	nodes := map[string]Node{}
	for _, node := range shown.Nodes {
		nodes[node.Name] = node
	}
	return nodes, nil
}

// Nodes returns every node, by name.
func (s Slurm) Nodes() map[string]Node {
	s.client.t.Helper()
	return answer(s, s.TryNodes)
}

// Node returns a node that must exist.
func (s Slurm) Node(name string) Node {
	s.client.t.Helper()
	nodes := s.Nodes()
	require.Contains(s.client.t, nodes, name)
	return nodes[name]
}

// answer retries a query of Slurm, since queries fail for a moment during a reconfigure.
func answer[T any](s Slurm, ask func() (T, error)) T {
	s.client.t.Helper()
	value, err := ask()
	if err != nil {
		s.eventually("Slurm answers", func() error {
			value, err = ask()
			return err
		})
	}
	return value
}

// WaitNodes waits until check accepts the nodes.
func (s Slurm) WaitNodes(what string, check func(map[string]Node) error) {
	s.client.t.Helper()
	s.eventually(what, func() error {
		nodes, err := s.TryNodes()
		if err != nil {
			return err
		}
		return check(nodes)
	})
}

// WaitIdle waits until each node is in a partition and ready for a job, with none running.
func (s Slurm) WaitIdle(names ...string) {
	s.client.t.Helper()
	s.WaitNodes(fmt.Sprint(names, " are idle"), func(nodes map[string]Node) (err error) {
		for _, name := range names {
			node := nodes[name]
			err = errors.Join(err, Expect(slices.Equal(node.State, []string{"IDLE"}) && len(node.Partitions) > 0, "%s is %+v", name, node))
		}
		return err
	})
}

// WaitDrained waits until the node is drained or draining, with a reason that starts with prefix.
func (s Slurm) WaitDrained(name, prefix string) {
	s.client.t.Helper()
	s.WaitNodes(fmt.Sprintf("%s is drained for %q", name, prefix), func(nodes map[string]Node) error {
		return Expect(nodes[name].Is("DRAIN") && strings.HasPrefix(nodes[name].Reason, prefix), "it is %+v", nodes[name])
	})
}

// WaitNodesGone waits until Slurm knows none of the nodes.
func (s Slurm) WaitNodesGone(names ...string) {
	s.client.t.Helper()
	s.WaitNodes(fmt.Sprint(names, " left Slurm"), func(nodes map[string]Node) (err error) {
		for _, name := range names {
			node, found := nodes[name]
			err = errors.Join(err, Expect(!found, "it has %+v", node))
		}
		return err
	})
}

// Partition is Slurm's record of a partition.
type Partition struct {
	// State is UP, DOWN, DRAIN or INACTIVE, or empty if there is no such partition.
	State string
	// Nodes is a hostlist.
	Nodes   string
	Default bool
}

// TryPartitions returns every partition, by name.
func (s Slurm) TryPartitions() (map[string]Partition, error) {
	out, err := s.client.Try("scontrol", "--all", "--oneliner", "show", "partitions")
	partitions := map[string]Partition{}
	for line := range strings.Lines(out) {
		fields := map[string]string{}
		for field := range strings.FieldsSeq(line) {
			key, value, _ := strings.Cut(field, "=")
			fields[key] = strings.TrimPrefix(value, "(null)")
		}
		if name := fields["PartitionName"]; name != "" {
			partitions[name] = Partition{State: fields["State"], Nodes: fields["Nodes"], Default: fields["Default"] == "YES"}
		}
	}
	return partitions, err
}

// Partitions returns every partition, by name.
func (s Slurm) Partitions() map[string]Partition {
	s.client.t.Helper()
	return answer(s, s.TryPartitions)
}

// WaitPartition waits until the partition has that state; "" waits until it has gone.
func (s Slurm) WaitPartition(name, state string) {
	s.client.t.Helper()
	s.eventually(fmt.Sprintf("partition %s is %q", name, state), func() error {
		partitions, err := s.TryPartitions()
		return errors.Join(err, Expect(partitions[name].State == state, "it is %+v", partitions[name]))
	})
}
