package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

const (
	header = "# Written by Muster; changes are lost. Use `juju config`.\n"
	// Slurm ignores these entries of SlurmctldParameters and prints them back, which shows what it has loaded.
	layoutTag, settingsTag = "muster_layout=", "muster_conf="
	// nodesPerLine keeps lines readable. Every client parses the file, at a cost for each line.
	nodesPerLine = 500
)

// Candidate is a set of files for slurmctld to load.
type Candidate struct {
	*Settings
	files                files
	globals              slurmconf.Params
	layoutID, settingsID string
	hasNodes             bool
}

// Render joins the settings with a layout.
func (s *Settings) Render(layout membership.Layout) (*Candidate, error) {
	c := &Candidate{Settings: s, globals: s.values.globals(s.in.Machine), layoutID: layout.ID(), hasNodes: len(layout.Nodes) > 0}
	shapes := shapesOf(layout.Nodes)
	if types := settings.MergeLists(s.gresTypes(shapes), c.globals.Get("GresTypes")); types != "" {
		c.globals = c.globals.With("GresTypes", types)
	}
	cgroup, err := s.values.cgroup(s.in.Machine).Lines()
	if err != nil {
		return nil, fmt.Errorf("cannot write cgroup.conf: %w", err)
	}
	untagged, err := c.globals.Lines()
	if err != nil {
		return nil, fmt.Errorf("cannot write slurm.conf: %w", err)
	}
	c.settingsID = digest(untagged, cgroup, string(s.in.Key.Data))
	tags := "," + layoutTag + c.layoutID + "," + settingsTag + c.settingsID
	globals, err := c.globals.With("SlurmctldParameters", c.globals.Get("SlurmctldParameters")+tags).Lines()
	c.files = files{
		slurmConf:  header + globals + "\n" + nodeLines(shapes) + partitionLines(layout.Partitions, shapes, c.globals),
		cgroupConf: header + cgroup,
		gresConf:   header + gresLines(layout.Nodes),
	}
	return c, err
}

// LoadedLayout returns the [membership.Layout.ID] that slurmctld runs.
func LoadedLayout(loaded slurm.Config) string { return tag(loaded, layoutTag) }

// SettingsLoaded reports whether slurmctld runs the candidate's settings and keys.
func (c *Candidate) SettingsLoaded(loaded slurm.Config) bool {
	return tag(loaded, settingsTag) == c.settingsID
}

func (c *Candidate) runs(loaded slurm.Config) bool {
	return c.SettingsLoaded(loaded) && LoadedLayout(loaded) == c.layoutID
}

func tag(loaded slurm.Config, name string) string {
	_, rest, _ := strings.Cut(loaded.Get("SlurmctldParameters"), name)
	value, _, _ := strings.Cut(rest, ",")
	return value
}

func digest(texts ...string) string {
	sum := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintln(sum, len(text))
		_, _ = io.WriteString(sum, text)
	}
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// shape is the nodes that differ only in name and address.
type shape struct {
	text   string
	params slurmconf.Params
	nodes  []*membership.LayoutNode
}

func shapesOf(nodes []membership.LayoutNode) (shapes []*shape) {
	byKeys := map[[2]string]*shape{}
	for i := range nodes {
		keys := [2]string{nodes[i].Resources, nodes[i].Labels}
		s := byKeys[keys]
		if s == nil {
			s = &shape{text: strings.TrimSpace(keys[0] + " " + keys[1])}
			s.params = parseLine(s.text)
			byKeys[keys], shapes = s, append(shapes, s)
		}
		s.nodes = append(s.nodes, &nodes[i])
	}
	return shapes
}

// parseLine reads text that has been checked before.
func parseLine(text string) slurmconf.Params {
	records, _ := slurmconf.Parse(text)
	return slices.Concat(records...)
}

