// Package decide holds every rule of the controller. It turns a [pass.World] into a [pass.Decision], and
// does no I/O. Package membership plans the nodes and partitions for it.
package decide

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// Pass decides one pass.
func Pass(w *pass.World) *pass.Decision {
	d := &pass.Decision{Store: w.Store()}
	if w.Unit.Leaving {
		retire(w, d)
		return d
	}
	if d.Err = w.Unit.StoppedForUpgrade; d.Err != nil {
		return d
	}
	w, waits := keepIPv4(w)
	if setUp(w, d) {
		announced := w.Peers.PrimaryData
		switch {
		case followRestore(w, d):
		case w.SeesCluster():
			announced = runCluster(w, d)
		default:
			standBy(w, d)
			remember(w, d, nil)
		}
		if waits {
			d.Problems = append(d.Problems, juju.Blocked("the move to IPv6 would cut running jobs off, so it waits until you have drained every node and they are empty"))
		}
		if err := w.Model.ClientsErr; err != nil {
			d.Problems, d.Waiting = append(d.Problems, juju.Waiting("%v", err)), true
		}
		announced = followControl(w, d, announced)
		share(w, d, announced)
		listHosts(w, d, announced)
		runHelpers(w, d)
		advanceRotation(w, d, announced)
	}
	noteCompute(w, d)
	install(w, d)
	d.Again = d.Again && !isLastPass(w)
	return d
}

func isLastPass(w *pass.World) bool { return w.Earlier.Passes >= pass.MaxPerHook-1 }

// install begins each hook. If apt has work to do, that takes a pass of its own, since what was
// observed would be minutes old by the end of it.
func install(w *pass.World, d *pass.Decision) {
	// The plan action shows the pass that follows the installation.
	if w.Earlier.Passes > 0 || w.Unit.Err != nil || w.Intent != nil {
		return
	}
	step := pass.Install{Why: "slurmctld needs its packages", Source: w.Unit.Options.PackageSource}
	if !w.Packages.UpToDate || w.Packages.Version == "" {
		d.Steps, d.Publish, d.Again = nil, nil, true
	}
	d.Steps = slices.Insert(d.Steps, 0, pass.Step(step))
}

// Unready returns what keeps the unit from knowing its role and its keys, if anything does.
func Unready(w *pass.World) error {
	switch err := cmp.Or(w.Unit.Err, w.Peers.Err, w.Failover.Err); {
	case err != nil:
		return err
	case w.Packages.Version == "":
		return w.Packages.Err
	case w.Peers.Primary == "":
		return juju.Waiting("waiting for the leader to name the primary controller")
	case w.Keys.Err == nil && w.Keys.Auth.Key == "":
		return juju.Waiting("waiting for the leader's key")
	}
	return cmp.Or(w.Keys.Err, w.Model.Err)
}

// setUp has the leader name the first primary and make the keys. It reports whether the pass can go on.
func setUp(w *pass.World, d *pass.Decision) bool {
	d.Err = Unready(w)
	if !w.Unit.Leader || cmp.Or(w.Unit.Err, w.Peers.Err, w.Keys.Err, w.Failover.Err) != nil {
		return d.Err == nil
	}
	if w.Peers.Primary == "" {
		if w.Model.GoalErr != nil {
			d.Err = juju.Waiting("cannot choose the primary controller yet: %v", w.Model.GoalErr)
			return false
		}
		d.Steps = append(d.Steps, pass.NamePrimary{Why: "there is no primary yet, and it is the oldest unit", PeerApp: pass.PeerApp{Primary: oldestUnit(w)}})
	}
	if w.Peers.Primary != "" && w.Peers.Version < pass.PeerVersion {
		d.Steps = append(d.Steps, pass.NamePrimary{Why: "an older charm must not take the cluster over again", PeerApp: w.Peers.PeerApp})
	}
	if w.Keys.SecretIDs[shared.AuthKeysLabel] == "" {
		d.Steps = append(d.Steps, pass.AddSecret{Why: "the daemons need a key to sign with", Label: shared.AuthKeysLabel})
	}
	if w.Keys.SecretIDs[shared.JWTKeyLabel] == "" && len(w.Model.Accounting)+len(w.Model.REST) > 0 {
		d.Steps = append(d.Steps, pass.AddSecret{Why: "users' tokens need a key", Label: shared.JWTKeyLabel})
	}
	d.Again = len(d.Steps) > 0
	return d.Err == nil
}

