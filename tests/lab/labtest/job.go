package labtest

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
)

// Job is a job of [lab.User] that runs until the test releases it. It keeps its own record
// in the user's home, which outlasts Slurm's.
type Job struct {
	ID    string
	slurm Slurm
	dir   string
}

const jobScript = `echo "$SLURMD_NODENAME" >>starts; until [ -e released ]; do sleep 0.5; done; : >finished`

// Submit submits a [Job], with any further options for sbatch.
func (s Slurm) Submit(options ...string) *Job {
	s.client.t.Helper()
	job, err := s.TrySubmit(options...)
	require.NoError(s.client.t, err)
	return job
}

// TrySubmit is like [Slurm.Submit], but Slurm may refuse the job.
func (s Slurm) TrySubmit(options ...string) (*Job, error) {
	dir := path.Join(lab.Home, s.suite.name("job"))
	if _, err := s.client.TryAsUser("mkdir", dir); err != nil {
		return nil, err
	}
	out, err := s.client.TryAsUser(slices.Concat([]string{"sbatch", "--parsable", "--chdir", dir}, options, []string{"--wrap", jobScript})...)
	if err != nil {
		return nil, err
	}
	id, _, _ := strings.Cut(strings.TrimSpace(out), ";")
	return &Job{ID: id, slurm: s, dir: s.suite.lab.HostPath(dir)}, nil
}

// Launch starts a [Job] from a login node, under a command such as srun that lasts as long as the job.
// wait returns how that command ended.
func (s Slurm) Launch(login *Machine, command ...string) (job *Job, wait func() error) {
	t := s.client.t
	t.Helper()
	dir := path.Join(lab.Home, s.suite.name("job"))
	login.RunAsUser("mkdir", dir)
	job = &Job{slurm: s, dir: s.suite.lab.HostPath(dir)}
	ended := make(chan error, 1)
	go func() {
		_, err := login.Lab.RunAsUser(t.Context(), slices.Concat(
			[]string{"env", "--chdir", dir}, command, []string{"sh", "-c", `echo "$SLURM_JOB_ID" >id; ` + jobScript})...)
		ended <- err
	}()
	s.eventually(command[0]+" has a job", func() error {
		if len(ended) > 0 {
			require.Failf(t, "the command has ended", "%v", <-ended)
		}
		id, err := os.ReadFile(path.Join(job.dir, "id"))
		job.ID = strings.TrimSpace(string(id))
		return Expect(job.ID != "", "it has none: %v", err)
	})
	return job, func() error {
		s.eventually(command[0]+" has ended", func() error { return Expect(len(ended) > 0, "it runs") })
		return <-ended
	}
}

// JobRecord is Slurm's record of a job.
type JobRecord struct {
	// State is such as PENDING or RUNNING, or empty once Slurm has purged the record.
	State, Partition, Nodes, Reason string
	Priority, Restarts              int
}

// TryRecord returns Slurm's record of the job.
func (j *Job) TryRecord() (JobRecord, error) {
	out, err := j.slurm.client.Try("squeue", "--all", "--noheader", "--states=all",
		"--Format=JobID:|,State:|,Partition:|,NodeList:|,PriorityLong:|,RestartCnt:|,Reason:")
	for line := range strings.Lines(out) {
		if f := strings.SplitN(strings.TrimSpace(line), "|", 7); len(f) == 7 && f[0] == j.ID {
			priority, _ := strconv.Atoi(f[4])
			restarts, _ := strconv.Atoi(f[5])
			return JobRecord{State: f[1], Partition: f[2], Nodes: f[3], Priority: priority, Restarts: restarts, Reason: f[6]}, err
		}
	}
	return JobRecord{}, err
}

// Record returns Slurm's record of the job.
func (j *Job) Record() JobRecord {
	j.slurm.client.t.Helper()
	return answer(j.slurm, j.TryRecord)
}

// Wait waits until check accepts Slurm's record of the job, and returns it.
func (j *Job) Wait(what string, check func(JobRecord) bool) (record JobRecord) {
	j.slurm.client.t.Helper()
	j.slurm.eventually(fmt.Sprintf("job %s %s", j.ID, what), func() (err error) {
		record, err = j.TryRecord()
		if err != nil {
			return err
		}
		return Expect(check(record), "it is %+v", record)
	})
	return record
}

// WaitRunning waits until the job's script is running, and returns the node that it is on.
func (j *Job) WaitRunning() string {
	j.slurm.client.t.Helper()
	j.Wait("is running", func(record JobRecord) bool { return record.State == "RUNNING" && len(j.Starts()) > 0 })
	starts := j.Starts()
	return starts[len(starts)-1]
}

// WaitSaved waits until slurmctld, on the client's machine, has the job on disk. It saves some seconds late.
func (j *Job) WaitSaved() {
	j.slurm.client.t.Helper()
	j.slurm.eventually(fmt.Sprintf("job %s is saved", j.ID), func() error {
		_, err := j.slurm.client.Try("grep", "--word-regexp", path.Base(j.dir), "/var/lib/slurm/slurmctld/job_state")
		return err
	})
}

// Starts returns the node on which the job's script started, for each time that it did.
func (j *Job) Starts() []string {
	starts, _ := os.ReadFile(path.Join(j.dir, "starts"))
	return strings.Fields(string(starts))
}

// Release lets the job end, now or as soon as it starts.
func (j *Job) Release() {
	j.slurm.client.t.Helper()
	require.NoError(j.slurm.client.t, os.WriteFile(path.Join(j.dir, "released"), nil, 0o644))
}

// Finished reports whether the job's script has reached its end.
func (j *Job) Finished() bool {
	_, err := os.Stat(path.Join(j.dir, "finished"))
	return err == nil
}

// Finish releases the job, and waits until its script has reached its end and Slurm has seen that.
func (j *Job) Finish() {
	j.slurm.client.t.Helper()
	j.Release()
	record := j.Wait("has ended", func(record JobRecord) bool {
		return !slices.Contains([]string{"PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "COMPLETING", "REQUEUED"}, record.State)
	})
	require.Contains(j.slurm.client.t, []string{"COMPLETED", ""}, record.State, "job %s", j.ID)
	require.True(j.slurm.client.t, j.Finished(), "job %s was lost: its script never reached its end", j.ID)
}

// FinishUndisturbed is like [Job.Finish], and requires that the job started exactly once.
func (j *Job) FinishUndisturbed() {
	j.slurm.client.t.Helper()
	j.Finish()
	require.Len(j.slurm.client.t, j.Starts(), 1, "job %s was restarted", j.ID)
}
