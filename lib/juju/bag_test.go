package juju_test

import (
	"context"
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"
	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/juju"
)

type (
	shade     string
	versioned struct {
		Version uint8 `juju:"version"`
	}
	everything struct {
		versioned
		Name    string             `juju:"name"`
		Quoted  string             `juju:"quoted,json"`
		Shade   shade              `juju:"shade"`
		Count   int                `juju:"count"`
		Limit   int                `juju:"limit,omitempty"`
		Ratio   float64            `juju:"ratio"`
		On      bool               `juju:"on"`
		Wait    time.Duration      `juju:"wait"`
		Address netip.Addr         `juju:"address"`
		Maybe   *int               `juju:"maybe"`
		List    []string           `juju:"list"`
		Table   map[string]int     `juju:"table"`
		Raw     json.RawMessage    `juju:"raw"`
		Nested  struct{ A string } `juju:"nested"`
		Skipped string
	}
)

func TestEncodingOfZeroValues(t *testing.T) {
	assert.Equal(t, juju.Bag{
		"version": "0", "quoted": `""`, "count": "0", "ratio": "0", "on": "false", "wait": "0s",
		"list": "[]", "table": "{}", "nested": `{"A":""}`,
	}, must(juju.Encode(everything{Skipped: "x"})))
}

func TestEncodingRoundTrips(t *testing.T) {
	value := everything{
		versioned: versioned{2}, Name: " a\nb ", Quoted: "q", Shade: "red", Count: -3, Limit: 4, Ratio: 0.25, On: true,
		Wait: 90 * time.Second, Address: netip.MustParseAddr("::1"), Maybe: new(0), List: []string{"x"},
		Table: map[string]int{"k": 1}, Raw: json.RawMessage(`{"z":1}`), Nested: struct{ A string }{"a"},
	}
	bag := must(juju.Encode(&value))
	assert.Equal(t, juju.Bag{
		"version": "2", "name": " a\nb ", "quoted": `"q"`, "shade": "red", "count": "-3", "limit": "4", "ratio": "0.25",
		"on": "true", "wait": "1m30s", "address": "::1", "maybe": "0", "list": `["x"]`, "table": `{"k":1}`,
		"raw": `{"z":1}`, "nested": `{"A":"a"}`,
	}, bag)

	var back everything
	require.NoError(t, bag.Decode(&back))
	assert.Equal(t, value, back)
}

func TestDecodingTakesWhatPeopleType(t *testing.T) {
	value := everything{Name: "default"}
	require.NoError(t, juju.Bag{"on": "True", "wait": " 2H\r\n", "count": " 7 ", "unheard-of": "x"}.Decode(&value))
	assert.Equal(t, everything{Name: "default", On: true, Wait: 2 * time.Hour, Count: 7}, value)
}

func TestBadValueNamesItsKeyAndSparesTheRest(t *testing.T) {
	for key, text := range map[string]string{
		"version": "256", "count": "1.5", "ratio": "x", "on": "maybe", "wait": "5", "address": "nowhere",
		"maybe": "x", "list": `["a",1]`, "quoted": "bare", "table": strings.Repeat("[", 100_000),
	} {
		var value everything
		var bad *juju.DecodeError
		require.ErrorAs(t, juju.Bag{key: text, "name": "kept"}.Decode(&value), &bad, key)
		assert.Equal(t, key, bad.Key)
		assert.Less(t, len(bad.Error()), 200)
		assert.Equal(t, everything{Name: "kept"}, value, key)
	}
}

func TestMisuseOfTheCodecIsNamed(t *testing.T) {
	for want, value := range map[string]any{
		"not a struct": 3,
		"has no field with": struct {
			A string `json:"a"`
		}{},
		"twice": struct {
			A, B string `juju:"a"`
		}{},
		"unknown option": struct {
			A string `juju:"a,jsno"`
		}{},
		"must be exported": struct {
			a string `juju:"a"`
		}{a: "x"},
		"not UTF-8": juju.Bag{"a": "\xff"},
	} {
		_, err := juju.Encode(value)
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, juju.Bag{}.Decode(everything{}), "pointer")
}

func TestAnyTextSurvivesTheAgentsYAMLParser(t *testing.T) {
	a := newAgent(t)
	check := func(t require.TestingT, text string) {
		a.pass(func(ctx context.Context, unit *juju.Unit) {
			require.NoError(t, unit.SetState(ctx, juju.Bag{"key": text}))
		})
		_, document, _ := strings.Cut(a.writes()[0], "<")
		var parsed map[string]string
		require.NoError(t, yaml.Unmarshal([]byte(document), &parsed))
		require.Equal(t, text, parsed["key"])
	}
	check(t, "\x00\x7f\u0085\u009f\u2028\ufeff\ufffe\uffff😀 a: b\n- c")
	rapid.Check(t, func(t *rapid.T) { check(t, rapid.StringN(1, 20, -1).Draw(t, "text")) })
}
