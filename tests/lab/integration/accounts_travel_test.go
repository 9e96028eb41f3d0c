//go:build lab

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

const (
	// travelByHand is a tree as an administrator's script makes it.
	travelByHand = `
add qos short MaxWall=30 Flags=DenyOnLimit MaxTRESPerUser=gres/gpu=2,mem=4G UsageFactor=0.5 Description=quick
add qos part MaxJobsPerUser=7 PreemptExemptTime=00:01:30 LimitFactor=2
add account science Fairshare=100 Organization=uni
add account physics Parent=science Fairshare=50 QOS=normal,short DefaultQOS=short
add account 007 Parent=science Fairshare=parent QOS+=short GrpTRESMins=cpu=6000
add user alice Account=physics,007 DefaultAccount=physics
add user bob Account=physics MaxJobs=10 AdminLevel=Operator
add user bob Account=physics Partition=limited MaxJobs=2
add user dave Account=root
add coordinator Account=physics Names=bob
modify account root set MaxSubmitJobs=5000`
	travelKeys = "AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=limits,qos\nPartitionName=limited Nodes=ALL QOS=part AllowAccounts=physics DefaultTime=10\n"
)

// TestAccountsTravel takes one tree into empty models: by export while it is made by hand, by import of its dump, and by
// export once it is the option.
func TestAccountsTravel(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}
	s.AddAccounting(s.Controller)
	s.configureSlurm("AccountingStorageTRES=gres/gpu\n")
	s.waitSetting("AccountingStorageTRES", "gres/gpu")
	for line := range strings.Lines(strings.TrimSpace(travelByHand)) {
		s.Controller.Run(append([]string{"sacctmgr", "-i"}, strings.Fields(line)...)...)
	}
	s.configureSlurm(travelKeys)
	s.waitSetting("AccountingStorageEnforce", "limits")
	byHand, err := s.travelTree()
	require.NoError(t, err)

	s.scene("the plugin shows accounts that were made by hand", func() {
		s.travelRequireEnforced()
		shown := s.Juju("slurm", "accounts")
		t.Log("\n" + shown)
		assert.Regexp(t, `\n  physics +50 `, shown)
		assert.Contains(t, shown, "- bob on limited")
		assert.Contains(t, shown, "The option accounts is unset.")
		_, err := s.TryJuju("slurm", "accounts", "physcs")
		require.ErrorContains(t, err, "did you mean physics?")
	})

	s.scene("their export gives the same tree, and refuses no user", func() { s.travelExport(byHand) })
	s.scene("so does the import of their dump", func() { s.travelImport(byHand) })

	var option string
	s.scene("adopting them changes nothing", func() {
		// The charm acts as root. Each reconfigure adds a transaction of the user slurm.
		changes := func() string {
			return s.Controller.Run("sh", "-c", "sacctmgr -nP show transactions format=ID,Action,Actor | grep '|root$'")
		}
		before := changes()
		option = "# Ours\n" + s.Juju("slurm", "accounts", "--adopt")
		t.Log("\n" + option)
		s.Configure(labtest.ControllerApp, labtest.Config{"accounts": option})
		s.Eventually("the option is in force", func() error {
			tree := s.travelAccounts()
			return labtest.Expect(tree.OptionSet, "it is %+v", tree)
		})
		s.pass()
		s.WaitActive(ctl)
		assert.Equal(t, before, changes())
		assert.Equal(t, option, s.Juju("slurm", "accounts", "--adopt"))
	})

	s.scene("an allocation is shown, adopted and exported as one, and not as Slurm's limit", func() {
		// With DenyOnLimit, an allocation gives Slurm a limit only if every partition has a DefaultTime.
		s.Configure("compute", labtest.Config{"partition-config": "DefaultTime=10"})
		option = strings.Replace(option, "  science:\n", "  science:\n    allocation: {cpu-hours: 500, renew: yearly}\n", 1)
		s.Configure(labtest.ControllerApp, labtest.Config{"accounts": option})
		s.Eventually("the allocation's limit is in the database", func() error {
			limit := s.Controller.Run("sacctmgr", "-nP", "show", "assoc", "account=science", "format=GrpTRESMins")
			return labtest.Expect(strings.Contains(limit, "cpu="), "it is %q", limit)
		})
		t.Log("\n" + s.Juju("slurm", "accounts", "science"))
		science := s.travelAccounts("science").Accounts[1]
		require.Len(t, science.Allocations, 1)
		assert.InDelta(t, 500, science.Allocations[0].Left, 1)
		assert.NotContains(t, science.Keys, "GrpTRESMins")
		assert.Equal(t, option, s.Juju("slurm", "accounts", "--adopt"))
		rebuilt := s.travelExport(byHand)
		assert.Equal(t, option, rebuilt.Juju("slurm", "accounts", "--adopt"))
	})

	s.scene("ten thousand users fit an option and an action's results", func() { s.travelLargeTree(option) })
}

// travelTree is the database in sacctmgr's words. It leaves out science's GrpTRESMins, which follows its allocation.
func (s story) travelTree() (string, error) {
	out, err := s.Controller.Try("sh", "-ec", `show() { sacctmgr -nP show "$@"; }
		show assoc WOPLimits WithRawQOSLevel format=Account,User,Partition,ParentName,Fairshare,QOS,DefaultQOS,MaxJobs,MaxSubmitJobs
		show assoc account=007 format=GrpTRESMins
		show qos
		show qos format=Name,Description,LimitFactor
		show account WithCoord format=Account,Description,Organization,Coordinators
		show user format=User,DefaultAccount,AdminLevel`)
	lines := strings.Split(out, "\n")
	slices.Sort(lines)
	return strings.Join(lines, "\n"), err
}

