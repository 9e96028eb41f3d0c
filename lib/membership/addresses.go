package membership

import "fmt"

// departedAddress refuses connections at once, so a node that has it holds up no reconfigure.
const departedAddress = "127.0.0.1"

// settleAddresses lets no two nodes share a machine. A node keeps its address unless it has left and has
// no jobs. A member that wants another node's address is set aside.
func (p *planner) settleAddresses() {
	owners, settled := p.claimAddresses()
	for !settled {
		// A member that was set aside keeps its old address, which this round may have given to another member.
		owners, settled = p.claimAddresses()
	}
	for _, n := range p.nodes {
		owner := owners[n.record.Definition.Address]
		if n.givesUpAddress() && owner != nil && owner != n {
			n.record.Definition.Hostname = "departed-" + n.name
			n.record.Definition.Address = departedAddress
		}
	}
	p.settleHostnames()
}

func (p *planner) claimAddresses() (owners map[string]*node, settled bool) {
	owners = make(map[string]*node, len(p.nodes))
	settled = true
	for _, n := range p.nodes {
		address := n.record.Definition.Address
		if n.recorded && !n.givesUpAddress() && address != departedAddress && (!n.wanted() || n.member.Address == address) {
			owners[address] = n
		}
	}
	for _, n := range p.nodes {
		if !n.wanted() || n.recorded && n.member.Address == n.record.Definition.Address {
			continue
		}
		owner := owners[n.member.Address]
		if owner == nil {
			owners[n.member.Address] = n
			continue
		}
		remedy := "remove one of the two units"
		if owner.member == nil && !owner.leaveAlone {
			remedy = "it joins when the jobs there have ended"
			p.busy = true
		}
		p.setNodeAside(n, fmt.Sprintf("its address %s belongs to %s", n.member.Address, owner.name), remedy)
		settled = false
	}
	return owners, settled
}

// settleHostnames gives a node its own name as a hostname if its machine's is taken. Machines made
// from one image often share one, and Slurm wants them distinct.
func (p *planner) settleHostnames() {
	owners := make(map[string]*node, len(p.nodes))
	for _, n := range p.nodes {
		hostname := n.record.Definition.Hostname
		if n.recorded && (!n.wanted() || n.member.Hostname == hostname) {
			owners[hostname] = n
		}
	}
	for _, n := range p.nodes {
		if !n.wanted() {
			continue
		}
		// Another machine may have the node's name as its hostname too, so add a prefix until one is free.
		hostname := n.member.Hostname
		for candidate := n.name; owners[hostname] != nil && owners[hostname] != n; candidate = "node-" + candidate {
			hostname = candidate
		}
		if hostname != n.member.Hostname {
			member := *n.member
			member.Hostname = hostname
			n.member = &member
		}
		owners[n.member.Hostname] = n
	}
}

// wanted reports that the node has a unit, and that this plan may act on what the unit says.
func (n *node) wanted() bool { return n.member != nil && !n.leaveAlone }

// givesUpAddress reports that the node has left and is empty, so that another node may have its address.
func (n *node) givesUpAddress() bool {
	return n.recorded && n.member == nil && !n.leaveAlone && n.record.Phase != PhaseForeign && n.empty()
}
