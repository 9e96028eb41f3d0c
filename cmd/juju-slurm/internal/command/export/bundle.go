package export

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/internal/bundle"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// export returns a bundle that rebuilds the cluster and all that is related to it, with notes on what will differ.
func export(ctx context.Context, c *cluster.Cluster) (exported bundle.Bundle, notes []string, err error) {
	snapshot, err := c.Observe(ctx, nil)
	if err != nil {
		return exported, nil, err
	}
	exported, err = c.Describe(ctx)
	if err != nil {
		return exported, nil, err
	}
	controller := path.Dir(snapshot.Controller)
	notes = keepConnected(&exported, controller)
	// A bundle's applications come up in any order, so the default partition, which is otherwise the oldest, must be named.
	for _, partition := range snapshot.Plan.Partitions {
		if app := exported.Applications[controller]; app != nil && partition.Default && !partition.Site && len(snapshot.Plan.Partitions) > 1 {
			setOption(app, "default-partition", partition.Name)
		}
	}
	accountsNotes, err := carryAccounts(ctx, c, &exported, controller)
	if err != nil {
		return exported, nil, err
	}
	notes = slices.Concat(notes, accountsNotes, leaveOutDatabaseSecrets(&exported))
	for _, name := range slices.Sorted(maps.Keys(exported.Applications)) {
		app := exported.Applications[name]
		nodes := cluster.Filter(snapshot.Nodes, func(n cluster.Node) bool { return n.Application() == name && !n.Going() })
		notes = append(notes, describeNodes(name, app, nodes)...)
		notes = append(notes, leaveOutPasswords(name, app.Options, cluster.IsMusterCharm(app.Charm))...)
	}
	return exported, notes, nil
}

func setOption(app *bundle.Application, name, value string) {
	if app.Options == nil {
		app.Options = bundle.Options{}
	}
	app.Options[name] = value
}

func appendLines(app *bundle.Application, name, lines string) {
	text, _ := app.Options[name].(string)
	setOption(app, name, strings.TrimLeft(strings.TrimSpace(text)+"\n"+lines, "\n"))
}

// keepConnected takes out the applications and machines that no chain of relations joins to the controller.
func keepConnected(b *bundle.Bundle, controller string) (notes []string) {
	connected := map[string]bool{controller: true}
	for range b.Applications {
		for _, ends := range b.Relations {
			one, other := applicationsOf(ends)
			if connected[one] || connected[other] {
				connected[one] = true
				connected[other] = true
			}
		}
	}
	b.Relations = slices.DeleteFunc(b.Relations, func(ends [2]string) bool {
		one, other := applicationsOf(ends)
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

// applicationsOf returns the applications of a relation, whose ends are APPLICATION:ENDPOINT.
func applicationsOf(ends [2]string) (one, other string) {
	one, _, _ = strings.Cut(ends[0], ":")
	other, _, _ = strings.Cut(ends[1], ":")
	return one, other
}

// describeNodes adds what set-node-config has set to an application's node-config, where later lines win.
func describeNodes(name string, app *bundle.Application, nodes []cluster.Node) (notes []string) {
	slices.SortFunc(nodes, func(a, b cluster.Node) int { return hostlist.Compare(a.Unit, b.Unit) })
	naming, _ := app.Options["node-name"].(string)
	var order, renamed []string
	overridden := map[string][]string{}
	for i, node := range nodes {
		next := fmt.Sprintf("%s-%d", name, i)
		if strings.EqualFold(strings.TrimSpace(naming), "hostname") {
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
		text := "# From set-node-config\n"
		for _, overrides := range order {
			text += "NodeName=" + hostlist.Compress(overridden[overrides]) + " " + overrides + "\n"
		}
		appendLines(app, "node-config", text)
	}
	if len(renamed) > 0 {
		notes = append(notes, "These nodes come back under other names, so change any option that names them: "+strings.Join(renamed, ", ")+".")
	}
	return notes
}
