package clustertest

import "github.com/muster-hpc/muster/lib/juju/jujutest"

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
