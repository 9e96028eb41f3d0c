package slurmdb

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/internal/typed"
)

// Values are keys with their canonical text. The empty text means "not set", which sacctmgr writes as -1.
type Values map[Key]string

// Parse checks a key and its value as a person typed them, and returns them in canonical form. A list has commas
// between its items. A limit on TRES gives one entry for each resource. The error does not repeat the key, unless
// it is an [*UnknownKeyError].
func Parse(entity Entity, name, text string) (Values, error) {
	name = typed.Trim(name)
	found, ok := spell(entity, name)
	if !ok {
		return nil, &UnknownKeyError{Entity: entity, Name: name}
	}
	text = typed.Trim(text)
	if len(text) > MaxValueLength {
		return nil, fmt.Errorf("the value is longer than %d characters", MaxValueLength)
	}
	if found.tres != "" {
		text = found.tres + "=" + text
	}
	if found.info.Kind == TRESList {
		return parseTRESList(found.info.Key, text)
	}
	value, err := found.info.Kind.parse(text)
	if err != nil {
		return nil, err
	}
	if found.info.Key == "LimitFactor" && value == "0" {
		return nil, errors.New("slurmdbd ignores a factor of 0; give one above 0, or -1 for none")
	}
	return Values{found.info.Key: value}, nil
}

// MaxValueLength bounds a list. A description has a lower limit of its own.
const MaxValueLength = 16 << 10

// Set parses a key and its value, and adds them. It refuses a key that is there already under any of its names.
func (v Values) Set(entity Entity, name, text string) error {
	parsed, err := Parse(entity, name, text)
	if err != nil {
		return err
	}
	for _, key := range parsed.Keys() {
		if _, found := v[key]; found {
			return fmt.Errorf("%s is given twice", key)
		}
	}
	maps.Copy(v, parsed)
	return nil
}

// Keys returns the keys in order.
func (v Values) Keys() []Key { return slices.Sorted(maps.Keys(v)) }

// Pair is a key and its value as sacctmgr and [Parse] take them.
type Pair struct {
	Key   Key
	Value string
}

// Pairs returns the values in the order of their keys, with the resources of each limit on TRES in one list.
func (v Values) Pairs() []Pair {
	var pairs []Pair
	for _, key := range v.Keys() {
		base, tres := key.Split()
		value := v[key]
		if value == "" {
			value = cleared
		}
		if tres != "" {
			value = tres + "=" + value
		}
		last := len(pairs) - 1
		if last >= 0 && pairs[last].Key == base {
			pairs[last].Value += "," + value
			continue
		}
		pairs = append(pairs, Pair{Key: base, Value: value})
	}
	return pairs
}

// QOSNames returns the QOS that the values refer to.
func (v Values) QOSNames() []string {
	var names []string
	for _, key := range []Key{DefaultQOS, Preempt, QOSLevel} {
		for _, item := range items(v[key]) {
			names = append(names, strings.TrimLeft(item, "+-"))
		}
	}
	return names
}

// String returns the values as "Fairshare=50 GrpTRES=cpu=8,mem=4G".
func (v Values) String() string {
	var texts []string
	for _, pair := range v.Pairs() {
		texts = append(texts, string(pair.Key)+"="+pair.Value)
	}
	return strings.Join(texts, " ")
}

// Differences returns the entries of want that a record with the values have does not satisfy, or nil.
// Use it rather than ==, since a key that is not set equals Slurm's default for it.
func Differences(id ID, want, have Values) Values {
	var different Values
	for key, value := range want {
		if id.satisfies(key, value, have[key]) {
			continue
		}
		if different == nil {
			different = Values{}
		}
		different[key] = value
	}
	return different
}

func (id ID) satisfies(key Key, want, have string) bool {
	switch {
	case want == have:
		return true
	case key == WCKeys:
		held := items(have)
		return !slices.ContainsFunc(items(want), func(name string) bool { return !slices.Contains(held, name) })
	case want == "" && (key == DefaultAccount || key == DefaultWCKey):
		// Slurm keeps a default for every user.
		return true
	}
	return id.orDefault(key, want) == id.orDefault(key, have)
}

// builtInDefaults are the values with which Slurm makes its own records.
var builtInDefaults = map[ID]Values{
	AccountID(Root):  {Description: "default root account", QOSLevel: NormalQOS},
	QOSID(NormalQOS): {Description: "normal qos default"},
	UserID(Root):     {AdminLevel: "Administrator"},
}

// Default returns what the record holds for a key that is not set. For most keys that is the empty text.
func (id ID) Default(key Key) string {
	if value, found := builtInDefaults[id][key]; found {
		return value
	}
	switch {
	case key == Description && id.Entity == QOS:
		return id.QOS
	case key == Description, key == Organization:
		return id.Account
	}
	return spellings[id.Entity][string(key)].info.Default
}

func (id ID) orDefault(key Key, value string) string {
	if value == "" {
		return id.Default(key)
	}
	return value
}

// check refuses values that [Parse] would not have returned.
func (v Values) check(entity Entity) error {
	for _, key := range v.Keys() {
		pair := Values{key: v[key]}.Pairs()[0]
		parsed, err := Parse(entity, string(pair.Key), pair.Value)
		if err == nil && !maps.Equal(parsed, Values{key: v[key]}) {
			err = errors.New("it is not in canonical form")
		}
		if err != nil {
			return fmt.Errorf("%.80q: %w", key, err)
		}
	}
	return nil
}
