package slurm_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/spf13/afero"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
	"github.com/muster-hpc/muster/lib/slurm/slurmtest"
)

// answering returns a client whose every program gives the same answer.
func answering(out host.Output, err error) *slurm.Client {
	return slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) { return out, err })})
}

func failed(code int, stderr string) host.Output {
	return host.Output{Stderr: []byte(stderr), ExitCode: code}
}

func errorOf[T any](_ T, err error) error { return err }

func queries(ctx context.Context, c *slurm.Client) []error {
	return []error{
		errorOf(c.Nodes(ctx)), errorOf(c.Node(ctx, "n1")), errorOf(c.Partitions(ctx)), errorOf(c.Jobs(ctx)),
		errorOf(c.JobsOn(ctx, "n1")), errorOf(c.Reservations(ctx)), errorOf(c.Config(ctx)), c.Ping(ctx),
		errorOf(c.Overview(ctx)),
	}
}

func TestNoFailureIsTakenForAnEmptyAnswer(t *testing.T) {
	const down = "error: Unable to contact slurm controller (connect failure)\n"
	for name, test := range map[string]struct {
		client *slurm.Client
		want   error
	}{
		"slurmctld is down":      {answering(failed(1, down), nil), slurm.ErrUnreachable},
		"and the exit code is 0": {answering(failed(0, down), nil), slurm.ErrUnreachable},
		"and a name is blamed":   {answering(failed(1, down+"error: Invalid node name n1\n"), nil), slurm.ErrUnreachable},
		"it is frozen":           {answering(host.Output{}, context.DeadlineExceeded), slurm.ErrUnreachable},
		"slurmd is down":         {answering(failed(1, "fatal: Could not establish a configuration source\n"), nil), slurm.ErrUnreachable},
		"slurm.conf is broken":   {answering(failed(1, "fatal: Unable to process configuration file\n"), nil), slurm.ErrBadConfig},
		"nothing is printed":     {answering(host.Output{}, nil), slurm.ErrBadOutput},
		"something else is":      {answering(host.Output{Stdout: []byte("hello\n\n")}, nil), slurm.ErrBadOutput},
		"Slurm is not installed": {answering(host.Output{}, exec.ErrNotFound), exec.ErrNotFound},
	} {
		for i, err := range queries(t.Context(), test.client) {
			assert.ErrorIs(t, err, test.want, "%s: query %d", name, i)
			assert.NotErrorIs(t, err, slurm.ErrNoSuchNode, "%s: query %d", name, i)
		}
	}
}

func TestProgramsGetADeadlineAndNoInheritedEnvironment(t *testing.T) {
	var commands []host.Command
	h := host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		commands = append(commands, cmd)
		return host.Output{}, nil
	})}
	client := slurm.NewClient(h, slurm.WithConfigFile("/a"), slurm.WithConfigFile("/b"), slurm.WithTimeout(time.Second))
	asked := len(queries(t.Context(), client))
	require.GreaterOrEqual(t, len(commands), asked)
	for _, cmd := range commands {
		assert.Equal(t, host.Command{Name: cmd.Name, Args: cmd.Args, Stdin: cmd.Stdin, Env: []string{"SLURM_TIME_FORMAT=%s", "SLURM_CONF=/b"}, Timeout: time.Second}, cmd)
	}
}

func TestNamesThatWouldMeanMoreAreNeverSent(t *testing.T) {
	ctx := t.Context()
	client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		t.Errorf("it ran %s %q", cmd.Name, cmd.Args)
		return host.Output{}, nil
	})})
	for _, name := range []string{"", "--all", "a,b", "n[1-2]", "a b", "a\nb", "state=down", "*"} {
		outcome, err := client.Drain(ctx, []string{name, "all"}, "test")
		assert.NoError(t, err)
		assert.ElementsMatch(t, []slurm.Skip{{Name: name, Why: slurm.SkipInvalidName}, {Name: "all", Why: slurm.SkipInvalidName}}, outcome.Skipped)
		for _, err := range []error{
			errorOf(client.Node(ctx, name)), errorOf(client.JobsOn(ctx, name)), errorOf(client.LocalJobs(ctx, name)),
			client.SetPartitionState(ctx, name, slurm.PartitionUp), client.SetPartitionState(ctx, "a", slurm.PartitionState(name)),
			client.Cancel(ctx, name), client.Requeue(ctx, name), client.MoveJob(ctx, "1", []string{name}), client.MoveJob(ctx, name, []string{"a"}),
			client.RetryJob(ctx, slurm.Job{ID: name}), client.RestateNodeCount(ctx, slurm.Job{ID: "1", State: slurm.Pending, NodeCount: name}),
		} {
			assert.ErrorContains(t, err, "is not a", "%q", name)
		}
	}
	assert.ErrorContains(t, errorOf(client.Down(ctx, []string{"n1"}, " \n")), "a reason is required")
	assert.ErrorContains(t, client.RestateNodeCount(ctx, slurm.Job{ID: "1", State: slurm.Running, NodeCount: "1"}), "not pending")
}

func TestLocalJobsTellsIdleFromUnknown(t *testing.T) {
	for _, release := range []string{"24.11", "26.05"} {
		for file, want := range map[string][]uint32{"listjobs-busy.json": {2}, "listjobs-idle.json": nil} {
			text, err := os.ReadFile("testdata/" + release + "/" + file)
			require.NoError(t, err)
			ids, err := answering(host.Output{Stdout: text}, nil).LocalJobs(t.Context(), "n1")
			assert.NoError(t, err)
			assert.Equal(t, want, ids)
		}
	}
	const none = "No slurmstepd's found on this node\n"
	assert.NoError(t, errorOf(answering(failed(1, none), nil).LocalJobs(t.Context(), "n1")))
	for _, out := range []host.Output{
		failed(1, "fatal: Could not establish a configuration source\n"), failed(-1, none), failed(0, ""),
		failed(1, "error: Domain socket directory /var/spool/slurmd: Permission denied\n"+none),
	} {
		assert.Error(t, errorOf(answering(out, nil).LocalJobs(t.Context(), "n1")), "%s", out.Stderr)
	}
}

