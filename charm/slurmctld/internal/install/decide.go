package install

import "github.com/muster-hpc/muster/charm/slurmctld/internal/step"

// HasWork reports whether apt must run.
func (f Facts) HasWork() bool { return !f.UpToDate || f.Version == "" }

// Step returns the installation.
func (f Facts) Step() step.Step { return Install{Source: f.Source, HasWork: f.HasWork()} }

// Before puts the installation at the start of a hook's first pass. If apt has work to do, the
// installation replaces the other steps, since what they go by would be minutes old when it ends.
func Before(plan step.Plan, f Facts) step.Plan {
	if f.HasWork() {
		plan.Steps = nil
		plan.Final = nil
		plan.Again = true
	}
	plan.AddFirst(step.Of(f.Step()))
	return plan
}
