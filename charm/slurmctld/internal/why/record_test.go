package why

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

var recordOn = flag.String("record-on", "", "a `command` that runs its arguments as root on a machine that testdata/cluster.sh has set up")

// stage is that machine.
type stage struct {
	prefix []string
	// variables carries J and B from one script to the next.
	variables string
	outputs   map[string]output
}

func (s *stage) Run(ctx context.Context, cmd host.Command) (host.Output, error) {
	args := slices.Concat(s.prefix[1:], []string{"env"}, cmd.Env, []string{cmd.Name}, cmd.Args)
	out, err := host.Local().Runner.Run(ctx, host.Command{Name: s.prefix[0], Args: args, Env: os.Environ(), Timeout: 5 * time.Minute})
	if line, mark := lineOf(cmd); s.outputs != nil {
		s.outputs[line] = output{strings.ReplaceAll(string(out.Stdout), mark, fixedMark), string(out.Stderr), out.ExitCode}
	}
	return out, err
}

// play runs a script, and returns what it has printed.
func (s *stage) play(t *testing.T, script string) string {
	prelude, err := os.ReadFile("testdata/prelude.sh")
	require.NoError(t, err)
	whole := fmt.Sprintf("%s\n%s\n%s\necho \"variables:J=$J B=$B\"", prelude, s.variables, script)
	out, err := s.Run(t.Context(), host.Command{Name: "bash", Args: []string{"-c", whole}})
	require.NoError(t, err)
	require.Zero(t, out.ExitCode, "%s\n%s%s", script, out.Stdout, out.Stderr)
	printed, variables, _ := strings.Cut(string(out.Stdout), "variables:")
	s.variables = variables
	return printed
}

func (s *stage) ask(t *testing.T) (*recording, report.Why) {
	client := slurm.NewClient(host.Host{Runner: s})
	r := &recording{Job: strings.TrimSpace(s.play(t, "echo $J")), Log: s.play(t, "cat /var/log/slurm/slurmctld.log"), Outputs: map[string]output{}}
	var err error
	r.Nodes, err = client.Nodes(t.Context())
	require.NoError(t, err)
	r.Jobs, err = client.Jobs(t.Context())
	require.NoError(t, err)
	r.Now = time.Now().UTC().Truncate(time.Second)
	s.outputs = r.Outputs
	defer func() { s.outputs = nil }()
	return r, r.explain(t, s)
}

var jujuResume = regexp.MustCompile(`^juju run \S+ resume`)

// prove holds the answer against what Slurm then does.
func (s *stage) prove(t *testing.T, sc scene, why report.Why) {
	const (
		runs = `await eval 'squeue -h -j $J -t running | grep -q .'`
		// With bf_interval=1, both schedulers look at the job several times in this while.
		staysQueued = `for _ in $(seq 16); do [ -z "$(squeue -h -r -j $J -t running -o %i | grep -x -F "$J")" ]; sleep 0.25; done`
	)
	s.play(t, sc.passes)
	if sc.outlook != never {
		s.play(t, runs)
		return
	}
	s.play(t, staysQueued)
	if sc.byHand != "" {
		s.play(t, sc.byHand+"\n"+runs)
		return
	}
	for _, line := range why.Parts[0].Obstacles[0].Remedies[sc.remedy].Commands {
		s.play(t, jujuResume.ReplaceAllString(line, "scontrol update state=resume"))
	}
	s.play(t, runs)
}

// TestRecordScenes plays the scenes on real Slurm, proves each answer, and rewrites that release's recordings. In a lab
// with the machine box, on which testdata/cluster.sh has run:
//
//	go test ./charm/slurmctld/internal/why -timeout 1h -run TestRecordScenes -record-on 'lab run box'
func TestRecordScenes(t *testing.T) {
	if *recordOn == "" {
		t.Skip("needs -record-on")
	}
	s := &stage{prefix: strings.Fields(*recordOn)}
	release := regexp.MustCompile(`\d+\.\d+`).FindString(s.play(t, "sinfo -V"))
	for _, sc := range scenes {
		t.Run(sc.name, func(t *testing.T) {
			s.variables = ""
			s.play(t, "reset; "+sc.setUp)
			if sc.reason != "" {
				s.play(t, fmt.Sprintf(`await eval 'squeue -h -t all -j $J -o "%%r|%%T" | grep -qE "(^|\|)%s"'`, sc.reason))
			}
			r, why := s.ask(t)
			keep(t, release, sc.name, r)
			t.Logf("Slurm says %q\n%s", why.Parts[0].Reason, why.Text())
			sc.check(t, why)
			if !t.Failed() && sc.outlook != ended && sc.outlook != report.Running {
				s.prove(t, sc, why)
			}
		})
	}
}

// keep replaces one recording. It locks the folder, so that several machines can share the scenes.
func keep(t *testing.T, release, name string, r *recording) {
	folder, err := os.Open("testdata")
	require.NoError(t, err)
	defer folder.Close()
	require.NoError(t, syscall.Flock(int(folder.Fd()), syscall.LOCK_EX))
	recordings := map[string]*recording{}
	if _, err := os.Stat(recordingsPath(release)); err == nil {
		recordings = readRecordings(t, release)
	}
	recordings[name] = r
	maps.DeleteFunc(recordings, func(name string, _ *recording) bool {
		return !slices.ContainsFunc(scenes, func(sc scene) bool { return sc.name == name })
	})
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	require.NoError(t, json.NewEncoder(zipped).Encode(recordings))
	require.NoError(t, zipped.Close())
	require.NoError(t, os.WriteFile(recordingsPath(release), packed.Bytes(), 0o600))
}
