package histories

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

var backupFamily = family{name: "backups", begin: (*history).backUp, moves: []move{
	{(*history).backUp, 2, false},
	{(*history).restore, 5, false},
	{(*history).submit, 3, false},
	{(*history).finishJobs, 1, false},
	{(*history).drainOrResume, 1, false},
}}

// backup is an archive of the controller's state, as the operator keeps it.
type backup struct {
	content string
	made    time.Time
	// maintenance and paused are what the operator had asked for then.
	maintenance, paused map[string]bool
}

func (h *history) backUp() {
	h.beforeRestart()
	start, unit := h.Now(), h.primary
	if made := h.perform(unit, "create-backup", nil); made.Status == jujutest.ActionCompleted {
		content := h.Machine(unit).ReadFile(made.Results["path"])
		h.backups = append(h.backups, backup{content: content, made: start, maintenance: maps.Clone(h.maintenance), paused: maps.Clone(h.paused)})
	}
}

// restore first asks without force, which may lose no job. If the charm refuses, the operator at times insists.
func (h *history) restore() {
	if len(h.backups) == 0 || !h.isIdle(h.primary) || h.stateDiskFilled {
		return
	}
	old := pick(h, h.backups...)
	if !h.copyBackup(h.primary, old.content) {
		return
	}
	h.forgetOrdersSince(old)
	h.restoreBegan = h.Now()
	if h.act(h.primary, "restore", values{"backup": backupPath}) || h.oneIn(3) || !h.isIdle(h.primary) {
		return
	}
	var run *jujutest.Action
	h.followJobs()
	// A backup from before an upgrade goes without the records that a later release has yet to send.
	if h.upgradeTo != (slurm.Version{}) {
		h.excuseUnsent()
	}
	h.rollbacks = append(h.rollbacks, rollback{why: restored, causes: []slurmtest.Cause{slurmtest.StateLost}, since: old.made, over: func() bool {
		return run != nil && hasEnded(run)
	}})
	h.forgetHoldsSince(old.made)
	// Only slurmctld can tell of a drain that no pass has seen.
	if !h.slurmAnswers() || len(h.ambushes) > 0 {
		h.forgetDrainsSince(h.seenUntil)
	}
	run = h.perform(h.primary, "restore", values{"backup": backupPath, "force": true})
	h.run.reached[stateRestored] = h.run.reached[stateRestored] || run.Status == jujutest.ActionCompleted
}

const backupPath = "/root/backup"

// copyBackup is juju scp, which fails on a machine that is off or has no room.
func (h *history) copyBackup(unit, content string) bool {
	m := h.Machine(unit)
	if !m.Juju.IsOn() || m.Juju.Disk().FreeBytes() < int64(len(content)) {
		return false
	}
	m.WriteFile(backupPath, content)
	return true
}

// forgetOrdersSince allows what the operator has undone since a backup to come back with it. A drain that was set since must stay.
func (h *history) forgetOrdersSince(old backup) {
	h.beforeRestart()
	for node, on := range old.maintenance {
		h.maintenance[node] = h.maintenance[node] || on
	}
	for _, partition := range slices.Concat(slices.Collect(maps.Keys(old.paused)), slices.Collect(maps.Keys(h.paused))) {
		if old.paused[partition] != h.paused[partition] {
			h.doubtPause(partition)
		}
	}
	for node, ordered := range h.ordered {
		h.doubted[node] = h.doubted[node] || !ordered.Before(old.made)
	}
}
