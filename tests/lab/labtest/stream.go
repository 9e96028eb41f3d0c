package labtest

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
)

// Stream submits a short job about once a second. Each job gets a number from the stream, since Slurm can give the id of
// a lost job to another.
type Stream struct {
	slurm Slurm
	dir   string
	ended chan error
}

const streamScript = `n=0
until [ -e stop ]; do
	n=$((n + 1)) began=$(date +%s)
	timeout 20 sbatch --job-name=stream --output=/dev/null --wrap "echo $n >>ran" >/dev/null 2>&1 && echo $n $began $(date +%s) >>acknowledged
	sleep 1
done`

// StartStream starts a [Stream] on the client's machine.
func (s Slurm) StartStream() *Stream {
	dir := path.Join(lab.Home, s.suite.name("stream"))
	s.client.RunAsUser("mkdir", dir)
	stream := &Stream{slurm: s, dir: s.suite.lab.HostPath(dir), ended: make(chan error, 1)}
	go func() {
		_, err := s.client.Lab.RunAsUser(s.client.t.Context(), "env", "--chdir", dir, "sh", "-c", streamScript)
		stream.ended <- err
	}()
	stream.WaitAcknowledged(10, time.Time{})
	return stream
}

func (s *Stream) read(name string) (numbers []int) {
	text, _ := os.ReadFile(path.Join(s.dir, name))
	for field := range strings.FieldsSeq(string(text)) {
		number, _ := strconv.Atoi(field)
		numbers = append(numbers, number)
	}
	return numbers
}

// submission is a call of sbatch that has succeeded.
type submission struct {
	number       int
	began, ended time.Time
}

func (s *Stream) acknowledged() (submissions []submission) {
	for line := range slices.Chunk(s.read("acknowledged"), 3) {
		if len(line) == 3 {
			submissions = append(submissions, submission{line[0], time.Unix(int64(line[1]), 0), time.Unix(int64(line[2]), 0)})
		}
	}
	return submissions
}

// WaitAcknowledged waits until count submissions that began after a time have succeeded. It returns when the first of
// them was acknowledged.
func (s *Stream) WaitAcknowledged(count int, after time.Time) time.Time {
	s.slurm.client.t.Helper()
	var times []time.Time
	s.slurm.eventually("sbatch succeeds", func() error {
		times = nil
		for _, submission := range s.acknowledged() {
			if submission.began.After(after) {
				times = append(times, submission.ended)
			}
		}
		return Expect(len(times) >= count, "it has %d times", len(times))
	})
	return times[0]
}

// Interruption returns how many submissions have failed since a time, and the longest wait from one
// acknowledgement to the next. That includes the second for which the stream sleeps.
func (s *Stream) Interruption(since time.Time) (failed int, longest time.Duration) {
	acknowledged := s.acknowledged()
	for i := 1; i < len(acknowledged); i++ {
		previous := acknowledged[i-1]
		next := acknowledged[i]
		if next.ended.After(since) {
			failed += next.number - previous.number - 1
			longest = max(longest, next.ended.Sub(previous.ended))
		}
	}
	s.slurm.client.t.Logf("%d submissions failed, and at most %.0f s passed between two that succeeded", failed, longest.Seconds())
	return failed, longest
}

// Current returns the number of the submission that may be under way.
func (s *Stream) Current() int {
	acknowledged := s.acknowledged()
	return acknowledged[len(acknowledged)-1].number + 1
}

// Tally is what became of a [Stream]'s submissions.
type Tally struct {
	Acknowledged int
	// Lost were acknowledged and never ran. Repeated ran more than once.
	Lost, Repeated []int
}

// longRunning matches a job whose end only a dead controller has heard of. Slurm requeues such a job
// when its node next registers, which takes minutes, so [Stream.Stop] does that at once.
var longRunning = regexp.MustCompile(`(?m)^(\d+) RUNNING ([1-9]|0:[2-5])`)

// Stop ends the submissions, and waits until Slurm has none of them left.
func (s *Stream) Stop() (tally Tally) {
	t := s.slurm.client.t
	t.Helper()
	require.NoError(t, os.WriteFile(path.Join(s.dir, "stop"), nil, 0o644))
	require.NoError(t, <-s.ended)
	s.slurm.eventually("the stream's jobs have ended", func() error {
		left, err := s.slurm.client.Try("squeue", "--noheader", "--name=stream", "--format=%i %T %M")
		for _, stuck := range longRunning.FindAllStringSubmatch(left, -1) {
			_, _ = s.slurm.client.Try("scontrol", "requeue", stuck[1])
		}
		return Expect(err == nil && left == "", "%s%v", left, err)
	})
	runs := map[int]int{}
	for _, number := range s.read("ran") {
		runs[number]++
		if runs[number] == 2 {
			tally.Repeated = append(tally.Repeated, number)
		}
	}
	for _, submission := range s.acknowledged() {
		tally.Acknowledged++
		if runs[submission.number] == 0 {
			tally.Lost = append(tally.Lost, submission.number)
		}
	}
	t.Logf("of %d acknowledged submissions, %d were lost %v and %d ran twice %v",
		tally.Acknowledged, len(tally.Lost), tally.Lost, len(tally.Repeated), tally.Repeated)
	return tally
}
