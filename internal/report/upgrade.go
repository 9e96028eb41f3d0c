package report

// UpgradeVersion is the version of the JSON that the upgrade-slurm action returns.
const UpgradeVersion = 1

// UpgradeStep is a value of the step parameter of the upgrade-slurm action. Each is safe to run twice.
type UpgradeStep string

// The steps. Nodes need only the first three.
const (
	// StepStatus changes nothing.
	StepStatus UpgradeStep = "status"
	// StepCheck finds the releases that apt offers, and any reason why the named release cannot be installed.
	StepCheck UpgradeStep = "check"
	// StepInstall installs the release, for every daemon on the machine.
	StepInstall UpgradeStep = "install"
	// StepStop saves the installed packages, stops slurmdbd or slurmctld, and backs up its data.
	StepStop UpgradeStep = "stop"
	// StepStart lets the daemon run on the new release.
	StepStart UpgradeStep = "start"
	// StepWeigh says what StepRestore would lose.
	StepWeigh UpgradeStep = "weigh"
	// StepRestore stops the daemon, and puts its backup back if the new release has had the data.
	StepRestore UpgradeStep = "restore"
	// StepRevert puts the saved packages back.
	StepRevert UpgradeStep = "revert"
	// StepFinish ends an upgrade or its rollback. The daemon may run, and there is no way back.
	StepFinish UpgradeStep = "finish"
)

// Upgrade is where one unit stands in an upgrade of Slurm.
type Upgrade struct {
	Version int `json:"version"`
	// Installed is Slurm's version, such as 24.11.5. It is empty while the packages are half installed.
	Installed string `json:"installed"`
	// Leads is set on the one slurmdbd and the one slurmctld that would convert the data.
	Leads bool `json:"leads,omitempty"`
	UpgradeProgress
	// Offered lists the versions that apt has, the oldest first. Refusal is why the release cannot be installed.
	Offered []string `json:"offered,omitempty"`
	Refusal string   `json:"refusal,omitempty"`
	// Up is set once the daemon serves on the new release. Failure is set instead if it has exited.
	Up      bool   `json:"up,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Losses says what a restore would do, such as "forget the queued job 7".
	Losses string `json:"losses,omitempty"`
	// Sessions lists the srun and salloc commands on its machine.
	Sessions []string `json:"sessions,omitempty"`
}

// UpgradeProgress is how far a slurmdbd or a slurmctld has come. It is empty outside an upgrade.
type UpgradeProgress struct {
	// From is a version, and To a release.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Stopped keeps every pass from starting the daemon.
	Stopped bool `json:"stopped,omitempty"`
	// Backup is the path of the backup from after the daemon stopped.
	Backup string `json:"backup,omitempty"`
	// Ran is set once the new release may have converted the data.
	Ran bool `json:"ran,omitempty"`
}
