package histories

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/muster-hpc/muster/charm/internal/hold"
	"github.com/muster-hpc/muster/charm/slurmctld"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
)

const dropQueuePath = "/run/muster/drop-queue"

var controllerFamily = family{name: "controllers", moves: []move{
	{(*history).removeController, 5, true},
	{(*history).removeControllerApp, 3, true},
	{(*history).removeComputeApps, 1, true},
	{(*history).destroyControllerMachine, 1, true},
	{(*history).addController, 2, true},
	{(*history).addNodeBesideController, 3, true},
	{(*history).replaceController, 1, true},
	{(*history).recoverController, 3, false},
	{(*history).dropQueue, 2, false},
	{(*history).backUpLeaver, 3, false},
	{(*history).finishJobs, 4, false},
	{(*history).raceStop, 2, false},
}}

// withoutController holds the moves that are left once the controller's application has been removed.
var withoutController = []func(*history){
	(*history).submit, (*history).handleJob, (*history).finishJobs, (*history).raceStop, (*history).dropQueue,
	(*history).removeUnit, (*history).removeComputeApps, (*history).crashPass,
}

// controllers lists the controller's units that are alive.
func (h *history) controllers() (names []string) {
	for _, unit := range h.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Alive {
			names = append(names, unit.Name())
		}
	}
	return names
}

// remove is juju remove-unit, for a unit of any application.
func (h *history) remove(unit string) {
	h.note("remove %s", unit)
	if unit == h.primary && h.Model.Unit(unit).Life() == jujutest.Alive {
		h.heir = h.standby()
	}
	h.beforeRemoval(unit)
	h.Model.RemoveUnit(unit)
}

// troubleController is what often comes before a removal: the queue is wound down, something is wrong, and the agent is busy.
func (h *history) troubleController(unit string) {
	if !h.oneIn(3) {
		h.finishJobs()
		h.submitHeld()
	}
	switch h.roll(4) {
	case 0, 1:
		h.note("mistype the settings")
		h.setParameters(strings.TrimSuffix(h.parameters, badParameters) + badParameters)
		h.Advance(15 * time.Second)
		h.keepBusy(unit, 90*time.Second)
	case 2:
		h.raceStop()
	}
}

// removeController removes any controller unit, and at times the other units on its machine before or after it.
func (h *history) removeController() {
	with(h, h.controllers(), func(unit string) {
		h.troubleController(unit)
		if h.oneIn(3) {
			h.remove(unit)
		} else {
			h.emptyMachine(h.Model.Unit(unit).Machine())
		}
	})
}

// emptyMachine removes a machine's units in any order.
func (h *history) emptyMachine(m *jujutest.Machine) {
	units := h.unitsOn(m)
	h.dice.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
	for _, unit := range units {
		h.remove(unit)
		h.Advance(pick(h, 0, 0, 5*time.Second))
	}
}

func (h *history) removeControllerApp() {
	h.troubleController(h.primary)
	h.note("remove %s", controllerApp)
	for _, app := range h.aliveApps() {
		h.relatedAtRemoval[app] = h.related(app) && len(h.Model.Units(app)) > 0
	}
	for _, unit := range h.controllers() {
		h.beforeRemoval(unit)
	}
	h.controllerRemoved = true
	h.recording = false
	h.removedAmongNodes = len(h.units()) > 0
	h.run.reached[controllerAppRemoved] = true
	h.Model.RemoveApplication(controllerApp)
	if h.oneIn(3) {
		h.removeComputeApps()
	}
}

func (h *history) removeComputeApps() {
	for _, app := range h.aliveApps() {
		h.removeApplication(app)
	}
}

// destroyControllerMachine is juju remove-machine --force.
func (h *history) destroyControllerMachine() {
	with(h, h.Model.Units(controllerApp), func(unit *jujutest.Unit) {
		h.note("remove the machine of %s by force", unit.Name())
		h.beforePowerCut(unit.Name())
		if unit.Name() == h.primary || h.sharesState() {
			h.giveUpQueue()
		}
		for _, other := range h.unitsOn(unit.Machine()) {
			h.beforeRemoval(other)
		}
		h.Machine(unit.Name()).ForceRemove()
	})
}

// addController adds a unit on a new machine, or beside a node.
func (h *history) addController() {
	if len(h.controllers()) >= 2 {
		return
	}
	beside := slices.DeleteFunc(h.someUnits(), func(unit string) bool {
		return !h.isWanted(unit) || h.runsController(unit) || !h.Machine(unit).Usable()
	})
	if len(beside) == 0 || h.oneIn(2) {
		h.note("add %s", h.Model.AddUnit(controllerApp).Name())
		return
	}
	unit := pick(h, beside...)
	h.note("add %s on the machine of %s", h.Model.AddUnitOn(controllerApp, h.Model.Unit(unit).Machine()).Name(), unit)
}

