package simulations

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const dropQueuePath = "/run/muster/drop-queue"

var controllerFamily = family{name: "controllers", moves: []move{
	{(*simulation).removeController, 5, true},
	{(*simulation).removeControllerApp, 3, true},
	{(*simulation).removeComputeApps, 1, true},
	{(*simulation).destroyControllerMachine, 1, true},
	{(*simulation).addController, 2, true},
	{(*simulation).addNodeBesideController, 3, true},
	{(*simulation).replaceController, 1, true},
	{(*simulation).recoverController, 3, false},
	{(*simulation).dropQueue, 2, false},
	{(*simulation).backUpLeaver, 3, false},
	{(*simulation).finishJobs, 4, false},
	{(*simulation).raceStop, 2, false},
}}

// withoutController holds the moves that are left once the controller's application has been removed.
var withoutController = []func(*simulation){
	(*simulation).submit, (*simulation).handleJob, (*simulation).finishJobs, (*simulation).raceStop, (*simulation).dropQueue,
	(*simulation).removeUnit, (*simulation).removeComputeApps, (*simulation).crashPass,
}

// controllers lists the controller's units that are alive.
func (sim *simulation) controllers() (names []string) {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Alive {
			names = append(names, unit.Name())
		}
	}
	return names
}

// remove is juju remove-unit, for a unit of any application.
func (sim *simulation) remove(unit string) {
	sim.note("remove %s", unit)
	if unit == sim.primary && sim.Model.Unit(unit).Life() == jujutest.Alive {
		sim.heir = sim.standby()
	}
	sim.beforeRemoval(unit)
	sim.Model.RemoveUnit(unit)
}

// troubleController is what often comes before a removal: the queue is wound down, something is wrong, and the agent is busy.
func (sim *simulation) troubleController(unit string) {
	if !sim.oneIn(3) {
		sim.finishJobs()
		sim.submitHeld()
	}
	switch sim.roll(4) {
	case 0, 1:
		sim.note("mistype the settings")
		sim.setParameters(strings.TrimSuffix(sim.parameters, badParameters) + badParameters)
		sim.Advance(15 * time.Second)
		sim.keepBusy(unit, 90*time.Second)
	case 2:
		sim.raceStop()
	}
}

// removeController removes any controller unit, and at times the other units on its machine before or after it.
func (sim *simulation) removeController() {
	with(sim, sim.controllers(), func(unit string) {
		sim.troubleController(unit)
		if sim.oneIn(3) {
			sim.remove(unit)
		} else {
			sim.emptyMachine(sim.Model.Unit(unit).Machine())
		}
	})
}

// emptyMachine removes a machine's units in any order.
func (sim *simulation) emptyMachine(m *jujutest.Machine) {
	units := sim.unitsOn(m)
	sim.dice.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
	for _, unit := range units {
		sim.remove(unit)
		sim.Advance(pick(sim, 0, 0, 5*time.Second))
	}
}

func (sim *simulation) removeControllerApp() {
	sim.troubleController(sim.primary)
	sim.note("remove %s", controllerApp)
	for _, app := range sim.aliveApps() {
		sim.relatedAtRemoval[app] = sim.related(app) && len(sim.Model.Units(app)) > 0
	}
	for _, unit := range sim.controllers() {
		sim.beforeRemoval(unit)
	}
	sim.controllerRemoved = true
	sim.recording = false
	sim.removedAmongNodes = len(sim.units()) > 0
	sim.run.reached[controllerAppRemoved] = true
	sim.Model.RemoveApplication(controllerApp)
	if sim.oneIn(3) {
		sim.removeComputeApps()
	}
}

func (sim *simulation) removeComputeApps() {
	for _, app := range sim.aliveApps() {
		sim.removeApplication(app)
	}
}

// destroyControllerMachine is juju remove-machine --force.
func (sim *simulation) destroyControllerMachine() {
	with(sim, sim.Model.Units(controllerApp), func(unit *jujutest.Unit) {
		sim.note("remove the machine of %s by force", unit.Name())
		sim.beforePowerCut(unit.Name())
		if unit.Name() == sim.primary || sim.sharesState() {
			sim.giveUpQueue()
		}
		for _, other := range sim.unitsOn(unit.Machine()) {
			sim.beforeRemoval(other)
		}
		sim.Machine(unit.Name()).ForceRemove()
	})
}

// addController adds a unit on a new machine, or beside a node.
func (sim *simulation) addController() {
	if len(sim.controllers()) >= 2 {
		return
	}
	beside := slices.DeleteFunc(sim.someUnits(), func(unit string) bool {
		return !sim.isWanted(unit) || sim.runsController(unit) || !sim.Machine(unit).Usable()
	})
	if len(beside) == 0 || sim.oneIn(2) {
		sim.note("add %s", sim.Model.AddUnit(controllerApp).Name())
		return
	}
	unit := pick(sim, beside...)
	sim.note("add %s on the machine of %s", sim.Model.AddUnitOn(controllerApp, sim.Model.Unit(unit).Machine()).Name(), unit)
}

// addNodeBesideController also queues jobs, so that the node gets one. At times both units then go.
func (sim *simulation) addNodeBesideController() {
	with(sim, sim.controllers(), func(unit string) {
		with(sim, sim.aliveApps(), func(app string) {
			if m := sim.Model.Unit(unit).Machine(); sim.vacant(m) {
				sim.queueJobs(app)
				sim.note("add %s on the machine of %s", sim.Model.AddUnitOn(app, m).Name(), unit)
				sim.Advance(pick(sim, 0, time.Minute, time.Minute))
				if sim.oneIn(2) {
					sim.emptyMachine(m)
				}
			}
		})
	})
}

