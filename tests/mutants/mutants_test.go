//go:build mutants

package mutants

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const repository = "../.."

// edit replaces a text that its file has once. In the new text, MUTANT is true while the mutant is on.
type edit struct{ file, rule, switchable string }

type mutant struct {
	name, caughtBy string
	edits          []edit
}

func TestSimulationsCatchEachBrokenPromise(t *testing.T) {
	program := build(t, "tests/simulations", all.promises)
	for _, m := range all.promises {
		t.Run(m.name, func(t *testing.T) { catch(t, program, m, "-simulations=3000") })
	}
}

func TestFamiliesCatchEachBrokenPromise(t *testing.T) {
	program := build(t, "tests/simulations", slices.Concat(slices.Collect(maps.Values(all.families))...))
	for family, mutants := range all.families {
		for _, m := range mutants {
			// One simulation in 27 has a given family and no other.
			t.Run(m.name, func(t *testing.T) { catch(t, program, m, "-family="+family, "-simulations=30000") })
		}
	}
}

// catch plays simulations until one fails as the mutant should.
func catch(t *testing.T, program testProgram, m mutant, args ...string) {
	simulations := program(t, m.name, append(args, "-test.v", "-test.run=^TestSimulations$", "-failures=3000")...)
	caught := firstMatch(t, simulations, regexp.MustCompile(`with -replay \d+: broken promise: .*(`+m.caughtBy+`).*`))
	require.NotEmpty(t, caught, "the simulations missed it")
	t.Log(caught)
}

func TestScenariosCatchEachOpenRace(t *testing.T) { catchEach(t, "tests/scenarios", all.races) }

func TestThePluginsTestsCatchEachBrokenRule(t *testing.T) {
	catchEach(t, "cmd/juju-slurm/internal/cli", all.plugin)
}

func catchEach(t *testing.T, tests string, mutants []mutant) {
	program := build(t, tests, mutants)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			out, _ := program(t, m.name, "-test.failfast", "-test.run=^"+m.caughtBy+"$").CombinedOutput()
			assert.Contains(t, string(out), "--- FAIL: "+m.caughtBy, "the scenario missed it")
			out, err := program(t, "", "-test.run=^"+m.caughtBy+"$").CombinedOutput()
			assert.NoError(t, err, "the scenario fails without the mutant too:\n%s", out)
		})
	}
}

// testProgram runs a package's tests with one mutant switched on.
type testProgram func(t *testing.T, on string, args ...string) *exec.Cmd

// build compiles a package's tests once, with all the mutants in them and switched off. It uses an
// overlay, so the source is never changed.
func build(t *testing.T, tests string, mutants []mutant) testProgram {
	dir := t.TempDir()
	replace := map[string]string{}
	for file, text := range mutatedSources(t, mutants) {
		original, err := filepath.Abs(filepath.Join(repository, file))
		require.NoError(t, err)
		replace[original] = filepath.Join(dir, fmt.Sprint(len(replace), ".go"))
		require.NoError(t, os.WriteFile(replace[original], []byte(text), 0o600))
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	require.NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	program := filepath.Join(dir, "mutants.test")
	require.NoError(t, os.WriteFile(overlay, index, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-overlay", overlay, "-vet=off", "-o", program, filepath.Join(repository, tests)).CombinedOutput()
	require.NoError(t, err, "%s", out)

	return func(t *testing.T, on string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = filepath.Join(repository, tests)
		cmd.Env = append(os.Environ(), "MUTANT="+on)
		return cmd
	}
}

// mutatedSources returns the edited files by path, and for each of their packages a file with the switch.
func mutatedSources(t *testing.T, mutants []mutant) map[string]string {
	sources := map[string]string{}
	for _, m := range mutants {
		for _, e := range m.edits {
			if sources[e.file] == "" {
				text, err := os.ReadFile(filepath.Join(repository, e.file))
				require.NoError(t, err)
				sources[e.file] = string(text)
			}
			require.Equal(t, 1, strings.Count(sources[e.file], e.rule), "%s must hold %q once; update the mutant %q", e.file, e.rule, m.name)
			switchable := strings.ReplaceAll(e.switchable, "MUTANT", fmt.Sprintf("(mutant == %q)", m.name))
			sources[e.file] = strings.Replace(sources[e.file], e.rule, switchable, 1)

			folder := filepath.Dir(e.file)
			sources[folder+"/mutant.go"] = "package " + filepath.Base(folder) + `; import "os"; var mutant = os.Getenv("MUTANT")`
		}
	}
	return sources
}

// firstMatch runs a program until it prints a line that matches.
func firstMatch(t *testing.T, program *exec.Cmd, wanted *regexp.Regexp) string {
	stdout, err := program.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, program.Start())
	defer func() {
		_ = program.Process.Kill()
		_ = program.Wait()
	}()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := wanted.FindString(lines.Text()); match != "" {
			return match
		}
	}
	return ""
}
