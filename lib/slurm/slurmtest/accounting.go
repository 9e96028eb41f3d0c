package slurmtest

import (
	"fmt"

	"github.com/muster-hpc/muster/lib/host"
)

// SetAccountingBacklog sets the number of records that sdiag shows as waiting for slurmdbd.
func (c *Cluster) SetAccountingBacklog(records int) { c.accountingBacklog = records }

func (c *Cluster) sdiag() host.Output {
	return printed(fmt.Sprintf("Server thread count:  1\nAgent queue size:     0\nDBD Agent queue size: %d\n\n", c.accountingBacklog))
}

// sacctmgr has no database, and so no record of a job that slurmctld lacks.
func (c *Cluster) sacctmgr(call *call) host.Output {
	if call.word(0) != "show" || call.word(1) != "runawayjobs" {
		return call.unsupported()
	}
	return printed("Runaway Jobs: No runaway jobs found on cluster " + c.config.globals.Get("ClusterName") + "\n")
}
