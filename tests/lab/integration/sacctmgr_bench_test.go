//go:build lab

package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// The tree of the benchmarks. Each account has a share of its own, so that no two can be added together.
const (
	benchAccounts        = 500
	benchUsersPerAccount = 20
	benchUsers           = benchAccounts * benchUsersPerAccount
)

// addUsersOneByOne prints the microseconds of one sacctmgr that adds one user, as the mean of 50.
const addUsersOneByOne = `a=${EPOCHREALTIME/./}
for i in $(seq 50); do sacctmgr -i add user sample$i account=root >/dev/null || exit; done
echo $(((${EPOCHREALTIME/./}-a)/50))
sacctmgr -i delete user name=$(seq -s, -f sample%g 50) >/dev/null`

// secondsPerUser samples the baseline. Its cost grows in line with the users in the database, so that of a whole
// load is the mean of a sample before and a sample after.
func secondsPerUser(b *testing.B, machine *labtest.Machine) float64 {
	var microseconds float64
	_, err := fmt.Sscan(machine.Run("bash", "-c", addUsersOneByOne), &microseconds)
	require.NoError(b, err)
	return microseconds / 1e6
}

// BenchmarkDatabaseClient times the client alone, without Juju.
func BenchmarkDatabaseClient(b *testing.B) {
	box := newSacctmgrBox(b, "")
	var changes []slurmdb.Change
	for i := range benchAccounts {
		account := fmt.Sprint("group", i)
		changes = append(changes, sacctmgrChange(slurmdb.Add, slurmdb.AccountID(account), "parent=root", fmt.Sprint("Fairshare=", i+2)))
		for j := range benchUsersPerAccount {
			changes = append(changes, sacctmgrChange(slurmdb.Add, slurmdb.AssociationID(account, fmt.Sprintf("user%dx%d", i, j), "")))
		}
	}
	timed := func(f func()) float64 {
		start := time.Now()
		f()
		return time.Since(start).Seconds()
	}
	first := secondsPerUser(b, box.Machine)
	load := timed(func() { box.change(changes...) })
	oneByOne := benchUsers * (first + secondsPerUser(b, box.Machine)) / 2

	for b.Loop() {
		const samples = 15
		var reads, shows []float64
		for range samples {
			reads = append(reads, timed(func() { require.Greater(b, len(box.read().Records), 2*benchUsers) }))
			shows = append(shows, timed(func() { require.Greater(b, strings.Count(box.Run("sacctmgr", "show", "assoc"), "\n"), benchUsers) }))
		}
		slices.Sort(reads)
		slices.Sort(shows)
		b.ReportMetric(load, "load-s")
		b.ReportMetric(oneByOne, "one-by-one-s")
		b.ReportMetric(oneByOne/load, "times-faster")
		b.ReportMetric(reads[samples/2]*1e3, "read-ms")
		b.ReportMetric(shows[samples/2]*1e3, "show-assoc-ms")
		b.ReportMetric(reads[samples/2]/shows[samples/2], "read/show")
	}
}

// checkAndShow prints the microseconds of a pass that checks the accounts and of one "sacctmgr show assoc", and 1 if
// that pass has read the associations while the next one has not. Deleting the note of the last check makes a check due.
const checkAndShow = `now() { t=${EPOCHREALTIME/./}; }; pass() { JUJU_DISPATCH_PATH=hooks/update-status ./dispatch; }
asked() { sacctmgr show stats | awk '$1 == "DBD_GET_ASSOCS" { sub(/.*count:/, ""); print $1 }'; }
rm /run/muster/accounts.json; first=$(asked)
now; a=$t; pass; now; b=$t
second=$(asked); pass; third=$(asked)
now; c=$t; sacctmgr show assoc >/dev/null; now
echo $((b-a)) $((t-c)) $((second > first && third == second))`

// BenchmarkAccounts times the controller's own passes, from the change of the option until the database has the tree.
func BenchmarkAccounts(b *testing.B) {
	cluster := suite.NewCluster(b, labtest.ClusterSpec{Compute: []labtest.Compute{{Name: "c", Units: 1}}})
	cluster.AddAccounting(cluster.Controller)
	cluster.WaitActive()
	var option strings.Builder
	option.WriteString("accounts:\n")
	for i := range benchAccounts {
		fmt.Fprintf(&option, "  group%d:\n    Fairshare: %d\n    users:\n", i, i+2)
		for j := range benchUsersPerAccount {
			fmt.Fprintf(&option, "      user%dx%d:\n", i, j)
		}
	}

	first := secondsPerUser(b, cluster.Controller)
	start := time.Now()
	cluster.Configure(labtest.ControllerApp, labtest.Config{"accounts": option.String()})
	cluster.Eventually("the database has every user", func() error {
		users := strings.Count(cluster.Controller.Run("sacctmgr", "-nP", "show", "user", "format=User"), "user")
		return labtest.Expect(users == benchUsers, "it has %d", users)
	})
	load := time.Since(start).Seconds()
	cluster.Eventually("limits are enforced", func() error {
		config, err := cluster.Controller.Try("scontrol", "show", "config")
		return labtest.Expect(strings.Contains(config, "associations,limits"), "they are not: %v", err)
	})
	cluster.WaitActive()
	oneByOne := benchUsers * (first + secondsPerUser(b, cluster.Controller)) / 2

	for b.Loop() {
		pass, show, checkedOnce := medians(b, cluster.Model, 11, checkAndShow)
		require.NotZero(b, checkedOnce, "the timed pass reads the database, and the next does not")
		b.ReportMetric(load, "load-s")
		b.ReportMetric(oneByOne, "one-by-one-s")
		b.ReportMetric(oneByOne/load, "times-faster")
		b.ReportMetric(pass/1e3, "check-ms")
		b.ReportMetric(show/1e3, "show-assoc-ms")
		b.ReportMetric(pass/show, "check/show")
	}
}
