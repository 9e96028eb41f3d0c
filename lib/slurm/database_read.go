package slurm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// ReadDatabase returns all that the accounting database holds for a cluster. A failure or an incomplete answer is
// an error, such as [ErrDatabaseDown] or [ErrNoSuchCluster], and never an empty database.
func (c *Client) ReadDatabase(ctx context.Context, cluster string) (slurmdb.Database, error) {
	const what = "read the accounting database"
	cluster = strings.ToLower(cluster)
	if err := checkName("cluster", cluster); err != nil {
		return slurmdb.Database{}, cannot(what, err)
	}
	listings, err := c.listDatabase(ctx, cluster)
	if err != nil {
		return slurmdb.Database{}, cannot(what, err)
	}
	db, err := listings.parse(cluster)
	return db, cannot(what, err)
}

// databaseListings are what sacctmgr prints of a database.
type databaseListings struct {
	clusters, tres, qos, users, accounts, parents, associations, defaultAccounts, wckeys, defaultWCKeys string
}

// The keys in the listings of QOS and of associations. Free text is not among them: it comes last, since it may have any character.
var (
	qosColumns         = columnsOf(slurmdb.QOS)
	associationColumns = columnsOf(slurmdb.Association)
)

func columnsOf(entity slurmdb.Entity) []slurmdb.Key {
	var keys []slurmdb.Key
	for _, info := range slurmdb.Keys(entity) {
		if info.Kind != slurmdb.Text {
			keys = append(keys, info.Key)
		}
	}
	return keys
}

func formatOf(first string, keys []slurmdb.Key, last string) string {
	names := []string{first}
	for _, key := range keys {
		names = append(names, wireName(key))
	}
	return "format=" + strings.Join(append(names, last), ",")
}

func (c *Client) listDatabase(ctx context.Context, cluster string) (databaseListings, error) {
	var l databaseListings
	here := "cluster=" + cluster
	queries := []struct {
		into *string
		args []string
	}{
		{&l.clusters, []string{"-nP", "show", "cluster", "format=Cluster"}},
		// Without WithRawQOSLevel, the list +a,-b is printed as a. WOPInfo hides the parents, and saves slurmdbd most of its work.
		{&l.associations, []string{
			"-nP", "show", "assoc", here, "WOPLimits", "WOPInfo", "WithRawQOSLevel", formatOf("Account,User,Partition", associationColumns, "Cluster,Comment"),
		}},
		{&l.parents, []string{"-nP", "show", "assoc", here, `user=""`, "WOPLimits", "format=Account,ParentName"}},
		// "show user" has the default account too, but its time grows with the square of the users.
		{&l.defaultAccounts, []string{"-nP", "show", "assoc", here, "OnlyDefaults", "WOPLimits", "WOPInfo", "format=User,Account"}},
		{&l.qos, []string{"-nP", "show", "qos", formatOf("Name", qosColumns, "Description")}},
		{&l.users, []string{"-nP", "show", "user", "format=User,AdminLevel"}},
		{&l.tres, []string{"-nP", "show", "tres", "format=Type,Name"}},
		{&l.wckeys, []string{"-nP", "show", "wckey", here, "format=User,WCKey"}},
		// Only JSON tells an account's own coordinators from those of the accounts above it.
		{&l.accounts, []string{"--json", "show", "account", "WithCoord"}},
	}
	errs := make([]error, len(queries))
	var group sync.WaitGroup
	for i, query := range queries {
		ask := func() { errs[i] = c.list(ctx, query.into, query.args...) }
		if c.concurrent {
			group.Go(ask)
			continue
		}
		ask()
		if errs[i] != nil {
			break
		}
	}
	group.Wait()
	if errs[0] == nil && !slices.Contains(strings.Fields(l.clusters), cluster) {
		return databaseListings{}, fmt.Errorf("%w %s", ErrNoSuchCluster, cluster)
	}
	for _, err := range errs {
		if err != nil {
			return databaseListings{}, err
		}
	}
	err := c.listDefaultWCKeys(ctx, cluster, &l)
	return l, err
}

// listDefaultWCKeys asks only about the users who have a workload key, since the question is slow.
func (c *Client) listDefaultWCKeys(ctx context.Context, cluster string, l *databaseListings) error {
	wckeys, err := parseWCKeys(l.wckeys)
	if err != nil || len(wckeys) == 0 {
		return err
	}
	args := []string{"-nP", "show", "user"}
	if len(wckeys) <= maxNames {
		args = append(args, "name="+strings.Join(slices.Sorted(maps.Keys(wckeys)), ","))
	}
	return c.list(ctx, &l.defaultWCKeys, append(args, "cluster="+cluster, "format=User,DefaultWCKey")...)
}

func (c *Client) list(ctx context.Context, into *string, args ...string) error {
	out, err := c.askDatabase(ctx, requestTimeout, args...)
	if err != nil {
		return err
	}
	if out.ExitCode != 0 {
		return failure("sacctmgr", out)
	}
	*into = string(out.Stdout)
	return nil
}

