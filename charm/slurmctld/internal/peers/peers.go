// Package peers reads and writes the peer relation of the controller's units.
package peers

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Endpoint is the peer relation's name.
const Endpoint = "slurmctld-peer"

// Version is the version of [App] and [Announcement]. Version 1 opens unchanged. A charm that knows only
// version 1 refuses version 2, since it could start slurmctld on an old copy of the state or reuse job ids.
const Version = 2

// Data is the whole relation.
type Data struct {
	Err error
	// App names no primary until the leader has chosen one.
	App
	// FromPrimary is what the unit that App names has announced.
	FromPrimary Announcement
	// Remembered is the primary's own copy, or else the application's.
	Remembered Remembered

	// Others and Problems have what each other unit has published. Only the leader reads them.
	Others   map[string]Announcement
	Problems map[string]string
}

// App is the application's databag.
type App struct {
	Version int `juju:"version"`
	// Primary is the unit that looks after the cluster. A failover or the promote action replaces it.
	Primary string `juju:"primary"`
	// Term and Directory are as the primary has announced them.
	Term      int    `juju:"term,omitempty"`
	Directory string `juju:"directory"`
}

// Announcement is what a unit says of itself. The leader publishes the primary's to the other applications.
type Announcement struct {
	Version  int    `juju:"version"`
	Address  string `juju:"address"`
	Hostname string `juju:"hostname"`
	// LoginAddress is set if login nodes find the unit elsewhere than at Address.
	LoginAddress string `juju:"login-address"`
	SlurmVersion string `juju:"slurm-version"`
	// Keys identifies the keys that slurmctld has loaded.
	Keys string `juju:"keys"`
	// KeysMustStay is why a rotation must wait, or "".
	KeysMustStay string `juju:"keys-held"`
	// Term is the term in which the unit is in control.
	Term int `juju:"term,omitempty"`
	// Directory is the shared directory that holds the state, if any.
	Directory string `juju:"directory"`
	// Stopped is set once the primary has stopped slurmctld for its last backup.
	Stopped bool `juju:"stopped,omitempty"`
	// RestoredState is a digest of the jobs that a standby without shared storage has restored.
	RestoredState string `juju:"restored-state"`
	// Standbys lists the other controllers in slurm.conf.
	Standbys []conffile.Host `juju:"backups,json,omitempty"`
}

// Servers lists the address and port of every controller, for compute nodes and for login nodes. The
// order does not follow control, since a new list restarts every slurmd.
func (a Announcement) Servers() (forCompute, forLogin []string) {
	port := strconv.Itoa(conffile.Port)
	primary := conffile.Host{Address: a.Address, LoginAddress: a.LoginAddress}
	for _, controller := range append([]conffile.Host{primary}, a.Standbys...) {
		forCompute = append(forCompute, net.JoinHostPort(controller.Address, port))
		forLogin = append(forLogin, net.JoinHostPort(cmp.Or(controller.LoginAddress, controller.Address), port))
	}
	slices.Sort(forCompute)
	slices.Sort(forLogin)
	return forCompute, forLogin
}

// Problem is the part of a unit's databag from which the leader makes the application's status.
type Problem struct {
	// Problem is what needs an operator on that unit, or "".
	Problem string `juju:"problem"`
}

// Remembered is what a new primary needs if the state is lost. The primary keeps it in its own databag,
// and the leader copies it to the application's, which outlives every unit.
type Remembered struct {
	// Unit is the primary that wrote it.
	Unit string `juju:"remembered-by"`
	// NextJobID is rounded down to a block of ids.
	NextJobID uint32 `juju:"next-job-id,omitempty"`
	// Drains gives, for each reason, the hostlist of the nodes that an operator has taken out of service.
	Drains map[string]string `juju:"drains,omitempty"`
	// Related is set once the cluster has had a compute relation.
	Related bool `juju:"related,omitempty"`
}

// DrainedNodes gives the reason for each node in Drains.
func (r Remembered) DrainedNodes() map[string]string {
	drains := map[string]string{}
	for _, reason := range slices.Sorted(maps.Keys(r.Drains)) {
		names, _ := hostlist.Expand(r.Drains[reason])
		for _, name := range names {
			drains[name] = reason
		}
	}
	return drains
}
