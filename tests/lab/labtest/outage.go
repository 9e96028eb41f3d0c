package labtest

// StopLocalDatabase stops slurmdbd's own MariaDB on this machine, and keeps the charm from starting it until start is called.
func (m *Machine) StopLocalDatabase() (start func()) {
	m.t.Helper()
	// The service cannot be masked, since its unit file lies where the mask would.
	const dropIns = "/run/systemd/system/muster-mariadb.service.d"
	m.Run("mkdir", dropIns)
	m.WriteFile(dropIns+"/down.conf", "[Unit]\nConditionPathExists=/nowhere\n", 0o644)
	m.Run("systemctl", "daemon-reload")
	m.Run("systemctl", "stop", "muster-mariadb")
	return func() {
		m.Run("rm", "-r", dropIns)
		m.Run("systemctl", "daemon-reload")
		m.Run("systemctl", "start", "muster-mariadb")
	}
}
