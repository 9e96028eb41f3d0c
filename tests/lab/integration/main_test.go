//go:build lab

// Package integration holds the tests on real Juju and Slurm. They need root; `make test-lab` runs them.
// They are one package so that they share one lab and run in parallel.
package integration

import (
	"flag"
	"os"
	"testing"

	"github.com/muster-hpc/muster/tests/lab/labtest"
)

// repository is the root of the checkout.
const repository = "../../.."

// suite is the one lab and Juju controller of a run.
var suite labtest.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }

var withSlow = flag.Bool("slow", false, "also run the slow tests")

// slow skips a test that belongs to `make test-lab-slow`.
func slow(t *testing.T) {
	t.Helper()
	if !*withSlow {
		t.Skip("runs with -slow, as in make test-lab-slow")
	}
}

// notInCI skips a test that `make test-lab-short` leaves out, to keep CI within its time on two cores.
func notInCI(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("runs without -short, as in make test-lab")
	}
}
