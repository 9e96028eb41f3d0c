package keys

import (
	"fmt"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
	"github.com/muster-hpc/muster/lib/juju"
)

// Facts is the secrets, and the applications that use them.
type Facts struct {
	Secrets Secrets
	Unit    model.Unit
	Model   *model.Model
}

// WhyMissing returns why the unit has no authentication key, or nil.
func (s Secrets) WhyMissing() error {
	if s.Err == nil && s.Auth.Key == "" {
		return juju.Waiting("waiting for the leader's key")
	}
	return s.Err
}

// Create has the leader make each secret that is needed and missing.
func Create(f Facts) step.Plan {
	var plan step.Plan
	if f.Secrets.IDs[shared.AuthKeysLabel] == "" {
		plan.Do(AddAuthKey{})
	}
	if f.Secrets.IDs[shared.JWTKeyLabel] == "" && len(f.Model.Accounting)+len(f.Model.REST) > 0 {
		plan.Do(AddTokenKey{})
	}
	plan.Again = len(plan.Steps) > 0
	return plan
}

func refuse(err error) step.Answer { return step.Answer{Plan: step.Refuse(err)} }

func onlyTheLeader(unit model.Unit) step.Answer {
	return refuse(fmt.Errorf("only the leader can change the key: run the action on %s/leader", unit.App))
}
