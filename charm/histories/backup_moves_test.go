package histories

const backupPath = "/root/backup"

func (h *history) backUp() {
	h.beforeRestart()
	h.act(h.primary, "create-backup", nil)
}

// copyBackup is juju scp, which fails on a machine that is off or has no room.
func (h *history) copyBackup(unit, content string) bool {
	m := h.Machine(unit)
	if !m.Juju.IsOn() || m.Juju.Disk().FreeBytes() < int64(len(content)) {
		return false
	}
	m.WriteFile(backupPath, content)
	return true
}