// eachRow calls visit with the fields of each row. The last field is free text, which someone may have given
// a bar or a line break.
func eachRow(what, listing string, columns int, visit func(fields []string) error) error {
	if listing != "" && !strings.HasSuffix(listing, "\n") {
		return badOutput("the list of "+what+" is cut short", listing[strings.LastIndex(listing, "\n")+1:])
	}
	inText := false
	for line := range strings.Lines(listing) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", columns)
		if len(fields) < columns && inText {
			continue
		}
		if len(fields) < columns {
			return badOutput("not a row of "+what, line)
		}
		inText = fields[columns-1] != ""
		if err := visit(fields); err != nil {
			return err
		}
	}
	return nil
}

// databaseParser fills a database from its listings.
type databaseParser struct{ slurmdb.Database }

func (l databaseListings) parse(cluster string) (slurmdb.Database, error) {
	size := strings.Count(l.associations, "\n") + strings.Count(l.users, "\n")
	p := &databaseParser{slurmdb.Database{Cluster: cluster, Records: make(map[slurmdb.ID]slurmdb.Record, size)}}
	for _, name := range strings.Fields(l.clusters) {
		if name != cluster {
			p.OtherClusters = append(p.OtherClusters, name)
		}
	}
	for _, err := range []error{
		eachRow("TRES", l.tres, 2, p.addTRES),
		eachRow("QOS", l.qos, len(qosColumns)+2, p.addQOS),
		eachRow("users", l.users, 2, p.addUser),
		eachRow("associations", l.associations, len(associationColumns)+5, p.addAssociation),
		eachRow("parents", l.parents, 2, p.addParent),
		eachRow("default accounts", l.defaultAccounts, 2, p.userKey(slurmdb.DefaultAccount)),
		eachRow("default WCKeys", l.defaultWCKeys, 2, p.userKey(slurmdb.DefaultWCKey)),
		p.addWCKeys(l.wckeys),
		p.addAccounts(l.accounts),
		p.checkComplete(),
	} {
		if err != nil {
			return slurmdb.Database{}, err
		}
	}
	return p.Database, nil
}

// setKey gives a record a key, unless the key has its default. A text that Muster would not have written, such as a
// description with a quote, stays as it is, and so differs from any that is wanted.
func setKey(id slurmdb.ID, record *slurmdb.Record, key slurmdb.Key, text string) {
	if text == "" || text == id.Default(key) && key != slurmdb.QOSLevel {
		return
	}
	values, err := slurmdb.Parse(id.Entity, string(key), text)
	if err != nil {
		values = parseLoosely(id.Entity, key, text)
	}
	for parsedKey, value := range values {
		if value == "" || value == id.Default(parsedKey) && key != slurmdb.QOSLevel {
			continue
		}
		if record.Values == nil {
			record.Values = slurmdb.Values{}
		}
		record.Values[parsedKey] = value
	}
}

// parseLoosely keeps one odd resource in a limit on TRES from hiding the others.
func parseLoosely(entity slurmdb.Entity, key slurmdb.Key, text string) slurmdb.Values {
	if info, _ := slurmdb.Lookup(entity, string(key)); info.Kind != slurmdb.TRESList {
		return slurmdb.Values{key: text}
	}
	values := slurmdb.Values{}
	for item := range strings.SplitSeq(text, ",") {
		if values.Set(entity, string(key), item) != nil {
			tres, amount, _ := strings.Cut(item, "=")
			values[key.For(strings.ToLower(tres))] = amount
		}
	}
	return values
}

func (p *databaseParser) addTRES(fields []string) error {
	p.TRES = append(p.TRES, strings.ToLower(strings.TrimSuffix(fields[0]+"/"+fields[1], "/")))
	return nil
}

func (p *databaseParser) addQOS(fields []string) error {
	id := slurmdb.QOSID(strings.ToLower(fields[0]))
	var record slurmdb.Record
	for i, key := range qosColumns {
		setKey(id, &record, key, fields[1+i])
	}
	setKey(id, &record, slurmdb.Description, fields[len(fields)-1])
	p.Records[id] = record
	return nil
}

func (p *databaseParser) addUser(fields []string) error {
	id := slurmdb.UserID(strings.ToLower(fields[0]))
	var record slurmdb.Record
	if fields[0] != id.User {
		record.Spelling = fields[0]
	}
	setKey(id, &record, slurmdb.AdminLevel, fields[1])
	p.Records[id] = record
	return nil
}

func (p *databaseParser) addAssociation(fields []string) error {
	if fields[len(fields)-2] != p.Cluster {
		return badOutput("not an association of this cluster", strings.Join(fields, "|"))
	}
	id := slurmdb.AssociationID(strings.ToLower(fields[0]), strings.ToLower(fields[1]), strings.ToLower(fields[2]))
	var record slurmdb.Record
	if id.User == "" {
		id = slurmdb.AccountID(id.Account)
	}
	for i, key := range associationColumns {
		setKey(id, &record, key, fields[3+i])
	}
	setKey(id, &record, slurmdb.Comment, fields[len(fields)-1])
	p.Records[id] = record
	return nil
}

