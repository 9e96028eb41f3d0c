package slurmctld

import (
	"errors"
	"io/fs"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// The ledger lies beside the job state that it guards, so that one backup holds both.
const (
	ledgerPath   = settings.StateSaveLocation + "/muster-ledger.json"
	jobStatePath = settings.StateSaveLocation + "/job_state"
)

// loadLedger gives the zero ledger, which the planner rebuilds, for one that is missing or corrupt.
func (c *controller) loadLedger() (membership.Ledger, error) {
	encoded, err := c.host.ReadFile(ledgerPath)
	if errors.Is(err, fs.ErrNotExist) {
		return membership.Ledger{}, nil
	} else if err != nil {
		return membership.Ledger{}, juju.Blocked("cannot read the ledger: %v", err)
	}
	ledger, err := membership.DecodeLedger(encoded)
	if errors.Is(err, membership.ErrNewerLedger) {
		return ledger, juju.Blocked("%v; refresh the charm to that release", err)
	} else if err != nil {
		c.unit.Log().Warn("rebuilding the ledger from Slurm", "cause", err)
	}
	return ledger, nil
}

func (c *controller) saveLedger(ledger membership.Ledger) error {
	encoded, err := ledger.Encode()
	if err != nil {
		return err
	}
	if _, err := c.host.WriteFile(host.File{Path: ledgerPath, Data: encoded, Mode: 0o600}); err != nil {
		return juju.Blocked("%v; nothing changes until the ledger can be saved", err)
	}
	return nil
}

func (c *controller) hasJobState() bool { return machine.Exists(c.host, jobStatePath) }
