package slurm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobAccounts(t *testing.T) {
	const mark = "<>"
	// The account is as a user may type it while nothing is enforced.
	text := strings.ReplaceAll(`JOBID~JOBID~USER~STATE~REASON~ACCOUNT~QOS~PARTITION~TIME_LIMIT~TRES_ALLOC~
4~4~Alice~PENDING~Resources~(null)~normal,Short~a,b~UNLIMITED~cpu=16,mem=1.50G,node=1,billing=16~
3_1~3~bob~PENDING~JobHeldUser~two|
Lines~(null)~main~1:30:00~cpu=1~
3_2~3~bob~PENDING~JobHeldUser~two|
Lines~(null)~main~1:30:00~cpu=1~
`, "~", mark)
	jobs, err := parseJobAccounts(text, mark)
	require.NoError(t, err)
	assert.Equal(t, []JobAccount{
		{ID: "4", Number: 4, State: Pending, Reason: "Resources", User: "alice", Spelling: "Alice", QOS: []string{"normal", "short"}, Partitions: []string{"a", "b"}, TRES: "cpu=16,mem=1.50G,node=1,billing=16"},
		{ID: "3", Number: 3, State: Pending, Reason: ReasonHeldByUser, User: "bob", Account: "two|\nlines", Partitions: []string{"main"}, TimeLimit: 90 * time.Minute, TRES: "cpu=1"},
	}, jobs)
	assert.Equal(t, []uint64{16, 1536, 0}, []uint64{jobs[0].Amount("cpu"), jobs[0].Amount("mem"), jobs[0].Amount("gres/gpu")})

	for _, cut := range []string{"", text[:len(text)-5], text[strings.Index(text, "\n")+1:]} {
		_, err := parseJobAccounts(cut, mark)
		assert.ErrorIs(t, err, ErrBadOutput)
	}
}

func TestReservationAccesses(t *testing.T) {
	accesses, err := parseReservationAccesses(`{"reservations": [{"name": "r", "users": "-Alice,-bob", "accounts": "physics"}]}`)
	require.NoError(t, err)
	assert.Equal(t, []ReservationAccess{{Name: "r", Users: []string{"alice", "bob"}, Accounts: []string{"physics"}}}, accesses)

	const lines = "ReservationName=r2 StartTime=1 AllowedPartitions=(null) QOS=(null) Users=root\n" +
		"ReservationName=r StartTime=1 TRES=cpu=16 AllowedPartitions=(null) QOS=normal,short Users=(null)\n"
	assert.Equal(t, []string{"normal", "short"}, reservedQOS(lines, "r"))
	assert.Empty(t, reservedQOS(lines, "r2"))

	_, err = parseReservationAccesses(`{"errors": []}`)
	assert.ErrorIs(t, err, ErrBadOutput)
}
