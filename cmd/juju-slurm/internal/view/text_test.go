package view

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWideCharactersAreWrappedAndCutByTheirColumns(t *testing.T) {
	assert.Equal(t, []string{"\u98a8\u6247", "\u6545\u969c"}, wrap("\u98a8\u6247\u6545\u969c", 5))
	assert.Equal(t, "\u98a8...", cut("\u98a8\u6247\u6545\u969c", 6))
	assert.Equal(t, "e\u0301 ", pad("e\u0301", 2))

	// A flag and a family are each several code points, and stay whole on the narrowest line.
	const flag = "\U0001F1EE\U0001F1F8"
	const family = "\U0001F469\u200d\U0001F469\u200d\U0001F467"
	assert.Equal(t, []string{flag, family, flag}, wrap(flag+family+flag, 0))
}
