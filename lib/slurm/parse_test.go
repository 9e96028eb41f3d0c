package slurm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releases names the folders of testdata, which hold what those releases of Slurm printed.
var releases = []string{"24.11", "26.05"}

func recorded(t testing.TB, path ...string) string {
	data, err := os.ReadFile(filepath.Join(append([]string{"testdata"}, path...)...))
	require.NoError(t, err)
	return string(data)
}

func TestRecordedNodesReadAlikeAsTextAndJSON(t *testing.T) {
	for _, release := range releases {
		for name, want := range map[string][]string{
			"nodes-down+drain-and-mixed":        {"DOWN+DRAIN admin: bad dimm root", "MIXED", "MIXED"},
			"nodes-draining-completing":         {"IDLE", "IDLE+COMPLETING+DRAIN+DYNAMIC_NORM leaving root", "MIXED+DRAIN+DYNAMIC_NORM leaving root"},
			"nodes-idle-and-down-notresponding": {"IDLE", "DOWN+NOT_RESPONDING Not responding slurm"},
		} {
			t.Run(release+"/"+name, func(t *testing.T) {
				nodes, freeText, err := parseNodes(recorded(t, release, name+".txt"))
				require.NoError(t, err)
				assert.False(t, freeText)
				fromJSON, err := parseJSONNodes(recorded(t, release, name+".json"))
				require.NoError(t, err)
				require.Len(t, nodes, len(want))
				require.Len(t, fromJSON, len(want))
				for i, node := range nodes {
					assert.Equal(t, want[i], strings.TrimSpace(node.StateText+" "+node.Reason+" "+node.ReasonUser))
					assert.False(t, node.Unrecognised)
					assert.Equal(t, withoutTimes(node), withoutTimes(fromJSON[i]))
				}
			})
		}
	}
}

// withoutTimes keeps only whether each time is set, since the recorded text gives them in a zone of its own.
func withoutTimes(node Node) Node {
	for _, at := range []*time.Time{&node.ReasonTime, &node.BootTime, &node.SlurmdStartTime} {
		if !at.IsZero() {
			*at = time.Unix(1, 0)
		}
	}
	node.StateText = ""
	return node
}

func TestNodeFields(t *testing.T) {
	nodes, err := parseJSONNodes(recorded(t, "24.11", "nodes-draining-completing.json"))
	require.NoError(t, err)
	set := time.Unix(1, 0)
	assert.Equal(t, Node{
		Name: "w2", Hostname: "ew2", Address: "10.77.0.42", State: NodeIdle, Flags: FlagCompleting | FlagDrain | FlagDynamic,
		Reason: "leaving", ReasonUser: "root", ReasonTime: set, Partitions: []string{"a"}, CPUs: 8, RealMemory: 900,
		SlurmdVersion: "24.11.5", BootTime: set, SlurmdStartTime: set,
	}, withoutTimes(nodes[1]))
	assert.Equal(t, time.Date(2026, 12, 25, 2, 46, 22, 0, time.UTC), nodes[1].ReasonTime)
}

func TestUnknownNodeStatesAreFlagged(t *testing.T) {
	for text, want := range map[string]bool{"IDLE+CLOUD+POWERED_DOWN": false, "ASLEEP": true, "IDLE+ASLEEP": true, "IDLE+": true, "": true} {
		var node Node
		node.setState(text)
		assert.Equal(t, want, node.Unrecognised, text)
	}
}

func TestRecordedPartitionsAndReservations(t *testing.T) {
	for _, release := range releases {
		partitions, err := parsePartitions(recorded(t, release, "partitions.txt"))
		assert.NoError(t, err)
		assert.Equal(t, []Partition{
			{Name: "a", State: PartitionUp, Nodes: "w1"}, {Name: "b", State: PartitionUp, Default: true, Nodes: "w2"}, {Name: "h", State: PartitionUp, Nodes: "w3"},
		}, partitions)

		reservations, err := parseReservations(recorded(t, release, "reservations.json"))
		require.NoError(t, err)
		require.Len(t, reservations, 1)
		assert.Equal(t, Reservation{Name: "rp", Nodes: "w2", Partition: "b", EndTime: reservations[0].EndTime}, reservations[0])
		assert.WithinDuration(t, time.Date(2026, 12, 25, 4, 56, 9, 0, time.UTC), reservations[0].EndTime, time.Second)
	}
}

const (
	mark      = "|"
	jobHeader = "JOBID|JOBID|USER|STATE|REASON|PRIORITY|PARTITION|NODELIST|REQ_NODES|NODES|MAX_NODES|RESTART_COUNT|BATCH_FLAG|REQUEUE|END_TIME|EXEC_HOST|\n"
	jobRows   = `41|41|alice|RUNNING|None|1|a|w[1-2]|w1|2|2|1|1|1|1798166769|w2|
7_1|8|ops|COMPLETED|None|1|b|w3||1|0|0|1|0|1798166700|w3|
7_2|7|ops|PENDING|ReqNodeNotAvail, UnavailableNodes:w2|1|a,,b,a|||1|4|0|1|0|NONE|n/a|
7_3|7|ops|PENDING|ReqNodeNotAvail, UnavailableNodes:w2|1|a,,b,a|||1|4|0|1|0|NONE|n/a|
7_9|7|ops|PENDING|ReqNodeNotAvail, UnavailableNodes:w2|1|a,,b,a|||1|4|0|1|0|NONE|n/a|
12+1|13|svc|PENDING|BadConstraints|0|b|||1|1|0|0|0|N/A|n/a|
`
)

