//go:build lab

package integration

import (
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// threeGroups is the example of docs/accounts.md.
const threeGroups = `qos:
  short: {MaxWall: "30", MaxJobsPerUser: 4, Priority: 10}
accounts:
  science:
    Fairshare: 70
    accounts:
      physics:
        Fairshare: 50
        QOS: [normal, short]
        coordinators: [bob]
        groups: [physics]
        users:
          alice: {MaxJobs: 10}
      biology:
        Fairshare: 30
        groups: [biology]
  arts:
    Fairshare: 30
    groups: [arts]
`

// groupsAndUsers gives carol her group only as her primary one.
const groupsAndUsers = `groupadd -g 3001 physics; groupadd -g 3002 biology; groupadd -g 3003 arts
useradd -u 3101 -G physics bob; useradd -u 3102 -g biology carol; useradd -u 3103 -G arts dave; useradd -u 3104 erin`

// accountsLab is a cluster of one node with a local database.
type accountsLab struct{ story }

func TestAccountsAsConfiguration(t *testing.T) {
	slow(t)
	t.Parallel()
	a := accountsLab{story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "compute", Units: 1}}})}}
	a.AddAccounting(a.Controller)
	for _, machine := range []*labtest.Machine{a.Controller, a.Machine("compute/0")} {
		machine.Run("sh", "-ec", groupsAndUsers)
	}

	a.scene("enforcement waits for a job that it would strand", a.enforcementWaits)
	a.scene("three groups have their shares and a QOS", a.groupsHaveShares)
	a.scene("a change by hand is put back", a.handMadeChangeIsPutBack)
	a.scene("a QOS that is taken away stays for its job", a.qosStaysForItsJob)
	a.scene("a user is removed under a running job and a queued one", a.userIsRemoved)
	a.scene("a user moves, and an account and a QOS go", a.userMoves)
	a.scene("an empty option locks nobody out", func() {
		a.Juju("config", labtest.ControllerApp, "--reset", "accounts")
		a.Eventually("a user who is in no account to be let in", func() error { return a.maySubmit("erin") })
		a.waitTree("biology bob", "biology carol", "physics bob")
	})
}

func (a accountsLab) setAccounts(text string) {
	file := path.Join(lab.Shared, "accounts.yaml")
	require.NoError(a.t, os.WriteFile(suite.Lab().HostPath(file), []byte(text), 0o644))
	a.Juju("config", labtest.ControllerApp, "accounts=@"+file)
}

func (a accountsLab) submitAs(user string, options ...string) (id string, err error) {
	out, err := a.Controller.Try(append([]string{"runuser", "-u", user, "--", "sbatch", "--parsable", "--chdir=/tmp", "--output=/dev/null", "--wrap=true"}, options...)...)
	return strings.TrimSpace(out), err
}

func (a accountsLab) maySubmit(user string, options ...string) error {
	_, err := a.submitAs(user, append(options, "--test-only")...)
	return err
}

// waitTree waits until the users' associations, other than root's, are these.
func (a accountsLab) waitTree(associations ...string) {
	a.Eventually("the associations", func() error {
		out, err := a.Controller.Try("sh", "-c", `sacctmgr -nP show assoc format=Account,User | grep -v '|$\|^root' | tr '|' ' ' | sort`)
		return labtest.Expect(err == nil && strings.TrimSpace(out) == strings.Join(associations, "\n"), "they are %q, %v", out, err)
	})
}

func (a accountsLab) waitEvent(text string) {
	a.Eventually("the history to say "+text, func() error {
		history := a.Juju("run", ctl, "history", "--format=json")
		return labtest.Expect(strings.Contains(history, text), "it is %s", history)
	})
}

func (a accountsLab) enforcementWaits() {
	held, err := a.submitAs("erin", "--hold")
	require.NoError(a.t, err)
	early := a.Submit("--hold")
	a.setAccounts(threeGroups)
	a.WaitUnit(ctl, "waiting", "nothing is enforced yet, since that would strand job "+held+" (erin is in no account)")
	a.waitTree("arts dave", "biology carol", "physics alice", "physics bob")

	a.Controller.Run("runuser", "-u", "erin", "--", "scontrol", "release", held)
	a.waitSetting("AccountingStorageEnforce", "associations,limits,qos,safe")
	a.Controller.RunAsUser("scontrol", "release", early.ID)
	early.WaitRunning()
	early.FinishUndisturbed()
	a.WaitActive(ctl)
}

