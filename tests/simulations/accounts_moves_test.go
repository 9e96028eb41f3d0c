package simulations

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

const accountsName = "accounts"

var accountsFamily = family{name: accountsName, begin: (*simulation).beginAccounts, moves: []move{
	{(*simulation).editAccounts, 24, true},
	{(*simulation).removeBusyRecord, 10, true},
	{(*simulation).mistypeAccounts, 3, true},
	{(*simulation).clearAccounts, 2, true},
	{(*simulation).changeGroup, 4, false},
	{(*simulation).harmDirectory, 4, false},
	{(*simulation).changeByHand, 6, false},
	{(*simulation).reserveForPeople, 2, false},
	{(*simulation).awaitCheck, 4, false},
	{(*simulation).endPeriod, 2, false},

	{(*simulation).submitSeveral, 6, false},
	{(*simulation).submitHeld, 2, false},
	{(*simulation).cancelJob, 2, false},
	{(*simulation).finishJobs, 2, false},

	{(*simulation).harmAccountsPass, 10, true},
	{(*simulation).toggleDatabase, 3, false},
	{(*simulation).harmSlurmdbd, 1, false},
	{(*simulation).changeSlurmdbds, 1, true},
	{(*simulation).backUpDatabase, 2, false},
	{(*simulation).restoreDatabase, 3, false},
}}

// newYear ends a period. A simulation with accounts starts shortly before it.
var newYear = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.Local)

// The option never names these. The operator makes them by hand.
const (
	guestAccount = "guests"
	guestUser    = "zoe"
	guestQOS     = "scavenger"
)

// The values that the operator gives in the option.
var (
	accountValues = map[slurmdb.Key][]string{
		slurmdb.Fairshare: {"10", "50"}, "MaxJobs": {"1", "20"}, "MaxWall": {"00:30:00", "02:00:00"}, slurmdb.MaxSubmitJobs: {"40"},
		slurmdb.QOSLevel: {"normal,short", "short", "long,normal,short", "long,short"}, slurmdb.DefaultQOS: {"short", "long"},
	}
	userValues = map[slurmdb.Key][]string{slurmdb.Fairshare: {"2", "5"}, "MaxJobs": {"2", "10"}, slurmdb.MaxSubmitJobs: {"30"}}
	qosValues  = map[slurmdb.Key][]string{"Priority": {"10", "20"}, "MaxWall": {"00:30:00", "02:00:00"}, "MaxJobsPerUser": {"2"}, "MaxSubmitJobsPerUser": {"50"}}
)

func (sim *simulation) beginAccounts() {
	if sim.accounting == nil {
		sim.deployAccounting()
	}
	sim.site = newSite()
	sim.Directory = clustertest.Directory{Groups: maps.Clone(sim.site.members), Users: append([]string{guestUser}, userNames...)}
	sim.Slurm.Database().Watch(slurmtest.Watcher{Changed: sim.judgeChange, Loaded: sim.noteLoad})
	sim.sacctmgr("add qos name=" + guestQOS + " Priority=1")
	sim.sacctmgr("add account name=" + guestAccount + " Fairshare=3 QOS=normal," + guestQOS)
	sim.sacctmgr("add user name=" + guestUser + " account=" + guestAccount)
	for range 2 + sim.roll(12) {
		sim.growOption()
	}
	if sim.oneIn(5) {
		return
	}
	sim.setAccounts()
	if !sim.oneIn(4) {
		sim.Advance(90 * time.Second)
		sim.submitSeveral()
	}
}

// setAccounts is juju config with the operator's option.
func (sim *simulation) setAccounts() {
	sim.site.option.mend()
	sim.site.cleared = false
	sim.noteWishes()
	text := sim.site.option.text()
	sim.note("set accounts: %q", text)
	sim.Model.SetConfig(controllerApp, values{"accounts": text})
}

func (sim *simulation) editAccounts() {
	for range pick(sim, 1, 1, 2, 4) {
		pick(sim, (*simulation).growOption, (*simulation).growOption, (*simulation).shrinkOption, (*simulation).moveInOption)(sim)
	}
	sim.setAccounts()
}

func (sim *simulation) someAccount() *account {
	accounts := sim.site.option.accounts
	return accounts[pick(sim, namesIn(accounts)...)]
}

