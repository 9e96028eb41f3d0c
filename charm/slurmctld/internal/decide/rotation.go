package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	"github.com/muster-hpc/muster/internal/words"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/interfaces/slurmd"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

// A rotation takes three steps, so that every daemon accepts whatever any other may sign with:
// all learn the new key, all sign with it, all forget the old one.

func rotating(w *pass.World) bool { return w.Keys.Auth.NextKey != "" || w.Keys.Auth.OldKey != "" }

func beginRotation(w *pass.World, d *pass.Decision) error {
	const refusal = "cannot rotate the key: %s runs Slurm %s, which holds one key at a time; 24.05 is the first that holds more"
	switch {
	case !w.Unit.Leader:
		return fmt.Errorf("only the leader can change the key: run the action on %s/leader", w.Unit.App)
	case rotating(w):
		d.Answer = "a rotation is already under way; the unit's status shows what it waits for"
		return nil
	case !keys.CanRotate(w.Packages.Version):
		return fmt.Errorf(refusal, w.Unit.Name, w.Packages.Version)
	}
	for _, relation := range w.Model.Compute {
		for _, unit := range relation.Units {
			if unread(unit) {
				return unit.Err
			} else if !keys.CanRotate(unit.Node.SlurmVersion) {
				return fmt.Errorf(refusal, unit.Name, unit.Node.SlurmVersion)
			}
		}
	}
	d.Steps = []pass.Step{pass.SetKeys{Why: "an operator has asked for a new key", Keys: w.Keys.Auth, NewNext: true}}
	d.Answer = "the rotation has begun; the unit's status shows what it waits for"
	return nil
}

func unread(unit pass.RelatedUnit) bool { return unit.Err != nil && !isMalformed(unit.Err) }

// advanceRotation takes the next step if every unit has acknowledged the last, and otherwise says who has not.
func advanceRotation(w *pass.World, d *pass.Decision, primary pass.PeerUnit) {
	if !rotating(w) {
		return
	}
	auth, late := w.Keys.Auth, lateUnits(w)
	if primary.Keys != auth.State() {
		late = slices.Insert(late, 0, w.Primary())
	}
	status := juju.Waiting("key rotation takes its next step")
	switch {
	case len(late) > 0:
		status = juju.Waiting("key rotation waits for %s", words.List(late, pass.MaxNames))
	case w.Model.ClientsErr != nil:
		status = juju.Waiting("key rotation waits until every relation can be read")
	case primary.KeysMustStay != "":
		status = juju.Waiting("key rotation waits: %s", primary.KeysMustStay)
	case !w.Unit.Leader:
		status = juju.Waiting("key rotation waits for the leader")
	case auth.NextKey != "":
		next := shared.AuthKeys{Key: auth.NextKey, KeyID: auth.NextKeyID, OldKey: auth.Key, OldKeyID: auth.KeyID}
		d.Publish = append(d.Publish, pass.SetKeys{Why: "every daemon accepts the new key, so all can sign with it", Keys: next})
	default:
		next := shared.AuthKeys{Key: auth.Key, KeyID: auth.KeyID}
		d.Publish = append(d.Publish, pass.SetKeys{Why: "every daemon signs with the new key, so the old one can go", Keys: next})
	}
	d.Problems, d.Waiting = append([]juju.Status{status}, d.Problems...), true
}

// lateUnits lists those that have not loaded the present keys. It leaves out units that acknowledge
// nothing at all: they run no daemon yet, or are not Muster's.
func lateUnits(w *pass.World) (late []string) {
	for _, relation := range w.Model.Relations() {
		for _, unit := range relation.Units {
			if unread(unit) || unit.Node.Keys != "" && unit.Node.Keys != w.Keys.Auth.State() {
				late = append(late, unit.Name)
			}
		}
	}
	return late
}

// whyKeysMustStay names what can take no new key, and would be cut off by one.
func whyKeysMustStay(w *pass.World, c *cluster) string {
	if c.compute.unsure != "" {
		return c.compute.unsure
	}
	standbys := backupsWithOtherKeys(w, c)
	leaving := leavingWithOldKeys(w, c)
	outside := unitsOutside(w)
	jobs := jobsWithOldKeys(w)
	switch {
	case len(standbys) > 0:
		return words.List(standbys, pass.MaxNames) + " must take the key"
	case len(leaving) > 0:
		return words.Nodes(leaving) + " must finish leaving"
	case len(outside) > 0:
		return words.List(outside, pass.MaxNames) + " must finish joining or leaving"
	// The leader may be a standby whose own list of units is behind, so the primary checks too.
	case !everyUnitHasKeys(w):
		return "the primary has yet to hear from every unit"
	case w.Stepmgr.Err != nil:
		return w.Stepmgr.Err.Error()
	case len(jobs) > 0:
		return words.Labelled("job", jobs, pass.MaxNames) + " must end, since stepmgr keeps the keys that a job started with"
	}
	return ""
}

