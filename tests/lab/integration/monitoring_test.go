//go:build lab

package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/interfaces/cosagent"
	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// withAlertFiles installs a package on a machine, and returns a folder there that has the alerts and the dashboards.
func withAlertFiles(t *testing.T, machine *labtest.Machine, program string) string {
	dir := path.Join(lab.Shared, t.Name())
	require.NoError(t, os.CopyFS(suite.Lab().HostPath(dir), os.DirFS(repository+"/charm/slurmctld/monitoring")))
	machine.Run("apt-get", "-qq", "-y", "--no-install-recommends", "install", program)
	return dir
}

func TestAlertRules(t *testing.T) {
	t.Parallel()
	machine := suite.NewMachines(t, lab.Bare, 1)[0]
	assert.Contains(t, machine.Run("promtool", "test", "rules", withAlertFiles(t, machine, "promtool")+"/alerts_test.yaml"), "SUCCESS")
}

// waitSeries waits until a query has a result.
func (s story) waitSeries(prometheus *labtest.Machine, query string) {
	s.t.Helper()
	s.Eventually(query, func() error {
		out, err := prometheus.Try("curl", "-sS", "--data-urlencode", "query="+query, "http://localhost:9090/api/v1/query")
		return cmp.Or(err, labtest.Expect(strings.Contains(out, `"value":`) && !strings.Contains(out, "NaN"), "it gives %s", out))
	})
}

func TestMonitoring(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{Spares: 1, Compute: []labtest.Compute{
		{Name: "compute", Units: 2, Config: labtest.Config{"gres-config": "Name=gpu File=/dev/zero,/dev/full"}},
	}})}
	prometheus := s.Spares[0]
	job := s.Submit("--nodelist=compute-1", "--gres=gpu:1", "--mem=100")
	job.WaitRunning()
	s.Submit("--hold", "--array=1-9:2")
	firing := func(alert string) string { return `ALERTS{alertstate="firing",alertname="` + alert + `"}` }

	s.scene("the metrics stay on loopback until they are asked for", func() {
		s.Eventually("the exporter has read Slurm", func() error {
			out, err := s.Controller.Try("curl", "-sS", "http://127.0.0.1:9342/metrics")
			return cmp.Or(err, labtest.Expect(strings.Contains(out, "muster_nodes"), "it serves %s", out))
		})
		_, err := prometheus.Try("curl", "-sS", "http://"+s.Controller.Address+":9342/metrics")
		require.ErrorContains(t, err, "connect")
		s.Juju("config", labtest.ControllerApp, "metrics-address=binding")
		s.Eventually("another machine can scrape", func() error {
			_, err := prometheus.Try("curl", "-sS", "--fail", "http://"+s.Controller.Address+":9342/metrics")
			return err
		})
	})

	s.scene("Prometheus scrapes what cos-agent is told, and every panel has data", func() {
		agent := shellCharm(t, "agent", map[string]string{
			"metadata.yaml": "{name: agent, summary: Stands in, description: Stands in., subordinate: true, requires: {cos-agent: {interface: cos_agent, scope: container}}}",
			"dispatch":      "#!/bin/sh -e\n[ -z \"$JUJU_REMOTE_UNIT\" ] || relation-get config >/run/cos-agent.json\nstatus-set active ready\n",
		})
		s.Juju("deploy", string(agent))
		s.Integrate(labtest.ControllerApp, "agent")
		var offer cosagent.Config
		s.Eventually("the agent has the offer", func() error {
			text, err := s.Controller.Try("cat", "/run/cos-agent.json")
			return cmp.Or(err, json.Unmarshal([]byte(text), &offer))
		})
		dir := withAlertFiles(t, prometheus, "prometheus")
		rules, _ := json.Marshal(offer.AlertRules)
		jobs, _ := json.Marshal(offer.ScrapeJobs)
		prometheus.WriteFile("/etc/prometheus/offered.yaml", string(rules), 0o644)
		prometheus.WriteFile("/etc/prometheus/alerts.yaml", prometheus.ReadFile(dir+"/alerts.yaml"), 0o644)
		prometheus.WriteFile("/etc/prometheus/prometheus.yml",
			fmt.Sprintf("{global: {scrape_interval: 3s, evaluation_interval: 3s}, rule_files: [alerts.yaml, offered.yaml], scrape_configs: %s}", jobs), 0o644)
		prometheus.Run("systemctl", "restart", "prometheus")
		for _, query := range []string{
			`muster_gpus{state="allocated"} == 1`, `muster_gpus{state="idle"} == 3`, `muster_memory_bytes{state="allocated"} == 100 * 2^20`,
			`muster_partition_nodes{partition="compute",state="idle"} == 1`, `muster_jobs{state="pending",reason="JobHeldUser"} == 5`, `muster_jobs{state="running"} == 1`,
		} {
			s.waitSeries(prometheus, query)
		}
		for _, name := range []string{"cluster", "changes"} {
			var dashboard struct {
				Panels []struct{ Targets []struct{ Expr string } }
			}
			require.NoError(t, json.Unmarshal([]byte(prometheus.ReadFile(dir+"/dashboards/"+name+".json")), &dashboard))
			require.NotEmpty(t, dashboard.Panels)
			for _, panel := range dashboard.Panels {
				s.waitSeries(prometheus, strings.ReplaceAll(panel.Targets[0].Expr, "$cluster", "muster"))
			}
		}
		assert.Equal(t, "muster-exporter\n", s.Controller.Run("sh", "-c", "stat -c %U /proc/$(systemctl show -P MainPID muster-exporter)"))
		_, err := s.Controller.Try("curl", "-sS", "http://localhost:9342/metrics")
		assert.ErrorContains(t, err, "connect", "it listens at its bound address alone")
	})

	s.scene("a stuck removal fires its alert", func() {
		s.RemoveUnits("compute/1")
		s.waitSeries(prometheus, "muster_blocked_removal_age_seconds > 0")
		// The test cannot wait a day, so it moves the start of the removal back.
		s.Exec(ctl, `sed -i 's/"compute-1": "20[0-9][0-9]-/"compute-1": "2020-/' /var/lib/slurm/slurmctld/muster-history.json`)
		s.waitSeries(prometheus, firing("MusterRemovalStuck"))
	})

	s.scene("the history says who requeued a job", func() {
		s.Run(ctl, "evict", labtest.Params{"nodes": "compute-1"})
		other := s.Submit("--nodelist=compute-0")
		other.WaitRunning()
		s.Machine("compute/0").PowerOff()
		for id, pattern := range map[string]string{
			job.ID:   `drain +compute-1 +muster: leaving; running: job 1\n(.*\n)*.* requeue +job 1 +an operator ran the evict action\n`,
			other.ID: `requeue +job \d+ +Slurm did, since compute-0 went down: Not responding\n`,
		} {
			s.Eventually("the history has the requeue of job "+id, func() error {
				told := s.Juju("slurm", "history", "--job", id, "--since", "1d")
				return labtest.Expect(regexp.MustCompile(pattern).MatchString(told), "it is\n%s", told)
			})
		}
		t.Log(s.Juju("slurm", "history"))
	})

	s.scene("a dead controller fires its alerts", func() {
		s.Controller.Run("systemctl", "mask", "--now", "slurmctld")
		s.waitSeries(prometheus, firing("MusterControllerDown"))
		s.Controller.PowerOff()
		s.waitSeries(prometheus, firing("MusterControllerUnreachable"))
	})
}
