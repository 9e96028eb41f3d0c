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

// showRunawayJobs finds none, since the simulated database closes them by itself.
func (c *Cluster) showRunawayJobs() host.Output {
	return printed("Runaway Jobs: No runaway jobs found on cluster " + c.config.globals.Get("ClusterName") + "\n")
}