func everyUnitHasKeys(w *pass.World) bool { return len(lateUnits(w)) == 0 && w.Model.ClientsErr == nil }

// leavingWithOldKeys lists the nodes whose units take no new key, and that have a job or could get one. A
// unit that is waiting for its jobs also needs the old key to learn that they have ended.
func leavingWithOldKeys(w *pass.World, c *cluster) []string {
	staying := w.Model.StayingNodes()
	leaving := map[string]bool{}
	nodeOf := map[string]string{}
	for _, node := range c.plan.Nodes {
		nodeOf[node.Unit] = node.Name
	}
	for unit, goal := range w.Model.Goal.Endpoints[pass.ComputeEndpoint].Units {
		if goal.Dying() {
			leaving[cmp.Or(nodeOf[unit], slurmd.NodeName(unit))] = true
		}
	}
	wanted := partitionsWithQueuedJobs(w)
	for _, node := range c.plan.Nodes {
		// Between relation-departed and relation-broken, the planner does not know yet that the node is leaving.
		departed := !staying[node.Name] && (node.Phase == membership.PhaseNew || node.Phase == membership.PhaseActive)
		couldGetJob := node.Phase == membership.PhasePurging && mayBeResumedForJob(node, wanted)
		if departed || couldGetJob || node.Phase == membership.PhaseDraining {
			leaving[node.Name] = true
		}
	}
	return slices.Collect(maps.Keys(leaving))
}

// mayBeResumedForJob is for an empty node whose slurmd may run on. An operator may lift their own drain at any time.
// Muster puts its drain back if that is lifted, so only a job that is queued already could start in between.
func mayBeResumedForJob(node membership.NodeStatus, wanted map[string]bool) bool {
	if !node.Responding {
		return false
	}
	return slices.ContainsFunc(node.Seen.Partitions, func(partition string) bool { return wanted[partition] || node.OutBy != membership.ByMuster })
}

func partitionsWithQueuedJobs(w *pass.World) map[string]bool {
	wanted := map[string]bool{}
	for i := range w.Slurm.Jobs {
		if job := &w.Slurm.Jobs[i]; job.State.Stage() == slurm.StageQueued && holdOf(job) == "" {
			for _, partition := range job.Partitions {
				wanted[partition] = true
			}
		}
	}
	return wanted
}

// unitsOutside lists the login units outside their relation, and the controllers that are being removed. They
// take no new key, and may be waiting for srun sessions that need the old one.
func unitsOutside(w *pass.World) (units []string) {
	staying := w.Model.StayingNodes()
	for unit := range w.Model.Goal.Endpoints[pass.LoginEndpoint].Units {
		if !staying[slurmd.NodeName(unit)] {
			units = append(units, unit)
		}
	}
	for unit, goal := range w.Model.Goal.Units {
		if goal.Dying() && unit != w.Unit.Name {
			units = append(units, unit)
		}
	}
	slices.Sort(units)
	return units
}

// keysSpread says since when every unit has had the present keys. It is the zero value until they all have.
func keysSpread(w *pass.World) pass.KeysSpread {
	if !rotating(w) || !everyUnitHasKeys(w) {
		return pass.KeysSpread{}
	}
	if known := w.Disk.History.Seen.KeysSpread; known.Keys == w.Keys.Auth.State() {
		return known
	}
	return pass.KeysSpread{Keys: w.Keys.Auth.State(), Since: w.Now.UTC()}
}

// jobsWithOldKeys lists the jobs that may have started before their node had the present keys. Their stepmgr
// would not know the key that signs next, or would sign with the one that goes.
func jobsWithOldKeys(w *pass.World) (ids []string) {
	since := keysSpread(w).Since
	for i := range w.Slurm.Jobs {
		job := &w.Slurm.Jobs[i]
		if start, managed := w.Stepmgr.Value[job.Number]; managed && job.State.Alive() && !start.After(since) {
			ids = append(ids, job.ID)
		}
	}
	slices.SortFunc(ids, hostlist.Compare)
	return ids
}
