package slurm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// lookupTimeout is short, since a person waits for the answer and can have most of it without the database.
const lookupTimeout = 20 * time.Second

// QOSEffect is how a QOS bends the limits of others. slurmctld does not show it.
type QOSEffect struct {
	// Flags are sacctmgr's, such as OverPartQOS.
	Flags []string
	// UsageFactor scales what a job is charged. LimitFactor scales its association's limits on TRES. Each is 1 unless set.
	UsageFactor, LimitFactor float64
}

// Has reports whether the QOS has a flag.
func (e QOSEffect) Has(flag string) bool { return slices.Contains(e.Flags, flag) }

// Entitlements is what only the database tells about the QOS that some users' jobs may use.
type Entitlements struct {
	Effects map[string]QOSEffect
	// Allowed lists the QOS of each association, by its id. It includes those that the association inherits.
	Allowed map[int][]string
}

// Entitlements reads every QOS, and the associations of some users.
func (c *Client) Entitlements(ctx context.Context, cluster string, users []string) (Entitlements, error) {
	const what = "read the QOS from the database"
	for _, user := range users {
		if err := checkName("user", user); err != nil {
			return Entitlements{}, cannot(what, err)
		}
	}
	qos, err := c.lookUp(ctx, 4, "qos", "format=Name,Flags,UsageFactor,LimitFactor")
	if err != nil {
		return Entitlements{}, cannot(what, err)
	}
	associations, err := c.lookUp(ctx, 2, "associations", "where", "clusters="+cluster, "users="+strings.Join(users, ","), "format=ID,QOS")
	if err != nil {
		return Entitlements{}, cannot(what, err)
	}
	factor := func(text string) float64 {
		if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 0 {
			return number
		}
		return 1
	}
	entitled := Entitlements{Effects: map[string]QOSEffect{}, Allowed: map[int][]string{}}
	for _, row := range qos {
		entitled.Effects[row[0]] = QOSEffect{Flags: splitNames(row[1]), UsageFactor: factor(row[2]), LimitFactor: factor(row[3])}
	}
	for _, row := range associations {
		entitled.Allowed[int(amount(row[0]))] = splitNames(row[1])
	}
	return entitled, nil
}

// lookUp runs sacctmgr show. The header proves that an empty list is the database's answer.
func (c *Client) lookUp(ctx context.Context, columns int, args ...string) (rows [][]string, err error) {
	out, err := c.request(ctx, lookupTimeout, "sacctmgr", append([]string{"--parsable2", "show"}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrDatabaseDown, strings.TrimPrefix(err.Error(), ErrUnreachable.Error()+": "))
	}
	for line := range strings.Lines(string(out.Stdout)) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "|")
		if len(row) != columns {
			return nil, badOutput("not sacctmgr's list", line)
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return nil, badOutput("not sacctmgr's list", complaint(out))
	}
	return rows[1:], nil
}

// JobRun is the database's record of one run of a job. A job that was requeued has several.
// Name and Account may hold any text that a user has typed.
type JobRun struct {
	// Ref and Number are as in [JobDetail].
	Ref                            JobRef
	Number                         uint32
	Name, User, Account, Partition string
	State                          JobState
	// CancelledBy is a user's id, or empty.
	CancelledBy      string
	ExitCode, Signal int
	// Start is zero if the job has never run.
	Start, End time.Time
	// TimeLimit is in minutes, or [NoTimeLimit].
	TimeLimit            int64
	NodeList, FailedNode string
	// TRES is what the job had. Memory is in MiB.
	TRES map[string]int64
}

var runColumns = []string{"JobID", "JobIDRaw", "JobName", "User", "Account", "Partition", "State", "ExitCode", "Start", "End", "Timelimit", "NodeList", "FailedNode", "AllocTRES"}

// JobRuns returns the database's records of the job, array or heterogeneous job with this number, the oldest first.
func (c *Client) JobRuns(ctx context.Context, number uint32) ([]JobRun, error) {
	const what = "read the job's records from the database"
	rows, err := c.recordsOf(ctx, runColumns, "--allocations", "--duplicates", fmt.Sprint("--jobs=", number))
	if err != nil {
		return nil, cannot(what, err)
	}
	runs := make([]JobRun, len(rows))
	for i, row := range rows {
		runs[i], err = parseRun(func(column string) string { return row[slices.Index(runColumns, column)] })
		if err != nil {
			return nil, cannot(what, badOutput("bad job: "+err.Error(), row[0]))
		}
	}
	return runs, nil
}

func parseRun(value func(column string) string) (run JobRun, err error) {
	state, canceller, _ := strings.Cut(value("State"), " by ")
	run = JobRun{
		Name: value("JobName"), User: value("User"), Account: value("Account"), Partition: value("Partition"),
		State: JobState(state), CancelledBy: canceller, TimeLimit: parseMinutes(value("Timelimit")),
		NodeList: strings.TrimSuffix(value("NodeList"), "None assigned"), FailedNode: value("FailedNode"), TRES: parseTRESAmounts(value("AllocTRES")),
	}
	run.ExitCode, run.Signal = parseExit(value("ExitCode"))
	run.Start, _ = parseTime(value("Start"))
	run.End, _ = parseTime(value("End"))
	run.Ref, err = recordRef(value("JobID"))
	if err == nil {
		run.Number, err = parseIndex(value("JobIDRaw"))
	}
	return run, err
}

// PeakMemory returns the most MiB that Slurm has measured in one task of a job, or 0 if it has measured none.
func (c *Client) PeakMemory(ctx context.Context, job JobRef) (int64, error) {
	rows, err := c.recordsOf(ctx, []string{"JobID", "MaxRSS"}, "--jobs="+job.String())
	var peak int64
	for _, row := range rows {
		peak = max(peak, int64(amount(row[1]))>>20)
	}
	return peak, cannot("read the job's use of memory", err)
}

// recordsOf runs sacct, whose first column must be JobID.
func (c *Client) recordsOf(ctx context.Context, columns []string, args ...string) (rows [][]string, err error) {
	mark := newMark()
	whole := *c
	// Without the variable, sacct cuts an array's list of tasks short.
	whole.env = append(slices.Clone(c.env), "SLURM_BITSTR_LEN=0")
	args = append([]string{"--allusers", "--parsable", "--noconvert", "--delimiter=" + mark, "--format=" + strings.Join(columns, ",")}, args...)
	out, err := whole.request(ctx, lookupTimeout, "sacct", args...)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrDatabaseDown, strings.TrimPrefix(err.Error(), ErrUnreachable.Error()+": "))
	}
	// sacct can print its header and exit with 0 although slurmdbd has lost its database.
	if strings.Contains(string(out.Stderr), "error:") {
		return nil, fmt.Errorf("%w: %s", ErrDatabaseDown, complaint(out))
	}
	for text := string(out.Stdout); text != ""; {
		row := make([]string, len(columns))
		rest, isWhole := cutRow(text, mark, row)
		if !isWhole {
			return nil, badOutput("incomplete record", text)
		}
		rows = append(rows, row)
		text = rest
	}
	if len(rows) == 0 || rows[0][0] != "JobID" {
		return nil, badOutput("not a list of records", string(out.Stdout))
	}
	return rows[1:], nil
}
