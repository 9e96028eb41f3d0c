// Package slurmd is the relation data of the muster-slurmd interface, between compute units and
// their controller.
//
// Every databag carries a version, and a reader sets aside a databag whose version is above its own. A
// release may add a key without raising it only if a reader that ignores the key does no harm.
//
// A databag is written with the lowest version that has all of its meaning, so that applications of two
// releases work together until one uses what the other lacks. The versions are:
//
//   - 1: every key but those of version 2. One release also wrote those under version 1, so a reader takes
//     them under either number.
//   - 2: by-hostname, no-partition, adopts-logins and names-may-clash.
//
// No key has changed its meaning, so an earlier databag needs no migration.
package slurmd

import (
	"net/netip"
	"regexp"
	"strings"
)

// Version is the highest version of the databags that this package describes.
const Version = 2

// versionFor returns the lowest version that has all of a databag's keys.
func versionFor(hasKeyOfVersion2 bool) int {
	if hasKeyOfVersion2 {
		return Version
	}
	return 1
}

// Health is a compute unit's verdict on its own machine.
type Health string

// The verdicts. A check that cannot tell leaves the verdict as it was.
const (
	// Unchecked means that the checks have not passed or failed since the machine booted.
	Unchecked Health = "unchecked"
	Healthy   Health = "healthy"
	Unhealthy Health = "unhealthy"
)

// Node is the databag of a compute unit.
type Node struct {
	Version int `juju:"version"`
	// Name is [NodeName] of the unit. With ByHostname, it is the hostname that the machine had when it joined.
	Name       string `juju:"name"`
	ByHostname bool   `juju:"by-hostname,omitempty"`
	// Instance is drawn at random on installation, so a new machine under an old name can be told apart.
	Instance string `juju:"instance"`
	Hostname string `juju:"hostname"`
	// Address is an IP address.
	Address string `juju:"address"`
	// Parameters is the rest of the node's line in slurm.conf, such as "CPUs=8 RealMemory=900".
	Parameters string `juju:"parameters"`
	// Overrides is the part of Parameters that the set-node-config action has given.
	Overrides string `juju:"overrides"`
	// Gres holds the node's lines of gres.conf, without NodeName.
	Gres         []string `juju:"gres"`
	SlurmVersion string   `juju:"slurm-version"`
	// Container is set where cgroups cannot track jobs.
	Container bool `juju:"container"`
	// Launches is set by a unit that can run a TaskProlog and the like from the site's files.
	Launches bool `juju:"launches,omitempty"`
	// Configured is set once the node may enter service, and stays set.
	Configured   bool   `juju:"configured"`
	Health       Health `juju:"health"`
	HealthDetail string `juju:"health-detail"`
	// Keys is the state of the authentication keys that the unit's daemon has loaded.
	Keys string `juju:"keys"`
	// Problem is what an operator must put right. The controller shows it as a blocked status,
	// since Juju 4 can delete a blocked unit without waiting for its jobs.
	Problem string `juju:"problem"`
}

// Partition is the application databag of a compute application.
type Partition struct {
	Version int `juju:"version"`
	// Config is the partition-config option, as typed.
	Config string `juju:"partition-config"`
	// NewNodeReason is shown on nodes that are not configured yet.
	NewNodeReason string `juju:"default-node-reason"`
	// HealthDrainLimit is a count or a percentage, such as "25%".
	HealthDrainLimit string `juju:"health-drain-limit"`
	// None is set if the application is to have no partition of its own.
	None bool `juju:"no-partition,omitempty"`
	// AdoptsLogins is set if ssh sessions join their user's job, which needs PrologFlags=Contain.
	AdoptsLogins bool `juju:"adopts-logins,omitempty"`
}

// Controller is the application databag of the controller. It holds nothing about single nodes,
// since every change wakes every compute unit.
type Controller struct {
	Version int `juju:"version"`
	// Controllers holds address:port pairs, the primary first.
	Controllers  []string `juju:"controllers"`
	AuthSecretID string   `juju:"auth-secret-id"`
	SlurmVersion string   `juju:"slurm-version"`
	// NamesMayClash is set while some machine's hostname looks like the name of one of this application's nodes.
	NamesMayClash bool `juju:"names-may-clash,omitempty"`
	// SubmitHosts lists the machines outside slurm.conf on which srun may run.
	SubmitHosts []SubmitHost `juju:"submit-hosts,json,omitempty"`
}

// SubmitHost is a login, REST or controller machine.
type SubmitHost struct {
	// Name is its hostname up to the first dot, and Address an IP address.
	Name    string `json:"name"`
	Address string `json:"address"`
}

var hostLabel = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// Valid reports whether the host is fit for /etc/hosts. A name has one label, so that it can redirect no domain.
func (h SubmitHost) Valid() bool {
	address, err := netip.ParseAddr(h.Address)
	return err == nil && address.Zone() == "" && hostLabel.MatchString(h.Name) && !strings.EqualFold(h.Name, "localhost")
}

// Versioned returns the databag with its Version set.
func (n Node) Versioned() Node {
	n.Version = versionFor(n.ByHostname)
	return n
}

// Versioned returns the databag with its Version set.
func (p Partition) Versioned() Partition {
	p.Version = versionFor(p.None || p.AdoptsLogins)
	return p
}

// Versioned returns the databag with its Version set.
func (c Controller) Versioned() Controller {
	c.Version = versionFor(c.NamesMayClash)
	return c
}

// NodeName returns the name of a unit's node: compute/3 gives compute-3.
func NodeName(unit string) string { return strings.Replace(unit, "/", "-", 1) }
