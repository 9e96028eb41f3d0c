package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// moves are the steps of a history. One that does not apply does nothing.
var moves = map[string]func(*history){
	"add a unit":            (*history).addUnit,
	"remove a unit":         (*history).removeUnit,
	"remove by force":       (*history).forceRemove,
	"relate or unrelate":    (*history).toggleRelation,
	"deploy or remove":      (*history).toggleApplication,
	"configure a node":      (*history).configureNode,
	"change hardware":       (*history).changeHardware,
	"change settings":       (*history).changeSettings,
	"change the controller": (*history).changeController,

	"submit":          (*history).submit,
	"submit several":  func(h *history) { h.submit(); h.submit(); h.submit() },
	"handle a job":    (*history).handleJob,
	"reserve":         (*history).reserve,
	"drain or resume": (*history).drainOrResume,
	"pause":           (*history).pausePartition,
	"run an action":   (*history).runAction,

	"harm a machine":      (*history).harmMachine,
	"harm the controller": (*history).harmController,
	"fail a request":      (*history).failRequest,
	"crash a pass":        (*history).crashPass,
	"race a pass":         (*history).racePass,
}

var moveNames = slices.Sorted(maps.Keys(moves))

const (
	mostUnits      = 6
	mostApps       = 3
	sitePartition  = "PartitionName=site Nodes=ALL\n"
	badParameters  = "SchedulerType=sched/none-such\n"
	reasonByHand   = "bad DIMM"
	reasonByAction = "new disk"
)

func (h *history) aliveApps() []string {
	return slices.DeleteFunc(h.apps(), func(app string) bool { return h.removedApps[app] })
}

func (h *history) addUnit() {
	with(h, h.aliveApps(), func(app string) {
		if len(h.units()) >= mostUnits {
			return
		}
		// A machine that has lost its unit may come back with another.
		for _, old := range h.removedUnits {
			if m := h.Model.Unit(old).Machine(); h.Model.Unit(old).Life() == jujutest.Gone && m.IsOn() && h.roll(2) == 0 {
				h.removedUnits = slices.DeleteFunc(h.removedUnits, func(other string) bool { return h.Model.Unit(other).Machine() == m })
				h.note("add %s on the machine of %s", h.Model.AddUnitOn(app, m).Name(), old)
				return
			}
		}
		h.note("add %s", h.Model.AddUnit(app).Name())
	})
}

// allowForNoHold excuses the jobs of a unit that is outside its relation, which Juju gives no hook to wait in.
func (h *history) allowForNoHold(unit string) {
	if app := appOf(unit); !h.related(app) || len(h.Model.Relation(controllerApp, app).Members(unit)) == 0 {
		h.Machine(unit).Condemn()
	}
}

func (h *history) removeUnit() {
	with(h, h.units(), func(unit string) {
		h.note("remove %s", unit)
		if h.Model.Unit(unit).Life() == jujutest.Alive {
			h.allowForNoHold(unit)
			h.removedUnits = append(h.removedUnits, unit)
		}
		h.Model.RemoveUnit(unit)
	})
}

func (h *history) forceRemove() {
	with(h, h.units(), func(unit string) {
		h.note("remove %s by force", unit)
		if h.Machine(unit).Condemn(); h.roll(2) == 0 {
			h.Machine(unit).ForceRemove()
		} else {
			h.Model.ForceRemoveUnit(unit)
		}
	})
}

func (h *history) toggleRelation() {
	with(h, h.aliveApps(), func(app string) {
		if h.related(app) {
			h.note("unrelate %s", app)
			h.Model.RemoveRelation(controllerApp, app)
		} else if h.Model.Relation(controllerApp, app) == nil {
			h.note("relate %s", app)
			h.Model.Integrate(controllerApp, app)
		}
	})
}

