package decide

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	// reconfigureGap spaces reconfigures, each of which restarts every slurmd.
	reconfigureGap = 10 * time.Second
	// repairGap spaces the restarts of a daemon that cannot be asked, in case a restart does not help.
	repairGap = 5 * time.Minute
	// commandPasses is how many passes of a hook may give their commands and leave the files to the next.
	// Commands often let the layout go a step further, which saves a reconfigure.
	commandPasses = 2
)

// restartKeys are read only when the daemon opens its port, and a reconfigure keeps the port open.
var restartKeys = []string{"ClusterName", "CommunicationParameters"}

// cannotReachSlurm returns why a slurmctld that does not answer is not started either.
func cannotReachSlurm(w *pass.World, c *cluster) error {
	switch refusal := w.Earlier.Refusal; {
	// No option is to blame if none was on trial, or if the old files fail as well.
	case refusal != nil && (refusal.FallbackFailed || refusal.Load.How == pass.Start && len(refusal.Load.Trial) == 0):
		return juju.Blocked("slurmctld does not start: %s; see journalctl -u slurmctld", refusal.Cause)
	case w.Slurm.Known:
		return nil
	case w.Slurm.Masked && !w.Slurm.Running:
		return juju.Blocked("slurmctld is masked, so nothing changes; run `systemctl unmask slurmctld`")
	case needsRepair(w), standsByOnRestore(w):
		return nil
	case w.Slurm.Running && !w.Disk.Settings.Restarting && !addressOutdated(w, c) && !errors.Is(w.Slurm.Err, slurm.ErrBadConfig):
		return pass.NoAnswer(w.Slurm.Err)
	}
	return nil
}

// needsRepair reports a slurmctld that runs, and has lost the socket through which commands on its machine
// authenticate. Only a restart makes the socket again. The daemon cannot be asked to save, so it must have done so lately.
func needsRepair(w *pass.World) bool {
	return w.Slurm.Running && errors.Is(w.Slurm.Err, slurm.ErrNotAuthenticated) && !saveIsOverdue(w) &&
		w.Now.Sub(w.Disk.Settings.Repaired).Abs() >= repairGap
}

// addressOutdated reports that with the files that are on disk, Slurm's clients cannot find the daemon, or
// the daemon its state.
func addressOutdated(w *pass.World, c *cluster) bool {
	onDisk := w.Disk.Conf
	return !onDisk.Usable || onDisk.Files.Index(c.controller.Host) < 0 || onDisk.Files.StateDir() != c.files.StateDir()
}

// loadFiles decides whether slurmctld loads the new files in this pass.
func loadFiles(w *pass.World, c *cluster, d *pass.Decision) {
	keepRoom(w, d)
	reportNoOpenPartition(w, c, d)
	why := whyLoad(w, c)
	d.Cluster.Outdated, d.Cluster.NewSettings = why != "" && w.Slurm.Known, w.Slurm.Loaded.Settings != c.ids.Settings
	if why == "" && c.plan.Reload {
		why = "Slurm's partitions are not those of the file that it has loaded"
	}
	switch since := w.Now.Sub(loadedAt(w)); {
	case why == "":
	case w.Slurm.Known && refusalOfFiles(w, c) != "":
		d.Cluster.LoadWaits = "slurmctld has refused these very files"
	case w.Checks.Room.Full() && (w.Slurm.Known || w.Slurm.Running):
		d.Cluster.LoadWaits = "slurmctld has no room to save its jobs"
		d.Waiting = true
	case takenFrom(w, c.options.values) != "":
		d.Cluster.LoadWaits = "slurmctld would register under another cluster's name"
	case isLastPass(w) || w.Slurm.Known && (w.Earlier.Reloaded || since >= 0 && since < reconfigureGap):
		d.Cluster.LoadWaits, d.Waiting = "slurmctld has only just loaded its files", true
	case c.plan.LoadWaits != "":
		d.Cluster.LoadWaits = c.plan.LoadWaits
		d.Waiting = true
	case len(c.plan.Steps) > 0 && w.Earlier.Passes < commandPasses:
		d.Cluster.LoadWaits, d.Again = "the commands come first", true
	default:
		d.Steps = append(d.Steps, newLoad(w, c, why))
		return
	}
	if w.Slurm.Known {
		keepFiles(w, c, d)
	}
}

// whyLoad returns why slurmctld or its nodes need the new files, or "". Slurm is asked what it has
// loaded, since a pass can be killed between writing the files and the reconfigure.
func whyLoad(w *pass.World, c *cluster) pass.Why {
	switch {
	case !w.Slurm.Known:
		return pass.Why(w.Slurm.Err.Error())
	case w.Slurm.Loaded.Settings != c.ids.Settings:
		return "the settings or the keys have changed"
	case w.Slurm.Loaded.Layout != c.ids.Layout:
		return "the nodes or the partitions have changed"
	case w.Disk.Conf.Files != c.files:
		return "the files on disk are not the ones that slurmctld runs"
	case len(c.plan.Layout.Nodes) > 0 && c.options.record.Pushed != c.files.Digest():
		return "only a reconfigure sends the files to the nodes, and none has sent these"
	case stalled(w):
		return "this release of Slurm starts no more jobs once it has refused a reconfigure"
	case w.Slurm.Version.DiesOnSIGTERM() && !w.Disk.Settings.Reconfigured.Equal(w.Slurm.Started):
		return "this release of Slurm saves its jobs at a stop only if it has reconfigured since its start"
	}
	return ""
}

// stalled reports a slurmctld that was asked to reconfigure and did not, on a release that then needs a restart.
func stalled(w *pass.World) bool {
	return !w.Disk.Settings.MayStall.IsZero() && w.Disk.Settings.MayStall.Equal(w.Slurm.Started)
}

