// Package labtest is the harness of the integration tests. One lab and one Juju controller serve a
// whole run; each test gets a model and machines of its own, so tests can run in parallel.
//
// A method that fails ends its test, unless its name starts with Try or it returns an error.
// A test that fails logs the state and the logs of its model and machines.
package labtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/tests/lab"
)

// Suite is what the tests of one package share. Juju is started, and each charm is packed, when a
// test first needs it. The zero value is ready for [Suite.Run].
type Suite struct {
	lab        *lab.Lab
	repository string
	login      func() (lab.Login, error)
	artefacts  sync.Map // path -> func() error
	serial     atomic.Int64
	// addingModel is held for one model at a time, since Juju 3 refuses the second.
	addingModel sync.Mutex
}

// Run runs the tests in a new lab, takes it down and returns the exit code. With MUSTER_LAB_KEEP
// set, the lab and the machines of failed tests stay up.
func (s *Suite) Run(m *testing.M) int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	if err := s.start(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	code := m.Run()
	finish := s.lab.Down
	if code != 0 && keepFailures() {
		fmt.Fprintf(os.Stderr, "The lab is still up: MUSTER_LAB=%s bin/lab shell|juju|down\n", s.lab.Name())
		finish = s.lab.Keep
	}
	if err := finish(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

func keepFailures() bool { return os.Getenv("MUSTER_LAB_KEEP") != "" }

func (s *Suite) start(ctx context.Context) (err error) {
	platform, err := lab.ChosenPlatform()
	if err != nil {
		return err
	}
	s.repository, err = lab.Repository()
	err = errors.Join(err, lab.Build(ctx, platform, os.Stderr))
	if err != nil {
		return err
	}
	s.login = sync.OnceValues(func() (lab.Login, error) {
		if err := s.lab.Bootstrap(ctx); err != nil {
			return lab.Login{}, err
		}
		return s.lab.Login(ctx)
	})
	s.lab, err = lab.Create(ctx, fmt.Sprint("test-", os.Getpid()), platform)
	return err
}

// Lab returns the lab itself, for what the harness does not offer.
func (s *Suite) Lab() *lab.Lab { return s.lab }

// name returns a name that no other test has.
func (s *Suite) name(prefix string) string { return fmt.Sprint(prefix, s.serial.Add(1)) }

// once runs build for the first test that needs path, and has the others wait for its result.
func (s *Suite) once(t testing.TB, path string, build func() error) {
	t.Helper()
	shared, _ := s.artefacts.LoadOrStore(path, sync.OnceValue(build))
	require.NoError(t, shared.(func() error)())
}
