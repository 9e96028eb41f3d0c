package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/machine"
	"github.com/muster-hpc/muster/charm/internal/settings"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm"
)

// restartKeys are read only when the daemon opens its port, which a reconfigure hands on.
var restartKeys = []string{"SlurmctldHost", "ClusterName", "CommunicationParameters"}

// Misplaced reports that Slurm's clients cannot find the daemon with the files as they are.
func (c *Candidate) Misplaced() bool {
	return !c.in.Disk.Usable || c.in.Disk.globals.Get("SlurmctldHost") != c.globals.Get("SlurmctldHost")
}

// Due reports whether a slurmctld that answers, or its nodes, have yet to load the candidate.
func (c *Candidate) Due(loaded slurm.Config) bool {
	return !c.runs(loaded) || c.files != c.in.Disk.files || c.hasNodes && c.record.Pushed != c.files.digest() || c.stalled(loaded)
}

// stalled reports a slurmctld that was asked to reconfigure and did not, on a release that then needs a restart.
func (c *Candidate) stalled(loaded slurm.Config) bool {
	return !c.record.MayStall.IsZero() && c.record.MayStall.Equal(loaded.BootTime)
}

// LoadedAt returns when slurmctld last loaded its files. Slurm gives whole seconds, and the time at
// which slurm.conf was written supplies the rest.
func (c *Candidate) LoadedAt(loaded slurm.Config) time.Time {
	if info, err := c.host.FS.Stat(confDir + "/" + fileNames[slurmConf]); err == nil && info.ModTime().Truncate(time.Second).Equal(loaded.BootTime) {
		return info.ModTime()
	}
	return loaded.BootTime
}

// Refusal returns why slurmctld refused these very files, unless it has been restarted since.
func (c *Candidate) Refusal(loaded slurm.Config) string { return c.record.Refused[c.attempt(loaded)] }

func (c *Candidate) attempt(loaded slurm.Config) string {
	return fmt.Sprint("files ", c.files.digest(), " ", loaded.BootTime.Unix())
}

// Postponed reports that some options wait for their turn to be tried.
func (c *Candidate) Postponed() bool { return c.postponed }

// Keep is for a pass that loads nothing. It notes what has been learnt, and brings the service up to date.
func (c *Candidate) Keep(ctx context.Context, loaded slurm.Config) error {
	if c.runs(loaded) && c.files == c.in.Disk.files && !c.stalled(loaded) {
		if _, err := c.host.WriteFile(c.in.Key); err != nil {
			return err
		}
		if err := c.accept(); err != nil {
			return err
		}
	} else if err := c.save(); err != nil {
		return err
	}
	if daemon := Daemon(c.host); !daemon.Has(daemonSpec) {
		_, err := daemon.Ensure(ctx, daemonSpec)
		return err
	}
	return nil
}

func (c *Candidate) save() error { return recordFile.Save(c.host, c.record) }

func (c *Candidate) accept() error {
	if err := dropFallback(c.host); err != nil {
		return err
	}
	c.record.Good, c.record.MayStall = &c.values, time.Time{}
	return c.save()
}

// Load makes slurmctld run the candidate, and confirms that it does. loaded is nil if the daemon
// has to be started. If it refuses, the files that it had are restored, and [Resolve] keeps the
// options at fault out from then on.
func (c *Candidate) Load(ctx context.Context, client *slurm.Client, loaded *slurm.Config) error {
	var complaint settings.Complaint
	if err := (settings.Reader{Host: c.host}).CheckFile(ctx, c.files[slurmConf]); errors.As(err, &complaint) {
		return c.blame(loaded, complaint.Error())
	} else if err != nil {
		return juju.Waiting("%v", err)
	}
	previous, err := c.keepFallback(loaded)
	if err != nil {
		return err
	}
	// A plain start leaves the nodes with the files that they had.
	if loaded != nil || c.record.Pushed != c.files.digest() {
		c.record.Pushed = ""
	}
	// While an option is on trial, a refusal must not cost the daemon its run.
	revive := loaded != nil && c.stalled(*loaded) && len(c.trial) == 0
	if loaded != nil && loaded.Version.StallsAfterRefusal() {
		c.record.MayStall = loaded.BootTime.UTC()
	}
	if err := c.save(); err != nil {
		return err
	}
	cause := c.watchLog(ctx)
	if err := c.install(ctx, c.files, c.values); err != nil {
		return err
	}
	restart := loaded == nil || revive || slices.ContainsFunc(restartKeys, func(key string) bool {
		return lineOf(previous, key) != lineOf(c.files, key)
	}) && previous != files{}
	switch err := c.activate(ctx, client, restart); {
	case err == nil:
		if !restart {
			c.record.Pushed = c.files.digest()
		}
		return c.accept()
	case errors.Is(err, errRefused), errors.Is(err, slurm.ErrBadConfig):
		return c.retreat(ctx, client, loaded, previous, restart, cause(err))
	default:
		// It may have worked, so the files stay. The next pass asks Slurm.
		return err
	}
}

