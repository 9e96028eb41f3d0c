package slurm_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

func TestNoNameHidesAJobThatUsesStepmgr(t *testing.T) {
	const shown = "JobId=1 JobName=a JobState=RUNNING StartTime=100 EndTime=Unknown StepMgrEnabled=Yes Command=(null)\n" +
		"JobId=2 JobName=b JobState=RUNNING StartTime=200 EndTime=Unknown Command=(null)\n" +
		"JobId=3 JobName=c\nJobId=1 StartTime=900 StepMgrEnabled=Yes JobState=RUNNING StartTime=300\n" +
		"JobId=5 ArrayJobId=4 ArrayTaskId=1 JobName=d JobState=RUNNING StartTime=400 StepMgrEnabled=Yes \n"
	client := slurm.NewClient(host.Host{Runner: host.RunnerFunc(func(context.Context, host.Command) (host.Output, error) {
		return host.Output{Stdout: []byte(shown)}, nil
	})})
	starts, err := client.StepmgrJobs(t.Context())
	require.NoError(t, err)
	assert.Len(t, starts, 2)
	assert.True(t, starts[1].Equal(time.Unix(100, 0)))
	assert.True(t, starts[5].Equal(time.Unix(400, 0)))
}
