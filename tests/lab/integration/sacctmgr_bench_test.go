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
