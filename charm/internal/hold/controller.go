package hold

import (
	"context"
	"errors"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/stored"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// standInFile is true while a leaving controller unit runs sackd in place of its slurmctld.
var standInFile = stored.File[bool]{Path: paths.RecordDir + "/stand-in.json", Version: 1}

// Controller is the hold of a controller unit that is being removed, for the work on its own machine.
type Controller struct {
	// Servers holds the controllers' address:port pairs.
	Servers []string
	// PackageSource is that option's value.
	PackageSource string
	// Last is set if no other unit takes the cluster over.
	Last bool
	// Primary is the unit that has Slurm's state. It is empty if the state is on shared storage.
	Primary string
}

// PromiseAsController is [Promise] for a controller unit.
func PromiseAsController(unit *juju.Unit) error {
	unlinkConf(unit.Host())
	return Promise(unit, controllerDaemon)
}

// Sign starts sackd if the machine has srun or salloc commands whose requests only slurmctld signs. Call it
// before stopping slurmctld, so that those commands are never without a signer.
func (c Controller) Sign(ctx context.Context, unit *juju.Unit) {
	unlinkConf(unit.Host())
	c.sign(ctx, unit)
}

func (c Controller) sign(ctx context.Context, unit *juju.Unit) {
	h := unit.Host()
	if c.Last || len(Sessions(h)) == 0 || anotherSigns(ctx, h) {
		return
	}
	if err := c.startSackd(ctx, unit); err != nil {
		unit.Log().WarnContext(ctx, "cannot start sackd for the srun and salloc commands on this machine", "error", err)
	}
}

func anotherSigns(ctx context.Context, h host.Host) bool {
	standsIn, _ := standInFile.Load(h)
	return daemon.RunsSlurmd(ctx, h) || service(h, "sackd").Managed() && !standsIn
}

func (c Controller) startSackd(ctx context.Context, unit *juju.Unit) error {
	h := unit.Host()
	sackd := service(h, "sackd")
	servers, err := daemon.ConfServer(c.Servers)
	if err != nil {
		return err
	}
	saveErr := standInFile.Save(h, true)
	restrainErr := sackd.Restrain()
	if err := errors.Join(saveErr, restrainErr); err != nil {
		return err
	}
	version, err := packages.Sackd.Ensure(ctx, unit.HostWithProxy(), c.PackageSource)
	if version == "" {
		return err
	}
	_, err = sackd.Ensure(ctx, daemon.SackdSpec(servers))
	return err
}

// Machine is [Machine] for a controller unit whose slurmctld has stopped. It keeps the machine's commands signed.
func (c Controller) Machine(ctx context.Context, unit *juju.Unit) error {
	h := unit.Host()
	linkConf(h)
	if c.Last {
		Withdraw(unit)
		_ = controllersLeaveFile.Save(h, true)
	}
	// If the operator has dropped the queue, its jobs still run. Wait for them, as a compute unit would.
	if !c.Last || HasJobs(ctx, h) {
		if err := c.await(ctx, unit); err != nil {
			return err
		}
	}
	if err := stopSackd(ctx, h); err != nil {
		unit.Log().WarnContext(ctx, "cannot stop sackd", "error", err)
	}
	if len(Sessions(h)) == 0 {
		unlinkConf(h)
	}
	return ctx.Err()
}

func (c Controller) await(ctx context.Context, unit *juju.Unit) error {
	return machineHold{
		unit:        unit,
		controllers: func(goal juju.GoalState) map[string]juju.Goal { return goal.Units },
		meanwhile: func() {
			c.sign(ctx, unit)
			c.noteNoSuccessor(ctx, unit)
		},
	}.wait(ctx)
}

// noteNoSuccessor calls [NoControllerUntilGone] if this leaving unit is the leader and the primary has gone.
// Only the leader can be promoted, so no standby can take over before this unit has gone too.
func (c Controller) noteNoSuccessor(ctx context.Context, unit *juju.Unit) {
	goal, err := unit.GoalState(ctx)
	if err != nil || c.Primary == "" {
		return
	}
	if _, primaryExists := goal.Units[c.Primary]; primaryExists {
		return
	}
	if leader, _ := unit.IsLeader(ctx); leader {
		_ = NoControllerUntilGone(unit)
	}
}

func stopSackd(ctx context.Context, h host.Host) error {
	standsIn, err := standInFile.Load(h)
	if !standsIn {
		return err
	}
	if err := daemon.Retire(ctx, service(h, "sackd")); err != nil {
		return err
	}
	_, fileErr := h.RemoveFile(standInFile.Path)
	secretsErr := daemon.RemoveSecrets(h, packages.Sackd)
	return errors.Join(fileErr, secretsErr)
}
