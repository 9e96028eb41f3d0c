package accountlist

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/charm/internal/settings/scalar"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/internal/typed"
	"github.com/muster-hpc/muster/internal/words"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Params is the parameters of the action.
type Params struct {
	Account string `juju:"account"`
	User    string `juju:"user"`
	// Users lists the users however many there are.
	Users bool `juju:"users"`
	Adopt bool `juju:"adopt"`
}

// Result is the action's result.
type Result struct {
	JSON string `juju:"json"`
	// Option is set with adopt.
	Option string `juju:"option,omitempty"`
	// Primary is the unit to ask. A standby gives only this, beside its refusal.
	Primary string `juju:"primary"`
	// BadParameter names the parameter that the action has refused, if any.
	BadParameter string `juju:"bad-parameter,omitempty"`
}

// Check returns the parameters with their names as the database holds them. Its result names the one that it refuses.
func (p Params) Check(db slurmdb.Database) (Params, Result, error) {
	p.Account = strings.ToLower(typed.Trim(p.Account))
	p.User = strings.ToLower(typed.Trim(p.User))
	switch {
	case p.Adopt && p.Account+p.User != "":
		return p, Result{BadParameter: "adopt"}, errors.New("adopt: it takes the whole database, so give no account or user")
	case p.Account != "" && !db.Has(slurmdb.AccountID(p.Account)):
		return p, Result{BadParameter: "account"}, unknown(db, slurmdb.Account, p.Account)
	case p.User != "" && !db.Has(slurmdb.UserID(p.User)):
		return p, Result{BadParameter: "user"}, unknown(db, slurmdb.User, p.User)
	}
	return p, Result{}, nil
}

func unknown(db slurmdb.Database, entity slurmdb.Entity, name string) error {
	var names []string
	for _, id := range db.IDs(entity) {
		names = append(names, id.Account+id.User)
	}
	advice := ""
	if nearest := words.Nearest(name, names); nearest != "" {
		advice = "; did you mean " + nearest + "?"
	}
	if entity == slurmdb.Account && db.Has(slurmdb.UserID(name)) {
		advice = "; that is a user"
	}
	return fmt.Errorf("%s: the database has no %[1]s %s%s", entity, scalar.Quote(name), advice)
}

// maxLeftOut keeps the result small if every user has a value that the option cannot hold.
const maxLeftOut = 100

// Adopt answers with the option for the database.
func Adopt(f Facts) (Result, error) {
	adopted, err := accounttree.Adopt(f.staying(), f.InForce)
	if err != nil {
		return Result{}, err
	}
	adoption := report.Adoption{Version: report.AccountsVersion, Differs: adopted.Differs, LeftOut: adopted.LeftOut}
	if more := len(adopted.LeftOut) - maxLeftOut; more > 0 {
		adoption.LeftOut = append(adoption.LeftOut[:maxLeftOut], fmt.Sprintf("and %d more", more))
	}
	text := f.Text
	if adopted.Differs {
		text = adopted.Text
		adoption.InForce = &f.Text
		adoption.Warning = accounttree.SafeWarning(adopted.Tree, f.Globals)
	}
	if f.InForce.Tree.IsEmpty() && adopted.Differs {
		for _, param := range accounttree.KeepBehaviour(f.Globals) {
			adoption.SlurmConf = append(adoption.SlurmConf, param.Key+"="+param.Value)
		}
	}
	encoded, err := json.Marshal(adoption)
	return Result{JSON: string(encoded), Option: text}, err
}

// staying returns the database without the records that are leaving. An account or a QOS that something else still needs is kept.
func (f Facts) staying() slurmdb.Database {
	db := f.Database
	db.Records = map[slurmdb.ID]slurmdb.Record{}
	keep := func(id slurmdb.ID) {
		if record, exists := f.Database.Records[id]; exists {
			db.Records[id] = record
		}
	}
	for id, record := range f.Database.Records {
		if f.Leaving[id] {
			continue
		}
		keep(id)
		if id.Entity != slurmdb.Coordinator {
			for _, above := range f.Database.Lineage(id.Account) {
				keep(slurmdb.AccountID(above))
			}
		}
		for _, name := range record.Values.QOSNames() {
			keep(slurmdb.QOSID(name))
		}
	}
	return db
}
