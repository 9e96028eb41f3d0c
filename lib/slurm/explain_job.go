package slurm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// NoTimeLimit is the number of minutes by which Slurm means UNLIMITED.
const NoTimeLimit = math.MaxUint32

// JobDetail is all that decides whether a job record can start, or that tells how it has ended.
// Name, Account, Reason, Constraint, Reservation and Licenses may hold any text that a user has typed.
type JobDetail struct {
	// Ref names the record, and Number is its own job id.
	Ref    JobRef
	Number uint32
	State  JobState
	// Request.Tasks is always 1, and Request.Nodes is the least number and no estimate.
	Request
	Name, User, Account string
	AssociationID       int
	// QOS has several names if the job may use any of them.
	QOS []string
	// TRES is what the job has, or else what it asks for. Memory is in MiB.
	TRES map[string]int64
	// MaxNodes may be only Slurm's estimate of the number of nodes, unless MaxNodesIsSure is set. It is 0 if there is no bound.
	MaxNodes       int
	MaxNodesIsSure bool
	CPUsPerTask    int
	// TmpDisk is in MiB.
	TmpDisk int64
	// ExcludedNodes is a hostlist.
	ExcludedNodes string
	// Licenses is such as matlab:2,ansys.
	Licenses string
	// TimeLimit and TimeMin are in minutes. A queued job that has no limit of its own shows its partition's MaxTime.
	TimeLimit, TimeMin int64
	// Dependency lists what has yet to be met, such as afterok:41(unfulfilled).
	Dependency string
	// Start is the expected start of a queued job, and End the expected end of a running one. Each may be zero.
	Start, End, Deadline time.Time
	// NodeList is what the job has or had. PlannedNodes is where backfill has planned it.
	NodeList, PlannedNodes string
	ExitCode, Signal       int
}

var detailColumns = slices.Concat(requestColumns, []string{
	"JobID", "State", "Name", "UserName", "Account", "AssocID", "QOS", "MaxNodes", "cpus-per-task", "MinTmpDisk", "Licenses",
	"TimeLimit", "MinTime", "Dependency", "StartTime", "EndTime", "Deadline", "NodeList", "SchedNodes", "exit_code",
})

// JobDetails returns the records of the job, array or heterogeneous job with this number, or of every job for 0.
// There are none if slurmctld does not have the job. installed is the version of Slurm's programs.
func (c *Client) JobDetails(ctx context.Context, installed Version, number uint32) ([]JobDetail, error) {
	const what = "read the jobs' details"
	columns := append(slices.Clone(detailColumns), sharingColumn(installed))
	mark := newMark()
	// Without --array, squeue merges separate records of an array and shows the fields of only one.
	args := []string{"--all", "--array", "--noconvert"}
	if number != 0 {
		args = append(args, fmt.Sprint("--jobs=", number))
	}
	out, err := c.request(ctx, requestTimeout, "squeue", slices.Concat(args, []string{"--states=all", formatOption(columns, mark)})...)
	if errors.Is(err, ErrNoSuchJob) {
		return nil, nil
	}
	if err != nil {
		return nil, cannot(what, err)
	}
	details, err := parseDetails(string(out.Stdout), columns, mark)
	if err == nil && slices.ContainsFunc(details, func(d JobDetail) bool { return d.State == Pending }) {
		err = c.addExcludedNodes(ctx, args, details)
	}
	return details, cannot(what, err)
}

func sharingColumn(installed Version) string {
	if installed.has(exclusiveColumn) {
		return "Exclusive"
	}
	return "OverSubscribe"
}

func parseDetails(text string, columns []string, mark string) ([]JobDetail, error) {
	header, rows, _ := strings.Cut(text, mark+"\n")
	if !strings.HasPrefix(header, "JOBID"+mark) {
		return nil, badOutput("not a list of jobs", text)
	}
	position := map[string]int{}
	for i, column := range columns {
		position[column] = i
	}
	cells := make([]string, len(columns))
	value := func(column string) string {
		at, isAsked := position[column]
		if !isAsked || cells[at] == "N/A" {
			return ""
		}
		return unlessNull(cells[at])
	}
	var details []JobDetail
	for rows != "" {
		rest, isWhole := cutRow(rows, mark, cells)
		if !isWhole {
			return nil, badOutput("incomplete job", rows)
		}
		rows = rest
		ref, refErr := recordRef(value("JobArrayID"))
		number, numberErr := parseIndex(value("JobID"))
		if refErr != nil || numberErr != nil {
			return nil, badOutput("bad job id", value("JobArrayID"))
		}
		// squeue prints the record of an array's queued tasks once for each task.
		if last := len(details) - 1; last >= 0 && details[last].Number == number {
			details[last].Ref.Tasks = append(details[last].Ref.Tasks, ref.Tasks...)
			continue
		}
		details = append(details, parseDetail(ref, number, value))
	}
	return details, nil
}

// cutRow fills cells from the start of text, and returns the rest.
func cutRow(text, mark string, cells []string) (rest string, isWhole bool) {
	for i := range cells {
		cells[i], text, isWhole = strings.Cut(text, mark)
		if !isWhole {
			return "", false
		}
	}
	return strings.CutPrefix(text, "\n")
}