func (h *history) toggleApplication() {
	if apps := h.aliveApps(); len(apps) == 0 || len(apps) < mostApps && h.deployed < 'r'-'a' && h.roll(3) == 2 {
		app := h.nextApp()
		h.note("deploy %+v", app)
		h.Deploy(app)
		return
	}
	app := pick(h, h.aliveApps()...)
	h.note("remove %s", app)
	for _, unit := range h.Model.Units(app) {
		if unit.Life() == jujutest.Alive {
			h.allowForNoHold(unit.Name())
		}
		// Juju 4 may throw it out of the relation before its first hook can change the status.
		if h.juju == jujutest.Juju4 && strings.HasPrefix(h.Status(unit.Name()), "blocked") {
			h.Machine(unit.Name()).Condemn()
		}
	}
	h.removedApps[app] = true
	h.Model.RemoveApplication(app)
}

// act runs an action, and reports whether it has succeeded.
func (h *history) act(unit, action string, params values) bool {
	h.note("%s on %s %v", action, unit, params)
	return h.Try(unit, action, params).Status == jujutest.ActionCompleted
}

func (h *history) configureNode() {
	waiting := slices.DeleteFunc(h.units(), func(unit string) bool { return h.Configured(slurmd.NodeName(unit)) })
	with(h, waiting, func(unit string) {
		h.admitted = append(h.admitted, unit)
		h.act(unit, "node-configured", nil)
	})
}

func (h *history) changeHardware() {
	with(h, h.units(), func(unit string) {
		if h.roll(3) == 2 {
			h.note("resize the machine of %s", unit)
			h.machine(unit).Resize(pick(h, 8, 2, 4), pick(h, 16000, 8000))
			return
		}
		h.act(unit, "set-node-config", pick(h,
			values{"parameters": "CPUs=2 CoresPerSocket=2"}, values{"parameters": "Weight=5"},
			values{"parameters": "RealMemory=4000"}, values{"reset": true}))
	})
}

func (h *history) setParameters(text string) {
	h.parameters = text
	setParameters(h.Cluster, text)
}

func (h *history) changeSettings() {
	text := shortTimers + pick(h, sitePartition, "", "MaxJobCount=5000\n") + pick(h, "", "", badParameters)
	h.note("settings %q", text)
	h.setParameters(text)
}

func (h *history) changeController() {
	units := h.Model.Units(controllerApp)
	switch last := units[len(units)-1].Name(); h.roll(4) {
	case 0:
		if leader := h.Model.Leader(controllerApp); leader != nil {
			h.act(leader.Name(), "rotate-auth-key", nil)
		}
	case 1:
		app := pick(h, append(h.aliveApps(), controllerApp)...)
		h.note("refresh %s", app)
		if app == controllerApp {
			h.Model.Refresh(app, clustertest.ControllerCharm())
		} else {
			h.Model.Refresh(app, clustertest.ComputeCharm())
		}
	default:
		if last != controller {
			h.note("remove %s", last)
			h.Model.RemoveUnit(last)
			return
		}
		added := h.Model.AddUnit(controllerApp).Name()
		h.note("add %s", added)
		// Juju itself fails, and then retries, the hook of a leader that is deposed in the middle of it.
		if h.Model.Unit(controller).RunningHook() == "" {
			h.Model.SetLeader(added)
		}
	}
}

// written lists the nodes that both Slurm and its file have. Slurm offers no way to keep a node that
// is held by name, reserved or drained in the instant between the file's change and the reconfigure.
func (h *history) written() (names []string) {
	records, _ := slurmconf.Parse(slurmConf(h.Cluster))
	for _, record := range records {
		listed, _ := hostlist.Expand(record.Get("NodeName"))
		names = append(names, listed...)
	}
	return slices.DeleteFunc(h.NodeNames(), func(name string) bool { return !slices.Contains(names, name) })
}

func (h *history) partitionNames() (names []string) {
	for _, partition := range h.Slurm.Partitions() {
		names = append(names, partition.Name)
	}
	return names
}

