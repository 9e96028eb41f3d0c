package slurmd

import (
	"testing"

	"github.com/muster-hpc/muster/lib/interfaces/internal/bagtest"
)

func TestFormats(t *testing.T) {
	bagtest.Check(t, "node-v1", Node{
		Version: 1, Name: "compute-0", Instance: "Q2W", Hostname: "host1", Address: "10.0.0.2",
		Parameters: "CPUs=2 Gres=nic:1", Gres: []string{"Name=nic Count=1"}, SlurmVersion: "24.11.5",
		Container: true, Configured: true, Health: Unhealthy, HealthDetail: "no disk", Keys: "1,2,",
	})
	bagtest.Check(t, "node-v1-problem", Node{Version: 1, Problem: "a bad option"})
	bagtest.Check(t, "partition-v1", Partition{Version: 1, Config: "MaxTime=60", NewNodeReason: "new", HealthDrainLimit: "25%"})
	bagtest.Check(t, "controller-v1", Controller{Version: 1, Controllers: []string{"10.0.0.1:6817"}, AuthSecretID: "secret:abc", SlurmVersion: "24.11.5"})
}
