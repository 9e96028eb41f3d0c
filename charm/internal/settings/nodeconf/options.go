package nodeconf

import (
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// ReadOption reads the node-config option, and returns the keys for the node that has any of these names.
// A line without NodeName is for every node. So is NodeName=DEFAULT, which as in Slurm serves the lines below it.
func ReadOption(installed keyrules.Slurm, text string, names []string) (slurmconf.Params, error) {
	own, all, err := selectKeys(text, names)
	if err == nil {
		err = Policy.CheckKnown(installed, all)
	}
	if err != nil {
		return nil, fmt.Errorf("node-config: %w", err)
	}
	return own.Sorted(), nil
}

// selectKeys returns the keys for the node that has any of these names, and the keys of all lines.
func selectKeys(text string, names []string) (own, all slurmconf.Params, err error) {
	records, err := keyrules.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	var defaults slurmconf.Params
	listed := false
	for _, record := range records {
		// State is refused otherwise, but UNKNOWN is Slurm's default, and most sites write it.
		if strings.EqualFold(record.Get("State"), "UNKNOWN") {
			record = record.Without("State")
		}
		isDefault := strings.EqualFold(record.Get("NodeName"), "DEFAULT")
		params, matches, err := readNodeLine(Policy, record, names)
		if err != nil {
			return nil, nil, err
		}
		all = all.Merge(params)
		switch {
		case isDefault:
			defaults = defaults.Merge(params)
		case matches && !listed && record[0].Is("NodeName"):
			own = defaults.Merge(own).Merge(params)
			listed = true
		case matches:
			own = own.Merge(params)
		}
	}
	if !listed {
		own = defaults.Merge(own)
	}
	return own, all, nil
}

// readNodeLine returns a line's keys apart from NodeName, and whether it is for a node with any of these names.
func readNodeLine(p keyrules.Policy, record slurmconf.Params, names []string) (params slurmconf.Params, matches bool, err error) {
	params, err = p.Clean(record.Without("NodeName"))
	if err != nil {
		return nil, false, err
	}
	nodes, named := record.Lookup("NodeName")
	switch {
	case len(record)-len(record.Without("NodeName")) > 1:
		return nil, false, nodes.Errorf("must start a line of its own")
	case !named || strings.EqualFold(nodes.Value, "DEFAULT") || strings.EqualFold(nodes.Value, "ALL"):
		return params, true, nil
	}
	list, err := scalar.Hostlist(nodes.Value)
	for _, name := range names {
		if err == nil && !matches {
			matches, err = hostlist.Contains(list, strings.ToLower(name))
		}
	}
	if err != nil {
		return nil, false, nodes.Errorf("is not a list of nodes: %v", err)
	}
	return params, matches, nil
}

// GresSettings reads the gres-config option, and returns the lines for the node that has any of these names.
func GresSettings(text string, names []string) ([]string, error) {
	lines, err := selectGresLines(text, names)
	if err != nil {
		return nil, fmt.Errorf("gres-config: %w", err)
	}
	return lines, nil
}

func selectGresLines(text string, names []string) ([]string, error) {
	records, err := keyrules.Parse(text)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, record := range records {
		params, matches, err := readNodeLine(GresPolicy, record, names)
		if err != nil {
			return nil, err
		}
		if onlyCountsGPUs(params) {
			return nil, record[0].Errorf("starts a line of GPUs without File, which Slurm ignores; name their device files, or count them under another Name")
		}
		if err := checkGresRecord(params, record[0]); err != nil {
			return nil, err
		}
		if matches {
			line, _ := params.Line()
			lines = append(lines, line)
		}
	}
	return CheckGres(lines)
}

func onlyCountsGPUs(params slurmconf.Params) bool {
	hasFiles := params.Get("File") != "" || params.Get("MultipleFiles") != ""
	countOnly := strings.Contains(strings.ToLower(params.Get("Flags")), "countonly")
	return params.Get("Name") == "gpu" && !hasFiles && countOnly
}
