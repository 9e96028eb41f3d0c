package simulations

import (
	"math/rand/v2"
	"slices"
	"time"
)

// move is one kind of step. A move that does not apply to the cluster does nothing.
type move struct {
	make func(*simulation)
	// weight is the move's frequency, relative to the other moves.
	weight int
	// changesModel is set for what an operator asks of Juju.
	changesModel bool
}

var moves = []move{
	{(*simulation).addUnit, 4, true},
	{(*simulation).removeUnit, 7, true},
	{(*simulation).forceRemove, 2, true},
	{(*simulation).toggleRelation, 5, true},
	{(*simulation).toggleApplication, 3, true},
	{(*simulation).changeHardware, 3, true},
	{(*simulation).changeSettings, 4, true},
	{(*simulation).mistypeOption, 2, true},
	{(*simulation).refresh, 2, true},
	{(*simulation).toggleStandby, 2, true},
	{(*simulation).rotateKey, 2, false},
	{(*simulation).replaceController, 2, true},

	{(*simulation).submit, 6, false},
	{(*simulation).submitSeveral, 3, false},
	{(*simulation).handleJob, 4, false},
	{(*simulation).reserve, 2, false},

	{(*simulation).configureNode, 3, false},
	{(*simulation).drainOrResume, 4, false},
	{(*simulation).pausePartition, 2, false},
	{(*simulation).runAction, 4, false},
	{(*simulation).endHold, 1, false},

	{(*simulation).harmMachine, 8, false},
	{(*simulation).harmController, 4, false},
	{(*simulation).failRequest, 3, false},
	{(*simulation).crashPass, 3, false},
	{(*simulation).slowAgent, 1, false},
	{(*simulation).racePass, 3, false},
}

// pauses are what may follow a move: some time, or only a few hooks.
var pauses = []step{
	{}, {hooks: 1}, {hooks: 3}, {hooks: 8},
	{time: time.Second}, {time: 4 * time.Second}, {time: 12 * time.Second}, {time: 25 * time.Second},
	{time: 70 * time.Second}, {time: 130 * time.Second},
}

// step is a move and the pause after it. Each step has its own seed, so dropping one step does not change the others.
type step struct {
	move
	seed  uint64
	hooks int
	time  time.Duration
}

type script struct {
	// traced is the start of the names of the units whose operations are logged, or "" for none.
	traced string
	number uint64
	steps  []step
}

func newScript(number uint64) script {
	dice := rand.New(rand.NewPCG(number, 0))
	// Each simulation favours some moves and leaves others out, which reaches rarer cases than an even mix.
	var deck []move
	for _, m := range moves {
		for range m.weight * []int{0, 1, 1, 3}[dice.IntN(4)] {
			deck = append(deck, m)
		}
	}
	if number%namedEvery == 0 {
		deck = append(deck, slices.Repeat([]move{{make: (*simulation).addNamesake, changesModel: true}}, len(deck)/6)...)
	}
	if number%pairedEvery == 0 {
		deck = append(deck, slices.Repeat([]move{{make: (*simulation).harmPair}}, len(deck)/3)...)
	}
	usual := len(deck)
	for _, f := range familiesOf(number) {
		deck = append(deck, f.deal(usual*2/3)...)
	}
	s := script{number: number}
	// Most faults take only a few moves to show, so only one simulation in ten is long.
	steps := 8 + dice.IntN(7)
	if dice.IntN(10) == 0 {
		steps = 20 + dice.IntN(21)
	}
	for range steps {
		next := pauses[dice.IntN(len(pauses))]
		next.move = deck[dice.IntN(len(deck))]
		next.seed = dice.Uint64()
		s.steps = append(s.steps, next)
	}
	return s
}
