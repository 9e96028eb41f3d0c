package config

import (
	"fmt"
	"maps"
	"time"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
)

// Loads is what the earlier passes of a hook have had slurmctld load.
type Loads struct {
	// Reloaded is set if a running slurmctld was asked to load files, and Started if one that did not answer was started.
	Reloaded, Started bool
	// Refusal is that of the pass just before.
	Refusal *Refusal
}

// After adds a pass that has been applied.
func (l Loads) After(plan step.Plan) Loads {
	l.Refusal = nil
	if load, found := step.Find[*Load](plan.Steps); found {
		l.Reloaded = l.Reloaded || load.Tried && load.How != Start
		l.Started = l.Started || load.Tried && load.How == Start
		l.Refusal = load.Refusal
	}
	return l
}

// Refusal is a [Load] that Slurm would not take.
type Refusal struct {
	Load  *Load
	Cause string
	// RolledBack is set if the fallback was put back. FallbackFailed is set if slurmctld does not start from that either.
	RolledBack, FallbackFailed bool
}

// updateRecord brings the record of refusals up to date, before any option is tried.
func (r *resolver) updateRecord(needs Needs) {
	accounts, _ := needs.Accounts.Get()
	if digest := r.inputsDigest() + accounts.QOSDigest; r.Record.Inputs != digest {
		r.Record.Inputs = digest
		r.Record.Refused = nil
		r.Record.OneAtATime = false
		r.Record.RefusedInOutage = false
	}
	r.blameRefusal()
	r.Record.Restarting = false
	r.forgetRefusalsOfOutage()
}

// inputs is all that has been asked for, as typed. Its digest is stored, so its fields keep their order.
type inputs struct {
	clusterName, slurmConf, texts string
	healthInterval                int
	partitions                    map[string]string
	accounting                    string
	keepAccounting                bool
}

func (r *resolver) inputsDigest() string {
	asked := inputs{
		clusterName:    r.Options.ClusterName,
		slurmConf:      r.Options.SlurmConfParameters,
		healthInterval: r.Options.HealthCheckInterval,
		partitions:     r.partitionTexts(),
		accounting:     r.slurmdbd().Slurmdbd.Hostname,
		keepAccounting: r.accountingIsUnknown(),
	}
	for _, option := range textOptions {
		asked.texts += option.text(r.Options)
	}
	return conffile.Digest(fmt.Sprint(asked, r.SlurmVersion) + r.Options.SiteFiles)
}

// blameRefusal blames the last pass's refusal on the one option that was on trial, or else on the files as a whole.
func (r *resolver) blameRefusal() {
	refusal := r.Loads.Refusal
	if refusal == nil || refusal.FallbackFailed {
		return
	}
	if refusal.RolledBack && refusal.Load.How == Reconfigure {
		r.Record.Pushed = refusal.Load.Fallback.Files.Digest()
	}
	refused := map[state.Option]string{}
	maps.Copy(refused, r.Record.Refused)
	trial := refusal.Load.Trial
	switch {
	case len(trial) > 1:
		r.Record.OneAtATime = true
	case len(trial) == 1:
		refused[trial[0]] = trial[0].Label() + ": " + refusal.Cause
	case r.Slurm.Known:
		refused[attempt(refusal.Load.New.Files, r.Slurm.Started)] = refusal.Cause
	}
	r.Record.Refused = refused
}

// attempt identifies a set of files together with one run of slurmctld. A refusal is remembered under
// that name, so the files are tried again once the operator has restarted or reconfigured the daemon.
func attempt(files conffile.Files, started time.Time) state.Option {
	return state.Option(fmt.Sprint("files ", files.Digest(), " ", started.Unix()))
}

// forgetRefusalsOfOutage tries again what slurmctld refused while the database was down, once the database is up.
func (r *resolver) forgetRefusalsOfOutage() {
	justRefused := r.Loads.Refusal != nil
	switch {
	case justRefused && r.Values.Accounting != "" && !r.databaseAnswers(r.Values):
		r.Record.RefusedInOutage = true
	case !justRefused && r.Record.RefusedInOutage && r.Checks.Database.Answers():
		// OneAtATime stays. Otherwise a bad option would be tried with each move to a working slurmdbd, and undo it.
		r.Record.Refused = nil
		r.Record.RefusedInOutage = false
	}
}
