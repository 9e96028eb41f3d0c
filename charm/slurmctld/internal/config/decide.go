package config

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/settings/keyrules"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/juju"
)

// Facts is what the options are judged by.
type Facts struct {
	Options      Options
	SlurmVersion string
	Self         conffile.Controller
	Model        *model.Model
	Disk         *state.Disk
	Slurm        *live.Slurm
	Checks       Checks
	// Loads is what earlier passes of this hook have loaded.
	Loads Loads
}

// jobsUnknown reports that Slurm has saved jobs, and did not say what they are.
func (f Facts) jobsUnknown() bool { return !f.Slurm.Known && f.Disk.Saved.HasJobs }

// slurmdbd returns the oldest accounting relation, or the zero value.
func (f Facts) slurmdbd() model.Relation {
	if len(f.Model.Accounting) == 0 {
		return model.Relation{}
	}
	return f.Model.Accounting[0]
}

// Needs is what the other subjects need of slurm.conf. A need that could not be read stays as it is.
type Needs struct {
	Compute model.Compute
	// TokenKey is a digest of the JWT key, or "" if slurmctld is to accept no tokens.
	TokenKey  fact.Of[string]
	SendsMail fact.Of[bool]
	Accounts  fact.Of[AccountsNeeds]
}

// Resolved is the values that can take effect now. Any other option keeps its last good value.
type Resolved struct {
	Values   conffile.Values
	Record   state.Settings
	Problems []juju.Status
	// Trial names the options that slurmctld has yet to accept. If Postponed is set, more follow in a later pass.
	Trial     []state.Option
	Postponed bool
	// Rejected counts the options that are bad.
	Rejected int

	compute model.Compute
}

// resolver is a [Resolved] while it is being decided.
type resolver struct {
	Facts
	Resolved
}

// Resolve takes each option in turn.
func Resolve(f Facts, needs Needs) (Resolved, error) {
	r := &resolver{Facts: f, Resolved: Resolved{Values: f.Disk.LastGood(), Record: f.Disk.Settings, compute: needs.Compute}}
	r.updateRecord(needs)
	if related := f.slurmdbd(); model.IsMalformed(related.Err) {
		r.report(juju.Blocked("%s %v; check its charm", related.App, related.Err))
	}
	if err := r.resolveName(); err != nil {
		return Resolved{}, err
	}
	r.resolveTracking()
	r.resolveHealthInterval()
	r.resolveNeeds(needs)
	r.tryAccounting()
	r.tryAccounts(needs.Accounts)
	r.followDatabaseRestore()
	r.tryCountingGPUs()
	r.trySiteSettings()
	r.tryTextOptions()
	r.tryPartitions()
	r.reportUnenforced()
	r.watchDatabase()
	return r.Resolved, nil
}

func (r *resolver) report(problem juju.Status) { r.Problems = append(r.Problems, problem) }

// try is the rule for every option that has changed. next is the values with its new text, unless fault
// says why that text cannot be read. The first case that matches decides. It reports whether the text was taken.
func (r *resolver) try(option state.Option, next conffile.Values, fault error) bool {
	const stays = "%s (its last good value stays in force)"
	refusal := r.Record.Refused[option]
	switch {
	case refusal != "":
		r.Rejected++
		r.report(juju.Blocked(stays, refusal))
	case errors.Is(fault, keyrules.ErrUnchecked):
		r.report(juju.Waiting("%v", fault))
	case fault != nil:
		r.Rejected++
		r.report(juju.Blocked(stays, fault))
	case r.Record.OneAtATime && len(r.Trial) > 0:
		r.Postponed = true
	default:
		return r.takeHarmlessPart(option, next)
	}
	return false
}

// resolveName lets the cluster's name change only while there are no nodes, jobs or accounting.
func (r *resolver) resolveName() error {
	current := cmp.Or(r.Values.ClusterName, r.Disk.Saved.ClusterName)
	inUse := r.jobsUnknown() || len(r.Slurm.Nodes) > 0 || len(r.Slurm.Jobs) > 0 || r.Values.Accounting != ""
	name, err := scalar.ClusterName(r.Options.ClusterName)
	switch {
	case err != nil && current == "":
		return juju.Blocked("%v", err)
	case err != nil:
		r.report(juju.Blocked("%v", err))
		name = current
	case current != "" && name != current && inUse:
		r.report(juju.Blocked("cluster-name: cannot change once the cluster has nodes, jobs or accounting; set it back to %s", current))
		name = current
	}
	r.Values.ClusterName = name
	return nil
}

func (r *resolver) resolveHealthInterval() {
	// Slurm keeps the two highest values of a 16-bit number for "unset" and "infinite".
	const longest = math.MaxUint16 - 2
	interval := r.Options.HealthCheckInterval
	if interval < 0 || interval > longest {
		r.report(juju.Blocked("health-check-interval: must be from 0 to %d seconds", longest))
		return
	}
	r.Values.HealthInterval = interval
}

func (r *resolver) resolveNeeds(needs Needs) {
	adoptsLogins := slices.ContainsFunc(r.compute.Applications, func(app model.Application) bool { return app.Partition.AdoptsLogins })
	// The setting stays for as long as some application has not said whether it needs it.
	unsure := r.compute.Unsure != "" || len(r.compute.UndecidedPartitions) > 0
	r.Values.ContainsJobs = adoptsLogins || r.Values.ContainsJobs && unsure
	if digest, err := needs.TokenKey.Get(); err == nil {
		r.Values.TokenKey = digest
	}
	if sends, err := needs.SendsMail.Get(); err == nil {
		r.Values.SendsMail = sends
	}
}

func (r *resolver) tryTextOptions() {
	for _, option := range textOptions {
		if option.isInForce(r.Values, option.text(r.Options)) {
			continue
		}
		next := r.Values
		edit, fault := r.Checks.Texts[option.name].Get()
		if fault == nil {
			edit(&next)
		}
		r.try(option.name, next, fault)
	}
}
