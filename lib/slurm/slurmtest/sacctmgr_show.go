package slurmtest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// showDatabase knows only the form without a header and with "|" between the fields, and JSON for accounts.
func (c *Cluster) showDatabase(call *call, s statement) host.Output {
	t := c.database.tables
	if s.has("withdeleted") {
		t = c.database.withDeleted()
	}
	var rows []*row
	switch {
	case s.entity == "account" && call.has("--json"):
		return t.showAccounts()
	case !call.has("-nP") && (!call.has("--noheader") || !call.has("--parsable2")):
		return call.unsupported()
	case s.entity == "tres":
		return c.showTRES()
	case s.entity == "cluster":
		rows = []*row{{}}
	case s.entity == "qos":
		rows = t.rows(slurmdb.QOS)
	case s.entity == "user":
		rows = slices.DeleteFunc(t.rows(slurmdb.User), func(r *row) bool { return !s.matches("name", r.ID.User) })
	case s.entity == "wckey":
		rows = slices.DeleteFunc(t.rows(slurmdb.User), func(r *row) bool { return r.Values[slurmdb.DefaultWCKey] == "" })
	case s.entity == "assoc":
		rows = slices.DeleteFunc(t.associations(), func(r *row) bool {
			chosen := s.isFor(c.name()) && s.matches("user", r.ID.User) && s.matches("account", r.ID.Account)
			return !chosen || s.has("onlydefaults") && !t.isDefault(r)
		})
	default:
		return call.unsupported()
	}
	var out strings.Builder
	for _, r := range rows {
		var fields []string
		for _, name := range itemsOf(s.where["format"]) {
			field, known := c.field(s, r, name)
			if !known {
				return refused("Unknown field '" + name + "'")
			}
			fields = append(fields, field)
		}
		out.WriteString(strings.Join(fields, "|") + "\n")
	}
	return printed(out.String())
}

func (t tables) isDefault(association *row) bool {
	user := t[slurmdb.UserID(association.ID.User)]
	return user != nil && user.Values[slurmdb.DefaultAccount] == association.ID.Account
}

func (c *Cluster) field(s statement, r *row, name string) (text string, known bool) {
	switch strings.ToLower(name) {
	case "cluster":
		return c.name(), true
	case "id":
		return strconv.Itoa(r.Number), true
	case "name":
		return r.ID.QOS, true
	case "account":
		return r.ID.Account, true
	case "user":
		return r.ID.User, true
	case "partition":
		return r.ID.Partition, true
	case "parentname":
		return r.Parent, true
	case "lineage":
		return c.database.withDeleted().path(r), true
	case "wckey":
		return r.Values[slurmdb.DefaultWCKey], true
	}
	info, known := slurmdb.Lookup(r.ID.Entity, name)
	t := c.database.tables
	inherits := s.entity == "assoc" && !s.has("woplimits")
	switch key := info.Key; {
	case info.Kind == slurmdb.TRESList:
		return r.tresList(key), known
	case key == slurmdb.QOSLevel && inherits:
		return strings.Join(t.allowedQOS(r), ","), known
	case key == slurmdb.QOSLevel && !s.has("withrawqoslevel"):
		added := slices.DeleteFunc(itemsOf(r.Values[key]), func(item string) bool { return item[0] == '-' })
		return strings.ReplaceAll(strings.Join(added, ","), "+", ""), known
	case inherits && (key == slurmdb.DefaultQOS || strings.HasPrefix(string(key), "Max")):
		return t.inherited(r, key), known
	}
	return r.shown(info.Key), known
}

// path is an account's lineage as Slurm writes it, such as /science/physics/.
func (t tables) path(account *row) string {
	path := "/"
	for _, above := range t.lineage(account) {
		if above.ID.Account != slurmdb.Root {
			path = "/" + above.ID.Account + path
		}
	}
	return path
}

func (r *row) shown(key slurmdb.Key) string { return cmp.Or(r.Values[key], r.ID.Default(key)) }

func (r *row) tresList(key slurmdb.Key) string {
	for _, pair := range r.Values.Pairs() {
		if pair.Key == key {
			return pair.Value
		}
	}
	return ""
}

func (c *Cluster) showTRES() host.Output {
	var out strings.Builder
	for _, tres := range c.tres() {
		kind, name, _ := strings.Cut(tres, "/")
		out.WriteString(kind + "|" + name + "\n")
	}
	return printed(out.String())
}

type jsonAccount struct {
	Name         string            `json:"name"`
	Description  string            `json:"description"`
	Organization string            `json:"organization"`
	Flags        []string          `json:"flags"`
	Coordinators []jsonCoordinator `json:"coordinators"`
}

type jsonCoordinator struct {
	Name string `json:"name"`
	// Direct is false for the coordinator of an account above.
	Direct bool `json:"direct"`
}

func (t tables) showAccounts() host.Output {
	var records []jsonAccount
	coordinators := t.rows(slurmdb.Coordinator)
	for _, r := range t.rows(slurmdb.Account) {
		record := jsonAccount{
			Name: r.ID.Account, Description: r.shown(slurmdb.Description), Organization: r.shown(slurmdb.Organization),
			Flags: itemsOf(r.Values[slurmdb.Flags]), Coordinators: []jsonCoordinator{},
		}
		for _, coordinator := range coordinators {
			if t.isUnder(r, t[slurmdb.AccountID(coordinator.ID.Account)]) {
				record.Coordinators = append(record.Coordinators, jsonCoordinator{coordinator.ID.User, coordinator.ID.Account == r.ID.Account})
			}
		}
		records = append(records, record)
	}
	return printedJSON("accounts", records)
}
