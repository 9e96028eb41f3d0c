package state

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
)

// NodeNames resolves a list that an operator has typed, of node names, units or hostnames in any letter case. It
// returns each node once. A name that matches nothing is kept, so that Slurm refuses it. parameter is the name with
// which error messages start.
func (d *Disk) NodeNames(parameter, text string) ([]string, error) {
	typedNames, err := scalar.NodeList(parameter, text)
	units := d.Ledger.Units()
	nodeOf := map[string]string{}
	for _, node := range d.Conf.Layout.Nodes {
		nodeOf[strings.ToLower(node.Hostname)] = node.Name
		nodeOf[units[node.Name]] = node.Name
	}
	// A node's own name wins over another node's hostname.
	for _, node := range d.Conf.Layout.Nodes {
		nodeOf[strings.ToLower(node.Name)] = node.Name
	}
	var names []string
	listed := map[string]bool{}
	for _, word := range typedNames {
		short, _, _ := strings.Cut(word, ".")
		name := cmp.Or(nodeOf[word], nodeOf[short], slurmd.NodeName(word))
		isUnitName := strings.Contains(word, "/")
		belongsToOtherUnit := units[name] != "" && units[name] != word
		if isUnitName && belongsToOtherUnit {
			return nil, fmt.Errorf("%s: the unit %s has no node", parameter, word)
		}
		if !listed[name] {
			names = append(names, name)
			listed[name] = true
		}
	}
	return names, err
}
