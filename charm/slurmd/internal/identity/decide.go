package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

// rememberedAddresses is how many of the unit's addresses a claim keeps.
const rememberedAddresses = 4

// Request is what the unit knows of its node's name.
type Request struct {
	Unit string
	// Joined is the name under which the unit has joined a controller, or "". That name never changes.
	Joined string
	// ByHostname is the value of the node-name option, unless OptionErr says that the value is bad.
	ByHostname bool
	OptionErr  error
}

func (r Request) needsHostname() bool { return r.Joined == "" && r.ByHostname }

// nameFacts has the hostname only if the request needs it.
type nameFacts struct {
	Request
	hostname    string
	hostnameErr error
}

// Name is the node's name.
type Name struct {
	// Node is never empty. Beside Unusable, it is the name that is derived from the unit's.
	Node string
	// ByHostname is set if Node is not derived from the unit's name, so that another machine could have it too.
	ByHostname bool
	// Unusable says why the unit must not join yet.
	Unusable error
	// Ignored is a fault in node-name that does no harm, since the unit has joined already.
	Ignored error
}

func decideName(facts nameFacts) Name {
	unitsName := slurmd.NodeName(facts.Unit)
	name := Name{Node: unitsName}
	switch {
	case facts.Joined != "":
		name.Node = facts.Joined
		name.Ignored = facts.OptionErr
	case facts.OptionErr != nil:
		name.Unusable = facts.OptionErr
	case facts.ByHostname:
		name.Unusable = checkHostname(facts)
		if name.Unusable == nil {
			name.Node = facts.hostname
		}
	}
	name.ByHostname = name.Node != unitsName
	return name
}

func checkHostname(facts nameFacts) error {
	err := facts.hostnameErr
	if err == nil {
		err = scalar.CheckNodeName(facts.hostname)
	}
	if err != nil {
		return fmt.Errorf("node-name: the hostname %w", err)
	}
	return nil
}

// Registration is how slurmd is about to register with slurmctld.
type Registration struct {
	Node, Address string
	// Servers is the value of --conf-server.
	Servers string
	// MayClash is set if another machine could have the same node name.
	MayClash bool
	// KeysChange is set if slurmd is about to be reloaded for new keys.
	KeysChange bool
}

// needsClaim keeps a claim up to date once the machine has one.
func (r Registration) needsClaim(before local.Claim) bool { return r.MayClash || before.Node != "" }

// mayBypassGate reports whether a running slurmd could register without [Confirm] having approved its name.
// A reload registers again, and systemd runs Confirm only before a start.
func (r Registration) mayBypassGate(before local.Claim) bool {
	return r.KeysChange || before.Node != r.Node
}

// renew returns the claim with the address that the unit publishes now.
func (r Registration) renew(before local.Claim) local.Claim {
	var addresses []string
	if before.Node == r.Node {
		addresses = before.Addresses
	}
	if !slices.Contains(addresses, r.Address) {
		kept := addresses[:min(len(addresses), rememberedAddresses-1)]
		addresses = append([]string{r.Address}, kept...)
	}
	return local.Claim{Node: r.Node, Addresses: addresses, Servers: r.Servers}
}

// addressOf returns a node's NodeAddr, or words for a message that match no address.
func addressOf(slurmConf, node string) string {
	records, _ := slurmconf.Parse(slurmConf)
	for _, record := range records {
		names, _ := hostlist.Expand(record.Get("NodeName"))
		addresses := strings.Split(record.Get("NodeAddr"), ",")
		if at := slices.Index(names, node); at >= 0 && at < len(addresses) {
			return addresses[at]
		}
	}
	return "no address"
}
