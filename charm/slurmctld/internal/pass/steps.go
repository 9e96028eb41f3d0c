package pass

import (
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

// Step is one thing to do. It is one of the types of this package that embed [Why].
type Step interface{ Reason() string }

// Why is the reason for a step, in words for an operator.
type Why string

// Reason returns the words.
func (w Why) Reason() string { return string(w) }

// The steps on the machine.
type (
	// Install installs the packages that are missing.
	Install struct {
		Why
		Source string
	}
	// SetUpService brings slurmctld's systemd settings up to date.
	SetUpService struct{ Why }
	// StopDaemon stops slurmctld and its guard, takes them out of systemd, moves slurm.conf away, and then saves Place.
	StopDaemon struct {
		Why
		Place Place
		// Save is set if it is in control, and its state may be used again. A save that fails does not keep it running.
		Save bool
	}
	// SaveLedger replaces the ledger, provided that its file still holds Was.
	SaveLedger struct {
		Why
		Was, Text []byte
	}
	// SaveSettings replaces the record of the options.
	SaveSettings struct {
		Why
		Settings Settings
	}
	// KeepFiles ends the trial of files that slurmctld runs: it drops the fallback, and repairs the key file.
	KeepFiles struct {
		Why
		Files conffile.Files
		Key   host.File
	}
)

// The steps of failover.
type (
	// TakePlace saves the unit's place, and runs the guard if that is on shared storage.
	TakePlace struct {
		Why
		Place Place
	}
	// StandBy runs slurmctld as a backup.
	StandBy struct {
		Why
		Key host.File
	}
	// MoveState stops slurmctld, copies the state to Place, verifies the copy, and switches to it.
	MoveState struct {
		Why
		Place Place
		// Partitions is as in [Load].
		Partitions []slurm.Partition
	}
	// DeleteFormer deletes the copy that a move has left behind.
	DeleteFormer struct {
		Why
		Place Place
	}
	// Claim records this unit as the one in control, although its slurmctld is not yet.
	Claim struct {
		Why
		Control Control
	}
	// HandOver stops slurmctld, and publishes files that put another unit first. With Back, that is this unit again.
	HandOver struct {
		Why
		// Fallback is set if slurmctld may refuse Files.
		Files, Fallback conffile.Files
		Back            bool
	}
	// InstallProgram installs [Program].
	InstallProgram struct{ Why }
)

// The steps in Slurm.
type (
	// Commands gives Slurm the planner's steps. It leaves out each node that is no longer as in Seen, and
	// notes the retries of jobs in Ledger.
	Commands struct {
		Why
		Steps  []membership.Step
		Seen   []slurm.Node
		Ledger Ledger
	}
	// UpdateNodes sets nodes to drain, down, fail or resume, with Text as their reason.
	UpdateNodes struct {
		Why
		State, Text string
		Nodes       []string
	}
	// EvictJobs requeues, moves and cancels jobs. Moved gives the new partitions of each job or array that
	// moves whole, which are noted in Ledger if every part of it did.
	EvictJobs struct {
		Why
		Evictions []Eviction
		Moved     map[uint32][]string
		Ledger    Ledger
	}
)

// The steps in Juju.
type (
	// NamePrimary records which unit looks after the cluster.
	NamePrimary struct {
		Why
		PeerApp
	}
	// RequestMount tells the mount relation where to mount its file system.
	RequestMount struct{ Why }
	// AddSecret makes the secret of that label, with a new key.
	AddSecret struct {
		Why
		Label string
	}
	// ReplaceTokenKey gives the JWT secret a new key.
	ReplaceTokenKey struct{ Why }
	// SetKeys gives the authentication secret new content. With NewNext, it makes a next key for it.
	SetKeys struct {
		Why
		Keys    shared.AuthKeys
		NewNext bool
	}
	// Announce sets the primary's own databag in the peer relation.
	Announce struct {
		Why
		Data PeerUnit
	}
	// OpenPort tells Juju of slurmctld's port.
	OpenPort struct{ Why }
	// SetState sets the unit's state.
	SetState struct {
		Why
		State UnitState
	}
	// SetComputeState sets that part of it.
	SetComputeState struct {
		Why
		State ComputeState
	}
	// Share grants a relation the secrets of some labels, and sets the application's databag to one of
	// Compute and Client.
	Share struct {
		Why
		Endpoint string
		ID       int
		Secrets  []string
		Compute  *slurmd.Controller
		Client   *shared.Controller
	}
)