func (p *databaseParser) addParent(fields []string) error {
	id := slurmdb.AccountID(strings.ToLower(fields[0]))
	record, found := p.Records[id]
	if !found {
		return badOutput("the list of associations lacks an account", id.Account)
	}
	record.Parent = strings.ToLower(fields[1])
	p.Records[id] = record
	return nil
}

// userKey reads rows of a user and one value.
func (p *databaseParser) userKey(key slurmdb.Key) func(fields []string) error {
	return func(fields []string) error {
		id := slurmdb.UserID(strings.ToLower(fields[0]))
		// Slurm gives the key * to jobs that name none.
		if record, found := p.Records[id]; found && fields[1] != "*" {
			setKey(id, &record, key, fields[1])
			p.Records[id] = record
		}
		return nil
	}
}

// parseWCKeys returns the workload keys of each user, as the database spells the user. It leaves out those that Muster could not name, which Slurm makes for jobs.
func parseWCKeys(listing string) (map[string][]string, error) {
	wckeys := map[string][]string{}
	err := eachRow("WCKeys", listing, 2, func(fields []string) error {
		_, userErr := slurmdb.ParseName(slurmdb.User, fields[0])
		_, keyErr := slurmdb.Parse(slurmdb.User, string(slurmdb.DefaultWCKey), fields[1])
		if userErr == nil && keyErr == nil {
			wckeys[fields[0]] = append(wckeys[fields[0]], fields[1])
		}
		return nil
	})
	return wckeys, err
}

func (p *databaseParser) addWCKeys(listing string) error {
	wckeys, err := parseWCKeys(listing)
	for user, names := range wckeys {
		_ = p.userKey(slurmdb.WCKeys)([]string{user, strings.Join(names, ",")})
	}
	return err
}

type jsonAccount struct {
	Name, Description, Organization string
	Flags                           []string
	Coordinators                    []struct {
		Name   string
		Direct bool
	}
}

func (p *databaseParser) addAccounts(listing string) error {
	var reply struct {
		Accounts []jsonAccount
		Errors   []struct{ Description, Error string }
	}
	if err := json.Unmarshal([]byte(listing), &reply); err != nil {
		return fmt.Errorf("%w: the list of accounts: %w", ErrBadOutput, err)
	}
	if len(reply.Errors) > 0 {
		return badOutput("sacctmgr reports an error", reply.Errors[0].Description+" "+reply.Errors[0].Error)
	}
	described := map[string]jsonAccount{}
	for _, account := range reply.Accounts {
		described[strings.ToLower(account.Name)] = account
	}
	for _, id := range p.IDs(slurmdb.Account) {
		account, found := described[id.Account]
		if !found {
			return badOutput("the list of accounts lacks one that has an association", id.Account)
		}
		p.addAccount(id, account)
	}
	return nil
}

func (p *databaseParser) addAccount(id slurmdb.ID, account jsonAccount) {
	record := p.Records[id]
	setKey(id, &record, slurmdb.Description, account.Description)
	setKey(id, &record, slurmdb.Organization, account.Organization)
	if slices.Contains(account.Flags, slurmdb.UsersAreCoords) {
		setKey(id, &record, slurmdb.Flags, slurmdb.UsersAreCoords)
	}
	p.Records[id] = record
	for _, coordinator := range account.Coordinators {
		if coordinator.Direct {
			p.Records[slurmdb.CoordinatorID(id.Account, strings.ToLower(coordinator.Name))] = slurmdb.Record{}
		}
	}
}

// checkComplete refuses listings that do not fit together, as when someone changed the database between two of them.
func (p *databaseParser) checkComplete() error {
	if !p.Has(slurmdb.AccountID(slurmdb.Root)) || len(p.TRES) == 0 || len(p.IDs(slurmdb.QOS)) == 0 {
		return fmt.Errorf("%w: the list of associations, of TRES or of QOS is empty", ErrBadOutput)
	}
	for id, record := range p.Records {
		var needed []slurmdb.ID
		switch {
		case id.Entity == slurmdb.Association:
			needed = []slurmdb.ID{slurmdb.AccountID(id.Account), slurmdb.UserID(id.User)}
		case id.Entity == slurmdb.Account && id.Account != slurmdb.Root:
			needed = []slurmdb.ID{slurmdb.AccountID(record.Parent)}
		}
		if at := slices.IndexFunc(needed, func(other slurmdb.ID) bool { return !p.Has(other) }); at >= 0 {
			return badOutput("a record is listed without one that it needs", fmt.Sprintf("%s, %s", id, needed[at]))
		}
	}
	return nil
}
