package membership

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
)

// unknownKeys holds the keys that a later release has added to an object of the ledger. They are written
// back as they were, so that a refresh to an earlier release and back loses nothing.
type unknownKeys map[string]json.RawMessage

// Each of these has the fields of a record and none of its methods, so encoding/json treats it as any struct.
type (
	plainLedger    ledgerData
	plainNode      nodeRecord
	plainPartition partitionRecord
)

var (
	ledgerKeys    = jsonKeys[ledgerData]()
	nodeKeys      = jsonKeys[nodeRecord]()
	partitionKeys = jsonKeys[partitionRecord]()
)

func (l *ledgerData) UnmarshalJSON(data []byte) (err error) {
	l.unknown, err = decodeObject(data, (*plainLedger)(l), ledgerKeys)
	return err
}

func (r *nodeRecord) UnmarshalJSON(data []byte) (err error) {
	r.unknown, err = decodeObject(data, (*plainNode)(r), nodeKeys)
	return err
}

func (r *partitionRecord) UnmarshalJSON(data []byte) (err error) {
	r.unknown, err = decodeObject(data, (*plainPartition)(r), partitionKeys)
	return err
}

func (l ledgerData) MarshalJSON() ([]byte, error) { return encodeObject(plainLedger(l), l.unknown) }

func (r nodeRecord) MarshalJSON() ([]byte, error) { return encodeObject(plainNode(r), r.unknown) }

func (r partitionRecord) MarshalJSON() ([]byte, error) {
	return encodeObject(plainPartition(r), r.unknown)
}

// decodeObject fills the struct that into points at, and returns the object's other keys.
func decodeObject(data []byte, into any, known map[string]bool) (unknownKeys, error) {
	if err := json.Unmarshal(data, into); err != nil {
		return nil, err
	}
	var keys unknownKeys
	if err := json.Unmarshal(data, &keys); err != nil {
		return nil, err
	}
	maps.DeleteFunc(keys, func(key string, _ json.RawMessage) bool { return known[strings.ToLower(key)] })
	if len(keys) == 0 {
		return nil, nil
	}
	return keys, nil
}

// encodeObject returns one object with the fields of a struct and the unknown keys.
func encodeObject(fields any, unknown unknownKeys) ([]byte, error) {
	data, err := json.Marshal(fields)
	if err != nil || len(unknown) == 0 {
		return data, err
	}
	all := maps.Clone(unknown)
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, err
	}
	return json.Marshal(all)
}

// jsonKeys returns the keys that the tags of a struct name.
func jsonKeys[T any]() map[string]bool {
	keys := map[string]bool{}
	for field := range reflect.TypeFor[T]().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "" {
			keys[key] = true
		}
	}
	return keys
}
