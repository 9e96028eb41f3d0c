package simulations

import (
	"math/rand/v2"
)

func (sim *simulation) seedDice(seed uint64) { sim.dice = rand.New(rand.NewPCG(sim.run.number, seed)) }

func (sim *simulation) roll(sides int) int { return sim.dice.IntN(sides) }

func (sim *simulation) oneIn(sides int) bool { return sim.roll(sides) == 0 }

func pick[T any](sim *simulation, choices ...T) T { return choices[sim.roll(len(choices))] }

// withOneOf calls f with one of the choices, if there are any.
func withOneOf[T any](sim *simulation, choices []T, f func(T)) {
	if len(choices) > 0 {
		f(pick(sim, choices...))
	}
}
