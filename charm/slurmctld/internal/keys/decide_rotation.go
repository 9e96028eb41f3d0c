package keys

import (
	"fmt"
	"slices"
	"time"

	keyfile "github.com/muster-hpc/muster/charm/internal/keys"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/peers"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	"github.com/muster-hpc/muster/internal/words"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

const requested = "an operator has asked for a new key"

// IsRotating reports a rotation that is under way. It takes three steps, so that every daemon accepts
// whatever any other may sign with: all learn the new key, all sign with it, and all forget the old key.
func (s Secrets) IsRotating() bool { return s.Auth.NextKey != "" || s.Auth.OldKey != "" }

// BeginRotation decides the rotate-auth-key action. slurmVersion is this unit's.
func BeginRotation(f Facts, slurmVersion string) step.Answer {
	const tooOld = "cannot rotate the key: %s runs Slurm %s, which holds one key at a time; 24.05 is the first that holds more"
	switch {
	case !f.Unit.Leader:
		return onlyTheLeader(f.Unit)
	case f.Secrets.IsRotating():
		return step.Answer{Status: "a rotation is already under way; the unit's status shows what it waits for"}
	case !keyfile.CanRotate(slurmVersion):
		return refuse(fmt.Errorf(tooOld, f.Unit.Name, slurmVersion))
	}
	for _, relation := range f.Model.Compute {
		for _, unit := range relation.Units {
			if isUnread(unit) {
				return refuse(unit.Err)
			}
			if !keyfile.CanRotate(unit.Node.SlurmVersion) {
				return refuse(fmt.Errorf(tooOld, unit.Name, unit.Node.SlurmVersion))
			}
		}
	}
	return step.Answer{
		Plan:   step.Of(SetAuthKeys{Why: requested, Keys: f.Secrets.Auth, NewNext: true}),
		Status: "the rotation has begun; the unit's status shows what it waits for",
	}
}

func isUnread(unit model.RelatedUnit) bool { return unit.Err != nil && !model.IsMalformed(unit.Err) }

// AdvanceRotation takes the next step if every unit has acknowledged the last, and otherwise says who has not.
func AdvanceRotation(f Facts, primary string, fromPrimary peers.Announcement) step.Plan {
	if !f.Secrets.IsRotating() {
		return step.Plan{}
	}
	auth := f.Secrets.Auth
	late := f.lateUnits()
	if fromPrimary.Keys != auth.State() {
		late = slices.Insert(late, 0, primary)
	}
	plan := step.Plan{Poll: true}
	progress := juju.Waiting("key rotation takes its next step")
	switch {
	case len(late) > 0:
		progress = juju.Waiting("key rotation waits for %s", words.List(late, step.MaxNames))
	case f.Model.ClientsErr != nil:
		progress = juju.Waiting("key rotation waits until every relation can be read")
	case fromPrimary.KeysMustStay != "":
		progress = juju.Waiting("key rotation waits: %s", fromPrimary.KeysMustStay)
	case !f.Unit.Leader:
		progress = juju.Waiting("key rotation waits for the leader")
	case auth.NextKey != "":
		next := shared.AuthKeys{Key: auth.NextKey, KeyID: auth.NextKeyID, OldKey: auth.Key, OldKeyID: auth.KeyID}
		plan.Finally(SetAuthKeys{Why: "every daemon accepts the new key, so all can sign with it", Keys: next})
	default:
		next := shared.AuthKeys{Key: auth.Key, KeyID: auth.KeyID}
		plan.Finally(SetAuthKeys{Why: "every daemon signs with the new key, so the old one can go", Keys: next})
	}
	plan.Report(progress)
	return plan
}

// lateUnits lists those that have not loaded the present keys. It leaves out units that acknowledge
// nothing at all, since they run no daemon yet or are not Muster's.
func (f Facts) lateUnits() (late []string) {
	present := f.Secrets.Auth.State()
	for _, relation := range f.Model.Relations() {
		for _, unit := range relation.Units {
			if isUnread(unit) || unit.Node.Keys != "" && unit.Node.Keys != present {
				late = append(late, unit.Name)
			}
		}
	}
	return late
}

func (f Facts) everyUnitHasKeys() bool { return len(f.lateUnits()) == 0 && f.Model.ClientsErr == nil }

// Spread says since when every unit has had some keys.
type Spread struct {
	Keys  string
	Since time.Time
}

// FollowSpread says since when every unit has had the keys of a rotation's present step. It is the zero value until they all
// have. known is what an earlier pass has recorded.
func FollowSpread(f Facts, known Spread, now time.Time) Spread {
	switch {
	case !f.Secrets.IsRotating() || !f.everyUnitHasKeys():
		return Spread{}
	case known.Keys == f.Secrets.Auth.State():
		return known
	}
	return Spread{Keys: f.Secrets.Auth.State(), Since: now.UTC()}
}
