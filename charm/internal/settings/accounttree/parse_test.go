package accounttree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
)

const example = `qos:
  short: {MaxWall: "30", MaxJobsPU: 4}
accounts:
  science:
    Fairshare: 100
    accounts:
      physics:
        QOS: [short, normal]
        GrpTRES: {mem: 4096, cpu: 8}
        allocation: {cpu-hours: 20000, gpu-hours: 0.5, renew: quarterly}
        coordinators: [alice]
        groups: [Physics]
        users:
          alice: {AdminLevel: operator}
          bob: [{MaxJobs: 10}, {Partition: gpu}]
  root: {MaxSubmitJobs: -1, users: carol}
users:
  alice: {DefaultAccount: physics}
`

func parsed(t *testing.T, text string) accounttree.Tree {
	t.Helper()
	tree, err := accounttree.Parse(text)
	require.NoError(t, err)
	return tree
}

// meaning is what a text says, without its lines and its form.
func meaning(t *testing.T, text string) string {
	t.Helper()
	tree := parsed(t, text)
	tree.Spellings = nil
	return accounttree.Format(tree)
}

func TestEveryPartIsReadWithItsLine(t *testing.T) {
	assert.Equal(t, accounttree.Tree{
		QOS: []accounttree.QOS{{Name: "short", Line: 2, Keys: accounttree.Keys{{Name: "MaxJobsPerUser", Value: "4", Line: 2}, {Name: "MaxWall", Value: "00:30:00", Line: 2}}}},
		Accounts: []accounttree.Account{
			{Name: "root", Line: 16, Keys: accounttree.Keys{{Name: "MaxSubmitJobs", Value: "", Line: 16}}, Users: []accounttree.Member{{Name: "carol", Line: 16}}},
			{Name: "science", Parent: "root", Line: 4, Keys: accounttree.Keys{{Name: "Fairshare", Value: "100", Line: 5}}},
			{
				Name: "physics", Parent: "science", Line: 7,
				Keys:         accounttree.Keys{{Name: "GrpTRES[cpu]", Value: "8", Line: 9}, {Name: "GrpTRES[mem]", Value: "4G", Line: 9}, {Name: "QOS", Value: "normal,short", Line: 8}},
				Allocation:   &accounttree.Allocation{Minutes: map[string]int64{"cpu": 1_200_000, "gres/gpu": 30}, Renew: accounttree.Quarterly, Line: 10},
				Coordinators: []accounttree.Coordinator{{Name: "alice", Line: 11}},
				Groups:       []accounttree.Member{{Name: "Physics", Line: 12}},
				Users: []accounttree.Member{
					{Name: "alice", Line: 14},
					{Name: "bob", Line: 15, Keys: accounttree.Keys{{Name: "MaxJobs", Value: "10", Line: 15}}},
					{Name: "bob", Partition: "gpu", Line: 15},
				},
			},
		},
		Users: []accounttree.User{{Name: "alice", Line: 14, Keys: accounttree.Keys{{Name: "AdminLevel", Value: "Operator", Line: 14}, {Name: "DefaultAccount", Value: "physics", Line: 18}}}},
	}, parsed(t, example))
}

func TestTextAsPeopleSaveItMeansTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"Windows":         "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
		"carriage return": strings.ReplaceAll(example, "\n", "\r"),
		"comments":        "# The tree\n---\n" + strings.ReplaceAll(example, "\n", "  # note\n\n\t\n\t# tabbed\n") + "---\n",
		"upper case":      strings.Replace(strings.ToUpper(example), "[PHYSICS]", "[Physics]", 1),
		"no-break spaces": strings.ReplaceAll(example, " ", "\u00a0"),
		"indented":        "  " + strings.ReplaceAll(example, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, meaning(t, example), meaning(t, text)) })
	}
}

func TestNamesMayBeListedInAnyForm(t *testing.T) {
	want := meaning(t, "accounts: {a: {users: {x: , y: {}}}}")
	for _, users := range []string{"[x, y]", "x, y", "x,y,", "[{x: }, y]", "[[x], {y: []}]", "{x: ~, y: null}"} {
		assert.Equal(t, want, meaning(t, "accounts:\n  a:\n    users: "+users), users)
	}
	assert.Equal(t, want, meaning(t, "accounts: {root: {accounts: [{a: {users: [x, y]}}]}}"))
}

