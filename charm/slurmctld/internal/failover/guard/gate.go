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

// lookTimeout limits a read of the shared records, a report, or a request to Slurm. It is short, so that a controller
// that is cut off is paused before its standby takes over.
const lookTimeout = 4 * time.Second

// Gate runs before each start of slurmctld. It installs the published files, and returns an error if slurmctld must
// not start. It records the attempt in [state.GateFile] either way.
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
	saveErr := state.GateFile.Save(m.Host, gate)
	return errors.Join(err, saveErr)
}

// admit returns why slurmctld must not start, or nil. It fills in gate as it goes.
func (m Machine) admit(ctx context.Context, gate *state.Gate) error {
	place, err := state.PlaceFile.Load(m.Host)
	if err != nil {
		return err
	}
	if place.Directory == "" || state.PendingRestore(m.Host).Exists() {
		return errors.New("the state is being moved or restored")
	}
	store := state.Open(m.Host, state.Location{Directory: place.Directory})
	shared := store.ReadShared(lookTimeout)
	if shared.Err != nil {
		return shared.Err
	}
	if err := m.installPublished(shared.Published, gate); err != nil {
		return err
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
	for _, rival := range others {
		// The first controller takes control as it starts, even if it cannot tell a rival to give up control.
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
	// The start must be reported first. Otherwise this slurmctld could take control, and the guard of a paused
	// one would see no rival and resume it.
	report := state.Report{Host: place.Self, Time: gate.Started, Running: true, Key: gate.Key, Started: gate.Started}
	return store.WriteReport(report, lookTimeout)
}

// installPublished copies the published files to this machine, unless it has them already.
func (m Machine) installPublished(published state.Published, gate *state.Gate) error {
	// The digest says only what the gate last installed, and a hook may have written other files since. So slurm.conf
	// is compared too. The fallback also counts: systemd puts it in place when slurmctld refuses the published files.
	local := state.ReadFiles(m.Host, conffile.Dir)[conffile.SlurmConf]
	isCurrent := local == published.Files[conffile.SlurmConf] || local == published.Fallback[conffile.SlurmConf]
	isInstalled := published.Files.Digest() == gate.Files && isCurrent
	if isInstalled || published.Files == (conffile.Files{}) {
		return nil
	}
	fallbackErr := state.SetFallback(m.Host, published.Fallback)
	filesErr := state.WriteFiles(m.Host, conffile.Dir, published.Files)
	if err := cmp.Or(fallbackErr, filesErr); err != nil {
		return err
	}
	gate.Files = published.Files.Digest()
	return nil
}

// rivals lists the other controllers whose slurmctld may be running. A controller that has not reported for a whole
// timeout is left out: either it is dead, or its own guard has paused or killed its slurmctld.
func rivals(shared state.Shared, self string, now time.Time) []state.Report {
	return slices.DeleteFunc(slices.Clone(shared.Reports), func(report state.Report) bool {
		isExpired := now.Sub(report.Time) > shared.Published.Files.Timeout()
		return report.Unit == self || !report.Running || isExpired
	})
}
