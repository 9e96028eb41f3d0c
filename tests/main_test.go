//go:build lab

// Package tests holds the integration tests. They need root; `make test-lab` runs them.
package tests

import (
	"os"
	"testing"

	"github.com/muster-hpc/muster/tests/labtest"
)

// suite is the one lab and Juju controller of a run.
var suite labtest.Suite

func TestMain(m *testing.M) { os.Exit(suite.Run(m)) }
