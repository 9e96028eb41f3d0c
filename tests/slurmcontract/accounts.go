package slurmcontract

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

// AccountsPart names the part whose site needs slurmdbd on the controller, and [Users] on every machine.
const AccountsPart = "accounts"

// Users are those who submit jobs. Each case has its own, so that none depends on another.
var Users = []string{"ann", "bob", "cat", "dan", "eve", "fay", "gus", "hal", "ida", "joe", "kim"}

const enforceAll = "associations,limits,qos,safe"

func (c *cluster) accountingLayout() []string {
	return usualLayout("AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost="+c.Controller.Address())
}

func (c *cluster) enforce(what string) {
	c.t.Helper()
	c.load(append(c.accountingLayout(), "AccountingStorageEnforce="+what)...)
}

func (c *cluster) trySacctmgr(command string) error {
	_, err := c.try("sacctmgr", append([]string{"-i"}, strings.Fields(command)...)...)
	return err
}

func (c *cluster) sacctmgr(commands ...string) {
	c.t.Helper()
	for _, command := range commands {
		require.NoError(c.t, c.trySacctmgr(command), command)
	}
}

// shown returns the lines that sacctmgr shows, in order.
func (c *cluster) shown(what string) []string {
	c.t.Helper()
	out, err := c.try("sacctmgr", append([]string{"-nP", "show"}, strings.Fields(what)...)...)
	require.NoError(c.t, err)
	return slices.Sorted(slices.Values(strings.Fields(out)))
}

// column returns one of squeue's fields for a job.
func (c *cluster) column(id, name string) string {
	c.t.Helper()
	out, err := c.try("squeue", "--states=all", "--jobs="+id, "--Format="+name+":|")
	require.NoError(c.t, err)
	_, value, _ := strings.Cut(out, "\n")
	return strings.TrimSuffix(value, "|")
}

func (c *cluster) waitReason(id, reason string) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("job %s waits for %s", id, reason), func() error {
		job := c.job(id)
		return expect(job.State == slurm.Pending && job.Reason == reason, "it is %+v", job)
	})
}

// waitRefused submits until slurmctld has heard of a change, and refuses the job.
func (c *cluster) waitRefused(complaint string, options ...string) {
	c.t.Helper()
	c.eventually("sbatch says "+complaint, func() error {
		id, err := c.trySubmit(append(options, "--hold")...)
		if err == nil {
			return errors.Join(errors.New("the job was accepted"), c.client.Cancel(c.ctx, id))
		}
		return expect(strings.Contains(err.Error(), complaint), "it says %v", err)
	})
}

// waitAccepted submits until slurmctld has heard of a change, and accepts the job.
func (c *cluster) waitAccepted(options ...string) (id string) {
	c.t.Helper()
	c.eventually(fmt.Sprint("sbatch accepts ", options), func() (err error) {
		id, err = c.trySubmit(options...)
		return err
	})
	return id
}

// pause keeps jobs queued until the function that it returns is called.
func (c *cluster) pause() (resume func()) {
	c.outcome(c.client.Drain(c.ctx, both, "paused"))
	return func() { c.outcome(c.client.Resume(c.ctx, both)) }
}

func inheritedKeys(c *cluster) {
	c.sacctmgr("add qos name=lo,hi", "add account name=top MaxJobs=5 QOS=normal,lo", "add account name=mid parent=top Fairshare=7",
		"add user name=ann account=mid GrpTRESMins=cpu=60", "modify account where name=mid set QOS=+hi,-lo")
	const format = "assoc account=mid format=User,ParentName,Fairshare,MaxJobs,GrpTRESMins,QOS"
	assert.Equal(c.t, []string{"ann||1|5|cpu=60|hi,normal", "|top|7|5||hi,normal"}, c.shown(format))
	assert.Equal(c.t, []string{"ann||1||cpu=60|", "|top|7|||+hi,-lo"}, c.shown(format+" WOPLimits WithRawQOSLevel"))

	assert.Error(c.t, c.trySacctmgr("add account name=mid"), "it is there already")
	assert.Error(c.t, c.trySacctmgr("add account name=low parent=none"))
	assert.Error(c.t, c.trySacctmgr("add account name=low QOS=none"))
	assert.Error(c.t, c.trySacctmgr("modify user where name=ann account=mid set DefaultQOS=lo"), "it may not use that QOS")

	c.sacctmgr("modify user where name=ann account=mid set DefaultQOS=hi GrpTRESMins=cpu=-1")
	assert.Error(c.t, c.trySacctmgr("delete qos where name=hi"), "it is a default")
	c.sacctmgr("delete qos where name=lo")
	assert.Equal(c.t, []string{"ann||1|||", "|top|7|||+hi"}, c.shown(format+" WOPLimits WithRawQOSLevel"))
}

