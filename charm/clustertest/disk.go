package clustertest

import (
	"strings"

	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// PlentyOfRoom undoes [Machine.SetFreeBytes] and [Cluster.SetSharedFreeBytes].
const PlentyOfRoom = jujutest.PlentyOfRoom

// SetFreeBytes leaves so much room on the machine's own disk. See [jujutest.Disk].
func (m *Machine) SetFreeBytes(free int64) {
	m.cluster.Slurm.CatchUp()
	m.Juju.Disk().SetFreeBytes(free)
}

// SetSharedFreeBytes leaves so much room on [SharedStorage], for every machine.
func (c *Cluster) SetSharedFreeBytes(free int64) {
	c.Slurm.CatchUp()
	c.storage.SetFreeBytes(free)
}

// FreeBytesAt returns the room that is left for a folder, on the machine's own disk or on [SharedStorage].
func (m *Machine) FreeBytesAt(dir string) int64 {
	if strings.HasPrefix(dir, SharedStorage) {
		return m.cluster.storage.FreeBytes()
	}
	return m.Juju.Disk().FreeBytes()
}
