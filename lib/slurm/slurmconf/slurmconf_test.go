package slurmconf_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/lib/slurm/slurmconf"
)

func flat(records []slurmconf.Params) (lines []string) {
	for _, record := range records {
		var pairs []string
		for _, param := range record {
			pairs = append(pairs, param.Key+"→"+param.Value)
		}
		lines = append(lines, strings.Join(pairs, " "))
	}
	return lines
}

var typed = map[string][]string{
	"":                                   nil,
	"# only a comment\n\n":               nil,
	"Freq=task=30,network=40":            {"Freq→task=30,network=40"},
	"A=1 b=2\tC = 3":                     {"A→1 b→2 C→3"},
	"\ufeffA=1\r\n\r\nB=2 # why\rC=3":    {"A→1", "B→2", "C→3"},
	"P=x \\\n  Nodes=n[01-2]-[1,3]\nB=2": {"P→x Nodes→n[01-2]-[1,3]", "B→2"},
	"A=x,\\ # more\r\n   y":              {"A→x,y"},
	`A="two words" B='a # b' C=“c d”`:    {"A→two words B→a # b C→c d"},
	`A=x\#y B=""`:                        {"A→x#y B→"},
}

func TestParseTakesTextAsTyped(t *testing.T) {
	for text, want := range typed {
		records, err := slurmconf.Parse(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, flat(records), "%q", text)
	}
}

func TestParseNamesLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nB=":           "line 2: B has no value",
		"A= B=1":            "line 1: A has no value",
		"A=1 \\\n word":     `line 2: "word" is not key=value`,
		`A="open`:           "line 1: A has no closing quote",
		`A="x"y`:            "line 1: A has text after its closing quote",
		`A=x"y`:             "line 1: A has a double quote inside",
		"A=x, y":            "line 1: A has a space after a comma",
		"include /etc/more": "line 1: include is not supported",
		"A+=1":              "line 1: A uses +=",
		"\nA\x00=\x001":     "line 2: control character U+0000",
		"A=\xff":            "line 1: A has a value that is not UTF-8",
	} {
		_, err := slurmconf.Parse(text)
		assert.ErrorContains(t, err, want, "%q", text)
	}
}

func TestNoValueAddsALineOrAKey(t *testing.T) {
	for _, param := range []slurmconf.Param{
		{Key: "A", Value: "1\nB=2"}, {Key: "A", Value: `1" B="2`}, {Key: "A=1 B", Value: "2"}, {Key: "Include", Value: "/x"}, {Value: "1"},
	} {
		_, err := slurmconf.Params{param}.Line()
		assert.Error(t, err, "%q", param)
	}
}

func TestNearest(t *testing.T) {
	assert.Equal(t, "MinJobAge", slurmconf.Global.Nearest("minjobaeg"))
	assert.Equal(t, "RealMemory", slurmconf.Node.Nearest("Memory"))
	assert.Empty(t, slurmconf.Global.Nearest("Zzzzzzzzzzzz"))
}

func FuzzParse(f *testing.F) {
	for text := range typed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		records, _ := slurmconf.Parse(text)
		for _, record := range records {
			line, err := record.Line()
			require.NoError(t, err)
			again, err := slurmconf.Parse(line)
			require.NoError(t, err, "%q", line)
			require.Equal(t, flat([]slurmconf.Params{record}), flat(again))
		}
	})
}

func FuzzLines(f *testing.F) {
	for _, value := range []string{"plain", "1 B=2", `ends in \`, "a#b", "'quoted'", "a,", "\ufeff", `\ `} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		params := slurmconf.Params{{Key: "A", Value: value, Line: 1}, {Key: "Next", Value: "1", Line: 2}}
		text, err := params.Lines()
		if err != nil {
			return
		}
		records, err := slurmconf.Parse(text)
		require.NoError(t, err, "%q", text)
		require.Equal(t, params, slices.Concat(records...))
	})
}

func ExampleParse() {
	records, _ := slurmconf.Parse("maxtime=1:00:00 Default=yes # the short queue\r\n")
	key, _ := slurmconf.Partition.Canonical(records[0][0].Key)
	line, _ := records[0].With("AllowGroups", "staff").Line()
	fmt.Println(key, records[0].Get("MAXTIME"))
	fmt.Println(line)
	// Output:
	// MaxTime 1:00:00
	// maxtime=1:00:00 Default=yes AllowGroups=staff
}
