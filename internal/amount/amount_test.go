package amount_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster-hpc/muster/internal/amount"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]struct {
		ofTen int
		text  string
	}{
		"3":     {3, "3"},
		" 12 ":  {12, "12"},
		"0":     {0, "0"},
		"0%":    {0, "0"},
		"1 %":   {1, "1%"},
		"25%":   {2, "25%"},
		"37.5%": {3, "37.5%"},
		"100%":  {10, "100%"},
	} {
		parsed, ok := amount.Parse(text)
		require.True(t, ok, text)
		assert.Equal(t, want.ofTen, parsed.Of(10), text)
		assert.Equal(t, want.text, parsed.String(), text)
		assert.Equal(t, want.ofTen == 0, parsed.IsZero(), text)
		assert.Equal(t, text != "37.5%", parsed.IsWhole(), text)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "%", "-1", "-1%", "1.5", "101%", "NaN%", "Inf%", "5%%", "half"} {
		_, ok := amount.Parse(text)
		assert.False(t, ok, text)
	}
}
