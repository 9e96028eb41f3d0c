package history

import (
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSnapshotComparesEveryField(t *testing.T) {
	at := time.Unix(1, 0)
	full := reflect.ValueOf(Snapshot{
		Restored: true, Primary: "a", Started: at, Layout: "a", Settings: "a", Options: map[string]string{"a": ""}, Refused: []string{"a"},
		AuthKey: "a", TokenKey: "a", Nodes: "a", Out: map[string]Outage{"a": {}}, Leaving: map[string]time.Time{"a": at},
		Closing: map[string]time.Time{"a": at}, Partitions: map[string]string{"a": ""}, Requeued: map[uint32]Requeued{1: {}},
		Exposed: map[uint32]string{1: ""}, Evicted: map[uint32]time.Time{1: at},
		LastAccountChange: 1, Model: "a", Purged: []uint32{1}, Search: LostSearch{Due: at}, KeysSpread: KeysSpread{Keys: "a"},
	})
	for i := range full.NumField() {
		var one Snapshot
		reflect.ValueOf(&one).Elem().Field(i).Set(full.Field(i))
		assert.False(t, one.Equal(Snapshot{}), full.Type().Field(i).Name)
	}
	assert.True(t, Snapshot{Out: map[string]Outage{}, Started: at.UTC()}.Equal(Snapshot{Started: at}))
}