// addNodeBesideController also queues jobs, so that the node gets one. At times both units then go.
func (h *history) addNodeBesideController() {
	with(h, h.controllers(), func(unit string) {
		with(h, h.aliveApps(), func(app string) {
			if m := h.Model.Unit(unit).Machine(); h.vacant(m) {
				h.queueJobs(app)
				h.note("add %s on the machine of %s", h.Model.AddUnitOn(app, m).Name(), unit)
				h.Advance(pick(h, 0, time.Minute, time.Minute))
				if h.oneIn(2) {
					h.emptyMachine(m)
				}
			}
		})
	})
}

// dropQueue makes the file that ends a controller's wait. On a unit that is not being removed, it excuses nothing.
func (h *history) dropQueue() {
	with(h, h.Model.Units(controllerApp), func(unit *jujutest.Unit) { h.dropQueueOn(unit.Name()) })
}

func (h *history) dropQueueOn(unit string) {
	m := h.Machine(unit)
	if !m.Juju.IsOn() {
		return
	}
	h.note("touch drop-queue on %s", unit)
	if h.Model.Unit(unit).Life() == jujutest.Dying && (unit == h.primary || h.sharesState()) && h.archive == "" {
		h.giveUpQueue()
	}
	m.WriteFile(dropQueuePath, "")
}

// finishJobs lets the running jobs end, and at times cancels the queued ones.
func (h *history) finishJobs() {
	cancels := h.oneIn(2)
	h.note("the running jobs end; the others are cancelled: %t", cancels)
	for _, job := range h.Slurm.Jobs() {
		if cancels && job.State != slurm.Running {
			h.cancel(job)
		}
	}
	for _, job := range h.Slurm.Jobs() {
		h.Slurm.Finish(job.ID)
	}
}

func (h *history) submitHeld() {
	if h.oneIn(2) {
		id, err := h.sbatch("--hold")
		h.note("submit a held job %q, refused: %t", id, err != nil)
	}
}

// raceStop submits a job in the last instant before a charm stops slurmctld.
func (h *history) raceStop() {
	seed := h.dice.Uint64()
	h.BeforeOperation = func(op jujutest.Operation) {
		if op.String() == "systemctl stop slurmctld" {
			h.BeforeOperation = nil
			h.note("before %s stops slurmctld:", op.Unit)
			h.seedDice(seed)
			h.submit()
		}
	}
}

// replaceController follows the manual: back up, remove the primary, restore on another unit, promote.
func (h *history) replaceController() {
	if h.sharesState() || h.Model.Unit(h.primary).Life() != jujutest.Alive || !h.Machine(h.primary).Juju.IsOn() {
		return
	}
	h.note("replace %s", h.primary)
	h.beforeRestart()
	h.replacing = true
	for tries := 0; h.replacing && tries < 3; tries++ {
		h.recoverController()
		h.Advance(15 * time.Second)
	}
}

// recoverController takes the operator's next steps towards a cluster that has a primary. It is run again
// after whatever a fault has cut short.
func (h *history) recoverController() {
	stays := h.Model.Unit(h.primary).Life() == jujutest.Alive
	if h.controllerRemoved || stays && !h.replacing {
		return
	}
	if h.standby() == "" {
		h.note("add %s", h.Model.AddUnit(controllerApp).Name())
	}
	if stays && h.archive == "" {
		made := h.perform(h.primary, "create-backup", values{"stop": true})
		if made.Status != jujutest.ActionCompleted {
			return
		}
		h.archive = h.Machine(h.primary).ReadFile(made.Results["path"])
	}
	h.Model.Settle()
	if stays {
		if h.restoreOn(h.standby()) {
			h.restoredFirst = h.standby()
			h.Model.Settle()
		}
		h.remove(h.primary)
		h.Model.Settle()
	}
	h.look()
	leader := h.Model.Leader(controllerApp)
	if h.sharesState() && leader != nil && leader.Life() == jujutest.Dying && len(h.controllers()) == 1 {
		leader = h.Model.Unit(h.controllers()[0])
	}
	finished := h.Model.Unit(h.primary).Life() == jujutest.Gone || !h.sharesState() && (h.archive != "" || h.givenUp)
	if finished && leader != nil {
		h.freeMachineOf(leader)
	}
	if finished && leader != nil && h.isIdle(leader.Name()) {
		h.promote(leader.Name())
	}
}

// restoreOn gives a unit the archive of the primary that has stopped, and reports whether it has that state.
func (h *history) restoreOn(heir string) bool {
	if heir == "" || heir == h.restored {
		return heir != ""
	}
	h.copied[heir] = true
	if !h.isIdle(heir) || !h.copyBackup(heir, h.archive) || !h.act(heir, "restore", values{"backup": backupPath, "force": true}) {
		return false
	}
	h.restored = heir
	return true
}

