package daemon

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/juju"
)

// ProgramStamp is a comment line that changes with the charm's binary. In the settings of a service that runs a
// copy of the binary, the line shows whether the copy is current, so that a pass need not read the binary.
func ProgramStamp(unit *juju.Unit) string {
	info, err := unit.Host().FS.Stat(unit.CharmDir() + "/dispatch")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("# For the charm of %d bytes from %d.", info.Size(), info.ModTime().Unix())
}
