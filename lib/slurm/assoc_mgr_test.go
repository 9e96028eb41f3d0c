package slurm_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestMeteringOfRealSlurm(t *testing.T) {
	for _, release := range []string{"24.11", "26.05"} {
		text, err := os.ReadFile("testdata/" + release + "/assoc_mgr.txt")
		require.NoError(t, err)
		metering, err := answering(host.Output{Stdout: text}, nil).Metering(t.Context(), "root")
		require.NoError(t, err)
		require.Len(t, metering.Associations, 5)
		require.Len(t, metering.QOS, 2)
		assert.Equal(t, "box", metering.Cluster)

		physics := metering.Associations[3]
		assert.Equal(t, []string{"physics", "", "science"}, []string{physics.Account, physics.User, physics.Parent})
		assert.Equal(t, slurm.Meter{Limit: 600, Limited: true}, physics.TRES["GrpTRESMins"]["cpu"])
		assert.Equal(t, slurm.Meter{Used: 80}, physics.TRES["GrpTRESRunMins"]["cpu"])

		member := metering.Associations[4]
		assert.Equal(t, []string{"physics", "root", "physics"}, []string{member.Account, member.User, member.Parent})
		assert.Equal(t, slurm.Meter{Limited: true, Used: 2}, member.Counts["MaxJobs"], "a limit of 0 is a limit")
		assert.Equal(t, slurm.Meter{Limit: 600, Limited: true}, member.Counts["GrpWall"])
		assert.Equal(t, slurm.Meter{Limit: 1, Limited: true}, member.TRES["MaxTRESPJ"]["gres/gpu"])
		assert.False(t, member.Counts["MaxSubmitJobs"].Limited)

		short := metering.QOS[1]
		assert.Equal(t, "short", short.Name)
		assert.EqualValues(t, 30, short.Counts["MaxWallPJ"].Limit)
		assert.EqualValues(t, 2, short.TRES["MinTRESPJ"]["cpu"].Limit)
		assert.Equal(t, slurm.Meter{Limit: 8, Limited: true, Used: 2}, short.Users["root"].TRES["MaxTRESPU"]["cpu"])
		assert.Equal(t, slurm.Meter{Used: 1}, short.Accounts["physics"].Counts["MaxJobsPA"])
	}
}

func TestMeteringThatCannotBeReadIsNotEmpty(t *testing.T) {
	const head = "Current Association Manager state\nClusterName=c Account=a UserName= Partition= Priority=0 ID=1 "
	for _, text := range []string{"", "hello\n", head + "GrpJobs=many(1)\n", head + "GrpTRESMins=cpu=N(-1)\n"} {
		_, err := slurm.ParseMetering(text)
		assert.ErrorIs(t, err, slurm.ErrBadOutput, text)
	}
	metering, err := slurm.ParseMetering(head + "GrpJobs=2(1) GrpTRESRunMins=mem=N(18446744073709551000) Comment=x GrpJobs=9 Maximum=fun\n")
	require.NoError(t, err)
	assert.EqualValues(t, 2, metering.Associations[0].Counts["GrpJobs"].Limit, "a comment sets no limit")
	assert.Positive(t, metering.Associations[0].TRES["GrpTRESRunMins"]["mem"].Used)
}

// squeuePrinting returns a client whose squeue prints these rows, with its own separator in place of each ~.
func squeuePrinting(rows string) *slurm.Client {
	return slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(_ context.Context, cmd host.Command) (host.Output, error) {
		format := cmd.Args[len(cmd.Args)-1]
		mark := format[strings.LastIndex(format, ":")+1:]
		return host.Output{Stdout: []byte(strings.ReplaceAll(rows, "~", mark))}, nil
	})})
}

func TestClaims(t *testing.T) {
	const header = "JOBID~ACCOUNT~STATE~REASON~TIME_LIMIT~TIME_LEFT~TRES_ALLOC~ASSOC_ID~\n"
	claims, err := squeuePrinting(header +
		"2~physics~RUNNING~None~10:00~9:57~cpu=2,mem=200M,gres/gpu=1~7~\n" +
		"3~physics~PENDING~AssocGrpCPUMinutesLimit~UNLIMITED~UNLIMITED~cpu=2~0~\n" +
		"4~a|b\nc~RUNNING~None~365-00:00:00~364-23:00:00~cpu=1~0~\n" +
		"5~(null)~RUNNING~None~1:00~INVALID~cpu=1~0~\n" +
		strings.Repeat("6~physics~PENDING~Priority~1:00~1:00~cpu=1~0~\n", 3)).Claims(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []slurm.Claim{
		{Number: 2, Tasks: 1, Account: "physics", Association: 7, State: slurm.Running, Reason: "None", TRES: map[string]int64{"cpu": 2, "gres/gpu": 1}, TimeLeft: 597 * time.Second},
		{Number: 3, Tasks: 1, Account: "physics", State: slurm.Pending, Reason: "AssocGrpCPUMinutesLimit", TRES: map[string]int64{"cpu": 2}, Untimed: true},
		{Number: 4, Tasks: 1, Account: "a|b\nc", State: slurm.Running, Reason: "None", TRES: map[string]int64{"cpu": 1}, Untimed: true},
		{Number: 5, Tasks: 1, State: slurm.Running, Reason: "None", TRES: map[string]int64{"cpu": 1}},
		{Number: 6, Tasks: 3, Account: "physics", State: slurm.Pending, Reason: "Priority", TRES: map[string]int64{"cpu": 1}, TimeLeft: time.Minute},
	}, claims)

	for _, rows := range []string{"", header + "2~physics~RUNN"} {
		_, err = squeuePrinting(rows).Claims(t.Context())
		assert.ErrorIs(t, err, slurm.ErrBadOutput)
	}
}

func TestPartitionsWithoutDefaultTime(t *testing.T) {
	const shown = "PartitionName=a\n   DefaultTime=NONE DisableRootJobs=NO\n\nPartitionName=b\n   DefaultTime=01:00:00 DisableRootJobs=NO\n\n"
	names, err := answering(host.Output{Stdout: []byte(shown)}, nil).PartitionsWithoutDefaultTime(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, names)
}
