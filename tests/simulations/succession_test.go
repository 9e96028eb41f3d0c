package simulations

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// succession is how far the replacement of the primary has come.
type succession struct {
	replacing bool
	// successor is the unit that stood by when the primary was removed.
	successor string
	// archive is the backup that the primary made as it stopped.
	archive string
	// restored is the unit that has restored the archive. restoredFirst is set to that unit if the restore came before
	// the primary's removal.
	restored, restoredFirst string
	// givenUp is set once the operator has said to drop the queue, and orphaned once no unit has the state.
	givenUp, orphaned bool
}

// replaceController follows the manual: back up, remove the primary, restore on another unit, promote.
func (sim *simulation) replaceController() {
	if sim.sharesState() || sim.Model.Unit(sim.primary).Life() != jujutest.Alive || !sim.Machine(sim.primary).Juju.IsOn() {
		return
	}
	sim.note("replace %s", sim.primary)
	sim.beforeRestart()
	sim.replacing = true
	for tries := 0; sim.replacing && tries < 3; tries++ {
		sim.recoverController()
		sim.Advance(15 * time.Second)
	}
}

// recoverController takes the operator's next steps towards a cluster that has a primary. It is run again
// after whatever a fault has cut short.
func (sim *simulation) recoverController() {
	stays := sim.Model.Unit(sim.primary).Life() == jujutest.Alive
	if sim.controllerRemoved || stays && !sim.replacing {
		return
	}
	if sim.standby() == "" {
		sim.addUnitTo(controllerApp)
	}
	if stays && sim.archive == "" {
		made := sim.perform(sim.primary, "create-backup", values{"stop": true})
		if made.Status != jujutest.ActionCompleted {
			return
		}
		sim.archive = sim.Machine(sim.primary).ReadFile(made.Results["path"])
	}
	sim.Model.Settle()
	if stays {
		hasState := sim.restoreOn(sim.standby())
		if hasState {
			sim.restoredFirst = sim.standby()
			sim.Model.Settle()
		}
		sim.remove(sim.primary)
		sim.Model.Settle()
	}
	sim.observe()
	leader := sim.Model.Leader(controllerApp)
	if sim.sharesState() && leader != nil && leader.Life() == jujutest.Dying && len(sim.controllers()) == 1 {
		leader = sim.Model.Unit(sim.controllers()[0])
	}
	finished := sim.Model.Unit(sim.primary).Life() == jujutest.Gone || !sim.sharesState() && (sim.archive != "" || sim.givenUp)
	if finished && leader != nil {
		sim.freeMachineOf(leader)
	}
	if finished && leader != nil && sim.isIdle(leader.Name()) {
		sim.promote(leader.Name())
	}
}

// restoreOn gives a unit the archive of the primary that has stopped, and reports whether it has that state.
func (sim *simulation) restoreOn(successor string) bool {
	if successor == "" || successor == sim.restored {
		return successor != ""
	}
	sim.copied[successor] = true
	if !sim.isIdle(successor) {
		return false
	}
	copied := sim.copyBackup(successor, sim.archive)
	if !copied {
		return false
	}
	succeeded := sim.act(successor, "restore", values{"backup": backupPath, "force": true})
	if succeeded {
		sim.restored = successor
	}
	return succeeded
}

func (sim *simulation) promote(successor string) {
	if sim.archive != "" {
		hasState := sim.restoreOn(successor)
		if !hasState {
			return
		}
	}
	withoutState := sim.archive == "" && !sim.sharesState()
	if withoutState {
		sim.loseState()
	}
	promoted := sim.act(successor, "promote", values{"without-state": withoutState})
	if promoted {
		sim.becomePrimary(successor)
		sim.notePromotion()
		sim.run.reached[promotion] = true
	}
}

func (sim *simulation) becomePrimary(unit string) {
	sim.copied[sim.primary] = sim.archive != ""
	sim.primary = unit
	sim.copied[unit] = false
	sim.succession = succession{}
}

// loseState makes the checker forget what only the old controller's state held. The operator's drains must still
// survive.
func (sim *simulation) loseState() {
	sim.giveUpQueue()
	sim.run.reached[stateLost] = true
	sim.lostLedger = true
	sim.forgetDrainsSince(sim.seenUntil)
	sim.excuseUnsent()
	sim.recording = false
	clear(sim.heldJobs)
	for name := range sim.paused {
		sim.doubtPause(name)
	}
}

// releaseControllers writes drop-queue for each removed controller that waits needlessly: the operator has a backup of
// its state, or it has no job and waits only for a standby.
func (sim *simulation) releaseControllers() {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Dying && unit.Name() != sim.primary && sim.copied[unit.Name()] {
			sim.dropQueueOn(unit.Name())
		}
	}
	if sim.Model.Unit(sim.primary).Life() == jujutest.Dying && sim.archive == "" {
		sim.followPrimaryStatus()
	}
	forStandby := sim.standby() != "" && !sim.sharesState()
	waits := sim.Model.Unit(sim.primary).Life() == jujutest.Dying && (forStandby || sim.archive != "" && sim.controllerRemoved)
	switch {
	case !waits || forStandby && sim.restoredFirst == sim.standby():
	// A file that was made before the wait began does not count, so the operator makes it again.
	case sim.archive != "" || sim.givenUp || sim.jobDifference() == "":
		sim.dropQueueOn(sim.primary)
	}
}

// freeMachineOf ends the hold of an idle node on a controller's machine, since no action can run there during the hold.
func (sim *simulation) freeMachineOf(successor *jujutest.Unit) {
	m := sim.Machine(successor.Name())
	for _, unit := range sim.unitsOn(m.Juju) {
		if strings.Contains(sim.Status(unit), "to confirm that no job is here") {
			m.WriteReleaseFile()
		}
	}
}

// followPrimaryStatus does what a removed primary's status asks for, in the cases where nothing else can end its wait.
func (sim *simulation) followPrimaryStatus() {
	m := sim.Machine(sim.primary)
	switch status := sim.Status(sim.primary); {
	// A last backup has been made after the operator had stopped waiting for the action.
	case strings.Contains(status, "copy its backup away first"):
		if made, _ := afero.Glob(m.Juju.FS(), "/var/backups/muster/slurmctld-*"); len(made) > 0 {
			sim.note("copy the last backup of %s away", sim.primary)
			sim.archive = m.ReadFile(slices.Max(made))
		}
	// apt offers no unit the release of this one any more. The state stays on the shared storage.
	case strings.Contains(status, "add a unit with that release") && sim.jobDifference() == "":
		sim.dropQueueOn(sim.primary)
	// No new slurmdbd unit can join an application that is being removed.
	case strings.Contains(status, "waiting for slurmdbd") && sim.controllerRemoved && !sim.accounting.Works():
		sim.dropQueueOn(sim.primary)
	}
}

// controllerDifference names a controller unit that has not gone, or says that none is the primary.
func (sim *simulation) controllerDifference() string {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Life() != jujutest.Alive {
			return unit.Name() + " has not gone: " + unit.Status().String()
		}
	}
	if !sim.controllerRemoved && (sim.replacing || sim.Model.Unit(sim.primary).Life() == jujutest.Gone) {
		return "no unit can be promoted"
	}
	return ""
}
