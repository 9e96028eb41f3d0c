//go:build mutants

package scenarios

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutants each take one safety rule out of the product, and name the promise that must then break.
var mutants = []struct{ name, file, rule, without, breach string }{
	{
		"purge gate of nodes removed", "lib/membership/lifecycle.go",
		"n.seen != nil && len(n.references) > 0", "false", "still named|job was lost",
	},
	{
		"purge gate of partitions removed", "lib/membership/partitions.go",
		" && len(part.blockers) == 0", "", "still named|job was lost",
	},
	{
		"unseen partitions forgotten", "lib/membership/references.go",
		"suspect && alive(job)", "suspect && false", "job was lost",
	},
	{
		"error read as empty", "charm/slurmctld/observe.go",
		"o.Jobs, err = c.slurm.Jobs(ctx); err != nil", "o.Jobs, _ = c.slurm.Jobs(ctx); err != nil", "still named|job was lost",
	},
	{
		"ownership check removed", "lib/membership/service.go",
		"case n.holder == HeldByOperator:", "case false:", "operator's drain was touched",
	},
	{
		"resume not filtered", "charm/slurmctld/action_nodes.go",
		"why := whyNotResume(node)", `why := ""`, "departed node was resumed",
	},
	{
		"new node attached before its drain", "lib/membership/lifecycle.go",
		`n.seen != nil && (n.record.Attached || n.holder != "")`, "true", "not ready",
	},
	{
		"hold removed", "charm/slurmd/hold.go",
		"answered && work.level == idle {", "answered {", "job was lost",
	},
}

// TestHistoriesCatchMutants builds each mutant with an overlay, so the source is never changed.
func TestHistoriesCatchMutants(t *testing.T) {
	for _, mutant := range mutants {
		t.Run(mutant.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "..", mutant.file))
			require.NoError(t, err)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), mutant.rule), "%s must hold %q once; update the mutant", mutant.file, mutant.rule)

			changed, overlay := filepath.Join(t.TempDir(), "mutant.go"), filepath.Join(t.TempDir(), "overlay.json")
			index, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), mutant.rule, mutant.without, 1)), 0o600))
			require.NoError(t, os.WriteFile(overlay, index, 0o600))

			program := filepath.Join(t.TempDir(), "mutant.test")
			out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-vet=off", "-o", program, ".").CombinedOutput()
			require.NoError(t, err, "%s", out)

			caught := firstMatch(t, program, regexp.MustCompile(`failed after \d+ tests: broken promise: .*(`+mutant.breach+`).*`))
			require.NotEmpty(t, caught, "the histories missed it")
			t.Log(caught)
		})
	}
}

// firstMatch runs the histories until they print a line that matches.
func firstMatch(t *testing.T, program string, wanted *regexp.Regexp) string {
	histories := exec.CommandContext(t.Context(), program, "-test.v", "-test.run=^TestHistories$")
	histories.Env = append(os.Environ(), "RAPID_SHRINKTIME=0s")
	stdout, err := histories.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, histories.Start())
	defer func() { _, _ = histories.Process.Kill(), histories.Wait() }()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := wanted.FindString(lines.Text()); match != "" {
			return match
		}
	}
	return ""
}