func (sim *simulation) setSomeKey(keys slurmdb.Values, choices map[slurmdb.Key][]string) {
	key := pick(sim, slices.Sorted(maps.Keys(choices))...)
	keys[key] = pick(sim, choices[key]...)
}

func (sim *simulation) dropSomeKey(keys slurmdb.Values) {
	withOneOf(sim, keys.Keys(), func(key slurmdb.Key) { delete(keys, key) })
}

func including(names []string, name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(names, name))))
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// growOption adds something to the option, or changes a value.
func (sim *simulation) growOption() {
	o := sim.site.option
	a := sim.someAccount()
	switch sim.roll(10) {
	case 0, 1:
		if name := pick(sim, accountNames...); o.accounts[name] == nil {
			o.accounts[name] = newAccount(pick(sim, append(namesIn(o.accounts), slurmdb.Root)...))
			o.accounts[name].users[pick(sim, userNames...)] = slurmdb.Values{}
		}
	case 2:
		a.users[pick(sim, userNames...)] = slurmdb.Values{}
	case 3:
		a.groups = including(a.groups, pick(sim, groupNames...))
	case 4:
		withOneOf(sim, namesIn(a.users), func(user string) { a.coordinators = including(a.coordinators, user) })
	case 5:
		name := pick(sim, qosNames...)
		o.qos[name] = slurmdb.Values{}
		sim.setSomeKey(o.qos[name], qosValues)
		a.keys[slurmdb.QOSLevel] = pick(sim, accountValues[slurmdb.QOSLevel]...)
	case 6, 7:
		sim.setSomeKey(a.keys, accountValues)
	case 8:
		withOneOf(sim, namesIn(a.users), func(user string) { sim.setSomeKey(a.users[user], userValues) })
	case 9:
		a.cpuHours = pick(sim, 1, 1, 3, 1000)
	}
}

func (sim *simulation) shrinkOption() {
	o := sim.site.option
	a := sim.someAccount()
	switch sim.roll(8) {
	case 0:
		sim.dropAccount(pick(sim, namesIn(o.accounts)...))
	case 1:
		withOneOf(sim, namesIn(a.users), func(user string) { delete(a.users, user) })
	case 2:
		a.groups = without(a.groups, pick(sim, groupNames...))
	case 3:
		delete(o.qos, pick(sim, qosNames...))
	case 4:
		sim.dropSomeKey(a.keys)
	case 5:
		withOneOf(sim, namesIn(a.users), func(user string) { sim.dropSomeKey(a.users[user]) })
	case 6:
		a.coordinators = nil
	case 7:
		a.cpuHours = 0
	}
}

// dropAccount removes an account, unless it is the last. The accounts below it move up.
func (sim *simulation) dropAccount(name string) {
	accounts := sim.site.option.accounts
	if accounts[name] == nil || len(accounts) == 1 {
		return
	}
	for _, a := range accounts {
		if a.parent == name {
			a.parent = accounts[name].parent
		}
	}
	delete(accounts, name)
}

// moveInOption moves a user or an account. An account can change places with one below it.
func (sim *simulation) moveInOption() {
	o := sim.site.option
	name := pick(sim, namesIn(o.accounts)...)
	target := pick(sim, namesIn(o.accounts)...)
	from := o.accounts[name]
	switch {
	case name == target:
		from.parent = slurmdb.Root
	case sim.oneIn(2):
		withOneOf(sim, namesIn(from.users), func(user string) {
			o.accounts[target].users[user] = from.users[user]
			delete(from.users, user)
		})
	case slices.Contains(o.lineage(target), name):
		o.accounts[target].parent = from.parent
		from.parent = target
	default:
		from.parent = target
	}
}

// removeBusyRecord takes from the option what a job needs: its user, its account, its QOS, or the right to that QOS.
func (sim *simulation) removeBusyRecord() {
	o := sim.site.option
	if sim.oneIn(2) {
		withOneOf(sim, sim.partitionNames(), sim.queueJobs)
	}
	withOneOf(sim, sim.Slurm.JobAccounts(), func(job slurmtest.JobAccount) {
		a := o.accounts[job.Association.Account]
		switch choice := sim.roll(5); {
		case a == nil:
		case choice == 0:
			sim.dropAccount(job.Association.Account)
		case choice == 1 && o.qos[job.QOS] != nil:
			delete(o.qos, job.QOS)
		case choice <= 2:
			other := pick(sim, without(qosNames, job.QOS)...)
			o.qos[other] = slurmdb.Values{}
			a.keys[slurmdb.QOSLevel] = other
		default:
			delete(a.users, job.Job.User)
			a.groups = nil
		}
		sim.setAccounts()
	})
}

