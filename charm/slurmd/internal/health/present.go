package health

import (
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
)

// UndecidedStatus says that the site's check could not tell in the last round. It is zero if that check could tell.
func (s State) UndecidedStatus() juju.Status {
	switch {
	case s.Undecided == "":
		return juju.Status{}
	case s.Breakdowns.Count > 0:
		return juju.Waiting("%s; the node is drained if that happens again", s.Undecided)
	}
	return juju.Blocked("%s; it decides nothing until that is fixed", s.Undecided)
}

// ActionResult is the result of the check-health action.
type ActionResult struct {
	Healthy      bool   `juju:"healthy"`
	Memory       string `juju:"memory"`
	Command      string `juju:"command"`
	Slurmd       string `juju:"slurmd,omitempty"`
	AvailableMiB int64  `juju:"available-mib"`
	ExpectedMiB  int64  `juju:"expected-mib"`
	MarginMiB    int64  `juju:"margin-mib"`
}

// ActionResult words the report for check-health.
func (r Report) ActionResult() ActionResult {
	result := ActionResult{
		Healthy:      r.state.Verdict() == slurmd.Healthy && r.findings[siteName].Outcome == passed,
		Memory:       r.findings[memoryName].String(),
		Command:      r.findings[siteName].String(),
		AvailableMiB: r.memory.available,
		ExpectedMiB:  r.memory.expected,
		MarginMiB:    r.memory.margin,
	}
	if f := r.findings[slurmdName]; f.Outcome != "" {
		result.Slurmd = f.String()
	}
	return result
}
