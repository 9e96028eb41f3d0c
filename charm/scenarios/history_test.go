package scenarios

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// shortTimers lets a history of some minutes see purges, timeouts and requeues.
const shortTimers = "MinJobAge=10 SlurmdTimeout=120 AuthInfo=cred_expire=10\n"

var (
	jujuVersions  = []jujutest.Version{jujutest.Juju3, jujutest.Juju4}
	slurmVersions = []slurm.Version{{Major: 23, Minor: 11}, {Major: 24, Minor: 11}, {Major: 25, Minor: 11}, {Major: 26, Minor: 5}}
)

// TestMain fixes rapid's settings where the environment does not. RAPID_CHECKS counts the histories
// of each pair of versions, so the default is 2,000 in all; RAPID_SEED=0 draws fresh ones.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"checks": "250", "steps": "14", "seed": "1", "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) == "" {
			_ = flag.Set("rapid."+name, value)
		}
	}
	// A history leaves little alive, so the default pace would collect garbage all the time.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

// TestHistories plays random changes, jobs and faults against the real charms. The promises must hold
// after every step; then the faults stop, and the cluster must come to rest as the model describes it.
func TestHistories(t *testing.T) {
	for _, juju := range jujuVersions {
		for _, version := range slurmVersions {
			t.Run(fmt.Sprintf("Juju %d, Slurm %s", juju, version.Release()), func(t *testing.T) {
				t.Parallel()
				rapid.Check(t, func(t *rapid.T) {
					h := newHistory(t, juju, version)
					t.Repeat(map[string]func(*rapid.T){"step": h.step, "": func(*rapid.T) { h.check() }})
					h.converge()
				})
			})
		}
	}
}

// history is one run of the state machine.
type history struct {
	*clustertest.Cluster
	t    *rapid.T
	juju jujutest.Version
	// Each move rolls dice of its own, seeded by salt and one draw, so rapid can drop it and keep the rest.
	salt  uint64
	dice  *rand.Rand
	moves *rapid.Generator[string]

	deployed, reservations int
	machines               []*clustertest.Machine
	parameters             string
	lostLedger             bool
	removedApps            map[string]bool
	removedUnits, admitted []string
	// What the operator has done and not undone.
	heldJobs    map[string]bool
	maintenance map[string]bool
	paused      map[string]bool
	// resumed holds the nodes on which Slurm may have kept the operator's words.
	resumed map[string]bool
	// ambushes wait for the charms' requests to Slurm, each for its own number of them.
	ambushes []*ambush
}

type ambush struct {
	matches func(clustertest.Request) bool
	spare   int
	spring  func() slurmtest.Fault
}

func newHistory(t *rapid.T, juju jujutest.Version, version slurm.Version) *history {
	h := &history{
		t: t, juju: juju, parameters: shortTimers, removedApps: map[string]bool{},
		heldJobs: map[string]bool{}, maintenance: map[string]bool{}, paused: map[string]bool{}, resumed: map[string]bool{},
	}
	// Every pair of versions gets the same draws, and would otherwise get the same histories.
	h.salt = rapid.Uint64().Draw(t, "cluster")<<16 + uint64(int(juju)*100+version.Major)
	h.seedDice(rapid.Uint64().Draw(t, "dice"))
	// rapid favours the first of a list, so each history leans on moves of its own.
	leaning := slices.Clone(moveNames)
	h.dice.Shuffle(len(leaning), func(i, j int) { leaning[i], leaning[j] = leaning[j], leaning[i] })
	h.moves = rapid.SampledFrom(leaning)

	spec := clustertest.Spec{
		Juju:       jujutest.Options{Juju: juju, Seed: h.dice.Uint64(), KeepMachines: h.roll(3) == 0},
		Slurm:      slurmtest.Options{Version: version, StrandRequeuedJobs: h.roll(4) == 0},
		Controller: values{"slurm-conf-parameters": shortTimers, "health-check-interval": 60},
	}
	for range 1 + h.roll(2) {
		spec.Compute = append(spec.Compute, h.nextApp())
	}
	h.Cluster = clustertest.New(t, spec)
	h.Fault = func(request clustertest.Request) slurmtest.Fault {
		// A partition can go, and another take its name, between two checks.
		maps.DeleteFunc(h.paused, func(name string, _ bool) bool { return h.Partition(name).Name == "" })
		return h.springAmbushes(request)
	}
	for range h.roll(4) {
		h.submit()
	}
	return h
}

func (h *history) nextApp() clustertest.App {
	h.deployed++
	return clustertest.App{Name: string(rune('a' + h.deployed - 1)), Units: 1 + h.roll(2), Config: values{
		"default-node-state": pick(h, "idle", "idle", "idle", "down"), "health-check-command": clustertest.SiteCheck,
	}}
}

func (h *history) seedDice(seed uint64) { h.dice = rand.New(rand.NewPCG(h.salt, seed)) }

func (h *history) roll(sides int) int { return h.dice.IntN(sides) }