// mistypeAccounts sets a value that would add and remove much, if any part of it were applied.
func (sim *simulation) mistypeAccounts() {
	text := "accounts:\n  mistyped:\n    users: {mallory: }\n" + pick(sim,
		"    Fairshare: lots\n", "    MaxJbos: 3\n", "    allocation: {cpu-hours: 1, renew: daily}\n", "   users: [\n", "acounts:\n")
	sim.note("set accounts to the bad value %q", text)
	sim.Model.SetConfig(controllerApp, values{"accounts": text})
}

func (sim *simulation) clearAccounts() {
	sim.note("clear accounts")
	sim.site.cleared = true
	sim.Model.SetConfig(controllerApp, values{"accounts": pick(sim, "", "# nobody\n")})
}

// changeGroup has a user join or leave a group. The group keeps a member.
func (sim *simulation) changeGroup() {
	group := pick(sim, groupNames...)
	user := pick(sim, userNames...)
	members := including(sim.site.members[group], user)
	if old := sim.site.members[group]; len(old) > 1 && sim.oneIn(2) {
		members = without(old, pick(sim, old...))
	}
	sim.note("group %s has %v", group, members)
	sim.site.members[group] = members
	sim.Directory.Groups[group] = members
	sim.noteWishes()
}

// harmDirectory makes the directory give wrong answers, or right ones again. The groups' real members stay.
func (sim *simulation) harmDirectory() {
	group := pick(sim, groupNames...)
	harm := pick(sim, "is down", "has lost", "has emptied", "is repaired")
	sim.note("the directory %s (%s)", harm, group)
	switch harm {
	case "is down":
		sim.Directory.Down = true
	case "has lost":
		delete(sim.Directory.Groups, group)
	case "has emptied":
		sim.Directory.Groups[group] = nil
	case "is repaired":
		sim.repairDirectory()
		return
	}
	sim.run.reached[groupUnresolved] = true
	pick(sim, (*simulation).awaitCheck, (*simulation).editAccounts)(sim)
}

func (sim *simulation) repairDirectory() {
	sim.Directory.Down = false
	sim.Directory.Groups = maps.Clone(sim.site.members)
}

// sacctmgr runs a command as an operator.
func (sim *simulation) sacctmgr(command string) {
	sim.site.byHand = true
	_, err := sim.Slurm.Run("sacctmgr", append([]string{"-i"}, strings.Fields(command)...)...)
	sim.site.byHand = false
	sim.note("sacctmgr %s: %v", command, err)
}

func selectorOf(id slurmdb.ID) string {
	switch id.Entity {
	case slurmdb.QOS:
		return "qos where name=" + id.QOS
	case slurmdb.Account:
		return "account where name=" + id.Account
	}
	return "user where name=" + id.User + " account=" + id.Account
}

// changeByHand changes a key that the option gives or one that it never gives, or adds an association of its own.
func (sim *simulation) changeByHand() {
	id := pick(sim, idsIn(sim.site.wanted, slurmdb.QOS, slurmdb.Account, slurmdb.Association)...)
	owned := slices.DeleteFunc(sim.site.wanted[id].Values.Keys(), func(key slurmdb.Key) bool { return key == slurmdb.QOSLevel || key == slurmdb.DefaultQOS })
	switch choice := sim.roll(6); {
	case choice == 0 && id.Entity == slurmdb.Account:
		sim.sacctmgr("add user name=" + guestUser + " account=" + id.Account)
	case choice == 0 && id.Entity == slurmdb.Association:
		sim.sacctmgr("add user name=" + id.User + " account=" + guestAccount)
	case choice <= 3 && len(owned) > 0:
		sim.sacctmgr(fmt.Sprintf("modify %s set %s=%s", selectorOf(id), pick(sim, owned...), pick(sim, "77", "-1")))
	default:
		// Muster sets GrpSubmitJobs too, to close a record.
		sim.sacctmgr("modify " + selectorOf(id) + " set " + pick(sim, "GrpJobs=60", "GrpSubmitJobs=70"))
	}
}

