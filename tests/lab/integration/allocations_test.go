//go:build lab

package integration

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// allocate gives science a monthly allocation, as the manual does. The lab's user works in physics, below it.
func (s story) allocate(cpuHours float64) {
	const option = `
accounts:
  science:
    allocation: {cpu-hours: %v, gpu-hours: 500, renew: monthly}
    accounts:
      physics:
        users: {%s: }
`
	file := path.Join(lab.Shared, s.t.Name()+"-accounts.yaml")
	require.NoError(s.t, os.WriteFile(suite.Lab().HostPath(file), fmt.Appendf(nil, option, cpuHours, lab.User), 0o644))
	s.Juju("config", labtest.ControllerApp, "accounts=@"+file)
}

func waitHeldByAllocation(job *labtest.Job) {
	job.Wait("waits for the allocation", func(record labtest.JobRecord) bool {
		return record.State == "PENDING" && record.Reason == "AssocGrpCPUMinutesLimit"
	})
}

// waitAllocationLimit waits until slurmctld has a GrpTRESMins for science that starts with the text.
func (s story) waitAllocationLimit(start string) {
	s.Eventually("science has GrpTRESMins="+start, func() error {
		out, err := s.Controller.Try("scontrol", "show", "assoc_mgr", "flags=assoc", "accounts=science")
		return cmp.Or(err, labtest.Expect(strings.Contains(out, "GrpTRESMins="+start), "it has %s", out))
	})
}

// moveToEndOfMonth gives the controller's machine a time zone so far ahead that the month ends there after a while.
// Machines of the lab share one clock, but the charm, sreport and slurmdbd's roll-up all go by local time.
func (s story) moveToEndOfMonth(after time.Duration) (renewal time.Time) {
	renewal = time.Now().UTC().Add(after).Truncate(time.Second)
	offset := time.Date(renewal.Year(), renewal.Month()+1, 1, 0, 0, 0, 0, time.UTC).Sub(renewal)
	// This is a zone file of RFC 8536 with one kind of local time.
	zone := struct {
		Magic             [4]byte
		_                 [32]byte
		Kinds, NameLength int32
		Offset            int32
		_                 [2]byte
		Name              [4]byte
	}{Magic: [4]byte{'T', 'Z', 'i', 'f'}, Kinds: 1, NameLength: 4, Offset: int32(offset / time.Second), Name: [4]byte{'L', 'A', 'B'}}
	var encoded bytes.Buffer
	require.NoError(s.t, binary.Write(&encoded, binary.BigEndian, zone))
	file := path.Join(lab.Shared, s.t.Name()+"-zone")
	require.NoError(s.t, os.WriteFile(suite.Lab().HostPath(file), encoded.Bytes(), 0o644))
	s.Controller.Run("cp", "--remove-destination", file, "/etc/localtime")
	s.Controller.Run("systemctl", "restart", "slurmdbd", "muster-exporter")
	s.WaitAccounting()
	return renewal
}

