// Package pass holds the values that the controller's four steps hand on: observe makes a [World],
// decide a [Decision], and apply an [Outcome]. The steps import this package, and never each other.
package pass

import (
	"time"

	"github.com/muster-hpc/muster/charm/internal/backup"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/membership"
)

// World is all that one pass goes by. Nothing changes it once it has been observed. A part that could
// not be read has its Err set, and the parts that depend on it are left empty.
type World struct {
	Now      time.Time
	Unit     Unit
	Packages Packages
	Peers    Peers
	Keys     Keys
	Model    Model
	Failover Failover
	Helpers  Helpers
	Backups  Backups
	// Retirement is read on a unit that is leaving. One that was stopped for its last backup reads only the heir.
	Retirement Retirement
	// Disk, Slurm and Checks are read only on the primary, apart from Disk.HasJobState.
	Disk    Disk
	Slurm   Slurm
	Checks  Checks
	Earlier Earlier
	// Intent is set if an operator has run an action.
	Intent Intent
	// Archive is the backup that the restore action names.
	Archive Check[backup.Manifest]
	// Stepmgr gives the start of each job that uses stepmgr. It is read during a rotation.
	Stepmgr Check[map[uint32]time.Time]
	// Queue is read for a plan that asks for an application's demand.
	Queue Check[Queue]
}

// Unit is the controller unit that makes the pass.
type Unit struct {
	Err                  error
	Name, App, MachineID string
	ModelUUID            string
	Leader, Leaving      bool
	// StoppedForUpgrade is the status of a unit whose slurmctld must stay stopped.
	StoppedForUpgrade error
	Options           Options
	State             UnitState
	// Compute is read only on a unit that is leaving.
	Compute ComputeState
}

// Options is the charm's options, as typed.
type Options struct {
	ClusterName         string `juju:"cluster-name"`
	DefaultPartition    string `juju:"default-partition"`
	SlurmConfParameters string `juju:"slurm-conf-parameters"`
	SiteFiles           string `juju:"site-files"`
	CgroupParameters    string `juju:"cgroup-parameters"`
	HealthCheckInterval int    `juju:"health-check-interval"`
	StrandedJobRetries  int    `juju:"stranded-job-retries"`
	PackageSource       string `juju:"package-source"`
	StateDirectory      string `juju:"state-directory"`
	MetricsPort         int    `juju:"metrics-port"`
	MetricsAddress      string `juju:"metrics-address"`
	EmailFromName       string `juju:"email-from-name"`
}

// Packages is the installed Slurm. Version is set whenever it can run, even beside Err.
type Packages struct {
	Err     error
	Version string
	// UpToDate is set if apt has nothing to do.
	UpToDate bool
}

// Peers is the peer relation of the controller's units.
type Peers struct {
	Err error
	// PeerApp names no primary until the leader has chosen one. PrimaryData is what that unit has said of itself.
	PeerApp
	PrimaryData PeerUnit
	// Latest is the unit that has announced the highest term, with LatestData. Only the leader reads them.
	Latest     string
	LatestData PeerUnit
	// Remembered is the primary's own copy, or else the application's.
	Remembered Remembered
	// Problems gives the [PeerProblem] of each other unit that has one. Only the leader reads them.
	Problems map[string]string
}

// Keys is the cluster's secrets.
type Keys struct {
	Err  error
	Auth shared.AuthKeys
	// Token is read only while slurmrestd or slurmdbd is related.
	Token shared.JWTKey
	// SecretIDs gives the id for the label of each secret that exists. Only the leader can look them up.
	SecretIDs map[string]string
}

// Disk is the primary's machine and its files.
type Disk struct {
	Err        error
	Controller conffile.Controller
	// FormerIPv4 is the address in slurm.conf, if the machine still has that and its binding now gives IPv6.
	FormerIPv4 string
	// KeyFile is [Keys.Auth] in the form in which Slurm reads it.
	KeyFile host.File
	// Conf is what lies in /etc/slurm, and Written is when slurm.conf was last changed.
	Conf    conffile.Parsed
	Written time.Time
	// Fallback is left over if a pass was killed while it had new files on trial.
	Fallback conffile.Files
	Ledger   Ledger
	Settings Settings
	Scaling  Scaling
	// History is empty before the first event, and if HistoryErr is set.
	History    History
	HistoryErr error
	// Events is read for the history action.
	Events Check[[]report.Event]
	// HasJobState is set once slurmctld has saved its state, which it did under the name SavedClusterName.
	HasJobState      bool
	SavedClusterName string
	// NextJobID is the one in the saved state. It is read only on the primary.
	NextJobID uint32
	// RestoredState is a digest of the jobs that a standby without shared storage has restored, or "".
	RestoredState string
}

// Ledger is a ledger, with the text that its file holds. A step may replace only that text.
type Ledger struct {
	// Ledger is the zero value if the file is missing or corrupt.
	membership.Ledger
	OnDisk []byte
}

// LastGood returns the values that slurmctld last accepted, or else those of a new cluster.
func (d *Disk) LastGood() conffile.Values {
	if d.Settings.Good != nil {
		return *d.Settings.Good
	}
	return conffile.Values{HealthInterval: 120, Container: d.Conf.Globals.Get("ProctrackType") == conffile.TrackByParent}
}

// Check is the meaning of an option's text, and what is wrong with it.
type Check[T any] struct {
	Value T
	Err   error
}

// Read returns the stored result, so that a Check can be given to [settings.LastGood.Offer].
func (c Check[T]) Read(string) (T, error) { return c.Value, c.Err }
