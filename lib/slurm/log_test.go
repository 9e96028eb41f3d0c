package slurm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm"
)

const requeued = "requeue job JobId=5 due to failure of node n1"

func findRequeue(t *testing.T, log string) slurm.LogLine {
	lines := slurm.FindInLog(log, func(message string) bool { return message == requeued })
	require.Len(t, lines, 1, log)
	return lines[0]
}

// commented is what slurmctld logs when a user gives a job that comment.
func commented(at, comment string) string {
	return "[2027-01-02T" + at + "] _update_job: setting comment to " + comment + " for JobId=7\n" +
		"[2027-01-02T" + at + "] _slurm_rpc_update_job: complete JobId=7 uid=2000 usec=210\n"
}

func TestNoLineInACommentIsGenuine(t *testing.T) {
	for _, guess := range []string{"11:00:00.000", "12:00:10.000", "12:00:10.999", "12:00:11.000", "12:00:13.000", "12:30:00.000", "23:00:00.000"} {
		stamp := "[2027-01-02T" + guess + "] "
		for _, comment := range []string{
			"\n" + stamp + requeued + "\n",
			"x for JobId=7\n" + stamp + requeued + "\n" + stamp + "_update_job: setting comment to y",
		} {
			log := "[2027-01-02T10:00:00.000] Running as primary controller\n" + commented("12:00:10.999", comment)
			assert.False(t, findRequeue(t, log).Genuine, log)
			assert.False(t, findRequeue(t, log+"[2027-01-02T13:00:00.000] Requeuing JobId=5\n").Genuine, log)
		}
	}
}

func TestSlurmsOwnLineIsGenuineBetweenComments(t *testing.T) {
	log := commented("12:00:00.000", "two\nlines") + "[2027-01-02T12:00:05.123] " + requeued + "\n" + commented("12:00:05.200", "more")
	assert.Equal(t, slurm.LogLine{Stamp: "2027-01-02T12:00:05.123", Message: requeued, Genuine: true}, findRequeue(t, log))
	assert.True(t, findRequeue(t, strings.ReplaceAll(log, "2027-01-02T", "Jan 02 ")).Genuine)
}