func (h *history) submit() {
	options := []string{lasting(pick(h, time.Hour, 40*time.Second, 3*time.Second, 4*time.Minute))}
	partitions := h.partitionNames()
	switch h.roll(4) {
	case 1:
		with(h, partitions, func(name string) { options = append(options, inPartition(name)) })
	case 2:
		with(h, partitions, func(name string) { options = append(options, inPartition(append([]string{name}, partitions...)...)) })
	case 3:
		with(h, h.NodeNames(), func(name string) { options = append(options, onNode(name), inPartition(appOf(unitOf(name)))) })
	}
	options = append(options, pick(h, []string{}, []string{"--exclusive"}, []string{"--exclusive", "--no-requeue"}, []string{"--nodes=2"},
		[]string{"--array=1-3", "--exclusive"}, []string{":", "--nodes=1"}, []string{"--mem=9000"})...)
	id, err := h.TrySubmit(options...)
	h.note("submit %v: job %q, refused: %t", options, id, err != nil)
}

func (h *history) handleJob() {
	with(h, h.Slurm.Jobs(), func(job slurm.Job) {
		verb := pick(h, "finish", "suspend", "hold", "requeue", "resume", "release")
		h.note("%s job %s", verb, job.ID)
		if verb == "finish" {
			h.Slurm.Finish(job.ID)
		} else if h.ByHand("scontrol", verb, job.ID) == nil && (verb == "hold" || verb == "release") {
			h.heldJobs[job.ID] = verb == "hold"
		}
	})
}

func (h *history) reserve() {
	with(h, h.written(), func(node string) {
		h.reservations++
		err := h.ByHand("scontrol", "create", "reservation", fmt.Sprint("ReservationName=r", h.reservations),
			"Nodes="+node, pick(h, "StartTime=now+600", "StartTime=now"), pick(h, "Duration=60", "Duration=1"))
		h.note("reserve %s: %v", node, err)
	})
}

func (h *history) drainOrResume() {
	with(h, h.written(), func(node string) {
		switch {
		case !h.DrainedByOperator(node):
			state := pick(h, "drain", "drain", "down")
			h.note("%s %s by hand: %v", state, node, h.ByHand("scontrol", "update", "nodename="+node, "state="+state, "reason="+reasonByHand))
		case h.Configured(node) && h.roll(2) == 0:
			h.resumed[node] = true
			h.note("resume %s by hand: %v", node, h.ByHand("scontrol", "update", "nodename="+node, "state=resume"))
		default:
			h.resumed[node] = true
			h.act(controller, "resume", values{"nodename": node})
		}
	})
}

func (h *history) pausePartition() {
	with(h, h.Slurm.Partitions(), func(partition slurm.Partition) {
		state := map[slurm.PartitionState]string{slurm.PartitionUp: "DOWN", slurm.PartitionDown: "UP"}[partition.State]
		if state == "" || h.ByHand("scontrol", "update", "partitionname="+partition.Name, "state="+state) != nil {
			return
		}
		h.note("set partition %s %s by hand", partition.Name, state)
		if delete(h.paused, partition.Name); state == "DOWN" {
			h.paused[partition.Name] = true
		}
	})
}

func (h *history) runAction() {
	with(h, h.written(), func(node string) {
		switch h.roll(5) {
		case 0:
			for _, name := range h.NodeNames() {
				h.resumed[name] = h.resumed[name] || h.DrainedByOperator(name)
			}
			h.act(controller, "resume", values{"nodename": hostlist.Compress(h.NodeNames())})
		case 1:
			h.act(controller, "drain", values{"nodename": node, "reason": reasonByAction})
		case 2:
			on := !h.maintenance[node]
			h.maintenance[node] = !h.act(controller, "set-maintenance", values{"nodes": node, "drain": on}) || on
		case 3:
			h.act(controller, "evict", values{"nodes": node, "cancel": h.roll(2) == 0})
		case 4:
			h.act(controller, "evict", values{"partition": appOf(unitOf(node)), "move-to": pick(h, append(h.partitionNames(), "")...)})
		}
	})
}

func (h *history) repair(m *clustertest.Machine) {
	m.Check = clustertest.Passes
	m.System.SetAvailableMemory(int(m.Slurm.Spec().RealMemory) - 200)
	m.Slurm.Isolate(false)
	m.Juju.PowerOn()
}

