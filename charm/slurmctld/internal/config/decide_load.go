package config

import (
	"errors"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// reconfigureGap spaces reconfigures, each of which restarts every slurmd.
	reconfigureGap = 10 * time.Second
	// repairGap spaces the restarts of a daemon that cannot be asked, in case a restart does not help.
	repairGap = 5 * time.Minute
)

// LoadFacts is what decides whether slurmctld loads the wanted files.
type LoadFacts struct {
	Facts
	Now    time.Time
	Pass   step.Pass
	Wanted Wanted
	Nodes  *membership.Result
	Space  state.DiskSpace
	// TokenKey is the JWT key, if it has been read.
	TokenKey string
	// StandsBy is set if this unit has been promoted and its slurmctld is still a standby, which only a restart ends.
	StandsBy bool
}

// Reach saves the last pass's refusal, if any. Its Err is set if slurmctld neither answers nor may be started.
func Reach(f LoadFacts) step.Plan {
	plan := step.Refuse(f.whyUnreachable())
	if f.Loads.Refusal != nil {
		plan.Do(SaveSettings{Settings: f.Wanted.Record, AfterRefusal: true})
	}
	return plan
}

func (f LoadFacts) whyUnreachable() error {
	refusal := f.Loads.Refusal
	switch {
	// No option is to blame if none was on trial, or if the old files fail as well.
	case refusal != nil && (refusal.FallbackFailed || refusal.Load.How == Start && len(refusal.Load.Trial) == 0):
		return juju.Blocked("slurmctld does not start: %s; see journalctl -u slurmctld", refusal.Cause)
	case f.Slurm.Known:
		return nil
	case f.Slurm.Masked && !f.Slurm.Running:
		return juju.Blocked("slurmctld is masked, so nothing changes; run `systemctl unmask slurmctld`")
	case !f.Slurm.Running:
		return nil
	case f.needsRepair(), f.StandsBy, f.Disk.Settings.Restarting, f.addressOutdated(), errors.Is(f.Slurm.Err, slurm.ErrBadConfig):
		// Waiting would not bring an answer.
		return nil
	}
	return live.NoAnswerError{Cause: f.Slurm.Err}
}

// needsRepair reports a slurmctld that runs, and has lost the socket through which commands on its machine
// authenticate. Only a restart makes the socket again. The daemon cannot be asked to save, so it must have saved lately.
func (f LoadFacts) needsRepair() bool {
	return f.Slurm.Running &&
		errors.Is(f.Slurm.Err, slurm.ErrNotAuthenticated) &&
		!f.Space.SaveIsOverdue(f.Now, f.Slurm.Started) &&
		f.Now.Sub(f.Disk.Settings.Repaired).Abs() >= repairGap
}

// addressOutdated reports that with the files on disk, Slurm's clients cannot find the daemon, or the daemon its state.
func (f LoadFacts) addressOutdated() bool {
	onDisk := f.Disk.Conf
	return !onDisk.Usable || onDisk.Files.Index(f.Wanted.Controllers.Host) < 0 || onDisk.Files.StateDir() != f.Wanted.Files.StateDir()
}

// Loading is what a pass has decided about the files.
type Loading struct {
	step.Plan
	// Outdated is set if slurmctld or its nodes have yet to load the files, and NewSettings if the files
	// differ in more than nodes and partitions.
	Outdated, NewSettings bool
	// Waits is why this pass does not load them.
	Waits string
}

// DecideLoad decides whether slurmctld loads the wanted files in this pass.
func DecideLoad(f LoadFacts) Loading {
	why := f.whyLoad()
	loading := Loading{Outdated: why != "" && f.Slurm.Known, NewSettings: f.Slurm.Loaded.Settings != f.Wanted.IDs.Settings}
	if why == "" && f.Nodes.Reload {
		why = "Slurm's partitions are not those of the file that it has loaded"
	}
	if why != "" {
		loading.Waits, loading.Plan = f.whyWait()
	}
	switch {
	case why != "" && loading.Waits == "":
		loading.Do(f.newLoad(why))
	case f.Slurm.Known:
		loading.Add(f.keepFiles())
	}
	return loading
}

