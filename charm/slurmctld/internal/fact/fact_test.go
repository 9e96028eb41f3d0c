package fact

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestUnknownIsNotEmpty(t *testing.T) {
	for _, row := range []struct {
		name  string
		fact  Of[int]
		value int
		err   error
	}{
		{"the zero value has not been read", Of[int]{}, 0, ErrNotRead},
		{"a value of zero is known", Known(0), 0, nil},
		{"a read gives its value", From(7, nil), 7, nil},
		{"a failed read gives no part of its value", From(7, io.EOF), 0, io.EOF},
		{"a failure without a cause is still unknown", Failed[int](nil), 0, ErrNotRead},
	} {
		t.Run(row.name, func(t *testing.T) {
			value, err := row.fact.Get()

			assert.Equal(t, row.value, value)
			assert.Equal(t, row.err, err)
		})
	}
}
