package slurm

import "slices"

// trait is a feature or a bug that only some versions of Slurm have.
type trait int

const (
	readsJWKS trait = iota
	canDisableCgroups
	stepmgrKeepsKeys
	// exclusiveColumn is squeue's column Exclusive, which says what OverSubscribe did before.
	exclusiveColumn
	diesOnSIGTERM
	stallsAfterRefusal
	refusesJobsForEmptyPartitions
	killsJobsOfOtherPartitions
)

// span is the versions that start at from and end before until. A zero end is open.
type span struct{ from, until Version }

// traits is the one table of what differs between the supported versions of Slurm.
var traits = map[trait][]span{
	readsJWKS:         {{from: Version{24, 5, 0}}},
	canDisableCgroups: {{from: Version{24, 5, 0}}},
	stepmgrKeepsKeys:  {{from: Version{26, 5, 0}}},
	exclusiveColumn:   {{from: Version{26, 5, 0}}},

	diesOnSIGTERM:                 {{until: Version{23, 11, 8}}},
	stallsAfterRefusal:            {{until: Version{23, 11, 9}}, {from: Version{24, 5, 0}, until: Version{24, 5, 2}}},
	refusesJobsForEmptyPartitions: {{from: Version{24, 11, 0}, until: Version{24, 11, 6}}, {from: Version{25, 5, 0}, until: Version{25, 5, 1}}},
	killsJobsOfOtherPartitions:    {{until: Version{25, 11, 0}}},
}

func (v Version) has(t trait) bool {
	return slices.ContainsFunc(traits[t], func(s span) bool {
		return v.Compare(s.from) >= 0 && (s.until == Version{} || v.Compare(s.until) < 0)
	})
}

// ReadsJWKS reports whether the daemons read slurm.jwks, which can hold several keys at once.
func (v Version) ReadsJWKS() bool { return v.has(readsJWKS) }

// CanDisableCgroups reports whether cgroup.conf takes CgroupPlugin=disabled.
func (v Version) CanDisableCgroups() bool { return v.has(canDisableCgroups) }

// StepmgrKeepsKeys reports whether the slurmstepd that manages a job's steps reads the keys only as it starts.
// Earlier releases read them again for each step.
func (v Version) StepmgrKeepsKeys() bool { return v.has(stepmgrKeepsKeys) }

// DiesOnSIGTERM reports whether that signal can end a slurmctld before it has saved, unless it has
// reconfigured since its start.
func (v Version) DiesOnSIGTERM() bool { return v.has(diesOnSIGTERM) }

// StallsAfterRefusal reports whether a slurmctld that has refused a reconfigure launches no more
// jobs until it is restarted.
func (v Version) StallsAfterRefusal() bool { return v.has(stallsAfterRefusal) }

// TakesJobsForEmptyPartitions reports whether a partition without nodes accepts jobs.
func (v Version) TakesJobsForEmptyPartitions() bool { return !v.has(refusesJobsForEmptyPartitions) }

// KillsJobsOfOtherPartitions reports whether removing a partition kills a job that was submitted to
// it and to another, and runs in the other.
func (v Version) KillsJobsOfOtherPartitions() bool { return v.has(killsJobsOfOtherPartitions) }