func pick[T any](h *history, choices ...T) T { return choices[h.roll(len(choices))] }

// with calls f with one of the choices, if there are any.
func with[T any](h *history, choices []T, f func(T)) {
	if len(choices) > 0 {
		f(pick(h, choices...))
	}
}

func (h *history) note(format string, args ...any) {
	h.t.Logf("%s "+format, append([]any{h.Now().Format(time.TimeOnly)}, args...)...)
}

// step makes a move, and then lets a few hooks or some time go by.
func (h *history) step(t *rapid.T) {
	name := h.moves.Draw(t, "move")
	h.seedDice(rapid.Uint64().Draw(t, "dice"))
	pause := rapid.SampledFrom([]int{0, 1, 12, -1, 4, 25, -3, 70, -8, 200}).Draw(t, "seconds, or hooks if negative")
	moves[name](h)
	for range -pause {
		h.Model.Step()
	}
	if pause > 0 {
		h.Advance(time.Duration(pause) * time.Second)
	}
}

func (h *history) springAmbushes(request clustertest.Request) slurmtest.Fault {
	for i, a := range h.ambushes {
		if !a.matches(request) {
			continue
		}
		if a.spare--; a.spare < 0 {
			h.ambushes = slices.Delete(h.ambushes, i, i+1)
			h.note("before %.50s on machine %s:", request, request.Machine.Juju.ID())
			return a.spring()
		}
	}
	return slurmtest.NoFault
}

// check adds, to the promises that every cluster is held to, those about holds and partitions.
func (h *history) check() {
	h.Check()
	for _, job := range h.Slurm.Jobs() {
		if h.heldJobs[job.ID] && job.State.Stage() != slurm.StageFinished && job.Reason != slurm.ReasonHeldByAdmin {
			h.t.Fatalf("broken promise: the hold on job %s was lifted", job.ID)
		}
	}
	for name := range h.paused {
		if state := h.Partition(name).State; state == slurm.PartitionUp || state == slurm.PartitionDrain {
			h.t.Fatalf("broken promise: partition %s starts jobs again, though an operator stopped it", name)
		}
	}
}

// converge ends the faults and the jobs, and waits for Slurm to match the model.
func (h *history) converge() {
	h.note("the faults stop")
	h.ambushes, h.BeforeOperation = nil, nil
	h.Model.FailGoalState("")
	h.Machine(controller).System.Mask("slurmctld", false)
	for _, m := range h.machines {
		h.repair(m)
	}
	h.setParameters(strings.TrimSuffix(h.parameters, badParameters))
	// An operator runs again an action that a fault has cut short.
	for _, unit := range h.admitted {
		h.Model.StartAction(unit, "node-configured", nil)
	}

	difference := "nothing yet"
	for deadline := h.Now().Add(30 * time.Minute); difference != ""; difference = h.difference() {
		if h.Now().After(deadline) {
			h.t.Fatalf("the cluster does not converge: %s", difference)
		}
		h.endJobs()
		h.Advance(10 * time.Second)
		h.check()
	}
	// The last pass may leave a note for the next, such as that the timer can slow down.
	h.Advance(25 * time.Second)
	if writes := h.Writes(65 * time.Second); len(writes) > 0 {
		if writes = h.Writes(65 * time.Second); len(writes) > 0 {
			h.t.Fatalf("broken promise: further passes are not empty: %q", writes)
		}
	}
	if difference := h.difference(); difference != "" {
		h.t.Fatalf("the cluster does not stay converged: %s", difference)
	}
}

// endJobs lets running jobs finish, and withdraws whatever else could block a removal for good.
func (h *history) endJobs() {
	for _, job := range h.Slurm.Jobs() {
		switch job.State {
		case slurm.Running:
			h.Slurm.Finish(job.ID)
		case slurm.Suspended:
			_ = h.ByHand("scontrol", "resume", job.ID)
		case slurm.Pending:
			_ = h.ByHand("scancel", strconv.Itoa(int(max(job.HetLeader, job.Family))))
		default:
		}
	}
	for _, m := range h.machines {
		for _, step := range m.Slurm.Steps() {
			h.Slurm.Finish(strconv.Itoa(int(step.Job)))
		}
	}
	// Without the ledger nothing tells who closed a partition, so only an operator opens it.
	for _, partition := range h.Slurm.Partitions() {
		if h.lostLedger && strings.Contains(h.Status(controller), "partition "+partition.Name+" is ") && !h.paused[partition.Name] {
			_ = h.ByHand("scontrol", "update", "partitionname="+partition.Name, "state=UP")
		}
	}
	// A node that Slurm takes out before a pass has seen it resumed looks as if the operator had.
	for _, node := range h.Slurm.Nodes() {
		if h.resumed[node.Name] && downOrDrained(node) && h.keptWords(node) {
			_ = h.ByHand("scontrol", "update", "nodename="+node.Name, "state=resume")
		}
	}
	for _, reservation := range h.Slurm.Reservations() {
		_ = h.ByHand("scontrol", "delete", "ReservationName="+reservation.Name)
	}
}

