package slurm

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is a version of Slurm. Major and Minor, the year and the month, name its release.
type Version struct{ Major, Minor, Micro int }

var versionForm = regexp.MustCompile(`^(?:slurm[\w-]* +)?(?:\d+:)?(\d\d)\.(\d\d?)(?:\.(\d{1,4}))?(?:[-+~]\S*)?$`)

// ParseVersion reads forms such as "24.11", "slurm-wlm 24.11.5" and the package version "24.11.5-4".
func ParseVersion(text string) (Version, error) {
	match := versionForm.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Version{}, fmt.Errorf("cannot read Slurm version %.40q: want a form such as 24.11.5", text)
	}
	// The pattern admits only digits, and a missing micro version is 0.
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	micro, _ := strconv.Atoi(match[3])
	return Version{Major: major, Minor: minor, Micro: micro}, nil
}

// String returns a form such as 26.05.5.
func (v Version) String() string { return v.Release() + "." + strconv.Itoa(v.Micro) }

// Release returns a form such as 26.05.
func (v Version) Release() string { return fmt.Sprintf("%02d.%02d", v.Major, v.Minor) }

// Compare returns -1, 0 or +1 as v is older than, the same as or newer than other.
func (v Version) Compare(other Version) int {
	return cmp.Or(v.CompareRelease(other), cmp.Compare(v.Micro, other.Micro))
}

// CompareRelease is [Version.Compare] without the micro version, which the protocol ignores.
// A slurmd must not be of a newer release than its slurmctld.
func (v Version) CompareRelease(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor))
}

// Serves reports whether a slurmctld of version v accepts a slurmd or a client of another version:
// one of its own release, or of the three before it.
func (v Version) Serves(other Version) bool {
	const monthsPerRelease = 6
	age := (v.Major-other.Major)*12 + v.Minor - other.Minor
	return age >= 0 && age <= 3*monthsPerRelease
}

// CompareReleases is [Version.CompareRelease] for two texts that [ParseVersion] reads. It returns 0 if
// either cannot be read, so any other result is proof of a difference.
func CompareReleases(one, other string) int {
	order, _ := compareReleases(one, other)
	return order
}

// SameRelease reports whether two texts can both be read, and name the same release.
func SameRelease(one, other string) bool {
	order, known := compareReleases(one, other)
	return known && order == 0
}

func compareReleases(one, other string) (order int, known bool) {
	first, firstErr := ParseVersion(one)
	second, secondErr := ParseVersion(other)
	if firstErr != nil || secondErr != nil {
		return 0, false
	}
	return first.CompareRelease(second), true
}
