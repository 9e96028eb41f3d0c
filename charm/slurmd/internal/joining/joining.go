// Package joining follows a node on its way into service, and says how far the node has come.
//
// When many units join at once, each waits minutes for the controller. A pass on a timer would cost Juju a
// dozen calls each time. So a watcher outside Juju asks Slurm, and wakes the unit when there is news.
package joining

import (
	"context"
	"time"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmd/internal/local"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// record is a node's first wait for service since its machine booted.
type record struct {
	// Over is set once that wait has ended. In a later wait the node may have jobs to protect, so the unit makes real passes.
	Over bool   `json:"over,omitempty"`
	Unit string `json:"unit,omitempty"`
	Node Node   `json:"node,omitzero"`
	// Shown is the status that the pass at Since has set.
	Shown string    `json:"shown,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

var (
	recordFile = stored.File[record]{Path: paths.BootDir + "/joining.json", Version: 1}
	// inServiceFile holds the [Facts.Fingerprint] with which Slurm last showed the node in service. While that
	// stays the same and the node stays well, the unit asks Slurm nothing.
	inServiceFile = stored.File[string]{Path: paths.BootDir + "/in-service.json", Version: 1}
)

// Facts is what the pass has learned of a node whose slurmd is set up.
type Facts struct {
	Unit string
	Node Node
	// Fingerprint changes with the node's relation, address or definition.
	Fingerprint string
	// Running is set if slurmd is up.
	Running bool
	// Admitted is set once the health checks let slurmd start. HealthDetail says why they do not.
	Admitted     bool
	HealthDetail string
}

// Standing is where the node stands.
type Standing struct {
	// Watched is set if the watcher will wake the unit, so that the unit needs no timer but [Fallback].
	Watched bool
	// inService is the fingerprint if the node is in service, and "" if not.
	inService string
}

// Save records the standing for the next pass.
func (s Standing) Save(h host.Host) error { return inServiceFile.Save(h, s.inService) }

// Track adds the status of a node that is not in service as defined, and makes sure that a pass follows when that changes.
func Track(ctx context.Context, h host.Host, facts Facts, statuses *juju.Statuses) (Standing, error) {
	confirmed, err := inServiceFile.Load(h)
	if err != nil {
		return Standing{}, err
	}
	settled := Standing{}
	if facts.Node.Wanted {
		settled.inService = facts.Fingerprint
	}
	if !facts.Running && !facts.Admitted {
		statuses.Add(juju.Waiting("slurmd starts once the health checks pass: %s", facts.HealthDetail))
		return Standing{}, nil
	}
	if facts.Running && confirmed == facts.Fingerprint {
		statuses.AddError(endFirstWait(h))
		return settled, nil
	}

	now := observeProgress(ctx, h, facts.Node, facts.Running)
	switch first, _ := recordFile.Load(h); {
	case first.Over:
	case !now.onItsWay:
		statuses.AddError(endFirstWait(h))
	default:
		// If the watcher cannot start, the timer does its work.
		if err := startWatcher(ctx, h, facts, now.status); err == nil {
			statuses.AddError(daemon.NeedsNoTimer(now.status))
			return Standing{Watched: true}, nil
		}
	}
	if now == (progress{}) {
		return settled, nil
	}
	statuses.AddError(daemon.Watch(now.status))
	return Standing{}, nil
}

// Forget ends the watcher, and lets the machine's next unit have one.
func Forget(h host.Host) error {
	_, err := h.RemoveFile(recordFile.Path)
	return err
}

func endFirstWait(h host.Host) error { return recordFile.Save(h, record{Over: true}) }

func observeProgress(ctx context.Context, h host.Host, node Node, running bool) progress {
	if !running {
		return onItsWay(daemon.NotRunning(ctx, local.Slurmd(h)))
	}
	seen, err := local.Node(ctx, h, node.Name)
	return progressInSlurm(node, seen, err)
}
