package hostlist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/muster-hpc/muster/lib/slurm/hostlist"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                 "",
		" ,\r\n":           "",
		"w1":               "w1",
		"w[1-3]":           "w1 w2 w3",
		"b, a\r\nb":        "b a b",
		"w[08-11,3],login": "w08 w09 w10 w11 w3 login",
		"w[9-10]":          "w9 w10",
		"w[99-0100]":       "w99 w100",
		"r[1-2]n[01-02]":   "r1n01 r1n02 r2n01 r2n02",
		"r[1-2]-ib":        "r1-ib r2-ib",
		"w1[0-1]":          "w10 w11",
		"w[1,11][1-2]":     "w11 w12 w111 w112",
	} {
		names, err := hostlist.Expand(list)
		require.NoError(t, err, list)
		assert.Equal(t, want, strings.Join(names, " "), list)
		checkAgreement(t, list, names)
	}
}

// checkAgreement holds Count and Contains against the expanded list.
func checkAgreement(t require.TestingT, list string, names []string) {
	count, err := hostlist.Count(list)
	require.NoError(t, err)
	require.Len(t, names, count, list)
	for _, name := range names[:min(len(names), 50)] {
		for _, probe := range []string{name, name + "0", name[1:], strings.Replace(name, "0", "", 1), strings.Replace(name, "1", "01", 1)} {
			found, err := hostlist.Contains(list, probe)
			require.NoError(t, err)
			require.Equal(t, slices.Contains(names, probe), found, "%q in %q", probe, list)
		}
	}
}

func TestBadListsAreRefused(t *testing.T) {
	for list, want := range map[string]string{
		"w[1-3":                          `"[" without "]"`,
		"w1]":                            `"]" without "["`,
		"w[]":                            "not a number",
		"w[a-c]":                         "not a number",
		"w[1,]":                          "not a number",
		"w[[1]]":                         "not a number",
		"w[3-1]":                         "runs backwards",
		"w[1-99999999999999999999]":      "not a number",
		"w[0-999999999999999999]":        "more than 1048576 hosts",
		"w[1-1048576],x":                 "more than 1048576 hosts",
		strings.Repeat("[0-65535]", 100): "more than 1048576 hosts",
	} {
		_, err := hostlist.Expand(list)
		require.ErrorContains(t, err, want, list)
		_, err = hostlist.Count(list)
		require.ErrorContains(t, err, want, list)
		_, err = hostlist.Contains(list, "w1")
		require.ErrorContains(t, err, want, list)
	}
	count, err := hostlist.Count("w[1-1048576]")
	require.NoError(t, err)
	assert.Equal(t, hostlist.MaxHosts, count)
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"":                  "",
		"w1 w1":             "w1",
		"w3 w1 w2 w5 login": "login,w[1-3,5]",
		"w9 w10 w":          "w,w[9-10]",
		"w09 w10 w1":        "w[1,09-10]",
		"w9 w010":           "w[9,010]",
		"r10n1 r2n1 r2n2":   "r2n[1-2],r10n1",
	} {
		assert.Equal(t, want, hostlist.Compress(strings.Fields(names)))
	}
}

func TestCompressKeepsRangesWithinSlurmsLimit(t *testing.T) {
	names, err := hostlist.Expand("w[1-100000]")
	require.NoError(t, err)
	assert.Equal(t, "w[1-65536,65537-100000]", hostlist.Compress(names))
}

var anyName = rapid.StringMatching(`(w|w-|r[012]n)?[019]{1,3}x?|w|w[0-9]{17,21}`)

func TestCompressLosesNoName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(anyName).Draw(t, "names")
		list := hostlist.Compress(names)
		got, err := hostlist.Expand(list)
		require.NoError(t, err)
		require.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(names))), got)
		checkAgreement(t, list, got)
	})
}

func TestCompareIsATotalOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfDistinct(anyName, rapid.ID).Draw(t, "names")
		slices.SortFunc(names, hostlist.Compare)
		for i, a := range names {
			for _, b := range names[i+1:] {
				require.Negative(t, hostlist.Compare(a, b), "%s %s", a, b)
				require.Positive(t, hostlist.Compare(b, a), "%s %s", b, a)
			}
		}
	})
}

func FuzzExpand(f *testing.F) {
	f.Add("login,r[1-2]n[08-11,3]x")
	f.Fuzz(func(t *testing.T, list string) {
		if count, err := hostlist.Count(list); err != nil || count > 1000 {
			return
		}
		names, err := hostlist.Expand(list)
		require.NoError(t, err)
		checkAgreement(t, list, names)
	})
}

func BenchmarkCompress(b *testing.B) {
	names, err := hostlist.Expand("compute-[1-10000]")
	require.NoError(b, err)
	for b.Loop() {
		hostlist.Compress(names)
	}
}

func ExampleExpand() {
	fmt.Println(hostlist.Expand("login,rack[1-2]-[09-10]"))
	// Output: [login rack1-09 rack1-10 rack2-09 rack2-10] <nil>
}

func ExampleCompress() {
	fmt.Println(hostlist.Compress([]string{"gpu-10", "gpu-9", "gpu-2", "login"}))
	// Output: gpu-[2,9-10],login
}

func ExampleCompare() {
	names := []string{"gpu-10", "gpu-9", "cpu-1"}
	slices.SortFunc(names, hostlist.Compare)
	fmt.Println(names)
	// Output: [cpu-1 gpu-9 gpu-10]
}
