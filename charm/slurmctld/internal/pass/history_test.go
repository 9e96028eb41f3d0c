package pass

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSeenComparesEveryField(t *testing.T) {
	at := time.Unix(1, 0)
	full := reflect.ValueOf(Seen{
		Restored: true, Primary: "a", Started: at, Layout: "a", Settings: "a", Options: map[string]string{"a": ""}, Refused: []string{"a"},
		AuthKey: "a", TokenKey: "a", Nodes: "a", Out: map[string]Outage{"a": {}}, Leaving: map[string]time.Time{"a": at},
		Closing: map[string]time.Time{"a": at}, Partitions: map[string]string{"a": ""}, Requeued: map[uint32]Requeued{1: {}},
		Exposed: map[uint32]string{1: ""}, Evicted: map[uint32]time.Time{1: at},
		Model: "a", Purged: []uint32{1}, Records: Records{Due: at}, KeysSpread: KeysSpread{Keys: "a"},
	})
	for i := range full.NumField() {
		var one Seen
		reflect.ValueOf(&one).Elem().Field(i).Set(full.Field(i))
		assert.False(t, one.Equal(Seen{}), full.Type().Field(i).Name)
	}
	assert.True(t, Seen{Out: map[string]Outage{}, Started: at.UTC()}.Equal(Seen{Started: at}))
}
