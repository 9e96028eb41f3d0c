package typed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster-hpc/muster/internal/typed"
)

func TestTextLosesOnlyItsByteOrderMark(t *testing.T) {
	assert.Equal(t, "  a: b\r\n", typed.Text("\ufeff  a: b\r\n"))
	assert.Equal(t, "a\ufeff", typed.Text("a\ufeff"))
}

func TestTrimKeepsTheInsideOfAValue(t *testing.T) {
	assert.Equal(t, "24 h", typed.Trim("\ufeff 24 h\u200b\r\n"))
	assert.Empty(t, typed.Trim("\ufeff\n"))
}
