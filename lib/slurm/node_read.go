package slurm

import (
	"context"
	"strings"
)

// Nodes returns every node, hidden and FUTURE ones included. A cluster may have none.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	nodes, err := c.showNodes(ctx, "nodes")
	return nodes, cannot("list nodes", err)
}

// Node returns one node. The error is [ErrNoSuchNode] only if slurmctld answered that it has none.
func (c *Client) Node(ctx context.Context, name string) (Node, error) {
	if err := checkName("node", name); err != nil {
		return Node{}, cannot("read node", err)
	}
	nodes, err := c.showNodes(ctx, "node", name)
	for _, node := range nodes {
		if node.Name == name {
			return node, nil
		}
	}
	if err == nil {
		err = ErrNoSuchNode
	}
	return Node{}, cannot("read node "+name, err)
}

// showNodes reads text, which at 10,000 nodes costs scontrol a fifth of the time and a twentieth of
// the memory of JSON. It turns to JSON when the text cannot be trusted.
func (c *Client) showNodes(ctx context.Context, what ...string) ([]Node, error) {
	args := append([]string{"--all", "--future", "show"}, what...)
	out, err := c.request(ctx, requestTimeout, "scontrol", args...)
	text := string(out.Stdout)
	if len(what) == 2 && text == "Node "+what[1]+" not found\n" && causeOf(out.Stderr) == nil {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	nodes, freeText, err := parseNodes(text)
	if err == nil && !freeText {
		return nodes, nil
	}
	if err == nil {
		// Slurm prints a comment as it is, so one with line breaks could imitate a record. The one-line form
		// would then have more lines than there are records here.
		lines, err := c.scontrol(ctx, append([]string{"--oneliner"}, args...)...)
		if err != nil {
			return nil, err
		}
		if strings.Count(lines, "\n") == len(nodes) {
			return nodes, nil
		}
	}
	text, err = c.scontrol(ctx, append([]string{"--json"}, args...)...)
	if err != nil {
		return nil, err
	}
	return parseJSONNodes(text)
}

type jsonNode struct {
	Name, Hostname, Address, Reason, Gres, Version string
	State, Partitions                              []string
	CPUs                                           int
	RealMemory                                     int64      `json:"real_memory"`
	ReasonUser                                     string     `json:"reason_set_by_user"`
	ReasonTime                                     jsonNumber `json:"reason_changed_at"`
	BootTime                                       jsonNumber `json:"boot_time"`
	SlurmdStartTime                                jsonNumber `json:"slurmd_start_time"`
	UsedCPUs                                       int        `json:"alloc_cpus"`
	UsedMemory                                     int64      `json:"alloc_memory"`
	UsedGres                                       string     `json:"gres_used"`
	LastBusy                                       jsonNumber `json:"last_busy"`
}

func parseJSONNodes(text string) ([]Node, error) {
	reply, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	if reply.Nodes == nil {
		return nil, badOutput("no list of nodes", text)
	}
	var nodes []Node
	lists := nameLists{}
	for _, n := range reply.Nodes {
		if n.Name == "" || len(n.State) == 0 {
			return nil, badOutput("a node lacks its name or state", n.Name)
		}
		node := Node{
			Name: n.Name, Hostname: n.Hostname, Address: n.Address,
			// The text form drops empty lines.
			Reason:     strings.Join(strings.FieldsFunc(n.Reason, func(r rune) bool { return r == '\n' }), "\n"),
			Partitions: lists.split(strings.Join(n.Partitions, ",")),
			CPUs:       n.CPUs, RealMemory: n.RealMemory, Gres: n.Gres, SlurmdVersion: n.Version,
			BootTime: unixTime(int64(n.BootTime)), SlurmdStartTime: unixTime(int64(n.SlurmdStartTime)),
		}
		if node.Reason != "" {
			node.ReasonUser = n.ReasonUser
			node.ReasonTime = unixTime(int64(n.ReasonTime))
		}
		node.setState(strings.Join(n.State, "+"))
		nodes = append(nodes, node)
	}
	return nodes, nil
}
