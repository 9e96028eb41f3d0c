package slurmd

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
	bagtest.Check(t, "controller-v1-submit-hosts", Controller{Version: 1, SubmitHosts: []SubmitHost{{Name: "login1", Address: "10.0.0.5"}}})
}

func TestMarkedKeysAreReadUnderBothVersions(t *testing.T) {
	for suffix, version := range map[string]int{"v1-marked": 1, "v2": 2} {
		bagtest.Check(t, "node-"+suffix, Node{Version: version, Name: "r1n01", ByHostname: true})
		bagtest.Check(t, "partition-"+suffix, Partition{Version: version, None: true, AdoptsLogins: true})
		bagtest.Check(t, "controller-"+suffix, Controller{Version: version, NamesMayClash: true})
	}
}

func TestOnlyADatabagThatAnOlderReaderWouldMistakeHasVersionTwo(t *testing.T) {
	assert.Equal(t, 1, Node{Problem: "a bad option", Launches: true}.Versioned().Version)
	assert.Equal(t, 1, Partition{Config: "MaxTime=60"}.Versioned().Version)
	assert.Equal(t, 1, Controller{SubmitHosts: []SubmitHost{{}}}.Versioned().Version)

	assert.Equal(t, 2, Node{ByHostname: true}.Versioned().Version)
	assert.Equal(t, 2, Partition{None: true}.Versioned().Version)
	assert.Equal(t, 2, Partition{AdoptsLogins: true}.Versioned().Version)
	assert.Equal(t, 2, Controller{NamesMayClash: true}.Versioned().Version)
}