func (s story) travelAccounts(args ...string) (tree report.Accounts) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.Juju(append([]string{"slurm", "accounts", "--format=json"}, args...)...)), &tree))
	return tree
}

func (s story) travelRequireEnforced() {
	s.t.Helper()
	s.Submit("--partition=limited", "--mem=10", "--time=5").FinishUndisturbed()
	_, err := s.TrySubmit("--partition=limited", "--mem=10", "--time=31")
	require.ErrorContains(s.t, err, "QOSMaxWallDurationPerJobLimit")
	_, err = s.TrySubmit("--partition=limited", "--mem=10", "--account=science")
	require.ErrorContains(s.t, err, "Invalid account")
}

func (s story) travelAwait(tree, node string) {
	s.t.Helper()
	s.WaitIdle(node)
	s.Eventually("the same tree is in the database", func() error {
		found, err := s.travelTree()
		return cmp.Or(err, labtest.Expect(found == tree, "it has%s\ninstead of%s", found, tree))
	})
	s.waitSetting("AccountingStorageEnforce", "limits")
	s.WaitPartition("limited", "UP")
	s.WaitActive(ctl)
	s.travelRequireEnforced()
}

// travelModel is an empty model with two machines.
func (s story) travelModel() (empty story, node *labtest.Machine) {
	model := suite.NewModel(s.t)
	machines := model.AddMachines(lab.Slurm, 2)
	return story{t: s.t, Cluster: &labtest.Cluster{Model: model, Slurm: suite.Slurm(machines[0]), Controller: machines[0]}}, machines[1]
}

func (s story) travelExport(tree string) story {
	s.t.Helper()
	exported := s.Juju("slurm", "export")
	s.t.Log("\n" + exported)
	rebuilt, node := s.travelModel()
	deployBundle(s.t, rebuilt.Model, exported, "--map-machines", fmt.Sprintf("%s=%s,%s=%s", s.Controller.ID, rebuilt.Controller.ID, s.Machine("compute/0").ID, node.ID))
	rebuilt.travelAwait(tree, "compute-0")
	return rebuilt
}

// travelImport runs the manual's commands for a dump.
func (s story) travelImport(tree string) {
	s.t.Helper()
	manual, err := os.ReadFile(repository + "/docs/site.md")
	require.NoError(s.t, err)
	script := "cd /var/tmp; exec 3>&1 >/dev/null 2>&1\n"
	for line := range strings.Lines(string(manual)) {
		if strings.HasPrefix(line, "sacctmgr ") {
			script += strings.Replace(line, "dump orion", "dump muster", 1)
		}
	}
	dump := s.Controller.Run("sh", "-ec", script+"cat orion.cfg >&3")

	rebuilt, node := s.travelModel()
	node.SetHostname("cn01")
	dir := path.Join(lab.Shared, rebuilt.Name)
	require.NoError(s.t, os.MkdirAll(suite.Lab().HostPath(dir), 0o755))
	for name, text := range map[string]string{
		"orion.cfg":  dump,
		"slurm.conf": "ClusterName=muster\nAccountingStorageType=accounting_storage/slurmdbd\nNodeName=cn01\n" + labtest.ShortTimers + travelKeys,
		// The lab has no cloud, so an overlay names the machines.
		"machines.yaml": fmt.Sprintf("machines: {'%s': {}, '%s': {}}\napplications:\n  slurmctld: {to: ['%[1]s']}\n  slurmdbd: {to: ['%[1]s']}\n"+
			"  compute: {to: ['%[2]s'], options: {default-node-state: idle}}\n", rebuilt.Controller.ID, node.ID),
	} {
		require.NoError(s.t, os.WriteFile(suite.Lab().HostPath(path.Join(dir, name)), []byte(text), 0o644))
	}
	imported := s.Juju("slurm", "import", dir+"/slurm.conf", dir+"/orion.cfg")
	s.t.Log("\n" + imported)
	deployBundle(s.t, rebuilt.Model, imported, "--overlay", dir+"/machines.yaml", "--map-machines=existing")
	rebuilt.travelAwait(tree, "cn01")
}

func (s story) travelLargeTree(option string) {
	s.t.Helper()
	const accounts = 500
	const usersEach = 20
	var more strings.Builder
	for account := range accounts {
		fmt.Fprintf(&more, "  project%d:\n    users:\n", account)
		for user := range usersEach {
			fmt.Fprintf(&more, "      user%d:\n", account*usersEach+user)
		}
	}
	option = strings.Replace(option, "\naccounts:\n", "\naccounts:\n"+more.String(), 1)
	s.Configure(labtest.ControllerApp, labtest.Config{"accounts": option})
	s.Eventually("the users are in the database", func() error {
		count := strings.Count(s.Controller.Run("sacctmgr", "-nP", "show", "user", "format=User"), "user")
		return labtest.Expect(count == accounts*usersEach, "it has %d", count)
	})
	timed := func(args ...string) string {
		start := time.Now()
		out := s.Juju(append([]string{"slurm", "accounts"}, args...)...)
		s.t.Logf("accounts %v printed %d bytes in %s", args, len(out), time.Since(start))
		return out
	}
	assert.Equal(s.t, accounts*usersEach, strings.Count(timed("--format=json"), `{"name":"user`))
	assert.Less(s.t, strings.Count(timed(), "\n"), accounts+30)
	s.Controller.Run("sacctmgr", "-i", "add", "user", "erin", "Account=physics")
	adopted := timed("--adopt")
	assert.Equal(s.t, accounts*usersEach, strings.Count(adopted, "      user")-strings.Count(adopted, "      users:"))
	assert.Contains(s.t, adopted, " erin:\n")
}
