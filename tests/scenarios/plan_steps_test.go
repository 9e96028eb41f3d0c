package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/clustertest"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest"
)

// logOfNextHook lets the controller run one hook, and returns what the hook has logged.
func logOfNextHook(t *testing.T, cluster *clustertest.Cluster) (lines []string) {
	t.Helper()
	unit := cluster.Model.Unit(controller)
	hooks := len(unit.Hooks())
	logged := len(unit.Logs())
	ended := cluster.Model.AdvanceUntil(10*time.Minute, func() bool { return len(unit.Hooks()) > hooks && unit.RunningHook() == "" })
	require.True(t, ended)
	require.Len(t, unit.Hooks(), hooks+1)
	for _, entry := range unit.Logs()[logged:] {
		lines = append(lines, entry.Message)
	}
	return lines
}

// assertLogHasSteps expects a plan's steps with their reasons: those that are due in order, and the routine ones anywhere.
func assertLogHasSteps(t *testing.T, log []string, plan report.Plan) {
	t.Helper()
	for _, planned := range plan.NextPass {
		assert.NotEmpty(t, planned.What)
		assert.NotEmpty(t, planned.Why, planned.What)
		assert.Contains(t, plan.Text(), planned.String())
	}
	require.NotEmpty(t, plan.RoutineSteps())
	for _, routine := range plan.RoutineSteps() {
		assert.Contains(t, strings.Join(log, "\n"), routine.String())
	}
	// The log gives the parts of a command to Slurm as attributes.
	commands := map[report.PassStep]string{}
	for _, command := range plan.Steps {
		commands[command.InWords()] = fmt.Sprintf("%s target=%s detail=%q", command.Action, command.Target, command.Detail)
	}
	for _, due := range plan.DueSteps() {
		line := fmt.Sprintf("%s why=%q", cmp.Or(commands[due], due.What), due.Why)
		require.Contains(t, log, line)
		log = log[slices.Index(log, line)+1:]
	}
}

func dueSteps(plan report.Plan) (whats []string) {
	for _, due := range plan.DueSteps() {
		whats = append(whats, due.What)
	}
	return whats
}

func TestPlanAndLogShowTheSameStepsAndNoSecret(t *testing.T) {
	const password = "hunter2"
	cluster := newCluster(t, withNodes("compute", 2))
	cluster.Model.Deploy("relay", jujutest.NewCharm(t, nil, "name: relay\nprovides: {smtp: {interface: smtp}}"))
	passwordID := cluster.Model.AddSecret(juju.Bag{"password": password}, controllerApp)
	cluster.Model.Integrate(controllerApp, "relay").SetData("relay", juju.Bag{
		"host": "mx", "port": "587", "auth_type": "plain", "transport_security": "starttls", "user": "u", "password_id": passwordID,
	})
	cluster.DeployAccounting()
	cluster.Advance(10 * time.Minute)

	// shown gathers all that the plan action returns, and secrets each key that has existed meanwhile.
	var shown []string
	secrets := map[string]bool{password: true}
	showPlan := func() report.Plan {
		for _, secret := range cluster.Model.Secrets() {
			for name, value := range secret.Content {
				if secret.Owner == controllerApp && strings.HasSuffix(name, "key") && value != "" {
					// A key in PEM has several lines, which the log and JSON would escape.
					secrets[slices.MaxFunc(strings.Split(value, "\n"), func(a, b string) int { return len(a) - len(b) })] = true
				}
			}
		}
		results := cluster.Run(controller, "plan", nil)
		shown = append(shown, results["text"], results["json"])
		plan, err := report.Decode(results["json"])
		require.NoError(t, err)
		assert.Equal(t, plan.Text(), results["text"])
		return plan
	}

	idle := showPlan()
	assert.Empty(t, idle.DueSteps())
	assert.Contains(t, idle.Text(), "Next pass:\n  nothing to do\n")
	assert.Contains(t, idle.Text(), "send mail through mx: the smtp relation names it")

	drainByHand(cluster, "compute-0", "fan")
	setParameters(cluster, "KillWait=7")
	changed := showPlan()
	assert.Subset(t, dueSteps(changed), []string{"record 1 event", "reconfigure slurmctld"})
	assertLogHasSteps(t, logOfNextHook(t, cluster), changed)

	cluster.Advance(5 * time.Minute)
	cluster.Machine("compute/1").ForceRemove()
	departed := showPlan()
	assert.Subset(t, dueSteps(departed), []string{"record 1 event", "save the ledger", "drain compute-1 (muster: leaving)"})
	assertLogHasSteps(t, logOfNextHook(t, cluster), departed)

	cluster.Advance(10 * time.Minute)
	cluster.Run(controller, "rotate-auth-key", nil)
	showPlan()
	cluster.Advance(10 * time.Minute)
	assert.Contains(t, showPlan().Text(), "Next pass:\n  nothing to do\n")

	for _, entry := range cluster.Model.Unit(controller).Logs() {
		shown = append(shown, entry.Message)
	}
	everything := strings.Join(shown, "\n")
	assert.Contains(t, everything, "every daemon signs with the new key, so the old one can go")
	require.Len(t, secrets, 4, "the password, the JWT key, and the old and the new authentication key")
	for secret := range secrets {
		assert.NotContains(t, everything, secret)
	}
}
