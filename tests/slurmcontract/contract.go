// Package slurmcontract is what Muster relies on Slurm to do, as seen through the client. The
// same cases run against slurmtest and against real Slurm, so the simulator cannot drift.
package slurmcontract

import (
	"testing"
	"time"

	"github.com/muster-hpc/muster/lib/host"
)

// Machine is a machine with Slurm installed, and with the cluster's key.
type Machine interface {
	host.Runner
	Hostname() string
	Address() string
	ReadFile(path string) ([]byte, error)
	// SetFreeBytes leaves so much room in [StateDir].
	SetFreeBytes(free int64) error
	WriteFile(path, content string) error
	// Start starts slurmctld, or a configless slurmd, afresh.
	Start(daemon string) error
	Stop(daemon string) error
	// Kill sends SIGKILL.
	Kill(daemon string) error
	PowerOff() error
}

// Site is a controller and two workers, each with at least 2 CPUs and 2000 MiB.
type Site struct {
	Controller Machine
	Workers    [2]Machine
	Clock      host.Clock
}

type testCase struct {
	name string
	run  func(*cluster)
}

// parts divides the cases among sites that can run side by side. A part's last case may leave its site broken.
var parts = map[string][]testCase{
	"nodes": {
		{"a healthy cluster reads back as configured", readsBack},
		// This case comes before any reconfigure, since a slurmd that is stopped just after one can leave a second
		// process on its port.
		{"a stopped controller is never taken for an empty one", stoppedController},
		{"an unknown name stops a batch and a wrong state does not", batches},
		{"a drain replaces a reason and a resume leaves it", reasons},
		{"free text cannot forge a record", forgery},

		{"a node outside every partition takes no job", unattachedNode},
		{"a node with too little memory can be drained and not resumed", invalidRegistration},
		{"a bad file is refused and the old daemon runs on", refusedFiles},
		{"a closed partition refuses jobs until a reconfigure", closedPartition},
		{"a dead machine keeps its jobs until its node is down", deadMachine},
	},
	"jobs": {
		{"every kind of job is listed until it is purged", kindsOfJob},
		{"jobs can be requeued and moved", requeueAndMove},
		{"dropping a partition by hand kills its jobs", droppedPartition},
		{"dropping a node by hand requeues or kills its jobs", droppedNode},
		{"a reservation of all nodes follows each reconfigure", reservedAll},
		{"a change of CPUs requeues running jobs", changedHardware},
		{"an update frees a job in BadConstraints and lifts no hold", badConstraints},
	},
	"state": {
		{"a job that is not yet saved dies with slurmctld, and its id is given out again", lateSave},
		{"FirstJobId raises the next id", firstJobID},
		{"without room to save, a reconfigure goes back to the stale state", fullDisk},
		{"each reconfigure restarts the timers", restartedTimers},
	},
	AccountsPart: {
		{"an association inherits keys, and can show only its own", inheritedKeys},
		{"a user needs a default account, and goes with the last", defaultAccounts},
		{"enforcement strands the queued jobs that it would refuse", enforcementBegins},
		{"a closed association keeps its jobs, and cannot be deleted under them", closedAssociation},
		{"a QOS that is withdrawn strands its queued jobs", withdrawnQOS},
		{"a lowered limit holds back only queued jobs", loweredLimits},
		{"with safe, a job starts only if all its minutes fit, and is never killed", safeMinutes},
		{"without safe, a spent limit kills", unsafeMinutes},
	},
}

// Run runs the contract on sites that newSite makes.
func Run(t *testing.T, newSite func(*testing.T) Site) {
	for name, cases := range parts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := &cluster{Site: newSite(t), usual: usualLayout()}
			if name == AccountsPart {
				c.usual = c.accountingLayout()
			}
			c.bind(t)
			c.boot()
			for _, test := range cases {
				t.Run(test.name, func(t *testing.T) {
					c.bind(t)
					c.reset()
					test.run(c)
				})
			}
		})
	}
}

const (
	// timeout limits each wait. It is generous, since it only has to tell slow from stuck.
	timeout      = 3 * time.Minute
	pollInterval = 250 * time.Millisecond
)