func TestJobs(t *testing.T) {
	jobs, err := parseJobs(jobHeader+jobRows, mark)
	require.NoError(t, err)
	assert.Equal(t, []Job{
		{
			ID: "41", Number: 41, Family: 41, User: "alice", State: Running, Reason: "None", Priority: 1, Partitions: []string{"a"},
			Nodes: "w[1-2]", RequiredNodes: "w1", BatchHost: "w2", NodeCount: "2", Restarts: 1, Batch: true, Requeue: true, EndTime: time.Unix(1798166769, 0).UTC(),
		},
		{
			ID: "7_1", Number: 8, Family: 7, User: "ops", State: Completed, Reason: "None", Priority: 1, Partitions: []string{"b"},
			Nodes: "w3", BatchHost: "w3", NodeCount: "1", Batch: true, EndTime: time.Unix(1798166700, 0).UTC(),
		},
		{
			ID: "7_[2-3,9]", Number: 7, Family: 7, User: "ops", State: Pending, Reason: "ReqNodeNotAvail, UnavailableNodes:w2", Priority: 1,
			Partitions: []string{"a", "b"}, NodeCount: "1-4", Batch: true,
		},
		{ID: "12+1", Number: 13, Family: 13, HetLeader: 12, User: "svc", State: Pending, Reason: ReasonBadConstraints, Partitions: []string{"b"}, NodeCount: "1"},
	}, jobs)
}

// parsers gives the number of records that each parser finds, beside a sample of its input.
func parsers(t testing.TB) map[string]struct {
	sample string
	parse  func(string) (int, error)
} {
	type parser = struct {
		sample string
		parse  func(string) (int, error)
	}
	return map[string]parser{
		"nodes": {recorded(t, "24.11", "nodes-draining-completing.txt"), func(text string) (int, error) {
			nodes, _, err := parseNodes(text)
			return len(nodes), err
		}},
		"JSON nodes":   {recorded(t, "26.05", "nodes-idle-and-down-notresponding.json"), counting(parseJSONNodes)},
		"partitions":   {recorded(t, "26.05", "partitions.txt"), counting(parsePartitions)},
		"reservations": {recorded(t, "26.05", "reservations.json"), counting(parseReservations)},
		"jobs":         {jobHeader + jobRows, counting(func(text string) ([]Job, error) { return parseJobs(text, mark) })},
	}
}

func counting[Record any](parse func(string) ([]Record, error)) func(string) (int, error) {
	return func(text string) (int, error) {
		records, err := parse(text)
		return len(records), err
	}
}

func TestOutputThatIsCutShortIsAnError(t *testing.T) {
	for name, parser := range parsers(t) {
		for end := range len(strings.TrimSpace(parser.sample)) {
			// Only the exit code tells of a cut that falls between two records.
			if text := parser.sample[:end]; !strings.HasSuffix(text, "\n\n") && !strings.HasSuffix(text, mark+"\n") {
				_, err := parser.parse(text)
				require.ErrorIs(t, err, ErrBadOutput, "%s cut at %d", name, end)
			}
		}
	}
}

func TestJSONWithoutItsListIsAnError(t *testing.T) {
	for _, text := range []string{`{}`, `null`, `{"nodes":[],"reservations":[],"errors":[{"description":"no"}]}`} {
		_, err := parseJSONNodes(text)
		assert.ErrorIs(t, err, ErrBadOutput, text)
		_, err = parseReservations(text)
		assert.ErrorIs(t, err, ErrBadOutput, text)
	}
}

func FuzzParsers(f *testing.F) {
	all := parsers(f)
	for _, parser := range all {
		f.Add(parser.sample)
	}
	f.Add("SLURM_VERSION = 24.11.5\nBOOT_TIME = 5\n")
	f.Add("slurm-wlm 24.11.5")
	f.Fuzz(func(t *testing.T, text string) {
		for name, parser := range all {
			if count, err := parser.parse(text); err != nil {
				assert.ErrorIs(t, err, ErrBadOutput, name)
				assert.Zero(t, count, name)
			}
		}
		if config, err := parseConfig(text); err == nil {
			assert.False(t, config.BootTime.IsZero())
		}
		if version, err := ParseVersion(text); err == nil {
			again, err := ParseVersion(version.String())
			assert.NoError(t, err)
			assert.Equal(t, version, again)
		}
	})
}

func TestReservationOnAllNodes(t *testing.T) {
	for flag, want := range map[string]bool{"ALL_NODES": true, "PART_NODES": true, "SPEC_NODES": false} {
		reservations, err := parseReservations(strings.Replace(recorded(t, "24.11", "reservations.json"), "IGNORE_JOBS", flag, 1))
		require.NoError(t, err)
		assert.Equal(t, want, reservations[0].AllNodes, flag)
	}
}
