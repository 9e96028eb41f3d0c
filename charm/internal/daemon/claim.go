package daemon

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/juju"
)

// Resource is something that only one unit on a machine can have.
type Resource string

// The resources. slurmd and sackd both serve Slurm's clients from /run/slurm.
const (
	ClientSocket Resource = "client-socket"
	Accounting   Resource = "accounting"
)

type claim struct {
	Unit string `json:"unit"`
	// CharmDir shows whether the unit still exists, since a forced removal runs no hook.
	CharmDir string `json:"charm-dir"`
}

func (r Resource) file() stored.File[claim] {
	return stored.File[claim]{Path: paths.RecordDir + "/claim-" + string(r) + ".json", Version: 1}
}

// Claim gives the resource to the first unit that asks, and blocks any other. Juju runs one hook at a
// time on a machine, so there is no race.
func (r Resource) Claim(unit *juju.Unit) error {
	claimant, err := r.file().Load(unit.Host())
	if err != nil {
		return err
	}
	if claimant.Unit != "" && claimant.Unit != unit.Name() && machine.Exists(unit.Host(), claimant.CharmDir) {
		return juju.Blocked("cannot share a machine with %s; remove this unit and add one on another machine", claimant.Unit)
	}
	if own := (claim{Unit: unit.Name(), CharmDir: unit.CharmDir()}); claimant != own {
		return r.file().Save(unit.Host(), own)
	}
	return nil
}

// ClaimedByAnother reports whether another unit has the resource. This unit must then leave the daemon alone.
func (r Resource) ClaimedByAnother(unit *juju.Unit) bool {
	claimant, _ := r.file().Load(unit.Host())
	return claimant.Unit != "" && claimant.Unit != unit.Name()
}

// Release retires the daemon of a unit that is being removed, unless another unit has the resource.
func (r Resource) Release(ctx context.Context, unit *juju.Unit, daemon systemd.Service) error {
	if r.ClaimedByAnother(unit) {
		return nil
	}
	return Retire(ctx, daemon)
}