// whyLoad returns why slurmctld or its nodes need the wanted files, or "". It goes by what Slurm says it has
// loaded, since a pass can be killed between writing the files and the reconfigure.
func (f LoadFacts) whyLoad() string {
	switch {
	case !f.Slurm.Known:
		return f.Slurm.Err.Error()
	case f.Slurm.Loaded.Settings != f.Wanted.IDs.Settings:
		return "the settings or the keys have changed"
	case f.Slurm.Loaded.Layout != f.Wanted.IDs.Layout:
		return "the nodes or the partitions have changed"
	case f.Disk.Conf.Files != f.Wanted.Files:
		return "the files on disk are not the ones that slurmctld runs"
	case len(f.Nodes.Layout.Nodes) > 0 && f.Wanted.Record.Pushed != f.Wanted.Files.Digest():
		return "only a reconfigure sends the files to the nodes, and none has sent these"
	case f.stalled():
		return "this release of Slurm starts no more jobs once it has refused a reconfigure"
	case f.Slurm.Version.DiesOnSIGTERM() && !f.Disk.Settings.Reconfigured.Equal(f.Slurm.Started):
		return "this release of Slurm saves its jobs at a stop only if it has reconfigured since its start"
	}
	return ""
}

// whyWait returns why a load that is due is left to a later pass, or "". The plan says when to try again.
func (f LoadFacts) whyWait() (string, step.Plan) {
	since := f.Now.Sub(f.loadedAt())
	justLoaded := f.Slurm.Known && (f.Loads.Reloaded || since >= 0 && since < reconfigureGap)
	switch {
	case f.Wanted.refusal(f.Slurm) != "":
		return "slurmctld has refused these very files", step.Plan{}
	case f.Space.Full() && !f.Slurm.IsDown():
		return "slurmctld has no room to save its jobs", step.Plan{Poll: true}
	case f.otherOwnerInUse(f.Wanted.Values) != "":
		return "slurmctld would register under another cluster's name", step.Plan{}
	case f.Pass.IsLast() || justLoaded:
		return "slurmctld has only just loaded its files", step.Plan{Poll: true}
	case f.Nodes.LoadWaits != "":
		return f.Nodes.LoadWaits, step.Plan{Poll: true}
	case len(f.Nodes.Steps) > 0 && f.Pass.CommandsComeFirst():
		return "the commands come first", step.Plan{Again: true}
	}
	return "", step.Plan{}
}

// stalled reports a slurmctld that was asked to reconfigure and did not, on a release that then needs a restart.
func (f LoadFacts) stalled() bool {
	asked := f.Disk.Settings.MayStall
	return !asked.IsZero() && asked.Equal(f.Slurm.Started)
}

// loadedAt returns when slurmctld last loaded its files. Slurm gives whole seconds, and the time at
// which slurm.conf was written supplies the rest.
func (f LoadFacts) loadedAt() time.Time {
	if f.Disk.Written.Truncate(time.Second).Equal(f.Slurm.Started) {
		return f.Disk.Written
	}
	return f.Slurm.Started
}

// keepFiles is for a pass that loads nothing. If slurmctld already runs the wanted files, their values count as good.
func (f LoadFacts) keepFiles() step.Plan {
	var plan step.Plan
	record := f.Wanted.Record
	if f.Slurm.Loaded == f.Wanted.IDs && f.Disk.Conf.Files == f.Wanted.Files && !f.stalled() {
		plan.Do(KeepFiles{Files: f.Wanted.Files, Key: f.Wanted.Key})
		record.Good = &f.Wanted.Values
		record.MayStall = time.Time{}
	}
	plan.Do(SaveSettings{Settings: record}, service.SetUp{})
	return plan
}