func TestAllocations(t *testing.T) {
	slow(t)
	t.Parallel()
	suite.Install(t, "cmd/juju-slurm")
	s := story{t: t, Cluster: suite.NewCluster(t, labtest.ClusterSpec{
		Spares:     1,
		Controller: labtest.Config{"metrics-address": "binding"},
		Compute:    []labtest.Compute{{Name: "compute", Units: 2}},
	})}
	s.AddAccounting(s.Controller)
	prometheus := s.Spares[0]
	dir := withAlertFiles(t, prometheus, "prometheus")
	prometheus.WriteFile("/etc/prometheus/alerts.yaml", prometheus.ReadFile(dir+"/alerts.yaml"), 0o644)
	prometheus.WriteFile("/etc/prometheus/prometheus.yml", fmt.Sprintf(
		"{global: {scrape_interval: 3s, evaluation_interval: 3s}, rule_files: [alerts.yaml], scrape_configs: [{job_name: muster, static_configs: [{targets: ['%s:9342']}]}]}",
		s.Controller.Address), 0o644)
	prometheus.Run("systemctl", "restart", "prometheus")
	const science = `{account="science",resource="cpu"}`
	const nearlySpent = `ALERTS{alertstate="firing",alertname="MusterAllocationNearlySpent",account="science"}`
	var untimed, tooLong *labtest.Job

	s.scene("a job with no time limit starts", func() {
		s.allocate(1)
		s.waitAllocationLimit("cpu=60(")
		s.Eventually("limits are enforced", func() error {
			out, err := s.Controller.Try("scontrol", "show", "config")
			return cmp.Or(err, labtest.Expect(strings.Contains(out, ",safe"), "they are not"))
		})
		untimed = s.Submit()
		untimed.WaitRunning()
	})

	s.scene("a job that does not fit waits, and starts when the budget is raised", func() {
		s.Eventually("the limit is back", func() error {
			out, err := s.Controller.Try("scontrol", "show", "assoc_mgr", "flags=assoc", "accounts=science")
			return cmp.Or(err, labtest.Expect(!strings.Contains(out, "GrpTRESMins=cpu=N"), "it has %s", out))
		})
		job := s.Submit("--time=120")
		waitHeldByAllocation(job)
		s.waitSeries(prometheus, "muster_allocation_budget_seconds"+science+" == 3600")
		s.Dispatch(ctl, "update-status")
		assert.Equal(t, "PENDING", job.Record().State)
		s.allocate(3)
		job.WaitRunning()
		s.Eventually("the first job has used three minutes", func() error {
			out, err := s.Controller.Try("sacct", "--allusers", "--allocations", "--noheader", "--format=CPUTimeRAW", "--jobs="+untimed.ID)
			var seconds int
			_, scanErr := fmt.Sscan(out, &seconds)
			return cmp.Or(err, scanErr, labtest.Expect(seconds >= 180, "it has used %d s", seconds))
		})
		job.FinishUndisturbed()
	})

	s.scene("a spent allocation kills no job, and fires its alert", func() {
		s.allocate(0.05)
		s.waitAllocationLimit("cpu=0(")
		tooLong = s.Submit("--time=2")
		waitHeldByAllocation(tooLong)
		// The exporter reads the usage soon after it starts, and otherwise only every 5 minutes.
		s.Controller.Run("systemctl", "restart", "muster-exporter")
		s.waitSeries(prometheus, `muster_account_usage_seconds{account="physics",resource="cpu"} >= 180`)
		// The alert takes a minute, in which slurmctld looks twice for jobs to kill.
		s.waitSeries(prometheus, nearlySpent)
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		require.NoError(t, json.Unmarshal([]byte(prometheus.ReadFile(dir+"/dashboards/accounts.json")), &dashboard))
		require.NotEmpty(t, dashboard.Panels)
		for _, panel := range dashboard.Panels {
			s.waitSeries(prometheus, strings.ReplaceAll(panel.Targets[0].Expr, "$cluster", "muster"))
		}
		untimed.FinishUndisturbed()
		s.WaitActive(ctl)
	})

	s.scene("a new month renews it", func() {
		renewal := s.moveToEndOfMonth(time.Minute)
		// The next check was timed in the old zone, and another job that is held back brings it forward.
		waitHeldByAllocation(s.Submit("--time=600"))
		tooLong.WaitRunning()
		assert.False(t, time.Now().Before(renewal), "the job has started before midnight")
		tooLong.FinishUndisturbed()
		s.waitSeries(prometheus, "muster_allocation_spent_seconds"+science+" < 180")
		s.waitSeries(prometheus, "absent("+nearlySpent+")")
		assert.Regexp(t, `(?s)allocation of 0.05 CPU-hours is spent.*allocation of 0.05 CPU-hours is renewed`, s.Juju("slurm", "history"))
	})
}
