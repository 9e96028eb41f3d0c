package view

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/cmd/juju-slurm/internal/cluster"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

const notShown = "With read access, only Juju's status can be shown. Slurm's own states, the partitions, the jobs and " +
	"what blocks a removal need write access to the model."

// Units is the status for a user who may run no action.
type Units struct {
	Model      string      `json:"model"`
	Controller []UnitGroup `json:"controller"`
	Compute    []UnitGroup `json:"compute"`
	NotShown   string      `json:"not-shown"`
}

// UnitGroup is the units of one application whose statuses differ only in their nodes' names.
type UnitGroup struct {
	Units   []string `json:"units"`
	Nodes   []string `json:"nodes,omitempty"`
	Status  string   `json:"status"`
	Message string   `json:"message"`
}

// nodeInMessage matches how a compute unit names its node.
var nodeInMessage = regexp.MustCompile(`^node (\S+) is `)

// NewUnits groups the units. If there are targets, it keeps the compute units that they name.
func NewUnits(model string, controller cluster.Application, compute []cluster.Application, targets []string) (Units, error) {
	names, err := hostlist.Expand(strings.ToLower(strings.Join(targets, ",")))
	units := Units{Model: model, Controller: groupUnits(controller, nil), Compute: []UnitGroup{}, NotShown: notShown}
	slices.SortFunc(compute, func(a, b cluster.Application) int { return hostlist.Compare(a.Name, b.Name) })
	for _, application := range compute {
		units.Compute = append(units.Compute, groupUnits(application, names)...)
	}
	if err == nil && len(targets) > 0 && len(units.Compute) == 0 {
		err = fmt.Errorf("Juju's status shows no compute unit for %s", strings.Join(targets, " ")) //nolint:staticcheck // It is a name.
	}
	return units, err
}

func groupUnits(application cluster.Application, targets []string) (groups []UnitGroup) {
	for _, unit := range slices.SortedFunc(slices.Values(application.Units), func(a, b cluster.Unit) int { return hostlist.Compare(a.Name, b.Name) }) {
		var node string
		if match := nodeInMessage.FindStringSubmatch(unit.Message); match != nil {
			node = match[1]
			unit.Message = unit.Message[len(match[0]):]
		}
		names := []string{application.Name, unit.Name, strings.Replace(unit.Name, "/", "-", 1), strings.ToLower(node)}
		if len(targets) > 0 && !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(targets, name) }) {
			continue
		}
		if unit.Lost {
			unit.Status = "lost"
		}
		at := slices.IndexFunc(groups, func(g UnitGroup) bool { return g.Status == unit.Status && g.Message == unit.Message })
		if at < 0 {
			at = len(groups)
			groups = append(groups, UnitGroup{Status: unit.Status, Message: unit.Message})
		}
		groups[at].Units = append(groups[at].Units, unit.Name)
		if node != "" {
			groups[at].Nodes = append(groups[at].Nodes, node)
		}
	}
	return groups
}

// Lines shows the units.
func (u Units) Lines(s Screen) []string {
	const widest = 24
	rows := [][]cell{{{text: "Units"}, {text: "Nodes"}, {text: "Count"}, {text: "Status"}}}
	messages := []string{s.paint(bold, "Message")}
	for _, g := range slices.Concat(u.Controller, u.Compute) {
		rows = append(rows, []cell{
			{text: cut(hostlist.Compress(g.Units), widest)}, {text: cut(clean(hostlist.Compress(g.Nodes)), widest)},
			{text: strconv.Itoa(len(g.Units)), right: true}, {text: clean(g.Status)},
		})
		messages = append(messages, clean(g.Message))
	}
	return slices.Concat([]string{"Model " + u.Model, ""}, s.withTexts(rows, messages), []string{""}, wrap(u.NotShown, s.width()))
}
