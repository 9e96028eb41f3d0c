package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

const (
	ledgerName = "muster-ledger.json"
	lockName   = "muster-ledger.lock"
)

// Ledger is the planner's ledger, with the text that was read from its file. [Store.WriteLedger] needs that text to
// detect a change by another writer.
type Ledger struct {
	// Ledger is the zero value if the file is missing or corrupt.
	membership.Ledger
	OnDisk []byte
}

// ReadLedger returns the ledger's text, which is empty if there is none.
func (s Store) ReadLedger() ([]byte, error) {
	return Read(s, func() ([]byte, error) {
		text, err := s.host.ReadFile(s.Dir() + "/" + ledgerName)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the ledger: %w", err)
		}
		return text, nil
	})
}

// WriteLedger replaces the ledger with text, provided that the file still holds was. A writer that was delayed can
// therefore never undo what another has written since.
func (s Store) WriteLedger(was, text []byte) error {
	unchanged := func() error {
		current, err := s.ReadLedger()
		if err == nil && !bytes.Equal(current, was) {
			return juju.Waiting("the ledger changed during the pass, so the pass will be made again")
		}
		fenceErr := s.fence()
		return cmp.Or(err, fenceErr)
	}
	err := s.WriteLocked(func() error {
		_, err := s.host.WriteFile(host.File{Path: s.Dir() + "/" + ledgerName, Data: text, Mode: 0o600, Fence: unchanged})
		return err
	})
	if err != nil {
		return fmt.Errorf("%w; nothing changes until the ledger can be saved", err)
	}
	return nil
}

// rebuildLostLedger rebuilds a missing or corrupt ledger from slurm.conf, before a backup. A backup holds no
// slurm.conf, so a unit that restores it learns of the nodes only from the ledger.
func (s Store) rebuildLostLedger() error {
	was, err := s.ReadLedger()
	if err != nil {
		return err
	}
	_, decodeErr := membership.DecodeLedger(was)
	isLost := decodeErr != nil && !errors.Is(decodeErr, membership.ErrNewerLedger)
	conf := conffile.Parse(ReadFiles(s.host, conffile.Dir))
	if !isLost || !conf.Usable {
		return nil
	}
	rebuilt := membership.Plan(membership.Desired{}, membership.Observed{Defined: conf.Layout}, membership.Ledger{}, s.host.Clock.Now())
	text, err := rebuilt.Ledger.Encode()
	if err != nil {
		return err
	}
	return s.WriteLedger(was, text)
}
