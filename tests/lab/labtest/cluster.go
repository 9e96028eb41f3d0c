package labtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-hpc/muster/tests/lab"
)

// The cluster's controller.
const (
	ControllerApp  = "slurmctld"
	ControllerUnit = ControllerApp + "/0"
)

// ShortTimers is the slurm-conf-parameters of a [Cluster]. Add to it when a test sets its own.
// A finished job's record goes within about 12 s, and a dead node is down within about a minute.
const ShortTimers = `MinJobAge=2
SlurmdTimeout=30
AuthInfo=cred_expire=10
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=2
`

// ClusterSpec says what [Suite.NewCluster] deploys.
type ClusterSpec struct {
	// Compute lists the slurmd applications, which are related in this order.
	Compute []Compute
	// Controller is slurmctld's config. Without slurm-conf-parameters it gets [ShortTimers].
	Controller Config
	// Logins is the number of units of the application "login", of the sackd charm.
	Logins int
	// Spares is the number of further machines to add, for [Cluster.Spares].
	Spares int
	// Image is [lab.Slurm] unless set.
	Image lab.Image
	// Traits are those of every machine.
	Traits []lab.Trait
}

// Compute is one slurmd application, and so one partition.
type Compute struct {
	Name  string
	Units int
	// Config has default-node-state=idle unless it says otherwise.
	Config Config
}

// Cluster is a model with Muster's charms in it.
type Cluster struct {
	*Model
	Slurm
	// Controller is the machine of [ControllerUnit].
	Controller *Machine
	// Spares are in the model and have no unit.
	Spares []*Machine
}

// NewCluster deploys a cluster, and waits until each node that starts in service is idle.
func (s *Suite) NewCluster(t testing.TB, spec ClusterSpec) *Cluster {
	t.Helper()
	controllerCharm := s.Charm(t, "slurmctld")
	computeCharm := s.Charm(t, "slurmd")
	count := 1 + spec.Logins + spec.Spares
	for _, compute := range spec.Compute {
		count += compute.Units
	}
	model := s.NewModel(t)
	machines := model.AddMachines(cmp.Or(spec.Image, lab.Slurm), count, spec.Traits...)
	c := &Cluster{Model: model, Slurm: s.Slurm(machines[0]), Controller: machines[0]}
	c.eventually = model.Eventually

	c.Deploy(controllerCharm, ControllerApp, withDefault(spec.Controller, "slurm-conf-parameters", ShortTimers), c.Controller)
	c.Spares = machines[1:]
	var inService []string
	for _, compute := range spec.Compute {
		config := withDefault(compute.Config, "default-node-state", "idle")
		c.Deploy(computeCharm, compute.Name, config, c.Spares[:compute.Units]...)
		c.Spares = c.Spares[compute.Units:]
		c.Integrate(ControllerApp, compute.Name)
		if config["default-node-state"] == "idle" {
			for i := range compute.Units {
				inService = append(inService, fmt.Sprintf("%s-%d", compute.Name, i))
			}
		}
	}
	if spec.Logins > 0 {
		c.Deploy(s.Charm(t, "sackd"), "login", nil, c.Spares[:spec.Logins]...)
		c.Spares = c.Spares[spec.Logins:]
		c.Integrate(ControllerApp, "login")
		c.WaitActive(c.Status().UnitsOf("login")...)
	}
	c.WaitIdle(inService...)
	c.Spares = slices.Clip(c.Spares)
	return c
}

func withDefault(config Config, option, value string) Config {
	merged := Config{option: value}
	maps.Copy(merged, config)
	return merged
}

// NodeOf returns the name of a compute unit's node.
func NodeOf(unit string) string { return strings.ReplaceAll(unit, "/", "-") }
