package accounttree_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/charm/internal/settings/accounttree"
)

// sample returns what real Slurm has printed for one site: the dumps of 24.11 and 26.05, and 24.11's tables of QOS.
func sample(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(data)
}

func optionOfDump(t *testing.T, text string) (option string, leftOut []string) {
	t.Helper()
	require.True(t, accounttree.IsDump(text))
	dump, err := accounttree.ReadDump(text)
	require.NoError(t, err)
	for _, fault := range dump.LeftOut {
		leftOut = append(leftOut, fault.Error())
	}
	adopted, err := accounttree.Adopt(dump.Database, accounttree.InForce{})
	require.NoError(t, err)
	return adopted.Text, append(leftOut, adopted.LeftOut...)
}

func TestRealDumpsGiveTheSameOption(t *testing.T) {
	newer := sample(t, "26.05.cfg")
	for name, text := range map[string]string{
		"26.05":              newer,
		"24.11 with its QOS": sample(t, "24.11.cfg") + sample(t, "24.11.qos"),
		"QOS first":          sample(t, "24.11.qos") + sample(t, "24.11.cfg"),
		"Windows":            "\ufeff" + strings.ReplaceAll(newer, "\n", "\r\n\r\n"),
		"upper case":         regexp.MustCompile(`\w+( -|=)`).ReplaceAllStringFunc(newer, strings.ToUpper),
		"double quotes":      strings.ReplaceAll(newer, "'", `"`),
		"comments":           strings.ReplaceAll(newer, "\n", " # note\n"),
		"continued lines":    strings.ReplaceAll(newer, ":Fairshare", "\\\n   :Fairshare"),
	} {
		t.Run(name, func(t *testing.T) {
			option, _ := optionOfDump(t, text)
			assert.Equal(t, sample(t, "site.yaml"), option)
		})
	}
}

func TestDumpAsPeopleWriteIt(t *testing.T) {
	option, leftOut := optionOfDump(t, `Cluster - orion:Classification=capacity
Parent - root
Account - cs:MaxNodesPerJob=5:FairShare=399:Description='bob's: lab':QOS+=a,b
Account - 'a+b'
Parent - 'a+b'
User - lost
Parent - cs
User - Lee : MaxWallDurationPerJob=40 : Coordinator='cs,elsewhere':
Name|MaxJobsPU
user-long|3
`)
	assert.Equal(t, `qos:
  user-long:
    MaxJobsPerUser: 3
accounts:
  cs:
    Fairshare: 399
    MaxTRESPerJob: node=5
    QOS: "+a,+b"
    coordinators: [Lee]
    users:
      Lee: {MaxWall: "00:40:00"}
`, option)
	require.Len(t, leftOut, 4)
	for i, want := range []string{"line 1: Classification", "line 3: Description of account cs", "line 8: Coordinator names elsewhere", "account a+b, with all that is in it"} {
		assert.Contains(t, leftOut[i], want)
	}
}

func TestBrokenDumpIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"User - a":                              "there is no line such as Cluster",
		"Cluster - a\nCluster - b":              "line 2: b is a second cluster",
		"Cluster - a\nParent - b":               "line 2: b is not an account that an earlier line has defined",
		"Cluster - a\nUser - b\nUser - B":       "line 3: user b in root is given twice; the first is on line 2",
		"Cluster - a\nAccount - b\nAccount - b": "line 3: account b is given twice",
		"Cluster - a\nUser - 'b':QOS='norm":     "line 2: the line must go on with",
		"Cluster - a\nUser - 'b':MaxJo":         "line 2: the line must go on with",
		"Cluster - a\nUsr - b":                  "line 2: the line does not start with",
		"Cluster - a\nName|Priority\nb|1|2":     "line 3: the row has 3 columns",
	} {
		_, err := accounttree.ReadDump(text)
		assert.ErrorContains(t, err, want, text)
	}
	assert.False(t, accounttree.IsDump("# Cluster - 'name'\nClusterName=orion\n"))
}
