package removal

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/hosts"
	"github.com/muster-hpc/muster/charm/internal/packages"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm"
)

// SaveNeighbours sets that part of the unit's state.
type SaveNeighbours struct{ Neighbours Neighbours }

func (SaveNeighbours) Describe() step.Description {
	return step.Routine("note whether compute units stay", "queued jobs go with this unit only if the whole cluster is removed at once")
}

func (s SaveNeighbours) Do(ctx context.Context, env *step.Env) error {
	return env.Unit.SetState(ctx, s.Neighbours)
}

// SaveRecord replaces the record. With Begin, it first deletes a drop-queue file from before the removal.
type SaveRecord struct {
	Why    string
	Record Record
	Begin  bool
}

func (s SaveRecord) Describe() step.Description {
	return step.Change("record the removal's progress", s.Why)
}

func (s SaveRecord) Do(_ context.Context, env *step.Env) error {
	if s.Begin {
		if _, err := env.Host.RemoveFile(service.DropQueuePath); err != nil {
			return err
		}
	}
	return writeRecord(env.Host, s.Record)
}

// InstallProgram installs the charm's own program.
type InstallProgram struct{}

func (InstallProgram) Describe() step.Description {
	return step.Routine("install "+service.Program, "no action reaches a unit that waits, so its last backup needs a command")
}

func (InstallProgram) Do(_ context.Context, env *step.Env) error { return service.WriteProgram(env) }

// SetPartitionStates gives each partition a state.
type SetPartitionStates struct {
	Why    string
	States map[string]slurm.PartitionState
}

func (s SetPartitionStates) Describe() step.Description {
	return step.Change("set the state of "+words.Labelled("partition", slices.Sorted(maps.Keys(s.States)), step.MaxNames), s.Why)
}

func (s SetPartitionStates) Do(ctx context.Context, env *step.Env) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.States)) {
		errs = append(errs, env.Slurm.SetPartitionState(ctx, name, s.States[name]))
	}
	return errors.Join(errs...)
}

// SignSessions has sackd authenticate the running srun and salloc commands on the machine, once slurmctld has stopped.
// If no successor can start until this unit has gone, it also tells the holds there to expect no answer from Slurm.
type SignSessions struct {
	Record        Record
	PackageSource string
}

func (SignSessions) Describe() step.Description {
	return step.Change("have sackd sign for any session on this machine", "slurmctld is about to stop")
}

func (s SignSessions) Do(ctx context.Context, env *step.Env) error {
	if s.Record.SuccessorWaits {
		env.Note(hold.NoControllerUntilGone(env.Unit))
	}
	machineHold(s.Record, s.PackageSource).Sign(ctx, env.Unit)
	return nil
}

// HoldMachine waits for the jobs and sessions on the unit's machine, and then deletes the cluster's keys there.
type HoldMachine struct {
	Record        Record
	PackageSource string
}

func (HoldMachine) Describe() step.Description {
	return step.Change("wait for the work on this machine, and delete the keys", "Juju takes the machine with its last unit")
}

func (s HoldMachine) Do(ctx context.Context, env *step.Env) error {
	if err := machineHold(s.Record, s.PackageSource).Machine(ctx, env.Unit); err != nil {
		return err
	}
	// The JWT key on shared storage stays for the other units.
	_, tokenErr := env.Host.RemoveFile(paths.StateSaveLocation + "/" + conffile.TokenKeyFile)
	secretsErr := daemon.RemoveSecrets(env.Host, packages.Slurmctld)
	hostsErr := hosts.Remove(env.Host)
	idsErr := state.ForgetJobIDs(env.Host)
	return errors.Join(tokenErr, secretsErr, hostsErr, idsErr)
}

func machineHold(record Record, packageSource string) hold.Controller {
	return hold.Controller{Servers: record.Servers, PackageSource: packageSource, Last: record.Last, Primary: record.Primary}
}