func defaultAccounts(c *cluster) {
	c.sacctmgr("add account name=one,two,upper", "add account name=lower parent=upper", "add user name=bob account=one", "add user name=bob account=two")
	assert.Equal(c.t, []string{"one"}, c.shown("user name=bob format=DefaultAccount"))
	assert.ErrorContains(c.t, c.trySacctmgr("delete user where name=bob account=one"), "default account")
	assert.Error(c.t, c.trySacctmgr("modify user where name=bob set DefaultAccount=upper"))

	c.sacctmgr("modify user where name=bob set DefaultAccount=two", "delete user where name=bob account=one", "delete user where name=bob account=two")
	assert.Empty(c.t, c.shown("user name=bob format=User"), "the user goes with the last association")

	c.sacctmgr("add user name=bob account=lower", "delete account where name=upper")
	assert.Empty(c.t, c.shown("assoc account=lower format=Account,User"), "an account takes all below it")
	assert.Equal(c.t, []string{"bob|"}, c.shown("user name=bob format=User,DefaultAccount"))
}

func enforcementBegins(c *cluster) {
	running := c.start("--uid=cat")
	resume := c.pause()
	unknown := c.submit("--uid=cat")
	held := c.submit("--uid=cat", "--hold")
	byDefault := c.submit("--uid=dan")
	withoutQOS := c.submit("--uid=eve")
	c.sacctmgr("add qos name=only", "add account name=open", "add account name=narrow QOS=only", "add user name=dan account=open", "add user name=eve account=narrow")

	c.enforce(enforceAll)
	c.waitRefused("Invalid account", "--uid=cat")
	c.waitRefused("Invalid qos", "--uid=eve", "--qos=normal")
	resume()
	c.waitJob(byDefault, slurm.Running)
	assert.Equal(c.t, "(null)", c.column(byDefault, "Account"), "it runs on its user's default account")
	assert.Contains(c.t, c.shown("assoc user=dan format=ID"), c.column(byDefault, "AssocID"))
	c.waitReason(unknown, "InvalidAccount")
	c.waitReason(withoutQOS, "InvalidQOS")
	c.waitReason(held, slurm.ReasonHeldByAdmin)
	assert.Equal(c.t, slurm.Running, c.job(running).State)

	c.sacctmgr("add user name=cat account=open", "modify account where name=narrow set QOS=only,normal")
	c.waitJob(unknown, slurm.Running)
	c.waitJob(withoutQOS, slurm.Running)
}

func closedAssociation(c *cluster) {
	c.enforce(enforceAll)
	c.sacctmgr("add qos name=ample MaxSubmitJobsPerUser=100", "add account name=closing QOS=normal,ample", "add user name=fay account=closing")
	resume := c.pause()
	queued := c.waitAccepted("--uid=fay")

	c.sacctmgr("modify user where name=fay account=closing set MaxSubmitJobs=0")
	c.waitRefused("AssocMaxSubmitJobLimit", "--uid=fay")
	c.submit("--uid=fay", "--qos=ample", "--hold")
	c.sacctmgr("modify user where name=fay account=closing set GrpSubmitJobs=0")
	c.waitRefused("AssocGrpSubmitJobsLimit", "--uid=fay", "--qos=ample")

	resume()
	c.waitJob(queued, slurm.Running)
	c.waitRecorded(queued)
	assert.ErrorContains(c.t, c.trySacctmgr("delete user where name=fay account=closing"), "Job(s) active")
	assert.ErrorContains(c.t, c.trySacctmgr("delete account where name=closing"), "Job(s) active")
}

// waitRecorded waits until the database has a job that has run for some seconds.
func (c *cluster) waitRecorded(id string) {
	c.t.Helper()
	const seconds = 6
	c.eventually("the database has job "+id, func() error {
		now := c.Clock.Now()
		for window, err := range c.client.JobWindows(c.ctx, slurm.Period{Since: now.Add(-time.Minute), Until: now}) {
			isIt := func(job slurm.JobUsage) bool {
				return fmt.Sprint(job.Number) == id && job.HasAssociation && job.Allocated()["cpu"] >= seconds
			}
			if err != nil || slices.ContainsFunc(window.Jobs, isIt) {
				return err
			}
		}
		return errors.New("it has not")
	})
}

