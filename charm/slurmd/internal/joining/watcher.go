package joining

import (
	"context"

	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

func startWatcher(ctx context.Context, h host.Host, facts Facts, shown juju.Status) error {
	wait := record{Unit: facts.Unit, Node: facts.Node, Shown: shown.Message, Since: h.Clock.Now().UTC()}
	if err := recordFile.Save(h, wait); err != nil {
		return err
	}
	return local.StartProgram(ctx, h, local.JoinArgument, "Wait for "+facts.Node.Name+" to enter service")
}

// RunWatcher runs outside any hook. It ends once it has woken the unit, or a later pass has started another watcher.
func RunWatcher(ctx context.Context, h host.Host) error {
	wait, err := recordFile.Load(h)
	if err != nil || wait.Over {
		return err
	}
	statusTrueAt := wait.Since
	for h.Clock.Now().Sub(wait.Since) < Fallback {
		pause := watchPause(h.Clock.Now().Sub(wait.Since))
		if err := h.Clock.Sleep(ctx, pause); err != nil {
			return err
		}
		if latest, err := recordFile.Load(h); err != nil || latest != wait {
			return err
		}
		slurmd, _ := local.Slurmd(h).State(ctx)
		current := observeProgress(ctx, h, wait.Node, slurmd.Running())
		now := h.Clock.Now()
		if current.status.Message == wait.Shown {
			statusTrueAt = now
		}
		round := watch{progress: current, slurmdStopped: slurmd.Stopped(), waited: now.Sub(wait.Since), statusLag: now.Sub(statusTrueAt)}
		if round.wakesUnit() {
			return juju.Wake(ctx, h, wait.Unit)
		}
	}
	return nil
}