func (sim *simulation) reserveForPeople() {
	withOneOf(sim, idsIn(sim.site.wanted, slurmdb.Association), func(id slurmdb.ID) {
		if _, exists := sim.Slurm.Database().Records()[id]; !exists {
			return
		}
		sim.reservations++
		name := fmt.Sprint("r", sim.reservations)
		holder := pick(sim, slurmdb.AccountID(id.Account), slurmdb.UserID(id.User))
		err := sim.ByHand("scontrol", "create", "reservation", "ReservationName="+name, "Nodes=ALL", "StartTime=now+7200", "Duration=60",
			"Users="+holder.User, "Accounts="+holder.Account)
		sim.note("reserve for %s: %v", holder, err)
		if err == nil && sim.isIdle(sim.primary) {
			sim.site.reserved[name] = holder
		}
	})
}

// awaitCheck lets the time go by in which the controller reads the database and the groups again.
func (sim *simulation) awaitCheck() {
	sim.note("wait for the next check of the accounts")
	sim.Advance(6 * time.Minute)
}

func (sim *simulation) endPeriod() {
	left := newYear.Sub(sim.Now())
	if left < 0 || left > time.Hour {
		return
	}
	sim.someAccount().cpuHours = 1
	sim.setAccounts()
	sim.submitSeveral()
	sim.note("wait for the new year")
	sim.Advance(left)
	sim.run.reached[allocationRenewed] = true
}

func (sim *simulation) cancelJob() {
	withOneOf(sim, sim.Slurm.Jobs(), func(job slurm.Job) {
		sim.note("cancel job %s", job.ID)
		sim.cancel(job)
		sim.followJobs()
	})
}

// harmAccountsPass edits the option, and has something happen just before one of the pass's commands to the database.
func (sim *simulation) harmAccountsPass() {
	text := pick(sim, "sacctmgr -i", "sacctmgr -i", "sacctmgr -i delete", "sacctmgr")
	harm := pick(sim, "kill", "kill", "outage", "lost reply", "submit", "submit")
	seed := sim.dice.Uint64()
	matches := func(request clustertest.Request) bool { return request.Has(text) }
	sim.ambushes = append(sim.ambushes, &ambush{matches: matches, spare: sim.roll(3), spring: func() slurmtest.Fault {
		sim.seedDice(seed)
		sim.note("%s", harm)
		switch harm {
		case "kill":
			sim.killAtNextOperation()
		case "outage":
			sim.followRecords()
			sim.accounting.DatabaseDown = true
			return pick(sim, slurmtest.Unreachable, slurmtest.LostReply)
		case "lost reply":
			return slurmtest.LostReply
		case "submit":
			sim.submitSeveral()
		}
		return slurmtest.NoFault
	}})
	pick(sim, (*simulation).editAccounts, (*simulation).removeBusyRecord)(sim)
}

func (sim *simulation) killAtNextOperation() {
	sim.BeforeOperation = func(op jujutest.Operation) {
		if unit := sim.Model.Unit(op.Unit); appOf(op.Unit) == controllerApp && unit.Life() == jujutest.Alive {
			sim.BeforeOperation = nil
			sim.note("kill %s in %s before %s", op.Unit, op.Hook, op)
			sim.run.reached[passKilled] = true
			unit.Kill()
		}
	}
}

// someSubmitter returns sbatch's options for a user. Most ask for what the database has.
func (sim *simulation) someSubmitter() []string {
	if sim.site == nil {
		return nil
	}
	database := sim.Slurm.Database()
	id := slurmdb.AssociationID(pick(sim, accountNames...), pick(sim, userNames...), "")
	known := slices.DeleteFunc(idsIn(database.Records(), slurmdb.Association), slurmdb.ID.IsBuiltIn)
	if len(known) > 0 && !sim.oneIn(8) {
		id = pick(sim, known...)
	}
	options := []string{"--uid=" + id.User}
	if !sim.oneIn(4) {
		options = append(options, "--account="+id.Account)
		withOneOf(sim, database.AllowedQOS(id), func(name string) { options = append(options, "--qos="+name) })
	}
	return append(options, pick(sim, nil, []string{"--time=10"}, []string{"--time=25"}, []string{"--time=90"})...)
}
