package state

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func backlogOf(records string) (file []byte) {
	for record := range strings.FieldsSeq(records) {
		file = binary.NativeEndian.AppendUint32(file, uint32(len(record)))
		file = append(file, record...)
		file = binary.NativeEndian.AppendUint32(file, 0xDEAD3219)
	}
	return file
}

func TestJoinBacklogs(t *testing.T) {
	for name, c := range map[string]struct{ earlier, later, want string }{
		"only the backup has records":  {"VER1 a b", "", "VER1 a b"},
		"only the present state has":   {"", "VER1 c", "VER1 c"},
		"each has its own":             {"VER1 a b", "VER1 c c", "VER1 a b c c"},
		"one outage has lasted":        {"VER1 a b", "VER1 a b c", "VER1 a b c"},
		"some were sent in between":    {"VER1 a b", "VER1 b c", "VER1 a b c"},
		"releases are not to be mixed": {"VER1 a", "VER2 c", "VER2 c"},
	} {
		t.Run(name, func(t *testing.T) {
			joined := joinBacklogs(backlogOf(c.earlier), backlogOf(c.later))
			assert.Equal(t, backlogOf(c.want), joined)
			assert.Equal(t, joined, joinBacklogs(backlogOf(c.earlier), joined), "a restore may run again")
		})
	}
}

func TestRecordThatWasCutShortHidesNoLaterOne(t *testing.T) {
	whole := backlogOf("VER1 a torn")
	for size := len(backlogOf("VER1 a")); size < len(whole); size++ {
		assert.Equal(t, backlogOf("VER1 a c"), joinBacklogs(whole[:size], backlogOf("VER1 c")), "%d bytes", size)
	}
}