func parseDetail(ref JobRef, number uint32, value func(column string) string) JobDetail {
	count := func(column string) int { return int(amount(value(column))) }
	at := func(column string) time.Time {
		parsed, _ := parseTime(value(column))
		return parsed
	}
	d := JobDetail{
		Ref: ref, Number: number, State: JobState(value("State")), Request: parseRequest(value),
		Name: value("Name"), User: value("UserName"), Account: value("Account"), AssociationID: count("AssocID"),
		QOS: splitNames(value("QOS")), TRES: parseTRESAmounts(value("tres-alloc")),
		MaxNodes: count("MaxNodes"), CPUsPerTask: max(count("cpus-per-task"), 1), TmpDisk: mebibytes(value("MinTmpDisk")),
		Licenses: value("Licenses"), TimeLimit: parseMinutes(value("TimeLimit")), Dependency: value("Dependency"),
		Start: at("StartTime"), End: at("EndTime"), Deadline: at("Deadline"), NodeList: value("NodeList"), PlannedNodes: value("SchedNodes"),
	}
	d.Partitions = splitNames(value("Partition"))
	d.Nodes = int(max(d.TRES["node"], 1))
	d.MaxNodesIsSure = count("NumTasks") <= 1 && d.CPUs <= d.CPUsPerNode
	if least := parseMinutes(value("MinTime")); least != NoTimeLimit {
		d.TimeMin = least
	}
	d.ExitCode, d.Signal = parseExit(value("exit_code"))
	return d
}

func splitNames(list string) []string { return nameLists{}.split(list) }

// parseMinutes gives [NoTimeLimit] for any of Slurm's words, such as UNLIMITED.
func parseMinutes(text string) int64 {
	span, isSpan := parseTimeSpan(text)
	if !isSpan {
		return NoTimeLimit
	}
	return int64(span / time.Minute)
}

// parseTRESAmounts reads such as cpu=2,mem=4G,gres/gpu=1.
func parseTRESAmounts(list string) map[string]int64 {
	amounts := map[string]int64{}
	for item := range strings.SplitSeq(list, ",") {
		tres, text, isAmount := strings.Cut(item, "=")
		switch {
		case !isAmount:
		case tres == "mem" || strings.HasPrefix(tres, "bb/"):
			amounts[tres] = mebibytes(text)
		default:
			amounts[tres] = int64(amount(text))
		}
	}
	return amounts
}

// parseExit reads such as 3:0.
func parseExit(text string) (code, signal int) {
	codeText, signalText, _ := strings.Cut(text, ":")
	code, _ = strconv.Atoi(codeText)
	signal, _ = strconv.Atoi(signalText)
	return code, signal
}

// addExcludedNodes asks squeue again, since in Slurm 23.11 only its other kind of format has that column.
func (c *Client) addExcludedNodes(ctx context.Context, args []string, details []JobDetail) error {
	out, err := c.request(ctx, requestTimeout, "squeue", slices.Concat(args, []string{"--states=PENDING", "--noheader", "--format=%A %x"})...)
	if err != nil && !errors.Is(err, ErrNoSuchJob) {
		return err
	}
	excluded := map[uint32]string{}
	for line := range strings.Lines(string(out.Stdout)) {
		id, nodes, hasNodes := strings.Cut(strings.TrimSpace(line), " ")
		if number, err := parseIndex(id); err == nil && hasNodes {
			excluded[number] = unlessNull(nodes)
		}
	}
	for i := range details {
		details[i].ExcludedNodes = excluded[details[i].Number]
	}
	return nil
}

// MaxNodesOf returns the most nodes that a queued record may get, or 0 if there is no bound. squeue does not tell
// a bound from Slurm's estimate.
func (c *Client) MaxNodesOf(ctx context.Context, job *JobDetail) (int, error) {
	one := job.Ref
	one.Tasks = one.Tasks[:min(len(one.Tasks), 1)]
	what := "read the node count of job " + one.String()
	text, err := c.scontrol(ctx, "--json", "show", "job", one.String())
	if err != nil {
		return 0, cannot(what, err)
	}
	var reply struct {
		Jobs []struct {
			Number   uint32     `json:"job_id"`
			MaxNodes jsonNumber `json:"max_nodes"`
		}
	}
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return 0, cannot(what, badOutput(err.Error(), text))
	}
	for _, shown := range reply.Jobs {
		if shown.Number == job.Number {
			return int(shown.MaxNodes), nil
		}
	}
	return 0, cannot(what, ErrNoSuchJob)
}

// Dependency is one term of a job's --dependency that is not met yet.
type Dependency struct {
	// Kind is such as afterok. Job is zero for the kind singleton.
	Kind string
	Job  JobRef
	// Delay follows the other job's start, for the kind after.
	Delay time.Duration
	// Failed is set once Slurm has found that the term can never be met.
	Failed bool
	// Text is the term as --dependency takes it.
	Text string
}

// Dependencies reads the job's Dependency. If anyOne is set, one term is enough.
func (d *JobDetail) Dependencies() (terms []Dependency, anyOne bool) {
	for text := range strings.FieldsFuncSeq(d.Dependency, func(r rune) bool { return r == ',' || r == '?' }) {
		text, state, _ := strings.Cut(text, "(")
		kind, job, _ := strings.Cut(text, ":")
		job, delay, _ := strings.Cut(job, "+")
		ref, _ := recordRef(job)
		terms = append(terms, Dependency{
			Kind: kind, Job: ref, Delay: time.Duration(amount(delay)) * time.Minute, Failed: state == "failed)", Text: strings.Replace(text, "_*", "", 1),
		})
	}
	return terms, strings.Contains(d.Dependency, "?")
}
