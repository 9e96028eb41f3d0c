package simulations

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

var backupFamily = family{name: "backups", begin: (*simulation).backUp, moves: []move{
	{(*simulation).backUp, 2, false},
	{(*simulation).restore, 5, false},
	{(*simulation).submit, 3, false},
	{(*simulation).finishJobs, 1, false},
	{(*simulation).drainOrResume, 1, false},
}}

// backup is an archive of the controller's state, as the operator keeps it.
type backup struct {
	content string
	made    time.Time
	// maintenance and paused are what the operator had asked for then.
	maintenance, paused map[string]bool
}

func (sim *simulation) backUp() {
	sim.beforeRestart()
	start := sim.Now()
	unit := sim.primary
	if made := sim.perform(unit, "create-backup", nil); made.Status == jujutest.ActionCompleted {
		content := sim.Machine(unit).ReadFile(made.Results["path"])
		sim.backups = append(sim.backups, backup{content: content, made: start, maintenance: maps.Clone(sim.maintenance), paused: maps.Clone(sim.paused)})
	}
}

// restore restores an earlier backup without force, which must lose no job. If the charm refuses, the operator sometimes
// uses force.
func (sim *simulation) restore() {
	if len(sim.backups) == 0 || !sim.isIdle(sim.primary) || sim.stateDiskFilled {
		return
	}
	old := pick(sim, sim.backups...)
	copied := sim.copyBackup(sim.primary, old.content)
	if !copied {
		return
	}
	sim.forgetOrdersSince(old)
	sim.restoreBegan = sim.Now()
	succeeded := sim.act(sim.primary, "restore", values{"backup": backupPath})
	if succeeded || sim.oneIn(3) || !sim.isIdle(sim.primary) {
		return
	}
	var run *jujutest.Action
	sim.followJobs()
	sim.rollbacks = append(sim.rollbacks, rollback{why: restored, causes: []slurmtest.Cause{slurmtest.StateLost}, since: old.made, over: func() bool {
		return run != nil && hasEnded(run)
	}})
	sim.forgetHoldsSince(old.made)
	// Only slurmctld can tell of a drain that no pass has seen.
	if !sim.slurmAnswers() || len(sim.ambushes) > 0 {
		sim.forgetDrainsSince(sim.seenUntil)
	}
	run = sim.perform(sim.primary, "restore", values{"backup": backupPath, "force": true})
	if run.Status == jujutest.ActionCompleted {
		sim.run.reached[stateRestored] = true
	}
}

const backupPath = "/root/backup"

// copyBackup is juju scp, which fails on a machine that is off or has no room.
func (sim *simulation) copyBackup(unit, content string) bool {
	m := sim.Machine(unit)
	if !m.Juju.IsOn() || m.Juju.Disk().FreeBytes() < int64(len(content)) {
		return false
	}
	m.WriteFile(backupPath, content)
	return true
}

// forgetOrdersSince allows a restore to bring back the drains, maintenance and pauses that the operator has ended since
// the backup. A drain that was set since must stay.
func (sim *simulation) forgetOrdersSince(old backup) {
	sim.beforeRestart()
	for node, on := range old.maintenance {
		sim.maintenance[node] = sim.maintenance[node] || on
	}
	for _, partition := range slices.Concat(slices.Collect(maps.Keys(old.paused)), slices.Collect(maps.Keys(sim.paused))) {
		if old.paused[partition] != sim.paused[partition] {
			sim.doubtPause(partition)
		}
	}
	for node, ordered := range sim.ordered {
		sim.mayBeDrained[node] = sim.mayBeDrained[node] || !ordered.Before(old.made)
	}
}
