package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// Disk is what the files say now, lines that someone added by hand included.
type Disk struct {
	// Usable is unset if slurm.conf is missing or cannot be parsed.
	Usable bool
	Layout membership.Layout

	files files
	// globals holds those of cgroup.conf too.
	globals slurmconf.Params
}

// SlurmConf returns the text of slurm.conf.
func (d Disk) SlurmConf() string { return d.files[slurmConf] }

// Written reports whether there is a slurm.conf. Without one, Slurm's clients search DNS.
func Written(h host.Host) bool { return machine.Exists(h, confDir+"/"+fileNames[slurmConf]) }

// ReadDisk reads the files.
func ReadDisk(h host.Host) Disk {
	disk := Disk{files: readFiles(h, confDir)}
	records, err := slurmconf.Parse(disk.SlurmConf())
	if err != nil || len(records) == 0 {
		return disk
	}
	disk.Usable = true
	gres := readGres(disk.files[gresConf])
	var partitions []slurmconf.Params
	for _, record := range records {
		switch first := record[0]; {
		case first.Is("NodeName", "PartitionName") && strings.EqualFold(first.Value, "DEFAULT"):
		case first.Is("NodeName"):
			disk.Layout.Nodes = append(disk.Layout.Nodes, readNodes(record, gres)...)
		case first.Is("PartitionName"):
			partitions = append(partitions, record)
		default:
			disk.globals = append(disk.globals, record...)
		}
	}
	slices.SortFunc(disk.Layout.Nodes, func(a, b membership.LayoutNode) int { return hostlist.Compare(a.Name, b.Name) })
	shares := sharesOf(shapesOf(disk.Layout.Nodes))
	for _, record := range partitions {
		disk.Layout.Partitions = append(disk.Layout.Partitions, readPartition(record, shares))
	}
	slices.SortFunc(disk.Layout.Partitions, func(a, b membership.LayoutPartition) int { return cmp.Compare(a.Name, b.Name) })
	disk.globals = append(disk.globals, parseLine(disk.files[cgroupConf])...)
	return disk
}

func expand(params slurmconf.Params, key string) []string {
	names, _ := hostlist.Expand(params.Get(key))
	return names
}

func readNodes(record slurmconf.Params, gres map[string][]string) []membership.LayoutNode {
	names, hostnames, addresses := expand(record, "NodeName"), expand(record, "NodeHostname"), expand(record, "NodeAddr")
	// What was parsed can be written.
	resources, labels, _ := settings.SplitParams(record.Without("NodeName", "NodeHostname", "NodeAddr"))
	at := func(list []string, i int) string {
		if len(list) == 0 {
			return ""
		}
		return list[min(i, len(list)-1)]
	}
	nodes := make([]membership.LayoutNode, len(names))
	for i, name := range names {
		hostname := cmp.Or(at(hostnames, i), name)
		nodes[i] = membership.LayoutNode{Name: name, Definition: membership.Definition{
			Hostname: hostname, Address: cmp.Or(at(addresses, i), hostname), Resources: resources, Labels: labels, Gres: gres[name],
		}}
	}
	return nodes
}

func readPartition(record slurmconf.Params, shares memoryShares) membership.LayoutPartition {
	partition := membership.LayoutPartition{
		Name:    record[0].Value,
		State:   slurm.PartitionState(strings.ToUpper(cmp.Or(record.Get("State"), "UP"))),
		Default: strings.EqualFold(record.Get("Default"), "YES"),
		Nodes:   expand(record, "Nodes"),
	}
	slices.SortFunc(partition.Nodes, hostlist.Compare)
	if record.Get("DefMemPerCPU") == shares.least(partition.Nodes) {
		record = record.Without("DefMemPerCPU")
	}
	partition.Parameters, _ = record.Without("PartitionName", "Nodes", "State", "Default").Sorted().Line()
	return partition
}

func readGres(text string) map[string][]string {
	lines := map[string][]string{}
	records, _ := slurmconf.Parse(text)
	for _, record := range records {
		line, _ := record.Without("NodeName").Line()
		for _, name := range expand(record, "NodeName") {
			lines[name] = append(lines[name], line)
		}
	}
	return lines
}
