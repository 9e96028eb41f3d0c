package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/paths"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const (
	controller    = clustertest.Controller
	controllerApp = clustertest.ControllerApp
	confPath      = paths.SlurmConf
	stateDir      = paths.StateSaveLocation
	ledgerPath    = stateDir + "/muster-ledger.json"
)

type (
	values = clustertest.Values
	option func(*clustertest.Spec)
)

var (
	onNode      = clustertest.OnNode
	inPartition = clustertest.InPartition
	lasting     = clustertest.For
)

func newCluster(t testing.TB, options ...option) *clustertest.Cluster {
	t.Helper()
	var spec clustertest.Spec
	for _, apply := range options {
		apply(&spec)
	}
	return clustertest.New(t, spec)
}

func withNodes(app string, units int) option { return withApp(app, units, nil) }

func withNewNodes(app string, units int) option {
	return withApp(app, units, values{"default-node-state": "down"})
}

func withCheckedNodes(app string, units int) option {
	return withApp(app, units, values{"health-check-command": clustertest.SiteCheck})
}

func withApp(app string, units int, config values) option {
	return func(spec *clustertest.Spec) {
		spec.Compute = append(spec.Compute, clustertest.App{Name: app, Units: units, Config: config})
	}
}

func withParameters(text string) option {
	return func(spec *clustertest.Spec) { spec.Controller = values{"slurm-conf-parameters": text} }
}

func withSlurm(major, minor int) option {
	return func(spec *clustertest.Spec) { spec.Slurm.Version = slurm.Version{Major: major, Minor: minor, Micro: 4} }
}

func keepingMachines(spec *clustertest.Spec) { spec.Juju.KeepMachines = true }

// onEachJuju runs a test under both orders in which Juju tells of a departure.
func onEachJuju(t *testing.T, test func(t *testing.T, juju option)) {
	for _, version := range []jujutest.Version{jujutest.Juju3, jujutest.Juju4} {
		t.Run(fmt.Sprint("Juju ", version), func(t *testing.T) {
			test(t, func(spec *clustertest.Spec) { spec.Juju.Juju = version })
		})
	}
}

// once stages a race: f runs just before the first request that matches. The test fails if none does.
func once(t *testing.T, cluster *clustertest.Cluster, matches func(clustertest.Request) bool, f func()) {
	done := false
	cluster.Fault = func(request clustertest.Request) slurmtest.Fault {
		if !done && matches(request) {
			done = true
			f()
		}
		return slurmtest.NoFault
	}
	t.Cleanup(func() { assert.True(t, done, "the race was never staged") })
}

func saying(text string) func(clustertest.Request) bool {
	return func(request clustertest.Request) bool { return request.Has(text) }
}

// failing makes the requests that hold the text fail.
func failing(text string) func(clustertest.Request) slurmtest.Fault {
	return func(request clustertest.Request) slurmtest.Fault {
		if request.Has(text) {
			return slurmtest.Unreachable
		}
		return slurmtest.NoFault
	}
}

func drainByHand(cluster *clustertest.Cluster, node, reason string) {
	cluster.Scontrol("update", "nodename="+node, "state=drain", "reason="+reason)
}

func reserve(cluster *clustertest.Cluster, name string, where ...string) {
	cluster.Scontrol(append([]string{"create", "reservation", "ReservationName=" + name, "StartTime=now+86400", "Duration=60"}, where...)...)
}

func setParameters(cluster *clustertest.Cluster, text string) {
	cluster.Model.SetConfig(controllerApp, values{"slurm-conf-parameters": text})
}

func slurmConf(cluster *clustertest.Cluster) string {
	return cluster.Machine(controller).ReadFile(confPath)
}

func planned(cluster *clustertest.Cluster, name string) report.Node {
	nodes := cluster.Plan().Nodes
	if at := slices.IndexFunc(nodes, func(node report.Node) bool { return node.Name == name }); at >= 0 {
		return nodes[at]
	}
	return report.Node{}
}

func countRequests(requests []clustertest.Request, text string) (n int) {
	for _, request := range requests {
		if request.Has(text) {
			n++
		}
	}
	return n
}

func assertUndisturbed(t *testing.T, cluster *clustertest.Cluster, id string) {
	t.Helper()
	job := cluster.Job(id)
	assert.Equal(t, slurm.Running, job.State, "job %s", id)
	assert.Zero(t, job.Restarts, "restarts of job %s", id)
}

// assertAtRest checks that passes, timed or in update-status, find nothing more to do.
func assertAtRest(t *testing.T, cluster *clustertest.Cluster) {
	t.Helper()
	cluster.Advance(2 * time.Minute)
	assert.Empty(t, cluster.Writes(11*time.Minute))
}

const standby = controllerApp + "/1"

// shortTimers lets a test of some minutes see purges, timeouts and requeues.
const shortTimers = "MinJobAge=10 SlurmdTimeout=120 AuthInfo=cred_expire=10\n"

var slurmVersions = []slurm.Version{{Major: 23, Minor: 11}, {Major: 24, Minor: 11}, {Major: 25, Minor: 11}, {Major: 26, Minor: 5}}

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}

func untilStatus(cluster *clustertest.Cluster, unit, text string) {
	cluster.Until(unit+" says "+text, func() bool { return strings.Contains(cluster.Status(unit), text) })
}

func untilRemoved(cluster *clustertest.Cluster, unit string) {
	cluster.Until(unit+" has gone", func() bool { return cluster.Model.Unit(unit).Life() == jujutest.Gone })
}
