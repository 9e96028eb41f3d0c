package slurmdb_test

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/slurm/slurmdb"
)

func parse(entity slurmdb.Entity, setting string) (slurmdb.Values, error) {
	key, value, _ := strings.Cut(setting, "=")
	return slurmdb.Parse(entity, key, value)
}

func TestAValueHasOneCanonicalForm(t *testing.T) {
	for entity, cases := range map[slurmdb.Entity]map[string]string{
		slurmdb.Account: {
			"shares=007":                          "Fairshare=7",
			"FAIRSHARE=2147483647":                "Fairshare=parent",
			"\ufeffMaxJobs = UNLIMITED\r":         "MaxJobs=-1",
			"MaxWallDurationPerJob=90":            "MaxWall=01:30:00",
			"MaxWall=1:01":                        "MaxWall=00:02:00",
			"GrpWall=1-12":                        "GrpWall=1-12:00:00",
			"GrpWall=36:00:00":                    "GrpWall=1-12:00:00",
			"GrpCPUMins=60":                       "GrpTRESMins=cpu=60",
			"GrpMemory=2048":                      "GrpTRES=mem=2G",
			"GrpTRES=Mem=1.5gb, CPU = 1k,node=-1": "GrpTRES=cpu=1024,mem=1536M,node=-1",
			"MaxTRES=gres/gpu:A100=2":             "MaxTRESPerJob=gres/gpu:a100=2",
			"MaxTRES=gres/gpumem=4G":              "MaxTRESPerJob=gres/gpumem=4096",
			"QOS=Short, normal,,short":            "QOS=normal,short",
			"QosLevel=-Long,+short":               "QOS=+short,-long",
			"QOS=":                                "QOS=-1",
			"Description=École De Physique":       "Description=École de physique",
			"Flags=nousersarecoords":              "Flags=-1",
		},
		slurmdb.QOS: {
			"MaxJobs=4":                 "MaxJobsPerUser=4",
			"MaxCPUsPU=4":               "MaxTRESPerUser=cpu=4",
			"UsageFactor=.500000":       "UsageFactor=0.5",
			"GraceTime=90":              "GraceTime=90",
			"GraceTime=00:01:30":        "GraceTime=90",
			"PreemptExemptTime=1:30":    "PreemptExemptTime=00:01:30",
			"PreemptMode=Suspend,GANG":  "PreemptMode=gang,suspend",
			"PreemptMode=off":           "PreemptMode=cluster",
			"Flags=nodecay,denyonlimit": "Flags=DenyOnLimit,NoDecay",
		},
		slurmdb.User: {"adminlevel=admin": "AdminLevel=Administrator", "DefaultAccount=Physics": "DefaultAccount=physics", "WCKeys=b,A": "WCKeys=a,b"},
	} {
		for typed, want := range cases {
			values, err := parse(entity, typed)
			require.NoError(t, err, typed)
			assert.Equal(t, want, values.String(), typed)
		}
	}
}

