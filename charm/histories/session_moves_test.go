package histories

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/clustertest"
	"github.com/muster-hpc/muster/charm/internal/machinetest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	loginApp = "login"
	restApp  = "rest"
)

var sessionFamily = family{name: "sessions", begin: (*history).deployClients, moves: []move{
	{(*history).startSession, 4, false},
	{(*history).endSession, 1, false},
	{(*history).removeUnderSession, 3, true},
	{(*history).changeClients, 3, true},
}}

// session is an srun or salloc command. Its job ends with it, and it needs a daemon on its machine to sign its requests.
type session struct {
	name, job string
	machine   *clustertest.Machine
	end       func()
	// unsigned is set if no daemon would sign at the last look.
	unsigned bool
}

func (h *history) deployClients() {
	h.Model.Deploy(loginApp, clustertest.LoginCharm())
	h.Model.Deploy(restApp, clustertest.RESTCharm())
	h.clients = []string{loginApp, restApp}
	for _, app := range h.clients {
		h.Model.Integrate(controllerApp, app)
	}
	h.Until("the login and REST units are ready", func() bool { return h.clientDifference() == "" })
	h.startSession()
}

// allUnits lists those of every application that are alive or dying.
func (h *history) allUnits() (units []*jujutest.Unit) {
	for _, app := range h.Model.Applications() {
		units = append(units, h.Model.Units(app)...)
	}
	return units
}

var signers = []string{"sackd", "slurmd", "slurmctld"}

func (h *history) startSession() {
	with(h, h.allUnits(), func(unit *jujutest.Unit) {
		m := h.Machine(unit.Name())
		if !slices.ContainsFunc(signers, m.System.Running) || !m.Slurm.ReachesController() {
			return
		}
		// The first release waits for no session, and its hold runs on to the end.
		if h.released == firstCommit && slices.ContainsFunc(h.unitsOn(m.Juju), func(unit string) bool { return h.inReleasedHook[unit] }) {
			return
		}
		job, err := h.sbatch("--no-requeue")
		if err != nil {
			return
		}
		h.lastPID++
		process := machinetest.Process{PID: 500 + h.lastPID, Parent: 1, Name: pick(h, "srun", "salloc")}
		name := fmt.Sprintf("%s for job %s beside %s", process.Name, job, unit.Name())
		h.note("start %s", name)
		h.sessions = append(h.sessions, &session{name: name, job: job, machine: m, end: m.System.StartProcess(process)})
	})
}

func (h *history) endSession() {
	with(h, h.sessions, func(s *session) {
		h.note("end %s", s.name)
		_ = h.ByHand("scancel", s.job)
		h.endSessions(func(other *session) bool { return other == s })
	})
}

func (h *history) endSessions(ends func(*session) bool) {
	for _, s := range h.sessions {
		if ends(s) {
			s.end()
		}
	}
	h.sessions = slices.DeleteFunc(h.sessions, ends)
}

// removeUnderSession removes a unit from the machine of a session.
func (h *history) removeUnderSession() {
	with(h, h.sessions, func(s *session) {
		with(h, h.unitsOn(s.machine.Juju), func(unit string) {
			h.run.reached[removalUnderSession] = true
			h.remove(unit)
		})
	})
}

func (h *history) unitsOn(m *jujutest.Machine) (names []string) {
	for _, unit := range h.allUnits() {
		if unit.Machine() == m && unit.Principal() == nil {
			names = append(names, unit.Name())
		}
	}
	return names
}

// changeClients adds a login or REST unit, or removes or restores the relation, or removes the application.
func (h *history) changeClients() {
	with(h, h.clients, func(app string) {
		switch change := pick(h, "add a unit to", "toggle the relation of", "toggle the relation of", "remove", "refresh"); {
		case change == "add a unit to" && len(h.Model.Units(app)) < 2:
			h.note("add %s", h.Model.AddUnit(app).Name())
		case change == "remove":
			h.note("remove %s", app)
			with(h, h.Model.Units(app), func(unit *jujutest.Unit) { h.delayNextHook(unit.Name()) })
			h.clients = slices.DeleteFunc(h.clients, func(other string) bool { return other == app })
			h.Model.RemoveApplication(app)
		case change == "refresh":
			h.note("refresh %s", app)
			h.Model.Refresh(app, map[string]jujutest.Charm{loginApp: clustertest.LoginCharm(), restApp: clustertest.RESTCharm()}[app])
		case h.related(app):
			h.note("unrelate %s", app)
			h.Model.RemoveRelation(controllerApp, app)
		case h.Model.Relation(controllerApp, app) == nil:
			h.note("relate %s", app)
			h.Model.Integrate(controllerApp, app)
		}
	})
}

// checkSessions finds those that the charms have left without a daemon. A restart is over by the next look. While
// a controller unit is there, slurmctld may be stopped for a move of the operator's.
func (h *history) checkSessions() {
	h.endSessions(h.hasLostItsJob)
	for _, s := range slices.Clone(h.sessions) {
		system := s.machine.System
		signed := slices.ContainsFunc(signers, system.Running) || slices.ContainsFunc(signers, system.Starting) || h.hostsController(s.machine.Juju)
		if !signed && s.unsigned {
			h.loseSessions(s.machine, "no daemon signs its requests")
		}
		s.unsigned = !signed
	}
}

// hasLostItsJob reports a session that ends by itself, since its job has ended or has gone with the queue.
func (h *history) hasLostItsJob(s *session) bool {
	return h.jobs[s.job].finished || h.orphaned && h.archive == ""
}

func (h *history) loseSessions(m *clustertest.Machine, how string) {
	if len(h.sessions) == 0 {
		return
	}
	h.followJobs()
	h.checkOnlyCopy()
	h.endSessions(h.hasLostItsJob)
	h.endSessions(func(s *session) bool {
		if s.machine == m && !m.GivenUp() {
			h.breach("a session was lost, since %s: %s", how, s.name)
		}
		return s.machine == m
	})
}

// clientDifference names a login or REST unit that has not gone, or does not serve.
func (h *history) clientDifference() string {
	for _, app := range []string{loginApp, restApp} {
		for _, unit := range h.Model.Units(app) {
			status := unit.Status().String()
			if unit.Life() != jujutest.Alive || h.related(app) && !strings.HasPrefix(status, "active") {
				return fmt.Sprintf("%s is %s and %s", unit.Name(), unit.Life(), status)
			}
		}
	}
	return ""
}