func nodeLines(shapes []*shape) string {
	var text strings.Builder
	for _, s := range shapes {
		text.Grow(len(s.nodes) * (len(s.nodes[0].Hostname) + len(s.nodes[0].Address) + 12))
		for nodes := range slices.Chunk(s.nodes, nodesPerLine) {
			names, hostnames, addresses := make([]string, len(nodes)), make([]string, len(nodes)), make([]string, len(nodes))
			for i, node := range nodes {
				names[i], hostnames[i], addresses[i] = node.Name, node.Hostname, node.Address
			}
			_, _ = fmt.Fprintf(&text, "NodeName=%s NodeHostname=%s NodeAddr=%s %s\n",
				inOrder(names), strings.Join(hostnames, ","), strings.Join(addresses, ","), s.text)
		}
	}
	return text.String()
}

// inOrder compresses names unless that would reorder them, for Slurm pairs a line's lists by position.
func inOrder(names []string) string {
	list := hostlist.Compress(names)
	if expanded, err := hostlist.Expand(list); err == nil && slices.Equal(expanded, names) {
		return list
	}
	return strings.Join(names, ",")
}

func partitionLines(partitions []membership.LayoutPartition, shapes []*shape, globals slurmconf.Params) string {
	shares := sharesOf(shapes)
	var text strings.Builder
	for _, partition := range partitions {
		line := "PartitionName=" + partition.Name
		if len(partition.Nodes) > 0 {
			line += " Nodes=" + hostlist.Compress(partition.Nodes)
		}
		line += " State=" + string(partition.State)
		if partition.Default {
			line += " Default=YES"
		}
		if share := shares.least(partition.Nodes); share != "" && !setsMemory(globals) && !setsMemory(parseLine(partition.Parameters)) {
			line += " DefMemPerCPU=" + share
		}
		text.WriteString(strings.TrimSpace(line+" "+partition.Parameters) + "\n")
	}
	return text.String()
}

func setsMemory(params slurmconf.Params) bool {
	return slices.ContainsFunc(params, func(p slurmconf.Param) bool {
		return p.Is("DefMemPerCPU", "DefMemPerNode", "MaxMemPerCPU", "MaxMemPerNode")
	})
}

// memoryShares holds each node's memory for jobs, per CPU. Without such a default, a job that asks
// for no memory takes all of it.
type memoryShares struct {
	// usual is the share of the most common shape, and others holds the nodes of any other.
	usual  int
	others map[string]int
}

func sharesOf(shapes []*shape) memoryShares {
	if len(shapes) == 0 {
		return memoryShares{}
	}
	common := slices.MaxFunc(shapes, func(a, b *shape) int { return cmp.Compare(len(a.nodes), len(b.nodes)) })
	shares := memoryShares{usual: settings.MemoryPerCPU(common.params), others: map[string]int{}}
	for _, s := range shapes {
		if share := settings.MemoryPerCPU(s.params); share != shares.usual {
			for _, node := range s.nodes {
				shares.others[node.Name] = share
			}
		}
	}
	return shares
}

func (m memoryShares) least(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	least := math.MaxInt
	for _, name := range nodes {
		share, unusual := m.others[name]
		if !unusual {
			share = m.usual
		}
		least = min(least, share)
	}
	return strconv.Itoa(max(least, 1))
}

func (s *Settings) gresTypes(shapes []*shape) string {
	types := map[string]bool{}
	for _, shape := range shapes {
		resources, _ := settings.ParseGres(shape.params.Get("Gres"))
		for _, resource := range resources {
			types[resource.Name] = true
		}
	}
	// Slurm forgets that a waiting job asked for a type that is no longer listed.
	if listed := s.in.Disk.globals.Get("GresTypes"); listed != "" && (s.in.Usage.Unknown || s.in.Usage.has(slurm.StageQueued)) {
		for name := range strings.SplitSeq(listed, ",") {
			types[name] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(types)), ",")
}

func gresLines(nodes []membership.LayoutNode) string {
	var order []string
	names := map[string][]string{}
	for _, node := range nodes {
		if lines := strings.Join(node.Gres, "\n"); lines != "" {
			if names[lines] == nil {
				order = append(order, lines)
			}
			names[lines] = append(names[lines], node.Name)
		}
	}
	var text strings.Builder
	for _, lines := range order {
		prefix := "NodeName=" + hostlist.Compress(names[lines]) + " "
		text.WriteString(prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix) + "\n")
	}
	return text.String()
}
