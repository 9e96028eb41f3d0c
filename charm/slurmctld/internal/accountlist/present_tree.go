package accountlist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// fewUsers is how many associations are listed unasked. Those of one account or one user are always listed.
const fewUsers = 50

// Show answers with the tree. The parameters have been through [Params.Check].
func Show(params Params, f Facts, figures Figures) (Result, error) {
	shown := report.Accounts{
		Version: report.AccountsVersion, OptionSet: !f.InForce.Tree.IsEmpty(), Enforce: f.Globals.Get("AccountingStorageEnforce"), UsedSince: figures.Since,
	}
	t := tree{Facts: f, params: params, below: accounttree.Below(f.Database), named: f.InForce.Named()}
	t.add(slurmdb.Root, division{1, t.sharesBelow(slurmdb.Root)}, params.Account == "")
	if params.User != "" && !slices.ContainsFunc(t.accounts, func(a report.Account) bool { return len(a.Users) > 0 }) {
		return Result{BadParameter: "user"}, fmt.Errorf("user: %s has no association under %s", params.User, cmp.Or(params.Account, slurmdb.Root))
	}
	shown.Accounts = t.accounts
	shown.QOS = t.qosList()
	shown.UsersOmitted = omitUsers(params, shown.Accounts)
	shown.Notes = figures.addTo(shown.Accounts)
	encoded, err := json.Marshal(shown)
	return Result{JSON: string(encoded)}, err
}

type tree struct {
	Facts
	params Params
	// below lists the associations, coordinators and accounts of each account.
	below map[string][]slurmdb.ID
	// named has the records that the option gives.
	named    map[slurmdb.ID]bool
	accounts []report.Account
}

func (t *tree) ownership(id slurmdb.ID) report.Ownership {
	switch {
	case t.named[id]:
		return report.InOption
	case t.Leaving[id]:
		return report.Leaving
	case id.IsBuiltIn():
		return report.BuiltIn
	}
	return report.ByHand
}

const parentShares = "parent"

func (t *tree) shares(id slurmdb.ID) string {
	return cmp.Or(t.Database.Records[id].Values[slurmdb.Fairshare], "1")
}

// sharesBelow sums the shares that divide an account's part. The children of an account with Fairshare=parent count here.
func (t *tree) sharesBelow(account string) (sum float64) {
	for _, id := range t.below[account] {
		shares, _ := strconv.ParseFloat(t.shares(id), 64)
		switch {
		case id.Entity == slurmdb.Coordinator:
		case id.Entity == slurmdb.Account && t.shares(id) == parentShares:
			sum += t.sharesBelow(id.Account)
		default:
			sum += shares
		}
	}
	return sum
}

// division is a part of the cluster, and the shares among which it is divided.
type division struct{ part, shares float64 }

func (d division) of(shares string) float64 {
	if shares == parentShares {
		return d.part
	}
	number, _ := strconv.ParseFloat(shares, 64)
	return d.part * number / max(d.shares, 1)
}

// add lists an account and those below it, as far as the parameters ask. It returns the users in them all.
func (t *tree) add(name string, own division, isAsked bool) (users map[string]bool) {
	id := slurmdb.AccountID(name)
	isAsked = isAsked || name == t.params.Account
	account := report.Account{
		Name: name, Parent: t.Database.Records[id].Parent, Ownership: t.ownership(id), Shares: sharesOf(t.shares(id), own.part), Keys: t.keys(id),
	}
	at := len(t.accounts)
	t.accounts = append(t.accounts, account)
	users = map[string]bool{}
	for _, below := range t.below[name] {
		switch below.Entity {
		case slurmdb.Coordinator:
			account.Coordinators = append(account.Coordinators, below.User)
		case slurmdb.Account:
			next := own
			if shares := t.shares(below); shares != parentShares {
				next = division{own.of(shares), t.sharesBelow(below.Account)}
			}
			maps.Copy(users, t.add(below.Account, next, isAsked))
		default:
			users[below.User] = true
			if isAsked && cmp.Or(t.params.User, below.User) == below.User {
				account.Users = append(account.Users, t.user(below, own))
			}
		}
	}
	account.UserCount = len(users)
	t.accounts[at] = account
	leadsOn := len(t.accounts) > at+1 || len(account.Users) > 0
	if isShown := leadsOn || isAsked && t.params.User == ""; !isShown {
		t.accounts = t.accounts[:at]
	}
	return users
}

