package slurmtest

import (
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// control serves the commands of scontrol that change something.
func (c *Cluster) control(call *call) host.Output {
	settings := settingsOf(call.words)
	has := func(key string) bool { return settings[key] != "" }
	switch verb := call.word(0); {
	case verb == "reconfigure":
		if c.startController(c.controller) != nil {
			return refused("slurm_reconfigure error: Unspecified error")
		}
		return host.Output{}
	case verb == "update" && has("nodename"):
		return c.updateNodes(settings)
	case verb == "update" && has("jobid"):
		return c.eachJob(settings["jobid"], func(j *job) string { return c.updateJob(j, settings) })
	case verb == "update" && has("partitionname"):
		return c.updatePartition(settings)
	case verb == "create" && call.word(1) == "reservation":
		return c.createReservation(settings)
	case verb == "delete" && has("reservationname"):
		return c.deleteReservation(settings["reservationname"])
	case verb == "reboot":
		return c.reboot(call.word(1))
	case verb == "requeue" && call.word(1) == "incomplete":
		return c.eachJob(call.word(2), func(j *job) string {
			if j.state != slurm.Running && j.state != slurm.Suspended {
				return ""
			}
			return c.requeueOnRequest(j)
		})
	case slices.Contains([]string{"requeue", "hold", "uhold", "release", "suspend", "resume"}, verb):
		return c.eachJob(call.word(1), func(j *job) string { return c.controlJob(j, verb) })
	}
	return call.unsupported()
}

// nodesNamed returns the nodes of a hostlist that exist, and whether all do.
func (c *Cluster) nodesNamed(list string) (nodes []*node, all bool) {
	if strings.EqualFold(list, "ALL") {
		return slices.Clone(c.nodes), true
	}
	names, err := hostlist.Expand(list)
	for _, name := range names {
		if n := c.nodeByName[name]; n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes, err == nil && len(nodes) == len(names)
}

// updateNodes stops at the first unknown name in sorted order, but passes over a node whose state
// forbids the change.
func (c *Cluster) updateNodes(settings map[string]string) (out host.Output) {
	state := strings.ToLower(settings["state"])
	reason := strings.TrimSuffix(strings.TrimPrefix(settings["reason"], `"`), `"`)
	switch state {
	case "drain", "down", "fail":
		if reason == "" {
			return refused("You must specify a reason when DOWNING or DRAINING a node. Request denied")
		}
	case "resume", "undrain", "":
	default:
		return refused("Invalid input: state=" + state + "\nRequest aborted")
	}
	names, _ := hostlist.Expand(settings["nodename"])
	if strings.EqualFold(settings["nodename"], "ALL") {
		names = namesOf(c.nodes)
	}
	slices.SortFunc(names, hostlist.Compare)
	for _, name := range names {
		n := c.nodeByName[name]
		if n == nil {
			return refused("slurm_update error: " + invalidNode)
		}
		if comment, given := settings["comment"]; given {
			n.comment = comment
		}
		if reason != "" {
			n.setReason(reason, rootUser, c.now)
		}
		if state != "" && !c.setState(n, state) {
			out = refused("slurm_update error: Invalid node state specified")
			if c.since(26, 5) {
				out = refused("slurm_update error: Invalid node state transition")
			}
		}
	}
	return out
}

func (c *Cluster) reboot(list string) host.Output {
	nodes, all := c.nodesNamed(list)
	if !all {
		return refused("scontrol: error: " + invalidNode)
	}
	for _, n := range nodes {
		n.rebootRequested = true
	}
	return host.Output{}
}

func (c *Cluster) updatePartition(settings map[string]string) host.Output {
	p := c.partition(settings["partitionname"])
	if p == nil {
		return refused("slurm_update error: " + invalidPartition)
	}
	if list, given := settings["nodes"]; given {
		nodes, all := c.nodesNamed(list)
		if !all {
			return refused("slurm_update error: " + invalidNode)
		}
		c.setMembers(p, namesOf(nodes))
	}
	if state, known := partitionState(settings["state"]); known {
		p.state = state
	}
	return host.Output{}
}