func lineOf(f files, key string) string {
	_, rest, _ := strings.Cut(f[slurmConf], "\n"+key+"=")
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

// keepFallback saves and returns the files that slurmctld is known to start from, if there are any.
func (c *Candidate) keepFallback(loaded *slurm.Config) (files, error) {
	previous := c.in.Disk.files
	// After a kill, the files on disk may be ones that the daemon never took.
	taken := loaded != nil && strings.Contains(previous[slurmConf], layoutTag+LoadedLayout(*loaded)+","+settingsTag+tag(*loaded, settingsTag))
	if !taken && machine.Exists(c.host, fallbackDir+"/"+fileNames[slurmConf]) {
		return readFiles(c.host, fallbackDir), nil
	}
	if err := dropFallback(c.host); err != nil {
		return files{}, err
	}
	if c.Misplaced() || c.record.Good == nil && loaded == nil || previous == c.files {
		return files{}, nil
	}
	return previous, previous.write(c.host, fallbackDir)
}

func (c *Candidate) activate(ctx context.Context, client *slurm.Client, restart bool) (err error) {
	if restart {
		err = c.start(ctx, client)
	} else {
		err = client.Reconfigure(ctx)
	}
	if err != nil {
		return err
	}
	loaded, err := client.Config(ctx)
	if err == nil && !c.runs(loaded) {
		return errRefused
	}
	return err
}

// retreat restores the saved bytes, and starts the daemon on them if the attempt stopped or stalled it.
func (c *Candidate) retreat(ctx context.Context, client *slurm.Client, loaded *slurm.Config, previous files, stopped bool, cause string) error {
	if previous == (files{}) {
		return c.blame(loaded, cause)
	}
	good := c.values
	if c.record.Good != nil {
		good = *c.record.Good
	}
	if err := errors.Join(c.install(ctx, previous, good), dropFallback(c.host)); err != nil {
		return err
	}
	if !stopped {
		c.record.Pushed = previous.digest()
		// The saved files lack what has changed since, such as a partition that an operator has stopped. So
		// if an option is at fault, a stalled daemon is restarted by the next load, which leaves it out.
		if !loaded.Version.StallsAfterRefusal() || len(c.trial) > 0 {
			return c.blame(loaded, cause)
		}
	}
	if err := c.start(ctx, client); err != nil {
		// The old files fail as well, so no option is shown to be at fault.
		return doesNotStart(cause)
	}
	if loaded != nil {
		// A refusal is remembered for one run of the daemon, which must be the new one.
		restarted, err := client.Config(ctx)
		if err != nil {
			return err
		}
		loaded = &restarted
	}
	return c.blame(loaded, cause)
}

// blame lays a refusal on the one option that changed, or else on the files as a whole.
func (c *Candidate) blame(loaded *slurm.Config, cause string) error {
	switch {
	case len(c.trial) > 1:
		c.record.Careful = true
	case len(c.trial) == 1:
		c.refuse(c.trial[0], c.trial[0]+": "+cause)
	case loaded == nil:
		return doesNotStart(cause)
	default:
		c.refuse(c.attempt(*loaded), cause)
	}
	return c.save()
}

func doesNotStart(cause string) error {
	return juju.Blocked("slurmctld does not start: %s; see journalctl -u slurmctld", cause)
}
