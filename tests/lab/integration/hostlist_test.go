//go:build lab

package integration

import (
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
	"github.com/muster-hpc/muster/tests/lab"
)

func TestHostlistsAgreeWithSlurm(t *testing.T) {
	t.Parallel()
	machine := suite.NewMachines(t, lab.Slurm, 1)[0]
	machine.WriteFile("/etc/slurm/slurm.conf", "ClusterName=x\nSlurmctldHost=localhost\n", 0o644)
	// show runs one query for each list, and returns the words of each answer.
	show := func(what string, lists []string) (answers [][]string) {
		const script = `what=$1; shift; for list; do scontrol show "$what" "$list" | tr '\n' ' '; echo; done`
		for line := range strings.Lines(machine.Run(append([]string{"sh", "-c", script, "sh", what}, lists...)...)) {
			answers = append(answers, strings.Fields(line))
		}
		require.Len(t, answers, len(lists))
		return answers
	}

	random := mathrand.New(mathrand.NewPCG(1, 2))
	var typed, spelled, ours []string
	var names [][]string
	for range 150 {
		list := randomHostlist(random)
		expanded, err := hostlist.Expand(list)
		require.NoError(t, err)
		typed = append(typed, list)
		names = append(names, expanded)
		spelled = append(spelled, strings.Join(expanded, ","))
		ours = append(ours, hostlist.Compress(expanded))
	}
	for i, got := range show("hostnames", typed) {
		assert.Equal(t, got, names[i], "expanding %s", typed[i])
	}
	for i, got := range show("hostnames", ours) {
		assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(names[i]))), got, "Slurm reading our %s", ours[i])
	}
	for i, theirs := range show("hostlist", spelled) {
		got, err := hostlist.Expand(strings.Join(theirs, ","))
		assert.NoError(t, err)
		assert.Equal(t, names[i], got, "reading Slurm's %s", theirs)
	}
}

// randomHostlist mixes plain names, padding, ranges that gain a digit, and several brackets in a name.
func randomHostlist(random *mathrand.Rand) string {
	some := func(most int, separator string, one func() string) string {
		parts := make([]string, 1+random.IntN(most))
		for i := range parts {
			parts[i] = one()
		}
		return strings.Join(parts, separator)
	}
	word := func() string { return []string{"n", "compute-", "gpu-a100-", "r2d", "x.y_"}[random.IntN(5)] }
	span := func() string {
		width := random.IntN(4)
		low := []int{0, 1, 8, 9, 42, 98}[random.IntN(6)]
		if length := random.IntN(4); length > 0 {
			return fmt.Sprintf("%0*d-%0*d", width, low, width, low+length)
		}
		return fmt.Sprintf("%0*d", width, low)
	}
	return some(3, ",", func() string {
		if random.IntN(4) == 0 {
			return word() + []string{"login", "7", "007", "10"}[random.IntN(4)]
		}
		return some(2, "", func() string { return word() + "[" + some(3, ",", span) + "]" })
	})
}
