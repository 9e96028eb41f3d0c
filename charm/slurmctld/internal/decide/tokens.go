package decide

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/pass"
	shared "github.com/muster-hpc/muster/lib/interfaces/slurmctld"
)

// tokenKeyIsSpent reports whether every slurmrestd relation that the JWT key has served is gone. Juju never uses
// a relation's id again, so this also shows a relation that was removed and added between two passes.
func tokenKeyIsSpent(w *pass.World) bool {
	newest, err := strconv.Atoi(w.Keys.Token.Relation)
	return err == nil && !slices.ContainsFunc(w.Model.REST, func(relation pass.Relation) bool { return relation.ID <= newest })
}

// tieTokenKeyToRelations has the leader replace the JWT key when the last slurmrestd relation has gone, so
// that a later relation revives no token.
func tieTokenKeyToRelations(w *pass.World, d *pass.Decision) {
	key := w.Keys.Token
	if !w.Unit.Leader || key.Key == "" || w.Model.ClientsErr != nil {
		return
	}
	if tokenKeyIsSpent(w) {
		// A new unit may not have heard of every relation yet, and goal-state has them all.
		if w.Model.GoalErr == nil && stayingRESTApps(w) <= len(w.Model.REST) {
			d.Steps = append(d.Steps, pass.ReplaceTokenKey{Why: "the last slurmrestd relation has gone"})
			d.Again = true
		}
		return
	}
	if len(w.Model.REST) == 0 {
		return
	}
	newest := w.Model.REST[len(w.Model.REST)-1].ID
	noted, err := strconv.Atoi(key.Relation)
	if err != nil || noted < newest {
		key.Relation = strconv.Itoa(newest)
		d.Publish = append(d.Publish, pass.SetTokenKey{Why: "the JWT key must end with the relations that it has served", Key: key})
	}
}

func stayingRESTApps(w *pass.World) (count int) {
	for _, goal := range w.Model.Goal.Endpoints[pass.RESTEndpoint].Apps {
		if !goal.Dying() {
			count++
		}
	}
	return count
}

func rotateTokenKey(w *pass.World, d *pass.Decision) error {
	switch {
	case !w.Unit.Leader:
		return fmt.Errorf("only the leader can change the key: run the action on %s/leader", w.Unit.App)
	case w.Keys.SecretIDs[shared.JWTKeyLabel] == "":
		return errors.New("no JWT key is in use; integrate slurmrestd first")
	}
	d.Steps = []pass.Step{pass.ReplaceTokenKey{Why: "an operator has asked for a new key"}}
	d.Answer = "the key is replaced; earlier tokens are refused once slurmctld has loaded it, within seconds"
	return nil
}