func (a accountsLab) groupsHaveShares() {
	shares := a.Controller.Run("sshare", "-nP", "--format=Account,RawShares")
	assert.Regexp(a.t, `arts\|30\n *science\|70\n *biology\|30\n *physics\|50\n`, shares)
	require.ErrorContains(a.t, a.maySubmit("erin"), "Invalid account")
	require.ErrorContains(a.t, a.maySubmit("carol", "--qos=short"), "Invalid qos")

	priority := func(user string, options ...string) int {
		id, err := a.submitAs(user, append(options, "--begin=now+1day")...)
		require.NoError(a.t, err)
		defer a.Controller.Run("scancel", id)
		number, err := strconv.Atoi(strings.TrimSpace(a.Controller.Run("squeue", "-h", "-j", id, "-O", "PriorityLong")))
		require.NoError(a.t, err)
		return number
	}
	assert.Greater(a.t, priority("bob", "--qos=short"), priority("bob"))
	assert.Greater(a.t, priority("bob"), 1, "his share counts")
	a.waitEvent("added user carol in biology: group biology has the user")
}

func (a accountsLab) handMadeChangeIsPutBack() {
	a.Controller.Run("sacctmgr", "-i", "modify", "account", "physics", "set", "Fairshare=1", "MaxJobs=500")
	plan := a.Run(ctl, "plan", nil).Results["text"]
	a.t.Log("\n" + plan)
	assert.Contains(a.t, plan, "put back account physics (Fairshare=50): it was changed by hand to Fairshare=1")
	assert.Contains(a.t, plan, "left alone: MaxJobs=500 of account physics\n")
	a.setAccounts(threeGroups + "# Any edit calls for a check.\n")
	a.waitEvent("put back account physics")
}

func (a accountsLab) qosStaysForItsJob() {
	running := a.Submit("--exclusive")
	running.WaitRunning()
	queued := a.Submit("--qos=short", "--time=10")
	a.setAccounts(strings.Replace(threeGroups, "[normal, short]", "[normal]", 1))
	a.WaitUnit(ctl, "active", "user alice in physics keeps QOS short for job "+queued.ID)
	require.ErrorContains(a.t, a.maySubmit("bob", "--qos=short"), "Invalid qos")

	running.FinishUndisturbed()
	queued.WaitRunning()
	queued.FinishUndisturbed()
	a.Eventually("alice to lose the QOS", func() error {
		err := a.maySubmit(lab.User, "--qos=short")
		return labtest.Expect(strings.Contains(fmt.Sprint(err), "Invalid qos"), "sbatch gives %v", err)
	})
}

func (a accountsLab) userIsRemoved() {
	running := a.Submit("--exclusive")
	running.WaitRunning()
	queued := a.Submit("--exclusive")
	a.setAccounts(strings.Replace(threeGroups, "        users:\n          alice: {MaxJobs: 10}\n", "", 1))
	a.WaitUnit(ctl, "active", fmt.Sprintf("user alice in physics is closed, and stays for jobs %s, %s", running.ID, queued.ID))
	_, err := a.TrySubmit()
	require.ErrorContains(a.t, err, "SubmitJob")

	running.FinishUndisturbed()
	queued.WaitRunning()
	queued.FinishUndisturbed()
	a.waitTree("arts dave", "biology carol", "physics bob")
	a.waitEvent("deleted user alice in physics")
	recorded := a.Controller.Run("sacct", "-nPX", "--allusers", "-j", running.ID+","+queued.ID, "--format=User,Account,State")
	assert.Equal(a.t, strings.Repeat("alice|physics|COMPLETED\n", 2), recorded)
}

func (a accountsLab) userMoves() {
	held, err := a.submitAs("bob", "--hold")
	require.NoError(a.t, err)
	a.setAccounts("accounts: {biology: {groups: [biology, physics]}}\n")
	a.WaitUnit(ctl, "active", "is closed")
	a.waitTree("biology bob", "biology carol", "physics bob")
	moved, err := a.submitAs("bob", "--begin=now+1day")
	require.NoError(a.t, err)
	assert.Equal(a.t, fmt.Sprintf("%s physics\n%s biology\n", held, moved), a.Controller.Run("squeue", "-h", "--user=bob", "--sort=i", "--format=%i %a"))
	a.waitEvent("deleted account arts")
	a.waitEvent("deleted QOS short")
	a.waitEvent("moved account biology under root")
	a.t.Log("\n" + a.Run(ctl, "history", nil).Results["text"])
}
