package keys

import (
	"errors"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/model"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/step"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
)

// tokenKeyIsSpent reports whether every slurmrestd relation that the JWT key has served is gone. Juju never uses
// a relation's id again, so this also shows a relation that was removed and added between two passes.
func (f Facts) tokenKeyIsSpent() bool {
	newest, err := strconv.Atoi(f.Secrets.Token.Relation)
	return err == nil && !slices.ContainsFunc(f.Model.REST, func(relation model.Relation) bool { return relation.ID <= newest })
}

// TokenKeyForSlurm gives a digest of the JWT key that slurmctld is to accept, or "" if slurmrestd is not related.
func TokenKeyForSlurm(f Facts) fact.Of[string] {
	switch {
	case len(f.Model.REST) == 0:
		return fact.From("", f.Model.ClientsErr)
	case f.Secrets.Token.Key == "" || f.tokenKeyIsSpent():
		return fact.Failed[string](errors.New("the leader has yet to make the JWT key"))
	}
	return fact.Known(conffile.Digest(f.Secrets.Token.Key))
}

// TieTokenKey has the leader replace the JWT key when the last slurmrestd relation has gone, so
// that a later relation revives no token.
func TieTokenKey(f Facts) step.Plan {
	var plan step.Plan
	key := f.Secrets.Token
	switch {
	case !f.Unit.Leader || key.Key == "" || f.Model.ClientsErr != nil:
	case f.tokenKeyIsSpent():
		// A new unit may not have heard of every relation yet, but goal-state has them all.
		if f.Model.Goal.Err == nil && stayingRESTApps(f.Model.Goal) <= len(f.Model.REST) {
			plan.Do(ReplaceTokenKey{Why: "the last slurmrestd relation has gone"})
			plan.Again = true
		}
	case len(f.Model.REST) > 0:
		newest := f.Model.REST[len(f.Model.REST)-1].ID
		noted, err := strconv.Atoi(key.Relation)
		if err != nil || noted < newest {
			key.Relation = strconv.Itoa(newest)
			plan.Finally(SetTokenKey{Key: key})
		}
	}
	return plan
}

func stayingRESTApps(goal model.Goal) (count int) {
	for _, app := range goal.Endpoints[model.RESTEndpoint].Apps {
		if !app.Dying() {
			count++
		}
	}
	return count
}

// RotateTokenKey decides the rotate-jwt-key action.
func RotateTokenKey(f Facts) step.Answer {
	switch {
	case !f.Unit.Leader:
		return onlyTheLeader(f.Unit)
	case f.Secrets.IDs[shared.JWTKeyLabel] == "":
		return refuse(errors.New("no JWT key is in use; integrate slurmrestd first"))
	}
	return step.Answer{
		Plan:   step.Of(ReplaceTokenKey{Why: requested}),
		Status: "the key is replaced; earlier tokens are refused once slurmctld has loaded it, within seconds",
	}
}