// stillClock never moves, even in a sleep.
type stillClock struct{}

func (stillClock) Now() time.Time                             { return time.Unix(1e9, 0) }
func (stillClock) Sleep(context.Context, time.Duration) error { return nil }

type site struct {
	*slurmtest.Cluster
	machine *slurmtest.Machine
	client  *slurm.Client
}

func newSite(t testing.TB, options slurmtest.Options, layout string) site {
	s := site{Cluster: slurmtest.New(stillClock{}, options)}
	s.machine = s.AddMachine(slurmtest.MachineSpec{Hostname: "head", Address: "10.0.0.1", CPUs: 2, RealMemory: 1000})
	s.client = slurm.NewClient(host.Host{Runner: s.machine})
	s.load(t, layout)
	return s
}

func (s site) load(t testing.TB, layout string) {
	require.NoError(t, afero.WriteFile(s.machine.Spec().FS, "/etc/slurm/slurm.conf", []byte("ClusterName=test\nSlurmctldHost=head\n"+layout), 0o644))
	require.NoError(t, s.machine.StartSlurmctld())
}

func TestLocalJobsOnAReleaseWithoutListjobs(t *testing.T) {
	s := newSite(t, slurmtest.Options{Version: version(t, "23.11")}, "NodeName=head NodeAddr=10.0.0.1\nPartitionName=a Nodes=head Default=YES")
	require.NoError(t, s.machine.StartSlurmd())
	for _, want := range [][]uint32{nil, {1}} {
		ids, err := s.client.LocalJobs(t.Context(), "head")
		assert.NoError(t, err)
		assert.Equal(t, want, ids)
		require.NoError(t, errorOf(s.Run("sbatch", "--wrap=sleep 60")))
	}
}

func TestBatchOutlivesNodesThatChangeUnderIt(t *testing.T) {
	for _, release := range []string{"24.11", "26.05"} {
		s := newSite(t, slurmtest.Options{Version: version(t, release)}, "NodeName=n[1-5]")
		all := []string{"n5", "n4", "n3", "n2", "n1", "n1"}
		require.NoError(t, errorOf(s.client.Drain(t.Context(), all[1:], "test")))
		vanishing := []string{"NodeName=n[1,3-5]", "NodeName=n[1,4-5]"}
		s.BeforeCommand(func(_ *slurmtest.Machine, cmd host.Command) slurmtest.Fault {
			if slices.Contains(cmd.Args, "update") && len(vanishing) > 0 {
				s.load(t, vanishing[0])
				vanishing = vanishing[1:]
			}
			return slurmtest.NoFault
		})
		outcome, err := s.client.Resume(t.Context(), all)
		assert.NoError(t, err)
		assert.Equal(t, slurm.Outcome{Done: []string{"n1", "n4"}, Skipped: []slurm.Skip{
			{Name: "n2", Why: slurm.SkipNoSuchNode}, {Name: "n3", Why: slurm.SkipNoSuchNode}, {Name: "n5", Why: slurm.SkipAlready},
		}}, outcome)
	}
}

func TestLostReplyClaimsNothing(t *testing.T) {
	s := newSite(t, slurmtest.Options{}, "NodeName=n1")
	s.BeforeCommand(func(*slurmtest.Machine, host.Command) slurmtest.Fault { return slurmtest.LostReply })
	outcome, err := s.client.Drain(t.Context(), []string{"n1"}, "test")
	assert.ErrorIs(t, err, slurm.ErrUnreachable)
	assert.Zero(t, outcome)
	assert.True(t, s.Nodes()[0].Flags.HasAny(slurm.FlagDrain))
}

func TestLongListsAreSplitWellBelowTheLimitOfAnArgument(t *testing.T) {
	names := make([]string, 6000)
	for i := range names {
		names[i] = fmt.Sprintf("rack%d-node", i)
	}
	s := newSite(t, slurmtest.Options{}, "NodeName="+strings.Join(names, ","))
	commands := 0
	s.BeforeCommand(func(_ *slurmtest.Machine, cmd host.Command) slurmtest.Fault {
		commands++
		assert.Less(t, len(strings.Join(cmd.Args, " ")), 33<<10)
		return slurmtest.NoFault
	})
	outcome, err := s.client.Drain(t.Context(), names, "test")
	assert.NoError(t, err)
	assert.Equal(t, names, outcome.Done)
	assert.Equal(t, 4, commands)
}

func FuzzReasonReadsBackAsCleaned(f *testing.F) {
	for _, text := range []string{"plain", ` "a"` + "\r\n\tb ", "x [root@5]", "\xff", strings.Repeat("é", 400), "a\n\nNodeName=n2"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean := slurm.CleanReason(text)
		assert.Equal(t, clean, slurm.CleanReason(clean))
		assert.True(t, utf8.ValidString(clean) && len(clean) <= slurm.MaxReasonLength)
		if clean == "" {
			return
		}
		s := newSite(t, slurmtest.Options{}, "NodeName=n1")
		require.NoError(t, errorOf(s.client.Drain(t.Context(), []string{"n1"}, text)))
		node, err := s.client.Node(t.Context(), "n1")
		assert.NoError(t, err)
		assert.Equal(t, clean, node.Reason)
	})
}