func TestABadValueIsRefusedWithItsCause(t *testing.T) {
	for typed, want := range map[string]string{
		"Fairshare=1":               `sacctmgr has no key "Fairshare" for a QOS; it is a key of an account`,
		"RawUsage=0":                "it resets usage once",
		"GrpJobs=":                  "give -1 to clear it",
		"GrpJobs=-2":                "not a whole number",
		"GrpJobs=4294967296":        "from 0 to 2147483646",
		"MaxWall=2h":                "is not a time",
		"MaxWall=24001-0":           "more than the 24000 days",
		"GraceTime=5m":              "not a number of seconds",
		"UsageFactor=0.1234567":     "6 after",
		"UsageFactor=NaN":           "not a number",
		"LimitFactor=0":             "ignores a factor of 0",
		"GrpTRES=-1":                "name each resource",
		"GrpTRES=gpu=1":             "a name such as gres/gpu",
		"GrpTRES=1=4":               "is not a resource",
		"GrpTRES=gres/gpu+=1":       "is not a resource",
		"GrpTRES=cpu=1,CPU=2":       "cpu is given twice",
		"GrpTRES=cpu=1.5":           "not a whole number",
		"GrpTRES=cpu=1e3":           "not an amount",
		"GrpTRES=mem=1K":            "whole number of megabytes",
		"GrpTRES=cpu=8P":            "too large",
		"Description=it's":          "cannot keep quotes",
		`Description=a\`:            "cannot keep quotes",
		"Description=a\nb":          "control characters",
		"Preempt=+a":                "use ASCII letters",
		"Flags=Deleted":             "is not one of DenyOnLimit",
		"PreemptMode=cancel,on":     "at most one",
		"Preempt=" + longList(9000): "longer than",
	} {
		_, err := parse(slurmdb.QOS, typed)
		assert.ErrorContains(t, err, want, "%.40s", typed)
	}
	for typed, want := range map[string]string{"QOS=a,+b": "before every QOS", "QOS=+a,-A": "both adds and removes a"} {
		_, err := parse(slurmdb.Association, typed)
		assert.ErrorContains(t, err, want)
	}
	values := slurmdb.Values{}
	require.NoError(t, values.Set(slurmdb.QOS, "GrpCPUs", "1"))
	assert.EqualError(t, values.Set(slurmdb.QOS, "grptres", "mem=1,cpu=2"), "GrpTRES[cpu] is given twice")
}

func TestAStrayCommaAfterMinusOneStillClears(t *testing.T) {
	values, err := slurmdb.Parse(slurmdb.Account, "QOS", "-1,")
	require.NoError(t, err)
	assert.Equal(t, slurmdb.Values{"QOS": ""}, values)
}

// TestMain makes the property repeatable. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func longList(items int) string { return strings.Repeat("a,", items) }

func TestWhatParseReturnsIsReadBackAsItself(t *testing.T) {
	words := []string{"0", "1", "59", "1024", "-1", "-", "+", ":", ".", ",", "=", " ", "G", "k", "cpu=", "mem=", "gres/Gpu=", "parent", "gang", "off", "NoDecay", "admin", "É", "'"}
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.SampledFrom([]slurmdb.ID{slurmdb.QOSID("q"), slurmdb.AccountID("a"), slurmdb.UserID("u")}).Draw(t, "record")
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 0, 4).Draw(t, "words"), "")
		for _, info := range slurmdb.Keys(id.Entity) {
			if values, err := slurmdb.Parse(id.Entity, string(info.Key), text); err == nil {
				require.NoError(t, slurmdb.Change{Op: slurmdb.Modify, ID: id, Values: values}.Check(), "%s=%s", info.Key, text)
			}
		}
	})
}

func TestNoTwoKeysShareAName(t *testing.T) {
	for _, entity := range []slurmdb.Entity{slurmdb.QOS, slurmdb.Account, slurmdb.Association, slurmdb.User} {
		for _, info := range slurmdb.Keys(entity) {
			names := append([]string{string(info.Key)}, info.Aliases...)
			for shorthand := range info.Shorthands {
				names = append(names, shorthand)
			}
			for _, name := range names {
				found, _ := slurmdb.Lookup(entity, strings.ToUpper(name))
				assert.Equal(t, info.Key, found.Key, "%s of %s", name, entity)
			}
		}
	}
}

func TestANameIsOnlyAName(t *testing.T) {
	for _, name := range []string{"", "a,b", "a b", "a=b", "-a", "+a", "a'b", `a"b`, `a\`, "a|b", "a:b", "a#b", "a%", "a/b", "a[1-2]", "a\x00", "é", strings.Repeat("a", 129)} {
		for _, entity := range []slurmdb.Entity{slurmdb.QOS, slurmdb.Account, slurmdb.User} {
			_, err := slurmdb.ParseName(entity, name)
			require.Error(t, err, "%s %q", entity, name)
		}
		_, err := slurmdb.ParsePartition(name)
		require.Error(t, err, "partition %q", name)
	}
	_, err := slurmdb.ParseName(slurmdb.Account, "ALL")
	require.ErrorContains(t, err, "keyword")
	for typed, want := range map[string]string{"\ufeffAlice": "alice", "007": "007", "all": "all", "a.b@example.org": "a.b@example.org", "host$": "host$"} {
		name, err := slurmdb.ParseName(slurmdb.User, typed)
		require.NoError(t, err)
		assert.Equal(t, want, name)
	}
}

func TestAChangeThatCouldReachMoreThanItNamesIsRefused(t *testing.T) {
	physics := slurmdb.AccountID("physics")
	alice := slurmdb.AssociationID("physics", "alice", "")
	for want, change := range map[string]slurmdb.Change{
		"the user name is empty":       {Op: slurmdb.Delete, ID: slurmdb.AssociationID("physics", "", "")},
		"the account name is empty":    {Op: slurmdb.Delete, ID: slurmdb.CoordinatorID("", "alice")},
		"how the database names":       {Op: slurmdb.Delete, ID: slurmdb.ID{Entity: slurmdb.Account, Account: "physics", User: "alice"}},
		"not how the database":         {Op: slurmdb.Delete},
		"root is part of every":        {Op: slurmdb.Delete, ID: slurmdb.AccountID("root")},
		"normal is part of every":      {Op: slurmdb.Delete, ID: slurmdb.QOSID("normal")},
		"goes with the last":           {Op: slurmdb.Delete, ID: slurmdb.UserID("alice")},
		"its own parent":               {Op: slurmdb.Move, ID: physics, Parent: "physics"},
		"only an account can be moved": {Op: slurmdb.Move, ID: alice, Parent: "root"},
		"no key is given":              {Op: slurmdb.Modify, ID: alice},
		"not in canonical form":        {Op: slurmdb.Modify, ID: alice, Values: slurmdb.Values{"GrpTRES[cpu]": "1,mem=2"}},
		"the cluster is always":        {Op: slurmdb.Modify, ID: alice, Values: slurmdb.Values{"cluster": "other"}},
		"is not a spelling":            {Op: slurmdb.Add, ID: alice, Spelling: "Alice,bob"},
	} {
		assert.ErrorContains(t, change.Check(), want)
	}
}

func TestAKeyThatIsNotSetEqualsItsDefault(t *testing.T) {
	want := slurmdb.Values{"Fairshare": "1", "Description": "physics", "MaxJobs": "", "GrpJobs": "", "Priority": "0"}
	have := slurmdb.Values{"GrpJobs": "3", "MaxWall": "01:00:00"}
	assert.Equal(t, slurmdb.Values{"GrpJobs": "", "Priority": "0"}, slurmdb.Differences(slurmdb.AccountID("physics"), want, have))

	alice := slurmdb.UserID("alice")
	have = slurmdb.Values{slurmdb.DefaultAccount: "physics", slurmdb.WCKeys: "a,b"}
	assert.Empty(t, slurmdb.Differences(alice, slurmdb.Values{slurmdb.DefaultAccount: "", slurmdb.WCKeys: "b"}, have))
	assert.Len(t, slurmdb.Differences(alice, slurmdb.Values{slurmdb.DefaultAccount: "art", slurmdb.WCKeys: "b,c"}, have), 2)
}
