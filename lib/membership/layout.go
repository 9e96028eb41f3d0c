package membership

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/slurm"
)

// Definition is what slurm.conf and gres.conf say about one node.
type Definition struct {
	Hostname string `json:"hostname"`
	// Address is an IP address.
	Address string `json:"address"`
	// Resources holds the keys that cannot change under a running job, such as "CPUs=8 RealMemory=900".
	Resources string `json:"resources"`
	// Labels holds the keys that can, such as "Features=fast Weight=10".
	Labels string `json:"labels,omitempty"`
	// Gres holds the node's lines of gres.conf, without NodeName.
	Gres []string `json:"gres,omitempty"`
}

// disrupts reports whether a change from d to next would abort the node's jobs or cut them off.
func (d Definition) disrupts(next Definition) bool {
	return d.Resources != next.Resources || !slices.Equal(d.Gres, next.Gres)
}

// Layout is the nodes and partitions that slurm.conf should define.
type Layout struct {
	// Nodes is sorted by name, and so is Partitions.
	Nodes      []LayoutNode
	Partitions []LayoutPartition
	// Spares are in neither list: see [Layout.WithSpares].
	Spares []Spares
}

// LayoutNode is one node of a [Layout].
type LayoutNode struct {
	Name string
	// ByHostname is set if the node is or was a unit's, and is not named after that unit. slurm.conf records this,
	// so that a rebuilt ledger can tell the node from a foreign one.
	ByHostname bool
	Definition
}

// LayoutPartition is one partition of a [Layout].
type LayoutPartition struct {
	Name    string
	State   slurm.PartitionState
	Default bool
	// Nodes may be empty.
	Nodes []string
	// Parameters holds every other key, such as "MaxTime=1:00:00".
	Parameters string
}

// ID is a short digest of the layout. Written into slurm.conf, it shows which layout Slurm has loaded.
func (l Layout) ID() string {
	l = l.WithSpares()
	digest := sha256.New()
	write := func(fields ...string) {
		for _, field := range fields {
			_, _ = io.WriteString(digest, field+"\x00")
		}
		_, _ = io.WriteString(digest, "\n")
	}
	for i := range l.Nodes {
		node := &l.Nodes[i]
		write(node.Name, node.Hostname, node.Address, node.Resources, node.Labels, strings.Join(node.Gres, "\n"))
	}
	for _, partition := range l.Partitions {
		write(partition.Name, string(partition.State), strconv.FormatBool(partition.Default), strings.Join(partition.Nodes, ","), partition.Parameters)
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// PartitionSpec is a partition that should exist.
type PartitionSpec struct {
	Name string `json:"name"`
	// Site is set for a partition that the operator laid over the nodes. Any other belongs to the
	// application of the same name and holds that application's nodes.
	Site bool `json:"site,omitempty"`
	// Selector picks a site partition's nodes: ALL, or a hostlist of nodes, units, hostnames and applications.
	// Features adds the nodes that have any feature of a list. What matches no node is ignored.
	Selector string `json:"selector,omitempty"`
	Features string `json:"features,omitempty"`
	// State is the configured state; empty means UP.
	State slurm.PartitionState `json:"state,omitempty"`
	// Default is set if the partition's own settings ask to be the default.
	Default bool `json:"default,omitempty"`
	// Parameters holds every key but PartitionName, Nodes, State and Default.
	Parameters string `json:"parameters,omitempty"`
}
