package daemon

import (
	"context"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/host/systemd"
	"github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// SackdPort is where slurmctld sends sackd each new slurm.conf.
const SackdPort = 6818

// SackdSpec is how sackd runs. servers comes from [ConfServer].
func SackdSpec(servers string, keys ...host.File) systemd.Spec {
	return systemd.Spec{
		Command:  paths.DaemonDir + "/sackd --systemd --conf-server " + servers,
		Settings: []string{KillLeftovers("sackd")},
		Reload:   keys,
		ReloadBy: Reload,
	}
}

// RunSackd runs sackd for the controller on the other side of a relation. It returns nil once sackd is up.
func RunSackd(ctx context.Context, unit *juju.Unit, relation *juju.Relation, sackd systemd.Service, version string) error {
	var controller slurmctld.Controller
	if err := ReadAppData(ctx, relation, &controller); err != nil {
		return err
	}
	server, err := ConfServer(controller.Controllers)
	if err != nil {
		return err
	}
	if err := CheckVersions(version, controller.SlurmVersion); err != nil && !sackd.Managed() {
		return err
	}
	key, keys, err := AuthFile(ctx, unit, controller.AuthSecretID, version)
	if err != nil {
		return err
	}
	// sackd would take the port and the socket of a slurmd that still serves the jobs of an earlier unit.
	if !sackd.Managed() && RunsSlurmd(ctx, unit.Host()) {
		return juju.Waiting("waiting for the slurmd of an earlier unit to stop; if that unit was removed by force, stop slurmd once its jobs have ended")
	}
	state, err := sackd.Ensure(ctx, SackdSpec(server, key))
	if err != nil {
		return err
	}
	client := slurmctld.Client{Version: slurmctld.Version, Keys: keys}
	// sackd serves its users all the same if these cannot be read.
	client.Hostname, _ = machine.Hostname(unit.Host())
	client.Address, _ = Address(ctx, relation, controller.Controllers)
	if err := relation.SetUnitData(ctx, client); err != nil {
		return err
	}
	if !state.Running() {
		return NotRunning(ctx, sackd)
	}
	return nil
}

// ConcludeSackd is [Conclude] for a unit that runs sackd, and stays. Users may have sessions on its machine, so
// the unit is [NeverBlocked] once sackd is set up, and reports its problem to the controller instead.
func ConcludeSackd(ctx context.Context, unit *juju.Unit, sackd systemd.Service, statuses *juju.Statuses) (juju.Result, error) {
	result, err := Conclude(ctx, unit, statuses)
	if sackd.Managed() && !ClientSocket.ClaimedByAnother(unit) {
		result.Status = NeverBlocked(result.Status)
		Report(ctx, unit, juju.Bag{"muster-problem": FirstProblem(statuses)})
	}
	return result, err
}
