package config

import (
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
)

// Wanted is the files that slurmctld should run, and the values that they come from.
type Wanted struct {
	Resolved
	Controllers conffile.Controller
	Files       conffile.Files
	IDs         conffile.IDs
	// Key is the key file that goes with them.
	Key host.File

	closed bool
}

// Render makes the files.
func Render(f Facts, resolved Resolved, controllers conffile.Controller, layout membership.Layout, key host.File) (Wanted, error) {
	source := conffile.Source{Values: resolved.Values, Controller: controllers, Layout: layout, Key: key.Data}
	// If a type of Gres leaves the list, Slurm forgets that a queued job has asked for it.
	if f.jobsUnknown() || f.hasQueuedJob() {
		source.KeptGresTypes = f.Disk.Conf.Globals.Get("GresTypes")
	}
	files, ids, err := source.Render()
	return Wanted{Resolved: resolved, Controllers: controllers, Files: files, IDs: ids, Key: key}, err
}

// Closed returns the same files with every partition closed, for the first start on a restored state.
func (w Wanted) Closed() Wanted {
	w.Files = w.Files.Closed()
	w.IDs = w.Files.IDs()
	w.closed = true
	return w
}

// refusal returns why this run of slurmctld has refused these very files, or "".
func (w Wanted) refusal(reading *live.Slurm) string {
	// The digest of a large cluster's files takes time.
	if !reading.Known || len(w.Record.Refused) == 0 {
		return ""
	}
	return w.Record.Refused[attempt(w.Files, reading.Started)]
}

// RefusalProblems gives a status if slurmctld has refused these very files.
func (w Wanted) RefusalProblems(reading *live.Slurm) []juju.Status {
	cause := w.refusal(reading)
	if cause == "" {
		return nil
	}
	return []juju.Status{juju.Blocked("slurmctld refused the new slurm.conf and runs the old one: %s; put that right, then run scontrol reconfigure", cause)}
}

// Digests gives a digest of each part of the settings that slurmctld has loaded, by which the history tells what has changed.
// authKeys identifies the authentication keys.
func (w Wanted) Digests(f Facts, authKeys string) map[string]string {
	values := f.Disk.LastGood()
	if f.Slurm.Loaded.Settings == w.IDs.Settings {
		values = w.Values
	}
	globals, _ := values.SlurmConf.Value.Globals.Lines()
	digests := map[string]string{
		string(SlurmConfOption): conffile.Digest(globals),
		string(SiteOption):      conffile.Digest(values.Site.Text),
		"accounting":            conffile.Digest(values.Accounting, values.AccountingStandby),
		"the keys":              conffile.Digest(authKeys, values.TokenKey),
	}
	if values.Accounts != (conffile.Accounts{}) {
		digests[string(AccountsOption)] = conffile.Digest(fmt.Sprint(values.Accounts))
	}
	for _, option := range textOptions {
		digests[string(option.name)] = conffile.Digest(option.rendered(values))
	}
	return digests
}
