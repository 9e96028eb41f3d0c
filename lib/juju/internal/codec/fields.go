// Package codec turns tagged structs into Juju's flat maps of strings, and back.
package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Form is the way in which a value is written.
type Form int

// The forms. All but JSON are written bare.
const (
	String Form = iota
	Int
	Uint
	Float
	Bool
	Duration
	Text
	JSON
)

// Field is a tagged field of a struct.
type Field struct {
	Key               string
	Form              Form
	Type              reflect.Type
	index             []int
	omitEmpty, asJSON bool
}

// Fields lists the tagged fields of a struct type, those of embedded structs included.
func Fields(t reflect.Type) ([]Field, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct", t)
	}
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]Field), nil
	}
	fields, err := appendFields(make([]Field, 0, t.NumField()), t, nil)
	if err == nil && len(fields) == 0 && t.NumField() > 0 {
		return nil, fmt.Errorf("%s has no field with a `juju:\"key\"` tag", t)
	}
	if err == nil {
		fieldsByType.Store(t, fields)
	}
	return fields, err
}

// fieldsByType spares a pass over thousands of databags from reading the same tags for each.
var fieldsByType sync.Map

func appendFields(fields []Field, t reflect.Type, path []int) ([]Field, error) {
	for i := range t.NumField() {
		source := t.Field(i)
		index := append(slices.Clip(path), i)
		tag, tagged := source.Tag.Lookup("juju")
		if !tagged && source.Anonymous && source.Type.Kind() == reflect.Struct {
			var err error
			fields, err = appendFields(fields, source.Type, index)
			if err != nil {
				return nil, err
			}
		}
		if !tagged || tag == "-" {
			continue
		}
		key, options, _ := strings.Cut(tag, ",")
		if key == "" || !source.IsExported() {
			return nil, fmt.Errorf("field %s of %s must be exported and name a key", source.Name, t)
		}
		if slices.ContainsFunc(fields, func(f Field) bool { return f.Key == key }) {
			return nil, fmt.Errorf("%s uses the key %q twice", t, key)
		}
		field := Field{Key: key, Form: formOf(source.Type), Type: source.Type, index: index}
		for option := range strings.SplitSeq(options, ",") {
			switch option {
			case "":
			case "json":
				field.Form = JSON
				field.asJSON = true
			case "omitempty":
				field.omitEmpty = true
			default:
				return nil, fmt.Errorf("field %s of %s has the unknown option %q", source.Name, t, option)
			}
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func formOf(t reflect.Type) Form {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[time.Duration]() {
		return Duration
	}
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return Text
	}
	return formOfKind(t.Kind())
}

func formOfKind(kind reflect.Kind) Form {
	switch {
	case kind == reflect.String:
		return String
	case kind == reflect.Bool:
		return Bool
	case kind >= reflect.Int && kind <= reflect.Int64:
		return Int
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return Uint
	case kind == reflect.Float32 || kind == reflect.Float64:
		return Float
	}
	return JSON
}
