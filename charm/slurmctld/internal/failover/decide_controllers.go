package failover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Controllers is the controller units, as the primary sees them.
type Controllers struct {
	// Listed is those that slurm.conf is to list. The controller in control comes first, or each of
	// Slurm's commands would wait for a dead controller before it tried the live one.
	Listed conffile.Controller
	// Others has every unit but the primary, listed or not.
	Others []Other
}

// Other is a controller unit that is not the primary.
type Other struct {
	Unit string
	// Problem is why it cannot take over, or "".
	Problem string
}

// ListControllers chooses the standbys.
func ListControllers(f Facts) Controllers {
	c := Controllers{Listed: f.Self}
	if !f.Storage.IsShared() {
		return c
	}
	if primary, found := f.Storage.Shared.ReportOf(f.Primary()); found && !f.IsPrimary() {
		c.Listed.Host = primary.Host
	}
	for _, unit := range otherUnits(f) {
		problem := whyNotListed(f, c.Listed, unit)
		if problem == "" {
			standby, _ := f.Storage.Shared.ReportOf(unit)
			c.Listed.Standbys = append(c.Listed.Standbys, standby.Host)
			problem = whyNotReady(f, unit, f.Files.Index(standby.Host) >= 0)
		}
		c.Others = append(c.Others, Other{Unit: unit, Problem: problem})
	}
	return c
}

// otherUnits lists the units that stay. While goal-state cannot be read, those are the units in slurm.conf.
func otherUnits(f Facts) []string {
	units := f.Goal.StayingControllers()
	for _, other := range f.Storage.Shared.Reports {
		if f.Goal.Err != nil && f.Files.Index(other.Host) >= 0 {
			units = append(units, other.Unit)
		}
	}
	slices.SortFunc(units, hostlist.Compare)
	return slices.DeleteFunc(units, func(unit string) bool { return unit == f.Primary() })
}

// whyNotListed returns why a unit must not be in slurm.conf beside some others, or "". A unit that is
// there already stays while it is down, so that it can stand by again without Juju.
func whyNotListed(f Facts, listed conffile.Controller, unit string) string {
	reported, found := f.Storage.Shared.ReportOf(unit)
	clashes := func(other conffile.Host) bool {
		return other.Hostname == reported.Hostname || other.Address == reported.Address
	}
	switch {
	case f.WantsToMove():
		return "the state is about to move"
	case !found:
		return "it has written nothing to the shared storage"
	case !reported.HasValidEntry() || slices.ContainsFunc(listed.Hosts(), clashes):
		return fmt.Sprintf("slurm.conf cannot list it as %.80q; each controller needs its own hostname and address", reported.Entry())
	case strings.Contains(reported.Address, ":") != strings.Contains(listed.Address, ":"):
		return "one controller has IPv4 and the other IPv6"
	// Slurm converts its state one way, so the older controller could never take it back.
	case slurm.CompareReleases(reported.SlurmVersion, listed.SlurmVersion) != 0:
		return fmt.Sprintf("it has Slurm %s, and the primary %s", reported.SlurmVersion, listed.SlurmVersion)
	case f.Files.Index(reported.Host) >= 0:
		return ""
	case !f.Storage.Shared.Fresh(reported, f.Now):
		return silentSince(reported)
	case !hasKey(f, reported):
		return "it has yet to take the key"
	}
	return ""
}

func silentSince(reported state.Report) string {
	return "it has not written to the shared storage since " + reported.Time.UTC().Format("2006-01-02 15:04Z")
}

func hasKey(f Facts, reported state.Report) bool {
	return reported.Key == conffile.Digest(string(f.Key.Data))
}

// whyNotReady returns why a standby could not take over now, or "".
func whyNotReady(f Facts, unit string, isListed bool) string {
	reported, _ := f.Storage.Shared.ReportOf(unit)
	problem := slurm.CleanReason(reported.Problem)
	switch {
	case !f.Storage.Shared.Fresh(reported, f.Now):
		return silentSince(reported)
	case problem != "":
		return problem
	case !isListed || !reported.Running:
		return "its slurmctld has yet to start"
	}
	return ""
}

// StandbysWithOtherKeys lists the standbys in slurm.conf that do not have the primary's key.
func StandbysWithOtherKeys(f Facts, c Controllers) (units []string) {
	for _, standby := range c.Listed.Standbys {
		reported, _ := f.Storage.Shared.ReportOf(standby.Unit)
		if !hasKey(f, reported) {
			units = append(units, standby.Unit)
		}
	}
	return units
}
