// Package version says which release a program is.
package version

import "runtime/debug"

// Flag has the linker set the version that follows it.
const Flag = "-X github.com/muster-hpc/muster/internal/version.linked="

var linked string

// String returns the version that was linked in, or else the one that `go install` was given, or else "(devel)".
func String() string {
	info, known := debug.ReadBuildInfo()
	if linked == "" && known {
		return info.Main.Version
	}
	return linked
}
