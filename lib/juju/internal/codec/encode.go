package codec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"
)

// Encode flattens a tagged struct or a map with string keys. A key that is to be absent maps to "".
func Encode(v any) (map[string]string, error) {
	flat := map[string]string{}
	value := reflect.Indirect(reflect.ValueOf(v))
	if !value.IsValid() {
		return flat, nil
	}
	put := func(key string, value reflect.Value, form Form) error {
		text, err := format(value, form)
		if err == nil && !utf8.ValidString(text) {
			err = errors.New("it is not UTF-8 text")
		}
		if err != nil {
			return fmt.Errorf("cannot encode %q: %w", key, err)
		}
		flat[key] = text
		return nil
	}
	if value.Kind() == reflect.Map && value.Type().Key().Kind() == reflect.String {
		for key, item := range value.Seq2() {
			if item.Kind() == reflect.Interface && !item.IsNil() {
				item = item.Elem()
			}
			if err := put(key.String(), item, formOf(item.Type())); err != nil {
				return nil, err
			}
		}
		return flat, nil
	}
	fields, err := Fields(value.Type())
	if err != nil {
		return nil, fmt.Errorf("cannot encode: %w", err)
	}
	for _, field := range fields {
		item := value.FieldByIndex(field.index)
		if field.omitEmpty && isEmpty(item) {
			flat[field.Key] = ""
			continue
		}
		if err := put(field.Key, item, field.Form); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func format(v reflect.Value, form Form) (string, error) {
	if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
		return "", nil
	}
	v = reflect.Indirect(v)
	switch form {
	case String:
		return v.String(), nil
	case Int:
		return strconv.FormatInt(v.Int(), 10), nil
	case Uint:
		return strconv.FormatUint(v.Uint(), 10), nil
	case Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), nil
	case Bool:
		return strconv.FormatBool(v.Bool()), nil
	case Duration:
		return time.Duration(v.Int()).String(), nil
	case Text:
		marshaler, ok := addressed(v).(encoding.TextMarshaler)
		if !ok {
			return format(v, formOfKind(v.Kind()))
		}
		text, err := marshaler.MarshalText()
		return string(text), err
	default:
		return formatJSON(v)
	}
}

func formatJSON(v reflect.Value) (string, error) {
	text, err := marshal(v)
	if string(text) != "null" {
		return string(text), err
	}
	switch {
	case v.Kind() == reflect.Map:
		return "{}", nil
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		return "[]", nil
	}
	return "", nil
}

// addressed returns a pointer to a copy of v, which has the methods of both receivers.
func addressed(v reflect.Value) any {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer.Interface()
}
