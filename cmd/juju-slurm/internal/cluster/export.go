package cluster

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Export returns a bundle that rebuilds the cluster and all that is related to it, and what will differ all the same.
func (c *Cluster) Export(ctx context.Context) (exported bundle.Bundle, notes []string, err error) {
	snapshot, err := c.Observe(ctx, nil)
	if err != nil {
		return exported, nil, err
	}
	if exported, err = retry(ctx, c, func() (bundle.Bundle, error) { return c.model.Describe(ctx) }); err != nil {
		return exported, nil, err
	}
	controller := path.Dir(snapshot.Controller)
	notes = keepConnected(&exported, controller)
	// A bundle's applications come up in any order, so the oldest partition would be another.
	for _, partition := range snapshot.Plan.Partitions {
		if app := exported.Applications[controller]; app != nil && partition.Default && !partition.Site && len(snapshot.Plan.Partitions) > 1 {
			setOption(app, "default-partition", partition.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(exported.Applications)) {
		app := exported.Applications[name]
		nodes := Filter(snapshot.Nodes, func(n Node) bool { return n.Application() == name && !n.Going() })
		notes = append(notes, describeNodes(name, app, nodes)...)
		notes = append(notes, leaveOutPasswords(name, app.Options, isMusters(app.Charm))...)
	}
	return exported, notes, nil
}

// isMusters takes a bundle's charm, which is a name or a path.
func isMusters(charm string) bool {
	return slices.ContainsFunc(refreshOrder, func(name string) bool { return charm == name || charm == bundle.LocalCharm(name) })
}

func setOption(app *bundle.Application, name, value string) {
	if app.Options == nil {
		app.Options = bundle.Options{}
	}
	app.Options[name] = value
}

// keepConnected takes out the applications and machines that no chain of relations joins to the controller.
func keepConnected(b *bundle.Bundle, controller string) (notes []string) {
	application := func(endpoint string) string { name, _, _ := strings.Cut(endpoint, ":"); return name }
	connected := map[string]bool{controller: true}
	for range b.Applications {
		for _, ends := range b.Relations {
			if one, other := application(ends[0]), application(ends[1]); connected[one] || connected[other] {
				connected[one], connected[other] = true, true
			}
		}
	}
	b.Relations = slices.DeleteFunc(b.Relations, func(ends [2]string) bool {
		one, other := application(ends[0]), application(ends[1])
		remote := b.Applications[one] == nil || b.Applications[other] == nil
		if remote && connected[one] {
			notes = append(notes, fmt.Sprintf("The relation of %s and %s reaches another model, and is left out.", ends[0], ends[1]))
		}
		return remote || !connected[one]
	})
	maps.DeleteFunc(b.Applications, func(name string, _ *bundle.Application) bool { return !connected[name] })
	used := map[string]bool{}
	for _, app := range b.Applications {
		for _, place := range app.To {
			used[place[strings.IndexByte(place, ':')+1:]] = true
		}
	}
	maps.DeleteFunc(b.Machines, func(id string, _ bundle.Machine) bool { return !used[id] })
	return notes
}

// describeNodes adds what set-node-config has set to an application's node-config, where later lines win.
func describeNodes(name string, app *bundle.Application, nodes []Node) (notes []string) {
	slices.SortFunc(nodes, func(a, b Node) int { return hostlist.Compare(a.Unit, b.Unit) })
	way, _ := app.Options["node-name"].(string)
	var order, renamed []string
	overridden := map[string][]string{}
	for i, node := range nodes {
		next := fmt.Sprintf("%s-%d", name, i)
		if strings.EqualFold(strings.TrimSpace(way), "hostname") {
			next = node.Hostname
		}
		if next != node.Name {
			renamed = append(renamed, node.Name+" as "+next)
		}
		if node.Overrides != "" && overridden[node.Overrides] == nil {
			order = append(order, node.Overrides)
		}
		overridden[node.Overrides] = append(overridden[node.Overrides], next)
	}
	if len(order) > 0 {
		text, _ := app.Options["node-config"].(string)
		text = strings.TrimLeft(strings.TrimSpace(text)+"\n# From set-node-config\n", "\n")
		for _, overrides := range order {
			text += "NodeName=" + hostlist.Compress(overridden[overrides]) + " " + overrides + "\n"
		}
		setOption(app, "node-config", text)
	}
	if len(renamed) > 0 {
		notes = append(notes, "These nodes come back under other names, so change any option that names them: "+strings.Join(renamed, ", ")+".")
	}
	return notes
}
