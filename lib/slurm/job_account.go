package slurm

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// JobAccount is what one job record needs of the accounting database.
type JobAccount struct {
	// ID is such as 41 or 7_2. The tasks of an array that share a record have the array's id.
	ID     string
	Number uint32
	State  JobState
	Reason string
	// User, Account and QOS are in lower case, as the database holds names. While nothing is enforced, the last two
	// are whatever the user typed. Account stays empty for a job that was submitted before its user had an association.
	User, Account string
	// Spelling is the user's name, if that has capitals.
	Spelling string
	// QOS and Partitions have several names while a pending job may start with any of them. Jobs may share the slices.
	QOS, Partitions []string
	// TimeLimit is 0 for none. A job that gave none shows its partition's MaxTime.
	TimeLimit time.Duration
	// TRES is what the job has or asks for, as in cpu=4,mem=8G,node=1.
	TRES string
}

// The reasons of a job whose association or QOS is missing or not allowed.
const (
	ReasonInvalidAccount = "InvalidAccount"
	ReasonInvalidQOS     = "InvalidQOS"
)

// Amount returns how much of a resource the job has or asks for. Memory is in megabytes.
func (j JobAccount) Amount(tres string) uint64 {
	for item := range strings.SplitSeq(j.TRES, ",") {
		text, found := strings.CutPrefix(item, tres+"=")
		if found && tres == "mem" {
			return uint64(mebibytes(text)) //nolint:gosec // It is never negative.
		}
		if found {
			return uint64(amount(text))
		}
	}
	return 0
}

var jobAccountColumns = []string{"JobArrayID", "JobID", "UserName", "State", "Reason", "Account", "QOS", "Partition", "TimeLimit", "tres-alloc"}

// JobAccounts returns every job record, finished ones included.
func (c *Client) JobAccounts(ctx context.Context) ([]JobAccount, error) {
	const what = "list the jobs' accounts"
	mark := newMark()
	out, err := c.request(ctx, requestTimeout, "squeue", "--all", "--states=all", "--array", formatOption(jobAccountColumns, mark))
	if err != nil {
		return nil, cannot(what, err)
	}
	jobs, err := parseJobAccounts(string(out.Stdout), mark)
	return jobs, cannot(what, err)
}

func parseJobAccounts(text, mark string) ([]JobAccount, error) {
	cells := strings.Split(text, mark)
	width := len(jobAccountColumns)
	// The header is the proof that an empty list is squeue's answer.
	if cells[0] != "JOBID" || len(cells)%width != 1 || cells[len(cells)-1] != "\n" {
		return nil, badOutput("not a list of jobs", text)
	}
	var jobs []JobAccount
	lists := nameLists{}
	for start := width; start+width < len(cells); start += width {
		job, err := parseJobAccount(cells[start:start+width], lists)
		if err != nil {
			return nil, err
		}
		// squeue prints an array's record once for each of its tasks.
		if last := len(jobs) - 1; last >= 0 && jobs[last].Number == job.Number {
			jobs[last].ID, _, _ = strings.Cut(job.ID, "_")
			continue
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}

// parseJobAccount reads the cells of [jobAccountColumns].
func parseJobAccount(cells []string, lists nameLists) (JobAccount, error) {
	number, err := strconv.ParseUint(cells[1], 10, 32)
	if err != nil {
		return JobAccount{}, badOutput("bad job number", cells[1])
	}
	// The words UNLIMITED and Partition_Limit give 0.
	seconds, _ := slurmdb.ParseSeconds(cells[8])
	spelling := ""
	if cells[2] != strings.ToLower(cells[2]) {
		spelling = cells[2]
	}
	return JobAccount{
		ID:         strings.TrimPrefix(cells[0], "\n"),
		Number:     uint32(number),
		User:       strings.ToLower(cells[2]),
		Spelling:   spelling,
		State:      JobState(cells[3]),
		Reason:     cells[4],
		Account:    strings.ToLower(unlessNull(cells[5])),
		QOS:        lists.split(strings.ToLower(cells[6])),
		Partitions: lists.split(cells[7]),
		TimeLimit:  time.Duration(seconds) * time.Second,
		TRES:       cells[9],
	}, nil
}

// ReservationAccess is the names by which a reservation lets jobs in or keeps them out, in lower case.
type ReservationAccess struct {
	Name                 string
	Users, Accounts, QOS []string
}

// ReservationAccesses returns that of each present and future reservation.
func (c *Client) ReservationAccesses(ctx context.Context) ([]ReservationAccess, error) {
	const what = "list the reservations' users and accounts"
	text, err := c.scontrol(ctx, "--json", "show", "reservations")
	if err != nil {
		return nil, cannot(what, err)
	}
	accesses, err := parseReservationAccesses(text)
	if err != nil || len(accesses) == 0 {
		return nil, cannot(what, err)
	}
	// The releases that reserve for a QOS leave it out of the JSON.
	text, err = c.scontrol(ctx, "--oneliner", "show", "reservations")
	if err != nil {
		return nil, cannot(what, err)
	}
	for i := range accesses {
		accesses[i].QOS = reservedQOS(text, accesses[i].Name)
	}
	return accesses, nil
}

// reservedQOS finds a reservation's QOS in scontrol's lines.
func reservedQOS(text, reservation string) []string {
	_, rest, _ := strings.Cut("\n"+text, "\nReservationName="+reservation+" StartTime=")
	line, _, _ := strings.Cut(rest, "\n")
	_, list, _ := strings.Cut(line, " QOS=")
	list, _, _ = strings.Cut(list, " ")
	return accessNames(unlessNull(list))
}

func parseReservationAccesses(text string) ([]ReservationAccess, error) {
	// This refuses an answer that reports an error or has no list.
	if _, err := parseReservations(text); err != nil {
		return nil, err
	}
	var reply struct {
		Reservations []struct{ Name, Users, Accounts string }
	}
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadOutput, err)
	}
	var accesses []ReservationAccess
	for _, r := range reply.Reservations {
		accesses = append(accesses, ReservationAccess{Name: r.Name, Users: accessNames(r.Users), Accounts: accessNames(r.Accounts)})
	}
	return accesses, nil
}

// accessNames drops the - before a name that is kept out.
func accessNames(list string) (names []string) {
	for name := range strings.SplitSeq(strings.ToLower(list), ",") {
		if name != "" {
			names = append(names, strings.TrimPrefix(name, "-"))
		}
	}
	return names
}
