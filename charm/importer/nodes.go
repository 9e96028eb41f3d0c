package importer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/confpolicy"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/internal/settings/sitefiles"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func (s *site) takeNodes(record slurmconf.Params) {
	names, err := hostlist.Expand(record[0].Value)
	hostnames, hostnamesErr := hostlist.Expand(record.Get("NodeHostname"))
	err = cmp.Or(err, hostnamesErr)
	if err != nil {
		s.leaveOut(record[0].Errorf("%v", err))
		return
	}
	switch state := strings.ToUpper(cmp.Or(record.Get("State"), s.defaultState)); {
	case strings.EqualFold(record[0].Value, "DEFAULT"):
		s.defaultState = state
	case state == "CLOUD" || state == "FUTURE":
		s.changed(record[0], "%s gets no units, since its State is %s; its settings wait for machines that you add", record[0].Value, state)
	default:
		s.nodeCount += len(names)
	}
	s.takeHostnames(record[0], names, hostnames)
	keys := record[1:].Without("NodeHostname")
	if strings.EqualFold(keys.Get("State"), "UNKNOWN") {
		keys = keys.Without("State")
	}
	s.nodeLines = append(s.nodeLines, append(slurmconf.Params{{Key: "NodeName", Value: record[0].Value}}, s.keep(slurmconf.Node, keys)...))
}

// takeHostnames renames nodes after their machines. It skips a node whose hostname is an address, or is shared with another node.
func (s *site) takeHostnames(line slurmconf.Param, names, hostnames []string) {
	var before, after []string
	for i, hostname := range hostnames[:min(len(hostnames), len(names))] {
		short, _, _ := strings.Cut(hostname, ".")
		if short == names[i] {
			continue
		}
		_, err := netip.ParseAddr(hostname)
		isAddress := err == nil
		if isAddress || len(hostnames) < len(names) || s.takenHostnames[short] {
			s.check("the machine of %s must get that hostname, since %s cannot be its name", names[i], hostname)
			continue
		}
		s.hostnames[names[i]] = short
		s.takenHostnames[short] = true
		before = append(before, names[i])
		after = append(after, short)
	}
	if len(after) > 0 {
		s.changed(line, "%s is now %s, since a node has its machine's hostname", hostlist.Compress(before), hostlist.Compress(after))
	}
}

func (s *site) takePartition(record slurmconf.Params) {
	kept := slurmconf.Params{{Key: "PartitionName", Value: record[0].Value}}
	if err := scalar.CheckPartitionName(record[0].Value); err != nil && !slices.Contains([]string{"all", "default"}, strings.ToLower(record[0].Value)) {
		s.leaveOut(record[0].Errorf("%v", err))
		return
	}
	for _, param := range record[1:] {
		switch reason := s.whyNotYet(param); {
		case param.Is("Nodes"):
			kept = kept.With("Nodes", param.Value)
		case param.Is("Priority"):
			s.changed(param, "is now PriorityJobFactor and PriorityTier, which have replaced it")
			kept = kept.With("PriorityJobFactor", param.Value).With("PriorityTier", param.Value)
		case param.Is("Shared"):
			s.changed(param, "is now OverSubscribe, which has replaced it")
			kept = kept.With("OverSubscribe", param.Value)
		case reason != "":
			s.leaveOut(param.Errorf("%s", reason))
		default:
			kept = append(kept, s.keep(slurmconf.Partition, slurmconf.Params{param})...)
		}
	}
	// The charm keeps such a partition closed, so the key must stay.
	if key, needs := confpolicy.Unenforced(kept, s.hasAccounting, s.enforce); key != "" {
		s.check("the partition %s stays closed until its %s is enforced, which needs %s", record[0].Value, key, needs)
	}
	s.partitions = append(s.partitions, kept)
}

// renamed returns records in which the lists under a key have the nodes' new names.
func (s *site) renamed(records []slurmconf.Params, key string) []slurmconf.Params {
	for _, record := range records {
		for i := range record {
			names, _ := hostlist.Expand(record[i].Value)
			if !record[i].Is(key) || !slices.ContainsFunc(names, func(name string) bool { return s.hostnames[name] != "" }) {
				continue
			}
			for at, name := range names {
				names[at] = cmp.Or(s.hostnames[name], name)
			}
			record[i].Value = hostlist.Compress(names)
		}
	}
	return records
}

// renameInFiles comes last, since the nodes may be defined after the key that needs a file.
func (s *site) renameInFiles() {
	for name, key := range map[string]string{sitefiles.TopologyConf: "Nodes", "job_container.conf": "NodeName", "helpers.conf": "NodeName"} {
		if records, _ := slurmconf.Parse(s.files[name]); len(records) > 0 {
			s.files[name] = lines(s.renamed(records, key)...)
		}
	}
}
