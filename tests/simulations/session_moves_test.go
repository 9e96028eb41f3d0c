package simulations

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

const (
	loginApp = "login"
	restApp  = "rest"
)

var sessionFamily = family{name: "sessions", begin: (*simulation).deployClients, moves: []move{
	{(*simulation).startSession, 4, false},
	{(*simulation).endSession, 1, false},
	{(*simulation).removeUnderSession, 3, true},
	{(*simulation).changeClients, 3, true},
}}

// session is an srun or salloc command. Its job ends with it, and it needs a daemon on its machine to sign its requests.
type session struct {
	name, job string
	machine   *clustertest.Machine
	end       func()
	// unsigned is set if no daemon could sign requests at the last observation.
	unsigned bool
}

func (sim *simulation) deployClients() {
	sim.Model.Deploy(loginApp, clustertest.LoginCharm())
	sim.Model.Deploy(restApp, clustertest.RESTCharm())
	sim.clients = []string{loginApp, restApp}
	for _, app := range sim.clients {
		sim.Model.Integrate(controllerApp, app)
	}
	sim.Until("the login and REST units are ready", func() bool { return sim.clientDifference() == "" })
	sim.startSession()
}

var signers = []string{"sackd", "slurmd", "slurmctld"}

func (sim *simulation) startSession() {
	withOneOf(sim, sim.allUnits(), func(unit *jujutest.Unit) {
		m := sim.Machine(unit.Name())
		if !slices.ContainsFunc(signers, m.System.Running) || !m.Slurm.ReachesController() {
			return
		}
		// The first release waits for no session, and its hold runs on to the end.
		if sim.released == firstCommit && slices.ContainsFunc(sim.unitsOn(m.Juju), func(unit string) bool { return sim.inReleasedHook[unit] }) {
			return
		}
		job, err := sim.sbatch("--no-requeue")
		if err != nil {
			return
		}
		sim.lastPID++
		process := clustertest.Process{PID: 500 + sim.lastPID, Parent: 1, Name: pick(sim, "srun", "salloc")}
		name := fmt.Sprintf("%s for job %s beside %s", process.Name, job, unit.Name())
		sim.note("start %s", name)
		sim.sessions = append(sim.sessions, &session{name: name, job: job, machine: m, end: m.System.StartProcess(process)})
	})
}

func (sim *simulation) endSession() {
	withOneOf(sim, sim.sessions, func(s *session) {
		sim.note("end %s", s.name)
		_ = sim.ByHand("scancel", s.job)
		sim.endSessions(func(other *session) bool { return other == s })
	})
}

func (sim *simulation) endSessions(ends func(*session) bool) {
	for _, s := range sim.sessions {
		if ends(s) {
			s.end()
		}
	}
	sim.sessions = slices.DeleteFunc(sim.sessions, ends)
}

// removeUnderSession removes a unit from the machine of a session.
func (sim *simulation) removeUnderSession() {
	withOneOf(sim, sim.sessions, func(s *session) {
		withOneOf(sim, sim.unitsOn(s.machine.Juju), func(unit string) {
			sim.run.reached[removalUnderSession] = true
			sim.remove(unit)
		})
	})
}

// changeClients adds a login or REST unit, or removes or restores the relation, or removes the application.
func (sim *simulation) changeClients() {
	withOneOf(sim, sim.clients, func(app string) {
		switch change := pick(sim, "add a unit to", "toggle the relation of", "toggle the relation of", "remove", "refresh"); {
		case change == "add a unit to" && len(sim.Model.Units(app)) < 2:
			sim.addUnitTo(app)
		case change == "remove":
			sim.note("remove %s", app)
			withOneOf(sim, sim.Model.Units(app), func(unit *jujutest.Unit) { sim.delayNextHook(unit.Name()) })
			sim.clients = slices.DeleteFunc(sim.clients, func(other string) bool { return other == app })
			sim.Model.RemoveApplication(app)
		case change == "refresh":
			sim.note("refresh %s", app)
			sim.Model.Refresh(app, map[string]jujutest.Charm{loginApp: clustertest.LoginCharm(), restApp: clustertest.RESTCharm()}[app])
		case sim.related(app):
			sim.note("unrelate %s", app)
			sim.Model.RemoveRelation(controllerApp, app)
		case sim.Model.Relation(controllerApp, app) == nil:
			sim.note("relate %s", app)
			sim.Model.Integrate(controllerApp, app)
		}
	})
}

// checkSessions finds the sessions that have had no daemon to sign their requests at two observations in a row, which is
// longer than a restart takes. It skips a controller's machine, where an operator's move may have stopped slurmctld.
func (sim *simulation) checkSessions() {
	sim.endSessions(sim.hasLostItsJob)
	for _, s := range slices.Clone(sim.sessions) {
		system := s.machine.System
		signed := slices.ContainsFunc(signers, system.Running) || slices.ContainsFunc(signers, system.Starting) || sim.hostsController(s.machine.Juju)
		if !signed && s.unsigned {
			sim.loseSessions(s.machine, "no daemon signs its requests")
		}
		s.unsigned = !signed
	}
}

// hasLostItsJob reports whether a session ends by itself, since its job has ended or has gone with the queue.
func (sim *simulation) hasLostItsJob(s *session) bool {
	return sim.jobs[s.job].finished || sim.orphaned && sim.archive == ""
}

func (sim *simulation) loseSessions(m *clustertest.Machine, how string) {
	if len(sim.sessions) == 0 {
		return
	}
	sim.followJobs()
	sim.checkOnlyCopy()
	sim.endSessions(sim.hasLostItsJob)
	sim.endSessions(func(s *session) bool {
		if s.machine == m && !m.GivenUp() {
			sim.breach("a session was lost, since %s: %s", how, s.name)
		}
		return s.machine == m
	})
}

// clientDifference names a login or REST unit that has not gone, or does not serve.
func (sim *simulation) clientDifference() string {
	for _, app := range []string{loginApp, restApp} {
		for _, unit := range sim.Model.Units(app) {
			status := unit.Status().String()
			if unit.Life() != jujutest.Alive || sim.related(app) && !strings.HasPrefix(status, "active") {
				return fmt.Sprintf("%s is %s and %s", unit.Name(), unit.Life(), status)
			}
		}
	}
	return ""
}
