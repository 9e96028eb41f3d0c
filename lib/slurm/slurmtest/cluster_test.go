package slurmtest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// These tests cover what the contract with real Slurm cannot: other releases, reboots, keys and lost state.

type clock struct{ now time.Time }

func (c *clock) Now() time.Time { return c.now }

func (c *clock) Sleep(_ context.Context, d time.Duration) error {
	c.now = c.now.Add(d)
	return nil
}

type site struct {
	*slurmtest.Cluster
	t            *testing.T
	clock        *clock
	head, worker *slurmtest.Machine
	losses       []string
}

const twoPartitions = "PartitionName=a Nodes=n1 Default=YES\nPartitionName=b Nodes=n1\n"

func newSite(t *testing.T, major, minor int) *site {
	s := &site{t: t, clock: &clock{now: time.Unix(1e9, 0)}}
	s.Cluster = slurmtest.New(s.clock, slurmtest.Options{Version: slurm.Version{Major: major, Minor: minor}})
	s.OnEvent(func(event slurmtest.Event) {
		if event.Cause != "" {
			s.losses = append(s.losses, fmt.Sprint(event.Subject, " ", event.Kind, ": ", event.Cause))
		}
	})
	s.head = s.AddMachine(slurmtest.MachineSpec{Hostname: "head", Address: "10.0.0.1"})
	s.worker = s.AddMachine(slurmtest.MachineSpec{Hostname: "n1", Address: "10.0.0.2", CPUs: 2, RealMemory: 1000})
	s.load(twoPartitions)
	require.NoError(t, s.worker.StartSlurmd())
	return s
}

func (s *site) write(m *slurmtest.Machine, name, content string) {
	require.NoError(s.t, afero.WriteFile(m.Spec().FS, "/etc/slurm/"+name, []byte(content), 0o644))
}

func (s *site) load(partitions string) {
	s.write(s.head, "slurm.conf", "ClusterName=test SlurmctldHost=head StateSaveLocation=/state\nNodeName=n1 NodeAddr=10.0.0.2\n"+partitions)
	require.NoError(s.t, s.head.StartSlurmctld())
}

func (s *site) run(name string, args ...string) {
	_, err := s.Run(name, args...)
	require.NoError(s.t, err)
}

func (s *site) wait(d time.Duration) { s.clock.now = s.clock.now.Add(d) }

func TestReleasesDiffer(t *testing.T) {
	for _, test := range []struct {
		major, minor int
		losses       []string
		reason       string
	}{
		{24, 11, []string{"1 killed: partition removed"}, "old"},
		{25, 11, nil, "old"},
		{26, 5, nil, ""},
	} {
		s := newSite(t, test.major, test.minor)
		s.run("sbatch", "--partition=a,b", "--wrap=sleep infinity")
		s.run("scontrol", "update", "nodename=n1", "state=drain", "reason=old")
		s.run("scontrol", "update", "nodename=n1", "state=resume")
		s.load("PartitionName=a Nodes=n1\n")
		assert.Equal(t, test.losses, s.losses)
		assert.Equal(t, test.reason, s.Nodes()[0].Reason)
	}
}

func TestUnexpectedRebootDownsTheNodeAndRequeuesItsJob(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("sbatch", "--wrap=sleep infinity")
	s.worker.PowerOff()
	require.NoError(t, s.worker.StartSlurmd())
	assert.Equal(t, []string{"1 requeued: node failed"}, s.losses)
	assert.Equal(t, "Node unexpectedly rebooted", s.Nodes()[0].Reason)
}

func TestJobThatEndsDuringAnOutageReportsAfterIt(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("sbatch", "--wrap=sleep 60")
	s.head.StopSlurmctld()
	s.wait(time.Hour)
	assert.Equal(t, []slurmtest.Step{{Job: 1, Exited: true}}, s.worker.Steps())
	s.load(twoPartitions)
	s.wait(time.Second)
	assert.Equal(t, slurm.Completed, s.Jobs()[0].State)
	assert.Empty(t, s.worker.Steps())
}

func TestFinishedRecordIsOrphanedUntilItIsPurged(t *testing.T) {
	for age, want := range map[time.Duration][]string{4 * time.Minute: {"1 orphaned: partition removed"}, 7 * time.Minute: nil} {
		s := newSite(t, 24, 11)
		s.run("sbatch", "--partition=b", "--wrap=true")
		s.wait(age)
		s.load("PartitionName=a Nodes=n1\n")
		assert.Equal(t, want, s.losses)
	}
}

func TestStartWithoutTheStateLosesEveryJob(t *testing.T) {
	s := newSite(t, 24, 11)
	s.run("sbatch", "--hold")
	s.head.StopSlurmctld()
	require.NoError(t, s.head.Spec().FS.RemoveAll("/state"))
	s.load(twoPartitions)
	assert.Equal(t, []string{"1 killed: state lost"}, s.losses)
	assert.Empty(t, s.Jobs())
}

func TestEachSideMustAcceptTheKeyThatTheOtherSignsWith(t *testing.T) {
	const (
		oldOnly  = `{"k":"+2xk"}`
		both     = `{"k":"+2xk"},{"k":"/mV3"}`
		newFirst = `{"k":"+2xk"},{"k":"/mV3","use":"default"}`
	)
	for keys, agree := range map[[2]string]bool{{both, oldOnly}: true, {newFirst, both}: true, {newFirst, oldOnly}: false, {oldOnly, newFirst}: false} {
		s := newSite(t, 24, 11)
		s.head.StopSlurmctld()
		s.write(s.head, "slurm.jwks", `{"keys":[`+keys[0]+`]}`)
		s.write(s.worker, "slurm.jwks", `{"keys":[`+keys[1]+`]}`)
		s.load(twoPartitions)
		assert.Equal(t, agree, s.worker.StartSlurmd() == nil, keys)
		assert.Equal(t, agree, slurm.NewClient(host.Host{Runner: s.worker}).Ping(t.Context()) == nil, keys)
	}
}

func TestCommandThatIsNotSimulatedFails(t *testing.T) {
	s := newSite(t, 24, 11)
	for _, command := range [][]string{{"scontrol", "takeover"}, {"scontrol", "show", "jobs"}, {"squeue"}, {"sbatch", "--gres=gpu"}} {
		_, err := s.Run(command[0], command[1:]...)
		assert.ErrorContains(t, err, "the simulated "+command[0])
	}
}
