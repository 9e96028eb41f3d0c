package failover

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/conffile"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/state"
	"github.com/muster-hpc/muster/internal/report"
	"github.com/muster-hpc/muster/lib/juju"
)

var otherKey = secondReports(func(r *state.Report) { r.Key = "another" })

func TestListControllers(t *testing.T) {
	const listed = true
	const leftOut = false
	silent := secondReports(func(r *state.Report) { r.Time = now.Add(-time.Minute) })
	troubled := secondReports(func(r *state.Report) { r.Problem = "its disk is full" })
	noReport := func(f *Facts) { f.Storage.Shared.Reports = f.Storage.Shared.Reports[:1] }
	for _, row := range []struct {
		name    string
		changes []change
		listed  bool
		problem string
	}{
		{"a running standby is ready", nil, listed, ""},
		{"another patch level of the release will do", []change{secondReports(func(r *state.Report) { r.SlurmVersion = "24.11.7" })}, listed, ""},
		{"a standby stays while Juju does not answer", []change{goalUnread}, listed, ""},

		{"no standby is listed while the state is to move", []change{wantsOwnDisk}, leftOut, "about to move"},
		{"a unit must have written to the storage", []change{noReport}, leftOut, "written nothing"},
		{"it needs its own hostname", []change{secondReports(func(r *state.Report) { r.Hostname = first.Hostname })}, leftOut, "its own hostname and address"},
		{"it needs its own address", []change{secondReports(func(r *state.Report) { r.Address = first.Address })}, leftOut, "its own hostname and address"},
		{"its name must be fit for slurm.conf", []change{secondReports(func(r *state.Report) { r.Hostname = "two words" })}, leftOut, "slurm.conf cannot list it"},
		{"it needs the primary's version of IP", []change{secondReports(func(r *state.Report) { r.Address = "2001:db8::1" })}, leftOut, "IPv4 and the other IPv6"},
		{"another release of Slurm takes even a listed standby out", []change{secondReports(func(r *state.Report) { r.SlurmVersion = "25.05.1" })}, leftOut, "it has Slurm 25.05.1, and the primary 24.11.5"},
		{"so does an earlier release", []change{secondReports(func(r *state.Report) { r.SlurmVersion = "24.05.8" })}, leftOut, "it has Slurm 24.05.8"},
		{"a silent unit is not added", []change{secondUnlisted, silent, otherKey}, leftOut, "since 2026-03-01 11:59Z"},
		{"a unit without the key is not added", []change{secondUnlisted, otherKey}, leftOut, "yet to take the key"},

		{"a standby that dies stays listed, and is not ready", []change{silent, troubled}, listed, "since 2026-03-01 11:59Z"},
		{"a standby's own problem is passed on", []change{troubled}, listed, "its disk is full"},
		{"a standby is not ready until its slurmctld runs", []change{secondReports(func(r *state.Report) { r.Running = false })}, listed, "yet to start"},
		{"a new standby is added, and is not ready yet", []change{secondUnlisted}, listed, "yet to start"},
	} {
		t.Run(row.name, func(t *testing.T) {
			controllers := ListControllers(onFirst(append([]change{shared}, row.changes...)...))

			assert.Equal(t, row.listed, len(controllers.Listed.Standbys) == 1, "listed")
			require.Len(t, controllers.Others, 1)
			assert.Equal(t, row.problem == "", controllers.Others[0].Problem == "", "ready")
			assert.Contains(t, controllers.Others[0].Problem, row.problem)
		})
	}
}

func TestOrderOfControllers(t *testing.T) {
	for _, row := range []struct {
		name  string
		facts Facts
		want  []conffile.Host
	}{
		{"without shared storage there is one", onFirst(), []conffile.Host{first}},
		{"the one in control comes first", onSecond(shared, secondTookOver), []conffile.Host{second, first}},
		{"a standby sees the primary's order", onSecond(shared), []conffile.Host{first, second}},
		{"a unit that is being removed is left out", onSecond(shared, secondTookOver, firstDying), []conffile.Host{second}},
		{"none is added while Juju does not answer", onFirst(shared, secondUnlisted, goalUnread), []conffile.Host{first}},
	} {
		t.Run(row.name, func(t *testing.T) { assert.Equal(t, row.want, ListControllers(row.facts).Listed.Hosts()) })
	}
}

func TestStandbysWithOtherKeys(t *testing.T) {
	same := onFirst(shared)
	assert.Empty(t, StandbysWithOtherKeys(same, ListControllers(same)))

	behind := onFirst(shared, otherKey)
	assert.Equal(t, []string{second.Unit}, StandbysWithOtherKeys(behind, ListControllers(behind)))
}

func TestControllersArePresentedAsReadyOrNot(t *testing.T) {
	controllers := Controllers{Others: []Other{{Unit: "slurmctld/1"}, {Unit: "slurmctld/2", Problem: "it is down"}}}

	assert.Equal(t, []string{"backup slurmctld/1 is ready"}, controllers.Summary())
	assert.Equal(t, []juju.Status{juju.Waiting("backup slurmctld/2 is not ready: it is down")}, controllers.Problems())
	assert.Equal(t, []report.Standby{{Unit: "slurmctld/1", Ready: true}, {Unit: "slurmctld/2", Problem: "it is down"}}, controllers.Describe())
}

func TestRefusedTargetIsPresented(t *testing.T) {
	refusal := juju.Blocked("nothing is mounted there")

	assert.Equal(t, []juju.Status{refusal}, Target{Err: fmt.Errorf("state-directory: %w", refusal)}.Problems())
	assert.Empty(t, Target{}.Problems())
}
