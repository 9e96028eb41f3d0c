package config

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestPlanNamesEachChangeOfTheFiles(t *testing.T) {
	node := func(name, resources string) membership.LayoutNode {
		return membership.LayoutNode{Name: name, Definition: membership.Definition{Resources: resources}}
	}
	onDisk := conffile.Parsed{
		Files: conffile.Files{}.WithSite(sitefiles.Files{"old.sh": "a\n", "same.sh": "a\n"}),
		Layout: membership.Layout{
			Nodes:      []membership.LayoutNode{node("c-0", "CPUs=2"), node("c-1", "CPUs=2"), node("c-2", "CPUs=2")},
			Partitions: []membership.LayoutPartition{{Name: "old"}, {Name: "same"}},
		},
	}
	wanted := Wanted{Files: conffile.Files{}.WithSite(sitefiles.Files{"new.sh": "a\nb\n", "same.sh": "a\n"})}
	layout := membership.Layout{
		Nodes:      []membership.LayoutNode{node("c-1", "CPUs=2"), node("c-2", "CPUs=4"), node("c-3", "CPUs=2"), node("c-4", "CPUs=2")},
		Partitions: []membership.LayoutPartition{{Name: "new", State: slurm.PartitionUp, Default: true, Nodes: []string{"c-3"}}, {Name: "same"}},
	}
	assert.Empty(t, Loading{}.Changes(onDisk, wanted, layout))
	assert.Equal(t, []report.Change{
		{Op: "change", Kind: "nodes", Name: "c-2", Detail: "CPUs=4"},
		{Op: "add", Kind: "nodes", Name: "c-[3-4]", Detail: "CPUs=2"},
		{Op: "remove", Kind: "nodes", Name: "c-0"},
		{Op: "add", Kind: "partition", Name: "new", Detail: "Nodes=c-3 State=UP Default=YES"},
		{Op: "remove", Kind: "partition", Name: "old"},
		{Op: "add", Kind: "file", Name: "new.sh", Detail: "2 lines"},
		{Op: "remove", Kind: "file", Name: "old.sh"},
		{Op: "change", Kind: "settings", Name: "slurm.conf"},
	}, Loading{Outdated: true, NewSettings: true}.Changes(onDisk, wanted, layout))
}