func (h *history) promote(heir string) {
	if h.archive != "" && !h.restoreOn(heir) {
		return
	}
	withoutState := h.archive == "" && !h.sharesState()
	if withoutState {
		h.loseState()
	}
	if h.act(heir, "promote", values{"without-state": withoutState}) {
		h.becomePrimary(heir)
		h.noteMove()
		h.run.reached[promotion] = true
	}
}

func (h *history) becomePrimary(unit string) {
	h.copied[h.primary] = h.archive != ""
	h.primary = unit
	h.copied[unit] = false
	h.succession = succession{}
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
func (h *history) loseState() {
	h.giveUpQueue()
	h.run.reached[stateLost] = true
	h.lostLedger = true
	h.forgetDrainsSince(h.seenUntil)
	h.excuseUnsent()
	h.recording = false
	clear(h.heldJobs)
	for name := range h.paused {
		h.doubtPause(name)
	}
}

// releaseControllers ends the wait of a unit whose state the operator has a backup of, and that of a primary
// which has no job and keeps its state for a unit that stays.
func (h *history) releaseControllers() {
	for _, unit := range h.Model.Units(controllerApp) {
		if unit.Life() == jujutest.Dying && unit.Name() != h.primary && h.copied[unit.Name()] {
			h.dropQueueOn(unit.Name())
		}
	}
	if h.Model.Unit(h.primary).Life() == jujutest.Dying && h.archive == "" {
		h.obeyLeaver()
	}
	forStandby := h.standby() != "" && !h.sharesState()
	waits := h.Model.Unit(h.primary).Life() == jujutest.Dying && (forStandby || h.archive != "" && h.controllerRemoved)
	switch {
	case !waits || forStandby && h.restoredFirst == h.standby():
	// A file that was made before the wait began does not count, so the operator makes it again.
	case h.archive != "" || h.givenUp || h.jobDifference() == "":
		h.dropQueueOn(h.primary)
	}
}

// freeMachineOf ends the hold of a node without a job, which keeps every action from the controller on its machine.
func (h *history) freeMachineOf(heir *jujutest.Unit) {
	m := h.Machine(heir.Name())
	for _, unit := range h.unitsOn(m.Juju) {
		if strings.Contains(h.Status(unit), "to confirm that no job is here") {
			m.WriteFile(hold.ReleasePath, "")
		}
	}
}

// obeyLeaver does what the primary's status asks for, where nothing else can end its wait.
func (h *history) obeyLeaver() {
	m := h.Machine(h.primary)
	switch status := h.Status(h.primary); {
	// A last backup has been made after the operator had stopped waiting for the action.
	case strings.Contains(status, "copy its backup away first"):
		if made, _ := afero.Glob(m.Juju.FS(), "/var/backups/muster/slurmctld-*"); len(made) > 0 {
			h.note("copy the last backup of %s away", h.primary)
			h.archive = m.ReadFile(slices.Max(made))
		}
	// apt offers no unit the release of this one any more. The state stays on the shared storage.
	case strings.Contains(status, "add a unit with that release") && h.jobDifference() == "":
		h.dropQueueOn(h.primary)
	// No new slurmdbd unit can join an application that is being removed.
	case strings.Contains(status, "waiting for slurmdbd") && h.controllerRemoved && !h.accounting.Works():
		h.dropQueueOn(h.primary)
	}
}

// backUpLeaver is `muster-controller backup` on a primary that waits. The operator copies the archive away.
func (h *history) backUpLeaver() {
	unit, m := h.Model.Unit(h.primary), h.Machine(h.primary)
	if unit.Life() != jujutest.Dying || unit.RunningHook() == "" || h.archive != "" || h.givenUp || h.controllerRemoved {
		return
	}
	h.beforeRestart()
	m.Juju.Go(func(ctx context.Context, machine host.Host) {
		made, err := slurmctld.LastBackup(ctx, machine)
		h.note("muster-controller backup on %s: %v", unit.Name(), err)
		if err == nil && h.primary == unit.Name() {
			h.archive = m.ReadFile(made.Path)
			h.run.reached[leaverBackedUp] = true
		}
	})
	h.Advance(5 * time.Second)
}

// controllerDifference names a controller unit that has not gone, or says that none is the primary.
func (h *history) controllerDifference() string {
	for _, unit := range h.Model.Units(controllerApp) {
		if unit.Life() != jujutest.Alive {
			return unit.Name() + " has not gone: " + unit.Status().String()
		}
	}
	if !h.controllerRemoved && (h.replacing || h.Model.Unit(h.primary).Life() == jujutest.Gone) {
		return "no unit can be promoted"
	}
	return ""
}