// keptWords reports that a node has an operator's old reason, which no pass has noted as old.
func (h *history) keptWords(node slurm.Node) bool {
	for _, reason := range []string{reasonByHand, reasonByAction} {
		if strings.HasPrefix(node.Reason, reason) && !h.DrainedByOperator(node.Name) {
			return !strings.Contains(h.Machine(controller).ReadFile(ledgerPath), `"stale"`)
		}
	}
	return false
}

// difference says how Slurm and the units differ from what the model asks for.
func (h *history) difference() string {
	var nodes, partitions []string
	for _, app := range h.apps() {
		for _, unit := range h.Model.Units(app) {
			if unit.Life() != jujutest.Alive {
				return unit.Name() + " has not gone"
			}
			if h.related(app) {
				nodes = append(nodes, slurmd.NodeName(unit.Name()))
			} else if m := h.Machine(unit.Name()); m.System.Starting("slurmd") || m.System.Running("slurmd") && m.Ping() == nil {
				// After a rotation it cannot learn that its node has gone.
				return unit.Name() + " is unrelated, and has not stopped slurmd"
			}
		}
		// Only a unit can publish a partition, so one without any may have none.
		if h.related(app) && (len(h.Model.Units(app)) > 0 || h.Partition(app).Name != "") {
			partitions = append(partitions, app)
		}
	}
	if strings.Contains(h.parameters, sitePartition) {
		partitions = append(partitions, "site")
	}
	var have []string
	for _, partition := range h.Slurm.Partitions() {
		have = append(have, partition.Name)
		leftClosed := h.lostLedger && h.paused[partition.Name]
		if partition.State != slurm.PartitionUp && partition.State != slurm.PartitionDown && !leftClosed {
			return fmt.Sprintf("partition %s is %s", partition.Name, partition.State)
		}
	}
	if !slices.Equal(have, partitions) || !slices.Equal(h.NodeNames(), nodes) {
		return fmt.Sprintf("Slurm has %v in %v, not %v in %v", h.NodeNames(), have, nodes, partitions)
	}
	for _, node := range h.Slurm.Nodes() {
		if difference := h.nodeDifference(node); difference != "" {
			return fmt.Sprintf("%s is %s (%s) and %s", node.Name, node.StateText, node.Reason, difference)
		}
	}
	if status := h.Status(controller); !strings.HasPrefix(status, "active") {
		return "the controller is " + status
	}
	return ""
}

func (h *history) nodeDifference(node slurm.Node) string {
	unit := unitOf(node.Name)
	bag := h.Model.Relation(controllerApp, appOf(unit)).Data(unit)
	published, out := bag["parameters"], downOrDrained(node)
	_, outForMuster := membership.CauseOf(node.Reason)
	switch {
	case !slices.Contains(node.Partitions, appOf(unit)):
		return "outside its partition"
	case !strings.Contains(published+" ", fmt.Sprintf("CPUs=%d ", node.CPUs)) || !strings.Contains(published+" ", fmt.Sprintf("RealMemory=%d ", node.RealMemory)):
		return "not yet " + published
	case !h.Machine(unit).System.Running("slurmd"):
		// Slurm takes a while to miss it.
		return "without its slurmd"
	case node.Flags.HasAny(slurm.FlagNotResponding|slurm.FlagInvalidRegistration|slurm.FlagCompleting) || node.State == slurm.NodeUnknown:
		return "not registered"
	case bag["health"] != string(slurmd.Healthy):
		return "not yet known to be healthy"
	case h.DrainedByOperator(node.Name):
	case out && !outForMuster:
		return "out of service for no cause of Muster's"
	case out && h.Configured(node.Name) && !h.maintenance[node.Name]:
		return "should be in service"
	case !out && !h.Configured(node.Name):
		return "should be out of service"
	}
	return ""
}

func downOrDrained(node slurm.Node) bool {
	return node.State == slurm.NodeDown || node.Flags.HasAny(slurm.FlagDrain)
}

func appOf(unit string) string  { return unit[:strings.IndexByte(unit, '/')] }
func unitOf(node string) string { return strings.Replace(node, "-", "/", 1) }

func (h *history) apps() []string {
	return slices.DeleteFunc(h.Model.Applications(), func(app string) bool { return app == controllerApp })
}

func (h *history) related(app string) bool {
	relation := h.Model.Relation(controllerApp, app)
	return relation != nil && relation.Life() == jujutest.Alive
}

// units lists the compute units that are alive or dying.
func (h *history) units() (names []string) {
	for _, app := range h.apps() {
		for _, unit := range h.Model.Units(app) {
			names = append(names, unit.Name())
		}
	}
	return names
}

// machine returns a unit's machine, and has it repaired at the end.
func (h *history) machine(unit string) *clustertest.Machine {
	m := h.Machine(unit)
	if !slices.Contains(h.machines, m) {
		h.machines = append(h.machines, m)
	}
	return m
}
