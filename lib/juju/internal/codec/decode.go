package codec

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Error is a value that does not fit its field.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("cannot decode %q: %v", e.Key, e.Err) }

// Decode fills the struct, or the map of strings, that into points at. It fills every field that
// it can, and returns the first [Error].
func Decode(flat map[string]string, into any) error {
	pointer := reflect.ValueOf(into)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("cannot decode into %T: it takes a pointer to a struct", into)
	}
	target := pointer.Elem()
	if target.Kind() == reflect.Map && reflect.TypeOf(flat).ConvertibleTo(target.Type()) {
		clone := make(map[string]string, len(flat))
		for key, text := range flat {
			clone[key] = text
		}
		target.Set(reflect.ValueOf(clone).Convert(target.Type()))
		return nil
	}
	fields, err := Fields(target.Type())
	if err != nil {
		return fmt.Errorf("cannot decode: %w", err)
	}
	var first error
	for _, field := range fields {
		text := flat[field.Key]
		if text == "" {
			continue
		}
		if field.Form == String && field.Type.Kind() == reflect.String {
			target.FieldByIndex(field.index).SetString(text)
			continue
		}
		// Parse into a fresh value, so that a failure leaves the field alone and JSON does not merge into a default.
		parsed := reflect.New(field.Type).Elem()
		err := parse(text, parsed, field.Form)
		if err == nil {
			target.FieldByIndex(field.index).Set(parsed)
			continue
		}
		if first == nil {
			first = &Error{Key: field.Key, Err: err}
		}
	}
	return first
}

func parse(text string, v reflect.Value, form Form) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch form {
	case String:
		v.SetString(text)
		return nil
	case JSON:
		return unmarshal([]byte(text), v)
	case Text:
		if unmarshaler, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
			return unmarshaler.UnmarshalText([]byte(text))
		}
		return parse(text, v, formOfKind(v.Kind()))
	default:
		return parseScalar(strings.ToLower(strings.TrimSpace(text)), v, form)
	}
}

func parseScalar(text string, v reflect.Value, form Form) error {
	switch form {
	case Int:
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return expected(err, text, "a whole number")
	case Uint:
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return expected(err, text, "a whole number from 0 up")
	case Float:
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(n)
		return expected(err, text, "a number")
	case Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return expected(err, text, "true or false")
	default:
		d, err := time.ParseDuration(text)
		v.SetInt(int64(d))
		return expected(err, text, "a duration such as 90s or 1h30m")
	}
}

func expected(err error, text, what string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%.40q is out of range", text)
	}
	return fmt.Errorf("%.40q is not %s", text, what)
}
