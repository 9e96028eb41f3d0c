package simulations

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var (
	count      = flag.Uint64("simulations", 1500, "how many simulations to play, besides one with accounts for each 50")
	first      = flag.Uint64("first", 1, "the number of the first simulation")
	replay     = flag.Uint64("replay", 0, "play only this simulation, and print its steps")
	whole      = flag.Bool("whole", false, "with -replay, drop no step")
	traced     = flag.String("trace", "", "with -replay, also print each operation of the units whose names start with this")
	onlyFamily = flag.String("family", "", "play only the simulations that have just this family of moves, or \"none\"; NAME+ allows other families too")
	mostFailed = flag.Uint64("failures", 5, "stop after this many simulations have failed")
)

func TestSimulations(t *testing.T) {
	// A simulation keeps little memory in use, so the default setting would collect garbage all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	runtime.MemProfileRate = 0
	if *replay != 0 {
		steps := shorten(newScript(*replay))
		steps.traced = *traced
		shortest := play(steps)
		t.Log(shortest.log())
		assert.Empty(t, shortest.failure)
		return
	}
	reached := playAll(t)
	t.Log(reached)
	// Among fewer simulations, a rare case can be missing by chance.
	if reached.simulations >= 1000 && *onlyFamily == "" {
		assert.Empty(t, reached.shortfalls())
	}
}

// simulationTimeout is hundreds of times what a simulation takes. An endless one would otherwise go unnoticed until
// memory ran out.
const simulationTimeout = time.Minute

const progressEvery = 2000

// playAll shares the simulations among the processors.
func playAll(t *testing.T) (reached coverage) {
	var next, failed atomic.Uint64
	var lock sync.Mutex
	var players sync.WaitGroup
	numbers := numbersOf(*first, *count)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for failed.Load() < *mostFailed {
				index := next.Add(1) - 1
				if index >= uint64(len(numbers)) {
					return
				}
				number := numbers[index]
				if *onlyFamily != "" && !isChosen(number, *onlyFamily) {
					continue
				}
				endless := time.AfterFunc(simulationTimeout, func() { panic(fmt.Sprintf("simulation %d does not end", number)) })
				played := play(newScript(number))
				endless.Stop()
				if played.Failed() {
					failed.Add(1)
					t.Errorf("with -replay %d: %s", played.number, played.failure)
				}
				lock.Lock()
				reached.add(played.reached)
				if reached.simulations%progressEvery == 0 {
					t.Logf("%d have been played", reached.simulations)
				}
				lock.Unlock()
			}
		})
	}
	players.Wait()
	return reached
}

// particulars matches the names and numbers in a failure.
var particulars = regexp.MustCompile(`\b[a-z]\b|[\d_+/-]`)

// shorten drops each step without which the simulation still fails in the same way.
func shorten(s script) script {
	shortest := play(s)
	kind := func(r *run) string { return particulars.ReplaceAllString(r.failure, "") }
	for progress := shortest.failure != "" && !*whole; progress; {
		progress = false
		for i := len(s.steps) - 1; i >= 0; i-- {
			shorter := s
			shorter.steps = slices.Delete(slices.Clone(s.steps), i, i+1)
			tried := play(shorter)
			if kind(tried) == kind(shortest) {
				s = shorter
				shortest = tried
				progress = true
			}
		}
	}
	return s
}

// run is one playing of a simulation. It stands in for [testing.T], so that a failure ends only that simulation.
type run struct {
	number  uint64
	traced  string
	failure string
	reached map[feature]bool

	lines    []func() string
	cleanups []func()
}

// ended is what Fatalf panics with.
type ended struct{}

func play(s script) (r *run) {
	r = &run{number: s.number, traced: s.traced, reached: map[feature]bool{}}
	defer func() {
		if cause := recover(); cause != nil && cause != (ended{}) {
			r.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	sim := newSimulation(r, s.number)
	for _, next := range s.steps {
		sim.take(next)
	}
	sim.converge()
	sim.noteFeatures()
	return r
}

func (r *run) Helper()          {}
func (r *run) Failed() bool     { return r.failure != "" }
func (r *run) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

// Logf puts off the formatting, since few logs are read.
func (r *run) Logf(format string, args ...any) {
	r.lines = append(r.lines, func() string { return fmt.Sprintf(format, args...) })
}

func (r *run) Errorf(format string, args ...any) {
	if r.failure == "" {
		r.failure = fmt.Sprintf(format, args...)
	}
}

func (r *run) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	panic(ended{})
}

func (r *run) log() string {
	var text strings.Builder
	for _, line := range r.lines {
		text.WriteString("\n" + line())
	}
	return text.String()
}
