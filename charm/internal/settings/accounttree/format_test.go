package accounttree_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

// generator makes trees from the names and values that YAML is likeliest to misread.
type generator struct{ *rand.Rand }

var (
	awkwardNames = []string{"007", "0x1f", "1.50", "1e3", "2024-01-02", "_", "accounts", "maxjobs", "n", "no", "null", "physics", "true", "users"}
	awkwardTexts = []string{
		"-1", "0", "007", "parent", "0.5", "1:00:00", "2-0", "cpu=4,mem=8G,gres/gpu:a100=-1", "+x,-z", "x,z", "NoDecay,DenyOnLimit", "UsersAreCoords",
		"gang,suspend", "operator", "no", "null", "~", "a: b #c", "[x], {y}", "*z &z !z %z @z", "- été 物理", "<<", "a  b",
	}
)

// some picks each name with a chance of one in n.
func (g generator) some(names []string, n int) (picked []string) {
	for _, name := range names {
		if g.IntN(n) == 0 {
			picked = append(picked, name)
		}
	}
	return picked
}

func (g generator) keys(entity slurmdb.Entity) (keys accounttree.Keys) {
	values := slurmdb.Values{}
	for _, info := range slurmdb.Keys(entity) {
		// These keys can contradict others.
		if info.Key == slurmdb.DefaultQOS || info.Key == slurmdb.DefaultAccount || info.Key == slurmdb.GrpTRESMins {
			continue
		}
		_ = values.Set(entity, string(info.Key), awkwardTexts[g.IntN(len(awkwardTexts))]) // A text of another kind leaves the key out.
	}
	for _, name := range values.Keys() {
		keys = append(keys, accounttree.Key{Name: name, Value: values[name]})
	}
	return keys
}

func (g generator) members(names []string) (members []accounttree.Member) {
	for _, name := range g.some(names, 6) {
		for _, partition := range g.some([]string{"", "gpu", "no"}, 2) {
			member := accounttree.Member{Name: name, Partition: partition}
			if g.IntN(2) == 0 {
				member.Keys = g.keys(slurmdb.Association)
			}
			members = append(members, member)
		}
	}
	return members
}

func (g generator) tree() (tree accounttree.Tree) {
	for _, name := range g.some(awkwardNames[:5], 3) {
		tree.QOS = append(tree.QOS, accounttree.QOS{Name: name + "q", Keys: g.keys(slurmdb.QOS)})
	}
	if g.IntN(2) == 0 {
		tree.Accounts = []accounttree.Account{{Name: accounttree.Root, Users: append(g.members(awkwardNames), accounttree.Member{Name: "a@b.c$"})}}
	}
	lineage := []string{accounttree.Root}
	for _, name := range g.some(awkwardNames, 3) {
		lineage = lineage[:1+g.IntN(len(lineage))]
		account := accounttree.Account{
			Name: name, Parent: lineage[len(lineage)-1], Keys: g.keys(slurmdb.Account),
			Users: g.members(awkwardNames), Groups: g.members([]string{`DOM\Domain Users`, "<<", "Yes", "#1", `"a"`}),
		}
		for _, name := range g.some(awkwardNames, 9) {
			account.Coordinators = append(account.Coordinators, accounttree.Coordinator{Name: name})
		}
		if g.IntN(2) == 0 {
			minutes := map[string]int64{accounttree.CPU: g.Int64N(1 << g.IntN(45)), accounttree.GPU: g.Int64N(100)}
			account.Allocation = &accounttree.Allocation{Minutes: minutes, Renew: accounttree.Never}
		}
		tree.Accounts = append(tree.Accounts, account)
		lineage = append(lineage, name)
	}
	for _, name := range g.some(awkwardNames, 5) {
		tree.Users = append(tree.Users, accounttree.User{Name: name, Keys: accounttree.Keys{{Name: slurmdb.DefaultWCKey, Value: name}}})
	}
	return tree
}

func withoutLines(tree accounttree.Tree) accounttree.Tree {
	clearKeys := func(keys accounttree.Keys) {
		for i := range keys {
			keys[i].Line = 0
		}
	}
	for i := range tree.QOS {
		tree.QOS[i].Line = 0
		clearKeys(tree.QOS[i].Keys)
	}
	for i := range tree.Users {
		tree.Users[i].Line = 0
		clearKeys(tree.Users[i].Keys)
	}
	for i := range tree.Accounts {
		account := &tree.Accounts[i]
		account.Line = 0
		clearKeys(account.Keys)
		if account.Allocation != nil {
			account.Allocation.Line = 0
		}
		for j := range account.Coordinators {
			account.Coordinators[j].Line = 0
		}
		for _, members := range [][]accounttree.Member{account.Users, account.Groups} {
			for j := range members {
				members[j].Line = 0
				clearKeys(members[j].Keys)
			}
		}
	}
	return tree
}

func TestParseGivesBackWhatFormatPrints(t *testing.T) {
	for seed := range uint64(200) {
		tree := generator{rand.New(rand.NewPCG(seed, 0))}.tree()
		text := accounttree.Format(tree)
		read, err := accounttree.Parse(text)
		what := fmt.Sprintf("seed %d:\n%s", seed, text)
		require.NoError(t, err, what)
		require.Equal(t, tree, withoutLines(read), what)
	}
}
