package removal

import (
	"context"
	"errors"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
)

// TakeMachine begins each hook. It tells the compute and login units on this machine that this unit will
// hold the machine for their jobs, and deletes what an earlier controller of the same name has left.
func TakeMachine(ctx context.Context, unit *juju.Unit) {
	if leaving, _ := unit.TearingDown(ctx); !leaving {
		if err := hold.PromiseAsController(unit); err != nil {
			unit.Log().WarnContext(ctx, "cannot record that this unit keeps the machine", "cause", err)
		}
	}
	self := model.Unit{ModelUUID: unit.ModelUUID(), Name: unit.Name()}
	if err := forgetNamesake(unit.Host(), self); err != nil {
		unit.Log().WarnContext(ctx, "cannot delete the records of an earlier unit", "cause", err)
	}
}

// forgetNamesake deletes the records of a removed unit that had this unit's name in another model.
// They would pass for this unit's own, and keep its slurmctld from starting.
func forgetNamesake(h host.Host, self model.Unit) error {
	record, _ := recordOnDisk.Load(h)
	if record.Instance == self.Instance() || !strings.HasSuffix(record.Instance, " "+self.Name) {
		return nil
	}
	return machine.RemoveFiles(h, state.PlaceFile.Path, state.LastBackupFile.Path, recordOnDisk.Path)
}

// CheckStart keeps a boot from starting slurmctld after the last backup of a unit that is being removed. No
// pass would tell the next controller that this one has run on.
func CheckStart(h host.Host, place state.Place) error {
	last, _ := state.LastBackupFile.Load(h)
	record, _ := recordOnDisk.Load(h)
	if last.Unit != "" && last.Unit == place.Self.Unit && strings.HasSuffix(record.Instance, " "+last.Unit) {
		return errors.New("this unit has made its last backup and is being removed; restore that backup on another unit")
	}
	return nil
}