func oldestUnit(w *pass.World) string {
	oldest := w.Unit.Name
	for name, goal := range w.Model.Goal.Units {
		if !goal.Dying() && hostlist.Compare(name, oldest) < 0 {
			oldest = name
		}
	}
	return oldest
}

// share has the leader tell every related application how to reach the controllers.
func share(w *pass.World, d *pass.Decision, primary pass.PeerUnit) {
	if w.Unit.Leader && w.Failover.HasMount {
		d.Publish = append(d.Publish, pass.RequestMount{Why: "the controllers need shared storage"})
	}
	if !w.Unit.Leader || primary.Address == "" {
		return
	}
	forCompute, forLogin := confServers(primary)
	hosts := submitHosts(w, primary)
	ids := w.Keys.SecretIDs
	authID := ids[shared.AuthKeysLabel]
	for _, relation := range w.Model.Relations() {
		step := pass.Share{Why: "its units need the controller's address and key", Endpoint: relation.Endpoint, ID: relation.ID, Secrets: []string{shared.AuthKeysLabel}}
		switch {
		// Juju fails the whole hook over a grant to a relation that is going.
		case relation.Dying, relation.Endpoint == pass.ComputeEndpoint && errors.Is(relation.Unsure, juju.ErrCrossModel):
			continue
		case relation.Endpoint == pass.ComputeEndpoint:
			step.Compute = new(slurmd.Controller{
				Controllers: forCompute, AuthSecretID: authID, SlurmVersion: primary.SlurmVersion,
				NamesMayClash: namesMayClash(w, relation.App), SubmitHosts: hosts,
			}.Versioned())
		case relation.Endpoint == pass.RESTEndpoint:
			step.Client = &shared.Controller{AuthSecretID: authID, Controllers: forCompute, SlurmVersion: primary.SlurmVersion}
		case relation.Endpoint == pass.LoginEndpoint:
			step.Client = &shared.Controller{AuthSecretID: authID, Controllers: forLogin, SlurmVersion: primary.SlurmVersion}
		case ids[shared.JWTKeyLabel] == "":
			continue
		default:
			step.Client = &shared.Controller{AuthSecretID: authID, JWTSecretID: ids[shared.JWTKeyLabel], SlurmVersion: primary.SlurmVersion}
			step.Secrets = append(step.Secrets, shared.JWTKeyLabel)
		}
		d.Publish = append(d.Publish, step)
	}
}

// confServers lists every controller. The order does not follow control, since a new list restarts every slurmd.
func confServers(primary pass.PeerUnit) (forCompute, forLogin []string) {
	for _, host := range append([]conffile.Host{{Address: primary.Address, LoginAddress: primary.LoginAddress}}, primary.Backups...) {
		forCompute = append(forCompute, net.JoinHostPort(host.Address, strconv.Itoa(conffile.Port)))
		forLogin = append(forLogin, net.JoinHostPort(cmp.Or(host.LoginAddress, host.Address), strconv.Itoa(conffile.Port)))
	}
	slices.Sort(forCompute)
	slices.Sort(forLogin)
	return forCompute, forLogin
}

// namesMayClash reports a node that is named after its hostname, and could be mistaken for one of an application's units.
func namesMayClash(w *pass.World, application string) bool {
	for _, relation := range w.Model.Compute {
		for i := range relation.Units {
			node := &relation.Units[i].Node
			if number, found := strings.CutPrefix(node.Name, application+"-"); node.ByHostname && found && strings.Trim(number, "0123456789") == "" {
				return true
			}
		}
	}
	return false
}