func (h *history) harmMachine() {
	with(h, h.units(), func(unit string) {
		m := h.machine(unit)
		harm := pick(h, "power cut", "failing check", "repair", "reboot", "memory leak", "isolation", "hanging check", "slurmd crash")
		h.note("%s on the machine of %s", harm, unit)
		switch harm {
		case "power cut":
			m.PowerOff()
		case "failing check":
			m.Check = clustertest.Fails
		case "repair":
			h.repair(m)
		case "reboot":
			m.Reboot()
		case "memory leak":
			m.System.SetAvailableMemory(500)
		case "isolation":
			m.Excuse()
			m.Slurm.Isolate(true)
		case "hanging check":
			m.Check = clustertest.Hangs
		case "slurmd crash":
			m.System.Crash("slurmd")
		}
	})
}

// forgetPauses is for a restart that is not Muster's, which loses a state that Muster has yet to see.
func (h *history) forgetPauses() { clear(h.paused) }

func (h *history) harmController() {
	m := h.machine(controller)
	harm := pick(h, "crash", "outage", "repair", "power cut", "reboot", "lost ledger", "no goal-state", "repair")
	h.note("%s on the controller", harm)
	switch harm {
	case "crash":
		m.System.Crash("slurmctld")
	case "outage":
		m.System.Mask("slurmctld", true)
	case "power cut":
		m.PowerOff()
	case "reboot":
		m.Reboot()
	case "lost ledger":
		// Only the ledger knows the drain of a node that has left.
		if h.anyDrainParked() {
			return
		}
		h.lostLedger = true
		m.WriteFile(ledgerPath, `{"version":1,"no`)
	case "no goal-state":
		h.Model.FailGoalState("connection is shut down")
		return
	case "repair":
		m.System.Mask("slurmctld", false)
		h.Model.FailGoalState("")
		h.repair(m)
	}
	h.forgetPauses()
}

func (h *history) anyDrainParked() bool {
	return strings.Contains(h.Machine(controller).ReadFile(ledgerPath), `"restore"`) || strings.Contains(h.Machine(controller).ReadFile(ledgerPath), `"parked"`)
}

func (h *history) someRequests() func(clustertest.Request) bool {
	return pick(h, clustertest.Request.Changes, saying("squeue"), saying("reconfigure"), saying("show"), saying("reservations"), saying(""))
}

func (h *history) failRequest() {
	fault, matches := pick(h, slurmtest.Unreachable, slurmtest.LostReply), h.someRequests()
	for i := range pick(h, 1, 3, 8) {
		h.ambushes = append(h.ambushes, &ambush{matches: matches, spare: i + h.roll(3), spring: func() slurmtest.Fault {
			h.note("fault %d", fault)
			return fault
		}})
	}
}

// crashPass kills a charm at some step of its next work: a change to a file, a command or a hook tool.
func (h *history) crashPass() {
	onController, powerCut := h.roll(4) < 3, h.roll(3) == 2
	from := pick(h, "slurm.conf", "muster-ledger", "update", "reconfigure", "")
	if !onController {
		from = ""
	}
	left, begun := h.roll(40), false
	h.BeforeOperation = func(op jujutest.Operation) {
		if (appOf(op.Unit) == controllerApp) != onController {
			return
		}
		if begun = begun || strings.Contains(op.String(), from); !begun {
			return
		}
		if left--; left >= 0 {
			return
		}
		h.BeforeOperation = nil
		h.note("kill %s in %s before %s; power cut: %t", op.Unit, op.Hook, op, powerCut)
		if powerCut {
			h.forgetPauses()
			h.machine(op.Unit).Reboot()
		} else {
			h.Model.Unit(op.Unit).Kill()
		}
	}
}

// racePass makes a move between two requests of a pass.
func (h *history) racePass() {
	move, matches := pick(h, (*history).submit, (*history).submit, (*history).removeUnit, (*history).toggleRelation), h.someRequests()
	for range pick(h, 1, 4) {
		spare, seed := h.roll(6), h.dice.Uint64()
		h.ambushes = append(h.ambushes, &ambush{matches: matches, spare: spare, spring: func() slurmtest.Fault {
			h.seedDice(seed)
			move(h)
			return slurmtest.NoFault
		}})
	}
}