// loadedAt returns when slurmctld last loaded its files. Slurm gives whole seconds, and the time at
// which slurm.conf was written supplies the rest.
func loadedAt(w *pass.World) time.Time {
	if w.Disk.Written.Truncate(time.Second).Equal(w.Slurm.Started) {
		return w.Disk.Written
	}
	return w.Slurm.Started
}

// attempt identifies a set of files together with one run of slurmctld. A refusal is remembered under
// it, so the files are tried again once the operator has restarted or reconfigured the daemon.
func attempt(w *pass.World, files conffile.Files) pass.Option {
	return pass.Option(fmt.Sprint("files ", files.Digest(), " ", w.Slurm.Started.Unix()))
}

func refusalOfFiles(w *pass.World, c *cluster) string {
	if len(c.options.record.Refused) == 0 {
		return ""
	}
	return c.options.record.Refused[attempt(w, c.files)]
}

// keepFiles is for a pass that loads nothing. If slurmctld already runs the new files, they count as good.
func keepFiles(w *pass.World, c *cluster, d *pass.Decision) {
	record := c.options.record
	if w.Slurm.Loaded == c.ids && w.Disk.Conf.Files == c.files && !stalled(w) {
		d.Steps = append(d.Steps, pass.KeepFiles{Why: "slurmctld runs these files", Files: c.files, Key: w.Disk.KeyFile})
		record.Good, record.MayStall = &c.options.values, time.Time{}
	}
	d.Steps = append(d.Steps,
		pass.SaveSettings{Why: "a bad option needs its last good value", Settings: record},
		pass.SetUpService{Why: "systemd must restart slurmctld when it exits"})
}

func newLoad(w *pass.World, c *cluster, why pass.Why) pass.Load {
	record, trial := c.options.record, c.options.trial
	load := pass.Load{
		Why: why, How: pass.Reconfigure, Controller: c.controller, Key: w.Disk.KeyFile, IDs: c.ids, Partitions: w.Slurm.Partitions, Dropped: c.plan.Dropped, Trial: trial,
		New:      pass.Configuration{Files: c.files, Values: c.options.values},
		Fallback: pass.Configuration{Files: fallbackFiles(w, c), Values: *cmp.Or(record.Good, &c.options.values)},
	}
	if c.options.values.TokenKey != "" {
		load.TokenKey = w.Keys.Token
	}
	running := cmp.Or(load.Fallback.Files, w.Disk.Conf.Files)
	needsRestart := func(key string) bool { return running.Line(key) != c.files.Line(key) }
	switch {
	case !w.Slurm.Known:
		load.How = pass.Start
	// A stalled daemon is not restarted on an untried option, since a refusal would leave it down.
	case stalled(w) && len(trial) == 0, running.Line("ClusterName") != "" && (slices.ContainsFunc(restartKeys, needsRestart) || running.Index(c.controller.Host) < 0):
		load.How = pass.Restart
	}
	stalls := w.Slurm.Known && w.Slurm.Version.StallsAfterRefusal()
	// The fallback lacks what has changed since, such as a partition that an operator has stopped. So if
	// an option is to blame, a stalled daemon is left for the next load, which goes without that option.
	load.RestartOnFallback = load.How != pass.Reconfigure || stalls && len(trial) == 0

	// A plain start leaves the nodes with the files that they had.
	digest := c.files.Digest()
	if w.Slurm.Known || record.Pushed != digest {
		record.Pushed = ""
	}
	if stalls {
		record.MayStall = w.Slurm.Started.UTC()
	}
	load.Repair = needsRepair(w) && !w.Disk.Settings.Restarting && !addressOutdated(w, c)
	if load.Repair {
		record.Repaired = w.Now.UTC()
	}
	load.During = record
	load.During.Restarting = load.How == pass.Restart || standsByOnRestore(w)
	record.Good, record.MayStall = &c.options.values, time.Time{}
	if load.How == pass.Reconfigure {
		record.Pushed = digest
	}
	load.After = record
	return load
}

// fallbackFiles returns the files that slurmctld is known to start from, if there are any.
func fallbackFiles(w *pass.World, c *cluster) conffile.Files {
	onDisk := w.Disk.Conf.Files
	// After a kill, the files on disk may be ones that the daemon never took.
	runs := func(files conffile.Files) bool {
		return w.Slurm.Known && files.IDs() == w.Slurm.Loaded
	}
	taken := runs(onDisk) && !runs(w.Disk.Fallback)
	switch {
	case !taken && w.Disk.Fallback.StateDir() == c.files.StateDir():
		return w.Disk.Fallback
	case addressOutdated(w, c), c.options.record.Good == nil && !w.Slurm.Known, onDisk == c.files:
		return conffile.Files{}
	}
	return onDisk
}

// noteRefusal returns the record with the blame for the last pass's refusal in it. That falls on the one
// option that was on trial, or else on the files as a whole.
func noteRefusal(w *pass.World, record pass.Settings) pass.Settings {
	refusal := w.Earlier.Refusal
	if refusal == nil || refusal.FallbackFailed {
		return record
	}
	if refusal.RolledBack && refusal.Load.How == pass.Reconfigure {
		record.Pushed = refusal.Load.Fallback.Files.Digest()
	}
	refused := map[pass.Option]string{}
	maps.Copy(refused, record.Refused)
	switch trial := refusal.Load.Trial; {
	case len(trial) > 1:
		record.OneAtATime = true
	case len(trial) == 1:
		refused[trial[0]] = trial[0].Label() + ": " + refusal.Cause
	case w.Slurm.Known:
		refused[attempt(w, refusal.Load.New.Files)] = refusal.Cause
	}
	record.Refused = refused
	return record
}
