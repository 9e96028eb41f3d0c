// Package guard keeps Slurm's failover safe. It runs under systemd on each controller that uses shared
// storage, and needs nothing of Juju.
//
// Slurm chooses which slurmctld is in control. Left alone, it would start an empty cluster on a mount
// point that has nothing mounted, and let two that cannot reach each other both take control. The gate
// runs before each start of slurmctld, and the guard beside it, to prevent that.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// lookTimeout is short, so that a controller that is cut off stops before its standby takes over.
const lookTimeout = 4 * time.Second

// Gate installs the published files, and returns why slurmctld must not start, if it must not.
func (m Machine) Gate(ctx context.Context) error {
	gate, err := state.GateFile.Load(m.Host)
	if err != nil {
		return err
	}
	gate = state.Gate{Starts: gate.Starts + 1, Files: gate.Files, Key: state.KeyDigest(m.Host)}
	err = m.admit(ctx, &gate)
	if err != nil {
		gate.Refusal = err.Error()
	} else {
		_, _ = m.Host.RemoveFile(service.ShutdownPath)
	}
	return errors.Join(err, state.GateFile.Save(m.Host, gate))
}

func (m Machine) admit(ctx context.Context, gate *state.Gate) error {
	place, err := state.PlaceFile.Load(m.Host)
	switch {
	case err != nil:
		return err
	case place.Directory == "" || state.PendingRestore(m.Host).Exists():
		return errors.New("the state is being moved or restored")
	}
	store := state.Open(m.Host, state.Location{Directory: place.Directory})
	shared := store.ReadShared(lookTimeout)
	if shared.Err != nil {
		return shared.Err
	}
	// The digest alone is not enough: this unit may have loaded others since, and these been published again.
	// But if systemd has put their fallback in their place, that stays.
	published := shared.Published
	local := state.ReadFiles(m.Host, conffile.Dir)[conffile.SlurmConf]
	installed := published.Files.Digest() == gate.Files && (local == published.Files[conffile.SlurmConf] || local == published.Fallback[conffile.SlurmConf])
	if published.Files != (conffile.Files{}) && !installed {
		if err := cmp.Or(state.SetFallback(m.Host, published.Fallback), state.WriteFiles(m.Host, conffile.Dir, published.Files)); err != nil {
			return err
		}
		gate.Files = published.Files.Digest()
	}
	files := state.ReadFiles(m.Host, conffile.Dir)
	index := files.Index(place.Self)
	if index < 0 || files.StateDir() != place.Directory {
		return errors.New("the primary has yet to put this unit in slurm.conf")
	}
	others := rivals(shared, place.Self.Unit, m.Host.Clock.Now())
	if err := m.awaitTakeover(shared, others, index); err != nil {
		return err
	}
	// The first controller takes control as it starts, even if it cannot tell the others to give that up.
	for _, rival := range others {
		if index == 0 && !m.Reaches(ctx, rival.Address) {
			return fmt.Errorf("%s may be in control, and cannot be reached at %s", rival.Unit, rival.Address)
		}
		if rival.Unit == shared.Control.Unit {
			gate.Follows = rival.Started
		}
	}
	gate.Started = m.Host.Clock.Now().UTC()
	if len(files.Entries()) == 1 {
		return nil
	}
	// A controller that cannot write could take control unseen from one that is only paused.
	return store.WriteReport(state.Report{Host: place.Self, Time: gate.Started, Running: true, Key: gate.Key, Started: gate.Started}, lookTimeout)
}

// rivals lists the other controllers whose slurmctld may be running. One that has been silent for a
// whole timeout is dead, or its own guard has stopped it.
func rivals(shared state.Shared, self string, now time.Time) []state.Report {
	return slices.DeleteFunc(slices.Clone(shared.Reports), func(report state.Report) bool {
		return report.Unit == self || !report.Running || now.Sub(report.Time) > shared.Published.Files.Timeout()
	})
}
