package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
)

// restartKeys are read only when the daemon opens its port, and a reconfigure keeps the port open.
var restartKeys = []string{"ClusterName", "CommunicationParameters"}

func (f LoadFacts) newLoad(why string) *Load {
	wanted := f.Wanted
	load := &Load{
		Why:         why,
		Controllers: wanted.Controllers,
		Key:         wanted.Key,
		IDs:         wanted.IDs,
		Partitions:  f.Slurm.Partitions,
		Dropped:     f.Nodes.Dropped,
		Trial:       wanted.Trial,
		New:         Configuration{Files: wanted.Files, Values: wanted.Values},
		Fallback:    Configuration{Files: f.fallbackFiles(), Values: *cmp.Or(wanted.Record.Good, &wanted.Values)},
		Repair:      f.needsRepair() && !f.Disk.Settings.Restarting && !f.addressOutdated(),
	}
	if wanted.Values.TokenKey != "" {
		load.TokenKey = f.TokenKey
	}
	load.How = f.method(cmp.Or(load.Fallback.Files, f.Disk.Conf.Files))
	// The fallback lacks what has changed since, such as a partition that an operator has stopped. So if
	// an option is to blame, a stalled daemon is left for the next load, which goes without that option.
	load.RestartOnFallback = load.How != Reconfigure || f.mayStall() && len(wanted.Trial) == 0
	load.During, load.After = f.records(load)
	if wanted.closed {
		load.Fallback.Files = f.closedFallback(load.Fallback.Files)
	}
	return load
}

func (f LoadFacts) mayStall() bool { return f.Slurm.Known && f.Slurm.Version.StallsAfterRefusal() }

// method chooses the gentlest way to get from the running files to the wanted ones.
func (f LoadFacts) method(running conffile.Files) Method {
	differs := func(key string) bool { return running.Line(key) != f.Wanted.Files.Line(key) }
	switch {
	case !f.Slurm.Known:
		return Start
	// A stalled daemon is not restarted on an untried option, since a refusal would leave it down.
	case f.stalled() && len(f.Wanted.Trial) == 0:
		return Restart
	case running.Line("ClusterName") == "":
		// The running files are lost, so there is nothing to compare with.
		return Reconfigure
	case slices.ContainsFunc(restartKeys, differs), running.Index(f.Wanted.Controllers.Host) < 0:
		return Restart
	}
	return Reconfigure
}

// records returns the settings to save before a load, and those to save if it succeeds.
func (f LoadFacts) records(load *Load) (during, after state.Settings) {
	record := f.Wanted.Record
	digest := f.Wanted.Files.Digest()
	// A plain start leaves the nodes with the files that they had.
	if f.Slurm.Known || record.Pushed != digest {
		record.Pushed = ""
	}
	if f.mayStall() {
		record.MayStall = f.Slurm.Started.UTC()
	}
	if load.Repair {
		record.Repaired = f.Now.UTC()
	}

	during = record
	during.Restarting = load.How == Restart || f.StandsBy

	after = record
	after.Good = &f.Wanted.Values
	after.MayStall = time.Time{}
	if load.How == Reconfigure {
		after.Pushed = digest
	}
	return during, after
}

// fallbackFiles returns the files that slurmctld is known to start from, if there are any.
func (f LoadFacts) fallbackFiles() conffile.Files {
	onDisk := f.Disk.Conf.Files
	runs := func(files conffile.Files) bool { return f.Slurm.Known && files.IDs() == f.Slurm.Loaded }
	// After a kill, the files on disk may be ones that the daemon never took.
	accepted := runs(onDisk) && !runs(f.Disk.Fallback)
	switch {
	case !accepted && f.Disk.Fallback.StateDir() == f.Wanted.Files.StateDir():
		return f.Disk.Fallback
	case f.addressOutdated(), f.Wanted.Record.Good == nil && !f.Slurm.Known, onDisk == f.Wanted.Files:
		return conffile.Files{}
	}
	return onDisk
}

// closedFallback is none for the first start on a restored state. The files on disk are those of the state
// that was replaced, and may lack nodes and partitions that the backup's jobs name.
func (f LoadFacts) closedFallback(fallback conffile.Files) conffile.Files {
	if !f.Slurm.Known {
		return conffile.Files{}
	}
	return fallback.Closed()
}
