package simulations

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
)

// Each family is played by one simulation in familyEvery.
const familyEvery = 12

// family is a set of moves about one subject. Each family is drawn independently, so a simulation can have none or
// several.
type family struct {
	name string
	// begin, if set, prepares the cluster.
	begin func(*simulation)
	moves []move
}

var families = []family{
	controllerFamily, diskFamily, churnFamily, backupFamily, sessionFamily, accountingFamily, subordinateFamily, upgradeFamily, autoscaleFamily,
	releaseFamily, accountsFamily,
}

// The simulations with accounts have numbers of their own, from firstWithAccounts on. Were the family drawn like the
// others, it would change a twelfth of the simulations that tests and mutants know by their numbers.
const firstWithAccounts = 1_000_001

// accountsEvery is higher than familyEvery, since a simulation with accounts costs three times as much as another.
const accountsEvery = 50

// numbersOf lists count simulations from the first on, with some that have accounts between them.
func numbersOf(first, count uint64) (numbers []uint64) {
	for number := first; number < first+count; number++ {
		numbers = append(numbers, number)
		if number%accountsEvery == 0 && number < firstWithAccounts {
			numbers = append(numbers, firstWithAccounts+number/accountsEvery-1)
		}
	}
	return numbers
}

func playsFamily(number uint64, name string) bool {
	if name == accountsName {
		return number >= firstWithAccounts
	}
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(name))
	return rand.New(rand.NewPCG(number, seed.Sum64())).IntN(familyEvery) == 0
}

func familiesOf(number uint64) []family {
	return slices.DeleteFunc(slices.Clone(families), func(f family) bool { return !playsFamily(number, f.name) })
}

// isChosen reports whether a simulation matches the value of the flag -family.
func isChosen(number uint64, choice string) bool {
	if name, othersToo := strings.CutSuffix(choice, "+"); othersToo {
		return playsFamily(number, name)
	}
	var names []string
	for _, f := range familiesOf(number) {
		names = append(names, f.name)
	}
	return cmp.Or(strings.Join(names, ","), "none") == choice
}

// deal returns at least count of the family's moves, each as often as its weight says.
func (f family) deal(count int) (deck []move) {
	for len(deck) < count && len(f.moves) > 0 {
		for _, m := range f.moves {
			deck = append(deck, slices.Repeat([]move{m}, m.weight)...)
		}
	}
	return deck
}