func TestUserWithCapitalsKeepsThemBesideTheName(t *testing.T) {
	tree := parsed(t, "accounts: {a: {users: [JSmith], coordinators: [jsmith]}}")
	assert.Equal(t, "jsmith", tree.Accounts[0].Users[0].Name)
	assert.Equal(t, "accounts:\n  a:\n    coordinators: [JSmith]\n    users:\n      JSmith:\n", accounttree.Format(tree))
}

func TestEveryScalarIsText(t *testing.T) {
	assert.Equal(t, `accounts:
  "007":
    Description: "no"
    MaxJobs: 10
    MaxWall: "01:00:00"
    Organization: "null"
    users:
      "no":
      "null":
      "1e3":
`, meaning(t, "accounts: {007: {Description: no, Organization: null, MaxWall: 1:00:00, MaxJobs: 010, users: [no, null, 1e3]}}"))
}

func TestNothingIsAnEmptyTree(t *testing.T) {
	for _, text := range []string{"", " \n", "\ufeff# none yet\r\n", "---\n", "{}", "accounts:\nqos: {}\n", "accounts: {root: }"} {
		assert.True(t, parsed(t, text).IsEmpty(), "%q", text)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	assert.Equal(t, meaning(t, `accounts:
  a: {Fairshare: 5, MaxJobs: 2, GrpTRES: "cpu=1,mem=4G", users: [x, y]}
  b: {Fairshare: 9, MaxJobs: 3, GrpTRES: mem=4G, Priority: 1, users: [x, y, z]}
`), meaning(t, `x-limits: &limits {Fairshare: 9, MaxJobs: 2, GrpTRES: mem=4G}
accounts:
  a: {shares: 5, GrpCPUs: 1, <<: *limits, users: &staff [x, y]}
  b:
    <<: [{MaxJobs: 3}, *limits, {Priority: 1}]
    users: [*staff, z]
`))
}

func TestEachFaultNamesItsLineAndKey(t *testing.T) {
	// Each text that starts with a space stands under an account a, from line 3.
	for text, want := range map[string]string{
		"tree.yaml":                                           "line 1: the text must be a YAML map with the keys qos, accounts or users; to read a file, give accounts=@FILE",
		"acounts: {a: }":                                      "line 1: acounts is not a key of the option, which has qos, accounts and users; did you mean accounts?",
		"cluster: {MaxJobs: 1}":                               "line 1: cluster cannot be at the top; the keys of the whole cluster go under accounts: root:",
		"qos: a\n---\nqos: b":                                 "line 2: a second YAML document starts here",
		"qos: a\nQOS: b":                                      "line 2: QOS is given twice; the first is on line 1",
		"qos:\n  a:\n  A:":                                    "line 3: A is given twice; the first is on line 2",
		"qos:\n\ta:":                                          "line 2: a tab indents the line",
		"qos:\n  a: 1\n    b: 2":                              "line 3: the YAML cannot be read here",
		"qos:\n  a: *limits":                                  "line 2: *limits names no anchor",
		"qos:\n  caf\xe9:":                                    "line 2: the text is not UTF-8",
		"qos:\n  a\x1b:":                                      "line 2: the text has a control character",
		"```yaml\nqos: a":                                     "line 1: a name or a value starts with `",
		"qos: {[a]: }":                                        "line 1: a list or a map stands where a name should",
		"qos: {a: {Fairshare: 1}}":                            "line 1: Fairshare is a key of a user or a group in an account, not of a QOS",
		"qos: {a: {Preempt: A}}":                              "line 1: Preempt has a preempt itself",
		"qos:\n a: {Preempt: b}\n b: {Preempt: a}":            "line 3: Preempt has b preempt itself, through a",
		"users: [x]":                                          "line 1: x has no keys, such as DefaultAccount; to let a user submit jobs, list the user under an account",
		"users: {x: {MaxJobs: 1}}":                            "line 1: MaxJobs is a key of a user or a group in an account, not of a user at the top",
		"accounts: {'a;b': }":                                 "line 1: a;b cannot be used: the account name",
		"accounts: {a: , b: {accounts: [A]}}":                 "line 1: A is given twice, under b and on line 1 under root",
		"accounts: &all {a: {accounts: *all}}":                "line 1: a is given twice, under a and on line 1 under root",
		"accounts: {a: &a {<<: *a}}":                          "line 1: << merges itself",
		"accounts: &a [*a]":                                   "line 1: accounts holds itself",
		"accounts: {root: {allocation: {}}}":                  "line 1: allocation cannot be given to root",
		"accounts: {a: {QOS: x,y}}":                           "line 1: y is not a key of an account; between { and }, put quotes around a value that has a comma",
		"accounts: {a: {MaxJobs=4}}":                          "line 1: MaxJobs=4 is not a key of an account; put a colon and a space between a key and its value",
		" Fairshar: 1":                                        "line 3: Fairshar is not a key of an account; did you mean Fairshare?",
		" user: [x]":                                          "line 3: user is not a key of an account; did you mean users?",
		" Parent: b":                                          "line 3: Parent cannot be given; list an account under its parent's accounts",
		" MaxJobs: many":                                      `line 3: MaxJobs has a bad value: "many" is not a whole number`,
		" MaxJobs:":                                           "line 3: MaxJobs has no value",
		" MaxJobs: [[1]]":                                     "line 3: MaxJobs must be a value or a list of values",
		" Fairshare: 1\n shares: 1":                           "line 4: shares sets Fairshare a second time; the first is on line 3",
		" GrpTRES: cpu=1\n GrpCPUs: 2":                        "line 4: GrpCPUs sets GrpTRES[cpu] a second time",
		" <<: text":                                           "line 3: << must be an alias of a map",
		" accounts: [root]":                                   "line 3: root is above all accounts",
		" users: [x, X]":                                      "line 3: X is given twice",
		" users:\n   x:\n   MaxJobs: 1":                       "line 5: MaxJobs must be followed by keys, such as {MaxJobs: 10}; check its indentation",
		" users: {x: {Partition: 'a b'}}":                     "line 3: Partition has a bad value",
		" users: {x: {Partition: [p, P]}}":                    "line 3: x is given twice",
		" groups: [--help]":                                   "line 3: --help cannot be used",
		" groups: {g: {AdminLevel: admin}}":                   "line 3: AdminLevel belongs to one user",
		" coordinators: {x: {MaxJobs: 1}}":                    "line 3: x is a coordinator, and so takes no keys",
		" QOS: [x]\n DefaultQOS: y":                           "line 4: DefaultQOS is y, which the QOS list on line 3 does not allow a",
		" QOS: -y\n groups: {g: {DefaultQOS: y}}":             "line 4: DefaultQOS is y, which the QOS list on line 3 does not allow g",
		" DefaultQOS: y\n users: {x: {QOS: z}}":               "line 4: QOS does not allow x the DefaultQOS y of line 3",
		" QOS: x\n users: {x: {QOS: [+y, z], DefaultQOS: y}}": "line 4: QOS has a bad value",
		" allocation: 100":                                    "line 3: allocation must be followed by keys, such as {cpu-hours: 20000",
		" allocation: {cpu-hours: 1}":                         "line 3: allocation needs renew",
		" allocation: {renew: never}":                         "line 3: allocation needs cpu-hours, gpu-hours or both",
		" allocation: {cpu-hours: 1, renew: weekly}":          `line 3: renew is "weekly", not monthly`,
		" allocation: {cpu-hours: -1, renew: never}":          `line 3: cpu-hours is "-1", not a number of hours`,
		" allocation: {cpu-hours: 20.000, renew: never}":      "line 3: cpu-hours is 20.000, which can be read in two ways; write 20000",
		" allocation: {cpu-hours: 20,000, renew: never}":      "line 3: 000 is not a key of an allocation",
		" allocation: {cpu-hours: 0.001, renew: never}":       "line 3: cpu-hours is less than a minute",
		" allocation: {cpu-hours: 99999999999999999999, renew: never}":                            "line 3: cpu-hours is over the limit",
		" allocation: {CPU_Hours: 1, renew: never}\n GrpCPUMins: 5":                               "line 4: GrpTRESMins limits cpu, and so does the allocation on line 3",
		"accounts: {a: }\nusers: {x: {DefaultAccount: a}}":                                        "line 2: DefaultAccount is a, which does not list x among its users",
		"accounts:\n a: {users: {x: {DefaultAccount: a}}}\n b: {users: {X: {DefaultAccount: b}}}": `line 3: DefaultAccount of x is "b" here and "a" on line 2`,
	} {
		if strings.HasPrefix(text, " ") {
			text = "accounts:\n  a:\n   " + strings.ReplaceAll(text, "\n", "\n   ")
		}
		_, err := accounttree.Parse(text)
		var faults accounttree.Faults
		require.ErrorAs(t, err, &faults, text)
		assert.Len(t, faults, 1, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestWhatOnlyTheDatabaseCanJudgeIsAccepted(t *testing.T) {
	for _, text := range []string{
		"accounts: {a: {DefaultQOS: y, QOS: +x}}",
		"accounts: {a: {QOS: x, users: {u: {QOS: +y, DefaultQOS: y}}}}",
		"accounts: {a: {groups: ['DOM\\domain users']}}\nusers: {u: {DefaultAccount: a}, v: {DefaultAccount: other}}",
		"accounts: {a: {allocation: {cpu-hours: 1, renew: never}, GrpTRESMins: gres/gpu=5}}",
		"qos: {a: {Preempt: [b, c]}, b: {Preempt: c}}",
	} {
		assert.False(t, parsed(t, text).IsEmpty())
	}
}

func TestAllFaultsComeAtOnceInOrder(t *testing.T) {
	_, err := accounttree.Parse("qos: {a: {Preempt: a}}\naccounts:\n  'b c': {users: {x: &bad {MaxJob: 1}, y: *bad}}\n  d: {MaxWall: long}\n")
	var faults accounttree.Faults
	require.ErrorAs(t, err, &faults)
	var places []string
	for _, fault := range faults {
		places = append(places, fmt.Sprint(fault.Line, " ", fault.Key))
	}
	assert.Equal(t, []string{"1 Preempt", "3 b c", "3 MaxJob", "4 MaxWall"}, places)

	_, err = accounttree.Parse("accounts:\n" + strings.Repeat("- {a: {}}\n", 500))
	require.ErrorAs(t, err, &faults)
	assert.Len(t, faults, accounttree.MaxFaults)
	assert.ErrorContains(t, err, "the first 100 problems: line 3: ")
}

func TestLimitsAreRefused(t *testing.T) {
	bomb := "x-0: &m0 {Comment: " + strings.Repeat("a", 1000) + "}\n"
	deep := "{}"
	for i := 1; i <= 33; i++ {
		bomb += fmt.Sprintf("x-%d: &m%d {<<: [*m%d, *m%[3]d]}\n", i, i, i-1)
		deep = fmt.Sprintf("{accounts: {a%d: %s}}", i, deep)
	}
	var partitions, users []string
	for i := range 450 {
		partitions = append(partitions, fmt.Sprint("p", i))
		users = append(users, fmt.Sprintf("u%d: *all", i))
	}
	for want, text := range map[string]string{
		"the text is over the limit of 4 MiB":        strings.Repeat("#", accounttree.MaxBytes+1),
		"the text is over the limit of 16 MiB":       bomb + "accounts: {a: *m30}",
		"a1 is over the limit of 32 levels":          deep,
		"the option is over the limit of 200000 QOS": "x-all: &all {Partition: [" + strings.Join(partitions, ", ") + "]}\naccounts: {a: {users: {" + strings.Join(users, ", ") + "}}}",
	} {
		_, err := accounttree.Parse(text)
		var faults accounttree.Faults
		require.ErrorAs(t, err, &faults)
		assert.Len(t, faults, 1, want)
		assert.ErrorContains(t, err, want)
	}
}

// BenchmarkParse reads 10,000 users in 500 accounts. Every fifth user has limits.
func BenchmarkParse(b *testing.B) {
	var text strings.Builder
	text.WriteString("accounts:\n")
	for user := range 10_000 {
		if user%20 == 0 {
			fmt.Fprintf(&text, "  project%d:\n    Fairshare: 10\n    allocation: {cpu-hours: 20000, renew: quarterly}\n    users:\n", user/20)
		}
		fmt.Fprintf(&text, "      user%d:", user)
		if user%5 == 0 {
			text.WriteString(` {MaxJobs: 10, GrpTRES: "cpu=8,mem=4G"}`)
		}
		text.WriteString("\n")
	}
	for b.Loop() {
		_, err := accounttree.Parse(text.String())
		require.NoError(b, err)
	}
}
