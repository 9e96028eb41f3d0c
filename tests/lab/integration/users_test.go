//go:build lab

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// standIn is a subordinate that runs a script once on each machine. It stands in for a directory client or a file system client.
func standIn(t *testing.T, name, script string) labtest.Charm {
	return shellCharm(t, name, map[string]string{
		"metadata.yaml": "{name: " + name + ", summary: Stands in, description: Stands in., subordinate: true, " +
			"requires: {juju-info: {interface: juju-info, scope: container}}}",
		"dispatch": "#!/bin/sh -e\n[ -e done ] || { " + script + "; touch done; }\nstatus-set active ready\n",
	})
}

// This checks what docs/users.md and the manual's section on outages say.
func TestUsersHomesAndAnOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Logins: 1, Compute: []labtest.Compute{
		{Name: "compute", Units: 1, Config: labtest.Config{"health-check-command": `sh -c 'mountpoint -q /homes && id bob'`, "default-node-state": "Idle"}},
	}, Controller: labtest.Config{"health-check-interval": "10"}})}
	login := s.Machine("login/0")
	asBob := func(argv ...string) (string, error) {
		return login.Try(append([]string{"runuser", "--user", "bob", "--", "env", "--chdir", "/homes/bob"}, argv...)...)
	}

	s.scene("a node takes no job until the subordinates have brought its users and homes", func() {
		s.WaitUnit("compute/0", "waiting", "health-check-command failed")
		const homes = lab.Shared + "/homes"
		login.Run("install", "-d", "-o", "3000", homes+"/bob")
		s.Juju("deploy", string(standIn(t, "sssd", "useradd --uid 3000 --home-dir /homes/bob bob")))
		s.Juju("deploy", string(standIn(t, "homes", "mkdir -p /homes; mount --bind "+homes+" /homes")))
		for _, pair := range [][2]string{{"sssd", "slurmctld"}, {"sssd", "compute"}, {"sssd", "login"}, {"homes", "compute"}, {"homes", "login"}} {
			s.Juju("integrate", pair[0]+":juju-info", pair[1]+":juju-info")
		}
		s.WaitIdle("compute-0")
		s.Eventually("bob runs a job", func() error {
			_, err := asBob("srun", "sh", "-c", "whoami >out")
			return err
		})
		assert.Equal(t, "bob\n", login.ReadFile("/homes/bob/out"))
	})

	s.scene("a maintenance reservation holds back the jobs that would run into it", func() {
		s.Juju("exec", "--unit", ctl, "--", "scontrol create reservation ReservationName=outage StartTime=now+1hour Duration=8:00:00 Users=root Flags=MAINT,IGNORE_JOBS Nodes=ALL")
		long := s.Submit("--time=2:00:00")
		short := s.Submit("--time=10")
		short.FinishUndisturbed()
		long.Wait("waits for the outage", func(r labtest.JobRecord) bool {
			return r.State == "PENDING" && strings.Contains(r.Reason, "maintenance")
		})
		s.Juju("exec", "--unit", ctl, "--", "scontrol delete ReservationName=outage")
		long.FinishUndisturbed()
	})
}
