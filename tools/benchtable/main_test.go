package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTableJudgesWhatRan(t *testing.T) {
	figures, passed := read(strings.NewReader(`BenchmarkIdlePass-2  1  5 ns/op  6 is-leader-ms  120 pass-ms  20 ratio
BenchmarkRemove1000Nodes/remove-application-2  1  6 controller-commands  1000 baseline-commands
BenchmarkRemove1000Nodes/force-2  1  3 controller-commands
FAIL
`))
	var table strings.Builder
	write(&table, figures)
	assert.False(t, passed)
	assert.Regexp(t, `^WORK.*\nIdle pass, 3 nodes: 120 ms +is-leader: 6 ms +20 ratio +at most 18 +MISSED\n.* 6 controller-commands +at most 20 +met\n$`, table.String())
}