// dropQueue makes the file that ends a controller's wait. On a unit that is not being removed, it excuses nothing.
func (sim *simulation) dropQueue() {
	with(sim, sim.Model.Units(controllerApp), func(unit *jujutest.Unit) { sim.dropQueueOn(unit.Name()) })
}

func (sim *simulation) dropQueueOn(unit string) {
	m := sim.Machine(unit)
	if !m.Juju.IsOn() {
		return
	}
	sim.note("touch drop-queue on %s", unit)
	if sim.Model.Unit(unit).Life() == jujutest.Dying && (unit == sim.primary || sim.sharesState()) && sim.archive == "" {
		sim.giveUpQueue()
	}
	m.WriteFile(dropQueuePath, "")
}

// finishJobs lets the running jobs end, and at times cancels the queued ones.
func (sim *simulation) finishJobs() {
	cancels := sim.oneIn(2)
	sim.note("the running jobs end; the others are cancelled: %t", cancels)
	for _, job := range sim.Slurm.Jobs() {
		if cancels && job.State != slurm.Running {
			sim.cancel(job)
		}
	}
	for _, job := range sim.Slurm.Jobs() {
		sim.Slurm.Finish(job.ID)
	}
}

func (sim *simulation) submitHeld() {
	if sim.oneIn(2) {
		id, err := sim.sbatch("--hold")
		sim.note("submit a held job %q, refused: %t", id, err != nil)
	}
}

// raceStop submits a job in the last instant before a charm stops slurmctld.
func (sim *simulation) raceStop() {
	seed := sim.dice.Uint64()
	sim.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "systemctl stop slurmctld" {
			sim.BeforeOperation = nil
			sim.note("before %s stops slurmctld:", op.Unit)
			sim.seedDice(seed)
			sim.submit()
		}
	}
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
		sim.note("add %s", sim.Model.AddUnit(controllerApp).Name())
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
		if sim.restoreOn(sim.standby()) {
			sim.restoredFirst = sim.standby()
			sim.Model.Settle()
		}
		sim.remove(sim.primary)
		sim.Model.Settle()
	}
	sim.look()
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
func (sim *simulation) restoreOn(heir string) bool {
	if heir == "" || heir == sim.restored {
		return heir != ""
	}
	sim.copied[heir] = true
	if !sim.isIdle(heir) || !sim.copyBackup(heir, sim.archive) || !sim.act(heir, "restore", values{"backup": backupPath, "force": true}) {
		return false
	}
	sim.restored = heir
	return true
}

func (sim *simulation) promote(heir string) {
	if sim.archive != "" && !sim.restoreOn(heir) {
		return
	}
	withoutState := sim.archive == "" && !sim.sharesState()
	if withoutState {
		sim.loseState()
	}
	if sim.act(heir, "promote", values{"without-state": withoutState}) {
		sim.becomePrimary(heir)
		sim.noteMove()
		sim.run.reached[promotion] = true
	}
}

func (sim *simulation) becomePrimary(unit string) {
	sim.copied[sim.primary] = sim.archive != ""
	sim.primary = unit
	sim.copied[unit] = false
	sim.succession = succession{}
}

// succession is how far the replacement of the primary has come.
type succession struct {
	replacing bool
	// heir is the unit that stood by when the primary was removed.
	heir string
	// archive is the backup that the primary made as it stopped.
	archive string
	// restored is the unit that has restored it. restoredFirst is the same if that was before the primary's removal.
	restored, restoredFirst string
	// givenUp is set once the operator has said to drop the queue, and orphaned once no unit has the state.
	givenUp, orphaned bool
}

// loseState forgets what only the old controller's state knew. The operator's drains are not among that.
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

// releaseControllers ends the wait of a unit whose state the operator has a backup of, and that of a primary
// which has no job and keeps its state for a unit that stays.
func (sim *simulation) releaseControllers() {
	for _, unit := range sim.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Dying && unit.Name() != sim.primary && sim.copied[unit.Name()] {
			sim.dropQueueOn(unit.Name())
		}
	}
	if sim.Model.Unit(sim.primary).Life() == jujutest.Dying && sim.archive == "" {
		sim.obeyLeaver()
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

// freeMachineOf ends the hold of a node without a job, which keeps every action from the controller on its machine.
func (sim *simulation) freeMachineOf(heir *jujutest.Unit) {
	m := sim.Machine(heir.Name())
	for _, unit := range sim.unitsOn(m.Juju) {
		if strings.Contains(sim.Status(unit), "to confirm that no job is here") {
			m.WriteReleaseFile()
		}
	}
}

// obeyLeaver does what the primary's status asks for, where nothing else can end its wait.
func (sim *simulation) obeyLeaver() {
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

// backUpLeaver is `muster-controller backup` on a primary that waits. The operator copies the archive away.
func (sim *simulation) backUpLeaver() {
	unit := sim.Model.Unit(sim.primary)
	m := sim.Machine(sim.primary)
	if unit.Life() != jujutest.Dying || unit.RunningHook() == "" || sim.archive != "" || sim.givenUp || sim.controllerRemoved {
		return
	}
	sim.beforeRestart()
	m.Juju.Go(func(ctx context.Context, machine host.Host) {
		made, err := slurmctld.LastBackup(ctx, machine)
		sim.note("muster-controller backup on %s: %v", unit.Name(), err)
		if err == nil && sim.primary == unit.Name() {
			sim.archive = m.ReadFile(made.Path)
			sim.run.reached[leaverBackedUp] = true
		}
	})
	sim.Advance(5 * time.Second)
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
