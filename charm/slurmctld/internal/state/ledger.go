// Package state reads and writes what the controller keeps on its disk: the ledger, the record of its
// options, and Slurm's own files.
package state

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// The ledger lies beside the job state that it guards, so that one backup holds both.
const (
	ledgerPath = settings.StateSaveLocation + "/muster-ledger.json"
	lockPath   = settings.StateSaveLocation + "/muster-ledger.lock"
)

// ReadLedger returns the ledger's text, which is empty if there is none.
func ReadLedger(h host.Host) ([]byte, error) {
	text, err := h.ReadFile(ledgerPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the ledger: %w", err)
	}
	return text, nil
}

// WriteLedger replaces the ledger, unless it has changed since it was read as was. A writer that was
// paused for a while can therefore never undo what another has written since.
func WriteLedger(h host.Host, was, text []byte) error {
	unlock, err := machine.Lock(h, lockPath, machine.Wait)
	if err != nil {
		return fmt.Errorf("%w; nothing changes until the ledger can be saved", err)
	}
	defer unlock()
	if current, err := ReadLedger(h); err != nil {
		return err
	} else if !bytes.Equal(current, was) {
		return juju.Waiting("the ledger changed during the pass, so the pass will be made again")
	}
	if _, err := h.WriteFile(host.File{Path: ledgerPath, Data: text, Mode: 0o600}); err != nil {
		return fmt.Errorf("%w; nothing changes until the ledger can be saved", err)
	}
	return nil
}
