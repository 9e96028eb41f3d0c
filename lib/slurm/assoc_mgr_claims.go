package slurm

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// Claim is what a job that has not ended may still use of its account's time.
type Claim struct {
	// Number is as in [Job]. Tasks counts the queued tasks of an array that share the record, and is otherwise 1.
	Number uint32
	Tasks  int64
	// Account is whatever the user typed, or empty, if the job was submitted before its user had an association.
	Account string
	// Association is the id of the association that slurmctld charges, or 0.
	Association int
	State       JobState
	Reason      string
	// TRES is what each task has, or else what it asks for. It leaves out what has a unit, such as memory.
	TRES map[string]int64
	// TimeLeft is the rest of the job's time limit. It is 0 if the job is Untimed, or has run over its limit.
	TimeLeft time.Duration
	// Untimed is set if neither the job nor its partition has a time limit.
	Untimed bool
}

// untimedLimit is the limit that the backfill scheduler gives a job that has none.
const untimedLimit = 365 * 24 * time.Hour

var claimColumns = []string{"JobID", "Account", "State", "Reason", "TimeLimit", "TimeLeft", "tres-alloc", "AssocID"}

// Claims lists the jobs that are queued or hold nodes.
func (c *Client) Claims(ctx context.Context) ([]Claim, error) {
	const what = "list the jobs of the accounts"
	mark := newMark()
	out, err := c.request(ctx, requestTimeout, "squeue", "--all", "--array", formatOption(claimColumns, mark))
	if err != nil {
		return nil, cannot(what, err)
	}
	claims, err := parseClaims(string(out.Stdout), mark)
	return claims, cannot(what, err)
}

func parseClaims(text, mark string) ([]Claim, error) {
	header, rows, _ := strings.Cut(text, mark+"\n")
	if !strings.HasPrefix(header, "JOBID"+mark) {
		return nil, badOutput("not a list of jobs", text)
	}
	var claims []Claim
	for row := range strings.SplitSeq(rows, mark+"\n") {
		if row == "" {
			continue
		}
		fields := strings.Split(row, mark)
		if len(fields) != len(claimColumns) {
			return nil, badOutput("incomplete job", row)
		}
		number, err := strconv.ParseUint(fields[0], 10, 32)
		if err != nil {
			return nil, badOutput("bad job id", row)
		}
		if last := len(claims) - 1; last >= 0 && claims[last].Number == uint32(number) {
			claims[last].Tasks++
			continue
		}
		claim := Claim{
			Number: uint32(number), Tasks: 1, Account: unlessNull(fields[1]),
			State: JobState(fields[2]), Reason: fields[3], TRES: parseWholeTRES(fields[6]),
		}
		claim.Association, _ = strconv.Atoi(fields[7])
		limit, hasLimit := parseTimeSpan(fields[4])
		claim.Untimed = !hasLimit || limit >= untimedLimit
		if !claim.Untimed {
			claim.TimeLeft, _ = parseTimeSpan(fields[5])
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

// parseTimeSpan is false for squeue's words, such as UNLIMITED, and INVALID for a span that is negative or over a year.
func parseTimeSpan(text string) (span time.Duration, isSpan bool) {
	if !strings.Contains(text, ":") {
		return 0, false
	}
	seconds, err := slurmdb.ParseSeconds(text)
	return time.Duration(seconds) * time.Second, err == nil
}

func parseWholeTRES(list string) map[string]int64 {
	counts := map[string]int64{}
	for item := range strings.SplitSeq(list, ",") {
		tres, text, _ := strings.Cut(item, "=")
		if count, err := strconv.ParseInt(text, 10, 64); err == nil {
			counts[tres] = count
		}
	}
	return counts
}

// PartitionsWithoutDefaultTime lists the partitions that give no time limit to a job as it is submitted.
// Under DenyOnLimit, slurmctld then derives one from GrpTRESMins.
func (c *Client) PartitionsWithoutDefaultTime(ctx context.Context) (names []string, err error) {
	text, err := c.scontrol(ctx, "--all", "show", "partitions")
	for record := range strings.SplitSeq(text, "\n\n") {
		if fields := recordFields(record); fields["DefaultTime"] == "NONE" {
			names = append(names, fields["PartitionName"])
		}
	}
	return names, cannot("read the partitions' default times", err)
}