func withdrawnQOS(c *cluster) {
	c.enforce(enforceAll)
	c.sacctmgr("add qos name=brief MaxWall=30", "add account name=lent QOS=normal,brief", "add user name=gus account=lent")
	running := c.waitAccepted("--uid=gus", "--qos=brief")
	c.waitRecorded(running)
	assert.Equal(c.t, "30:00", c.column(running, "TimeLimit"))
	resume := c.pause()
	queued := c.submit("--uid=gus", "--qos=brief")

	c.sacctmgr("modify account where name=lent set QOS=normal")
	c.waitRefused("Invalid qos", "--uid=gus", "--qos=brief")
	resume()
	c.waitReason(queued, "InvalidQOS")
	c.sacctmgr("modify user where name=gus account=lent set QOS=normal,brief")
	c.waitJob(queued, slurm.Running)

	switch err := c.trySacctmgr("delete qos where name=brief"); {
	case c.version().CompareRelease(slurm.Version{Major: 26, Minor: 5}) >= 0:
		assert.ErrorContains(c.t, err, "Job(s) active")
	case c.version().CompareRelease(slurm.Version{Major: 24, Minor: 11}) <= 0:
		assert.NoError(c.t, err)
	}
	assert.Equal(c.t, slurm.Running, c.job(running).State)
}

func loweredLimits(c *cluster) {
	c.enforce(enforceAll)
	c.sacctmgr("add account name=limited MaxJobs=1", "add user name=hal,ida account=limited")
	first := c.waitAccepted("--uid=hal")
	c.waitJob(first, slurm.Running)
	second := c.submit("--uid=hal", "--time=20")
	c.waitReason(second, "AssocMaxJobsLimit")
	c.start("--uid=ida")

	c.sacctmgr("modify account where name=limited set MaxJobs=-1 MaxWall=10")
	c.waitReason(second, "AssocMaxWallDurationPerJobLimit")
	assert.Equal(c.t, slurm.Running, c.job(first).State)
}

func safeMinutes(c *cluster) {
	c.enforce(enforceAll)
	c.sacctmgr("add account name=funded GrpTRESMins=cpu=100", "add account name=project parent=funded", "add user name=joe account=project")
	running := c.waitAccepted("--uid=joe", "--time=60")
	c.waitJob(running, slurm.Running)
	tooLong := c.submit("--uid=joe", "--time=60")
	untimed := c.submit("--uid=joe")
	c.waitReason(tooLong, "AssocGrpCPUMinutesLimit")
	c.waitReason(untimed, "AssocGrpCPUMinutesLimit")

	metering, err := c.client.Metering(c.ctx, "joe")
	require.NoError(c.t, err)
	at := slices.IndexFunc(metering.Associations, func(a slurm.MeteredAssociation) bool { return a.Account == "funded" })
	require.GreaterOrEqual(c.t, at, 0)
	assert.EqualValues(c.t, 100, metering.Associations[at].TRES["GrpTRESMins"]["cpu"].Limit)
	assert.InDelta(c.t, 60, metering.Associations[at].TRES["GrpTRESRunMins"]["cpu"].Used, 3)

	c.sacctmgr("modify account where name=funded set GrpTRESMins=cpu=130")
	c.waitJob(tooLong, slurm.Running)
	c.waitReason(untimed, "AssocGrpCPUMinutesLimit")

	// Slurm looks for jobs to end twice a minute.
	c.sacctmgr("modify account where name=funded set GrpTRESMins=cpu=0")
	lowered := c.Clock.Now()
	c.eventually("slurmctld has had time to end the job", func() error { return expect(c.Clock.Now().Sub(lowered) > 40*time.Second, "it has not") })
	assert.Equal(c.t, slurm.Running, c.job(running).State)
}

func unsafeMinutes(c *cluster) {
	c.enforce("limits")
	c.sacctmgr("add account name=unsafe GrpTRESMins=cpu=10", "add user name=kim account=unsafe")
	running := c.waitAccepted("--uid=kim", "--time=60")
	c.waitJob(running, slurm.Running)
	c.sacctmgr("modify account where name=unsafe set GrpTRESMins=cpu=0")
	c.waitJob(running, "TIMEOUT")
}
