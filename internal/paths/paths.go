// Package paths spells the files and folders that more than one package needs. It holds only constants.
package paths

// Slurm's configuration.
const (
	// ConfDir holds the keys and, on the controller, slurm.conf and the site's files.
	ConfDir = "/etc/slurm"
	// SlurmConf is the controller's slurm.conf, from which every other copy is fetched.
	SlurmConf = ConfDir + "/slurm.conf"

	// ClientConfDir is where slurmd and sackd put the fetched files for Slurm's commands. It goes when the daemon stops.
	ClientConfDir = "/run/slurm/conf"
	// ClientConf is the slurm.conf in [ClientConfDir].
	ClientConf = ClientConfDir + "/slurm.conf"

	// CachedConfDir is where slurmd keeps the fetched files across a restart.
	CachedConfDir = SlurmdSpoolDir + "/conf-cache"
	// CachedConf is the slurm.conf in [CachedConfDir].
	CachedConf = CachedConfDir + "/slurm.conf"
)

// Slurm's data and programs.
const (
	// StateSaveLocation holds the controller's state, unless the state is on shared storage.
	StateSaveLocation = "/var/lib/slurm/slurmctld"
	// SlurmdSpoolDir holds slurmd's state and the sockets of running job steps.
	SlurmdSpoolDir = "/var/lib/slurm/slurmd"
	// LogDir holds the logs of Slurm's daemons. The user slurm owns it.
	LogDir = "/var/log/slurm"
	// DaemonDir holds Slurm's daemons, each under its own name.
	DaemonDir = "/usr/sbin"
)

// Muster's own files.
const (
	// RecordDir holds the charms' records that outlive a reboot.
	RecordDir = "/var/lib/muster"
	// BootDir holds records and scratch files that a reboot removes.
	BootDir = "/run/muster"
	// MusterConfDir holds what the charms write for daemons to read, apart from Slurm's own files.
	MusterConfDir = "/etc/muster"
	// LibexecDir holds the charms' programs that Slurm or systemd runs.
	LibexecDir = "/usr/local/libexec"
	// HealthCheckProgram is the program that the controller names in slurm.conf, and that the compute charm installs.
	HealthCheckProgram = "/usr/local/sbin/muster-health"
)

// SystemdDir holds the units and drop-ins that the charms write.
const SystemdDir = "/etc/systemd/system"
