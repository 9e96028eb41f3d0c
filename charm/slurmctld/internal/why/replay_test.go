package why

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/live"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/membership"
	"github.com/muster-hpc/muster/lib/slurm"
)

var update = flag.Bool("update", false, "rewrite testdata/*.txt from the recordings")

// recording is what real Slurm has answered in one scene.
type recording struct {
	Job   string
	Now   time.Time
	Nodes []slurm.Node
	Jobs  []slurm.Job
	Log   string
	// Outputs is by command line. Both have fixedMark for the client's random separator.
	Outputs map[string]output
}

type output struct {
	Stdout, Stderr string
	ExitCode       int
}

const fixedMark = "<|>"

var markInArguments = regexp.MustCompile(`(?:--delimiter=|--Format=\w+:)(\|\w+)`)

// lineOf returns a command's key in [recording.Outputs], and its separator.
func lineOf(cmd host.Command) (line, mark string) {
	line = cmd.Name + " " + strings.Join(cmd.Args, " ")
	mark = fixedMark
	if match := markInArguments.FindStringSubmatch(line); match != nil {
		mark = match[1]
	}
	return strings.ReplaceAll(line, mark, fixedMark), mark
}

func (r *recording) Run(_ context.Context, cmd host.Command) (host.Output, error) {
	line, mark := lineOf(cmd)
	out, isRecorded := r.Outputs[line]
	if !isRecorded {
		return host.Output{}, fmt.Errorf("%.60s was not recorded; see TestRecordScenes", line)
	}
	return host.Output{Stdout: []byte(strings.ReplaceAll(out.Stdout, fixedMark, mark)), Stderr: []byte(out.Stderr), ExitCode: out.ExitCode}, nil
}

// observe reads a scene as the controller would, if an operator had made every drain.
func (r *recording) observe(t testing.TB, runner host.Runner) (Facts, Cluster) {
	c := Cluster{
		Now: r.Now, Application: "slurmctld", Primary: "slurmctld/0", Accounting: true, LogFile: filepath.Join(t.TempDir(), "log"),
		Slurm: &live.Slurm{Observed: membership.Observed{Known: true, Nodes: r.Nodes, Jobs: r.Jobs}}, Applications: []string{"main", "gpu"},
	}
	require.NoError(t, os.WriteFile(c.LogFile, []byte(r.Log), 0o600))
	for i, node := range r.Nodes {
		status := membership.NodeStatus{Name: node.Name, Unit: fmt.Sprint("main/", i), Partition: "main", Phase: membership.PhaseActive, Seen: &r.Nodes[i], Responding: true}
		if node.OutOfService() {
			status.OutBy = membership.ByOperator
		}
		c.Nodes = append(c.Nodes, status)
	}
	for _, job := range r.Jobs {
		if job.Reason == slurm.ReasonBadConstraints {
			c.Stranded = append(c.Stranded, job)
		}
	}
	job, err := slurm.ParseJobRef(r.Job)
	require.NoError(t, err)
	return Observe(t.Context(), host.Host{Runner: runner, FS: host.Local().FS}, c, job), c
}

func (r *recording) explain(t *testing.T, runner host.Runner) report.Why {
	why, err := Explain(r.observe(t, runner))
	require.NoError(t, err)
	return why
}

func recordingsPath(release string) string { return "testdata/" + release + ".json.gz" }

var recordingsRead = map[string]map[string]*recording{}

// recordingsOf reads each file once.
func recordingsOf(t testing.TB, release string) map[string]*recording {
	if recordingsRead[release] == nil {
		recordingsRead[release] = readRecordings(t, release)
	}
	return recordingsRead[release]
}

func readRecordings(t testing.TB, release string) (recordings map[string]*recording) {
	file, err := os.Open(recordingsPath(release))
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	require.NoError(t, json.NewDecoder(unzipped).Decode(&recordings))
	return recordings
}

func (s scene) check(t testing.TB, why report.Why) {
	text := why.Text()
	assert.Equal(t, s.outlook, why.Parts[0].Outlook, text)
	assert.Contains(t, text, s.says)
	assert.Equal(t, s.outlook == never, strings.Contains(strings.ToLower(text), "never"), text)
	for _, o := range why.Parts[0].Obstacles {
		assert.True(t, o.Outlook != never || len(o.Remedies) > 0, "no action is named: %s", text)
	}
}

// The answers are kept as text too, so that a change of the wording shows in a diff.
func TestScenesOfRealSlurm(t *testing.T) {
	for _, release := range []string{"24.11", "26.05"} {
		recordings := recordingsOf(t, release)
		var answers strings.Builder
		for _, s := range scenes {
			t.Run(release+"/"+s.name, func(t *testing.T) {
				r := recordings[s.name]
				require.NotNil(t, r, "see TestRecordScenes")
				why := r.explain(t, r)
				s.check(t, why)
				fmt.Fprintf(&answers, "## %s: Slurm says %q\n%s\n\n", s.name, why.Parts[0].Reason, why.Text())
			})
		}
		path := "testdata/" + release + ".txt"
		if *update {
			require.NoError(t, os.WriteFile(path, []byte(answers.String()), 0o600))
		}
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, string(kept), answers.String(), "run this test with -update")
	}
}
