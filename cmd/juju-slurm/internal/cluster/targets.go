package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Selection is what an operator's targets stand for.
type Selection struct {
	// Nodes holds each node once, in natural order.
	Nodes []Node
	// Applications are the targets that named a whole application.
	Applications []string
	Unknown      []string
}

// Select resolves units, nodes, hostnames, applications and hostlists of any of them, in any letter case.
func (s *Snapshot) Select(targets []string) (Selection, error) {
	byName := map[string]string{}
	byApplication := map[string][]string{}
	for _, node := range s.Nodes {
		byName[node.Unit] = node.Name
		byName[strings.ToLower(node.Hostname)] = node.Name
		byApplication[node.Application()] = append(byApplication[node.Application()], node.Name)
	}
	// A node's name wins over another node's hostname.
	for _, node := range s.Nodes {
		byName[strings.ToLower(node.Name)] = node.Name
	}
	var selection Selection
	chosen := map[string]bool{}
	for _, target := range targets {
		names, err := hostlist.Expand(typed.Text(target))
		if err != nil {
			return Selection{}, err
		}
		for _, given := range names {
			name := strings.ToLower(given)
			short, _, _ := strings.Cut(name, ".")
			_, isNode := s.index[given]
			switch {
			case isNode:
				chosen[given] = true
			case byName[name] != "":
				chosen[byName[name]] = true
			case byApplication[name] != nil:
				selection.Applications = append(selection.Applications, name)
				for _, node := range byApplication[name] {
					chosen[node] = true
				}
			case short != "" && byName[short] != "":
				chosen[byName[short]] = true
			default:
				selection.Unknown = append(selection.Unknown, given)
			}
		}
	}
	selection.Nodes = Filter(s.Nodes, func(n Node) bool { return chosen[n.Name] })
	if len(selection.Nodes)+len(selection.Unknown) == 0 && len(targets) > 0 {
		return Selection{}, fmt.Errorf("cannot find a node in %q", strings.Join(targets, " "))
	}
	return selection, nil
}

// UnknownError explains the targets that are no node, and is nil if there are none.
func (s *Snapshot) UnknownError(unknown []string) error {
	if len(unknown) == 0 {
		return nil
	}
	if _, isUnit := s.Units[unknown[0]]; isUnit {
		return fmt.Errorf("cannot find a node for %s: it is not a compute unit that has joined this cluster", unknown[0])
	}
	return fmt.Errorf("cannot find %s: the cluster has no such node or unit", hostlist.Compress(unknown))
}

// NodesOf returns the nodes of a compute application.
func (s *Snapshot) NodesOf(application string) ([]Node, error) {
	var known []string
	var nodes []Node
	for _, node := range s.Nodes {
		if node.Unit == "" {
			continue
		}
		known = append(known, node.Application())
		if strings.EqualFold(node.Application(), application) {
			nodes = append(nodes, node)
		}
	}
	if len(nodes) > 0 {
		return nodes, nil
	}
	if len(known) == 0 {
		return nil, fmt.Errorf("cannot find application %q: the cluster has no nodes", application)
	}
	slices.Sort(known)
	return nil, fmt.Errorf("cannot find application %q: the cluster's nodes belong to %s", application, strings.Join(slices.Compact(known), ", "))
}
