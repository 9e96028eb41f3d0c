package pass

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
)

// PeerVersion is the version of [PeerApp] and [PeerUnit]. Version 1 opens unchanged. A charm that knows only
// version 1 refuses version 2, since it could start slurmctld on an old copy of the state or reuse job ids.
const PeerVersion = 2

// PeerApp is the peers' application databag.
type PeerApp struct {
	Version int `juju:"version"`
	// Primary is the unit that looks after the cluster. A failover or the promote action replaces it.
	Primary string `juju:"primary"`
	// Term and Directory are as the primary has announced them.
	Term      int    `juju:"term,omitempty"`
	Directory string `juju:"directory"`
}

// PeerUnit is what the primary tells the leader, which publishes on its behalf.
type PeerUnit struct {
	Version  int    `juju:"version"`
	Address  string `juju:"address"`
	Hostname string `juju:"hostname"`
	// LoginAddress is set if login nodes find the unit elsewhere than at Address.
	LoginAddress string `juju:"login-address"`
	SlurmVersion string `juju:"slurm-version"`
	// Keys is the state of the keys that slurmctld has loaded.
	Keys string `juju:"keys"`
	// KeysMustStay is why the keys must not change now, if they must not.
	KeysMustStay string `juju:"keys-held"`
	// Term is that of [Control], or of the last move. Directory is the shared one that holds the state, if any.
	Term      int    `juju:"term,omitempty"`
	Directory string `juju:"directory"`
	// Stopped is set once the primary has stopped slurmctld for its last backup.
	Stopped bool `juju:"stopped,omitempty"`
	// RestoredState is what a standby says of itself, as in [Disk].
	RestoredState string `juju:"restored-state"`
	// Backups lists the other controllers in slurm.conf.
	Backups []conffile.Host `juju:"backups,json,omitempty"`
}

// PeerProblem is the part of a unit's databag from which the leader makes the application's status.
type PeerProblem struct {
	// Problem is what needs an operator on that unit, or "".
	Problem string `juju:"problem"`
}

// UnitState is what Juju keeps for this unit.
type UnitState struct {
	// Related is set once the unit has seen a compute relation. Before that, as on a controller
	// that was restored from a backup, the lack of one does not mean that the nodes have left.
	Related bool `juju:"v1-related"`
	// KnownApps holds the applications that hooks have told of, for as long as goal-state lists them.
	// goal-state goes on calling a relation "joined" after its relation-broken hook.
	KnownApps []string `juju:"v1-announced"`
}

// ComputeState is the part of the unit's state that tells the removal of a controller from that of the whole cluster.
type ComputeState struct {
	// Staying is set if the last pass saw a compute unit that was to stay.
	Staying bool `juju:"v1-compute-stays,omitempty"`
	// NoSlurmdbd is set if that pass saw a related accounting application without a unit that was to stay.
	NoSlurmdbd bool `juju:"v1-no-slurmdbd,omitempty"`
}