func sharesOf(shares string, part float64) report.Shares {
	return report.Shares{Shares: shares, OfCluster: math.Round(part*1e8) / 1e8}
}

func (t *tree) user(id slurmdb.ID, among division) report.AccountUser {
	own := t.Database.Records[slurmdb.UserID(id.User)].Values
	user := report.AccountUser{
		Name: id.User, Partition: id.Partition, Ownership: t.ownership(id), Default: own[slurmdb.DefaultAccount] == id.Account,
		Shares: sharesOf(t.shares(id), among.of(t.shares(id))), Keys: t.keys(id),
	}
	if level := own[slurmdb.AdminLevel]; level != "" {
		user.Keys[string(slurmdb.AdminLevel)] = level
	}
	return user
}

func (t *tree) keys(id slurmdb.ID) map[string]string {
	keys := map[string]string{}
	for _, pair := range t.Database.Records[id].Values.Pairs() {
		if pair.Key != slurmdb.Fairshare {
			keys[string(pair.Key)] = pair.Value
		}
	}
	return keys
}

// qosList has every QOS, or for a part of the tree those that it names.
func (t *tree) qosList() []report.AccountQOS {
	named := map[string]bool{}
	note := func(id slurmdb.ID) {
		for _, name := range t.Database.Records[id].Values.QOSNames() {
			named[name] = true
		}
	}
	for _, account := range t.accounts {
		note(slurmdb.AccountID(account.Name))
		for _, user := range account.Users {
			note(slurmdb.AssociationID(account.Name, user.Name, user.Partition))
		}
	}
	list := []report.AccountQOS{}
	for _, id := range t.Database.IDs(slurmdb.QOS) {
		if named[id.QOS] || t.params.Account+t.params.User == "" {
			list = append(list, report.AccountQOS{Name: id.QOS, Ownership: t.ownership(id), Keys: t.keys(id)})
		}
	}
	return list
}

// omitUsers takes the users out of a long listing, but for those of the very account that is asked for.
func omitUsers(params Params, accounts []report.Account) (omitted bool) {
	count := 0
	for _, account := range accounts {
		count += len(account.Users)
	}
	if params.Users || params.User != "" || count <= fewUsers {
		return false
	}
	for i, account := range accounts {
		if account.Name != params.Account && len(account.Users) > 0 {
			accounts[i].Users = nil
			omitted = true
		}
	}
	return omitted
}

func (f Figures) addTo(accounts []report.Account) (notes []string) {
	used, usedErr := f.Used.Get()
	if usedErr != nil {
		notes = append(notes, fmt.Sprintf("Usage cannot be read: %v.", usedErr))
	}
	balances, err := f.Balances.Get()
	if err != nil {
		notes = append(notes, fmt.Sprintf("What is left of the allocations cannot be read: %v.", err))
	}
	for i, account := range accounts {
		accounts[i].Allocations = balances[account.Name]
		if usedErr == nil {
			accounts[i].Used = hoursOf(used[account.Name])
		}
	}
	return notes
}

func hoursOf(used slurm.TRESSeconds) *report.AccountHours {
	return &report.AccountHours{CPU: Hours(used[accounttree.CPU]), GPU: Hours(used.GPUs())}
}

// Hours gives seconds as hours, to two decimals.
func Hours(seconds int64) float64 { return math.Round(float64(seconds)/3600*100) / 100 }
