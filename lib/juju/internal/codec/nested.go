package codec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// isTagged reports a struct that has juju tags, or a pointer, a slice or a map of such. encoding/json would ignore the tags.
func isTagged(t reflect.Type) bool {
	// The loop is bounded because a type can contain only itself, as in `type T []T`.
	for range 8 {
		switch t.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			t = t.Elem()
		case reflect.Struct:
			return formOf(t) == JSON && slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("juju") != "" })
		default:
			return false
		}
	}
	return false
}

// marshal is [json.Marshal], with the keys of a tagged struct.
func marshal(v reflect.Value) (json.RawMessage, error) {
	if !isTagged(v.Type()) {
		return json.Marshal(addressed(v))
	}
	v = reflect.Indirect(v)
	if !v.IsValid() {
		return json.RawMessage("null"), nil
	}
	var errs []error
	part := func(item reflect.Value) json.RawMessage {
		text, err := marshal(item)
		errs = append(errs, err)
		return text
	}
	object := map[string]json.RawMessage{}
	list := []json.RawMessage{}
	switch v.Kind() {
	case reflect.Slice:
		for _, item := range v.Seq2() {
			list = append(list, part(item))
		}
		text, err := json.Marshal(list)
		return text, errors.Join(append(errs, err)...)
	case reflect.Map:
		for key, item := range v.Seq2() {
			object[fmt.Sprint(key)] = part(item)
		}
	default:
		fields, err := Fields(v.Type())
		errs = append(errs, err)
		for _, field := range fields {
			switch item := v.FieldByIndex(field.index); {
			case field.omitEmpty && isEmpty(item):
			case field.Form == Duration:
				text, _ := format(item, Duration)
				object[field.Key] = part(reflect.ValueOf(text))
			default:
				object[field.Key] = part(item)
			}
		}
	}
	text, err := json.Marshal(object)
	return text, errors.Join(append(errs, err)...)
}

// unmarshal is the reverse of [marshal].
func unmarshal(text []byte, v reflect.Value) error {
	if !isTagged(v.Type()) || string(text) == "null" {
		return json.Unmarshal(text, v.Addr().Interface())
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return unmarshal(text, v.Elem())
	case reflect.Slice:
		var list []json.RawMessage
		err := json.Unmarshal(text, &list)
		v.Set(reflect.MakeSlice(v.Type(), len(list), len(list)))
		for i, item := range list {
			err = cmp.Or(err, unmarshal(item, v.Index(i)))
		}
		return err
	default:
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal(text, &object); err != nil {
		return err
	}
	if v.Kind() == reflect.Struct && storedUntagged(object, v.Type()) {
		return json.Unmarshal(text, v.Addr().Interface())
	}
	if v.Kind() == reflect.Struct {
		return unmarshalFields(object, v)
	}
	v.Set(reflect.MakeMap(v.Type()))
	for name, raw := range object {
		key := reflect.New(v.Type().Key()).Elem()
		item := reflect.New(v.Type().Elem()).Elem()
		if err := cmp.Or(parse(name, key, formOf(key.Type())), unmarshal(raw, item)); err != nil {
			return err
		}
		v.SetMapIndex(key, item)
	}
	return nil
}

// storedUntagged reports an object that the first release stored, under the keys of encoding/json. A charm's
// own state and databags carry no version that the library knows of, so only the keys can show that.
func storedUntagged(object map[string]json.RawMessage, t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		plain, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		plain = cmp.Or(plain, field.Name)
		tagged, _, _ := strings.Cut(field.Tag.Get("juju"), ",")
		return tagged != "" && plain != tagged && object[plain] != nil && object[tagged] == nil
	})
}

func unmarshalFields(object map[string]json.RawMessage, v reflect.Value) error {
	fields, err := Fields(v.Type())
	flat := map[string]string{}
	for _, field := range fields {
		var text string
		if raw := object[field.Key]; field.Form == JSON || json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		flat[field.Key] = text
	}
	err = cmp.Or(err, Decode(flat, v.Addr().Interface()))
	if err != nil {
		// Drop the inner Error's type, so that errors.As finds the caller's, which names the outer key.
		return errors.New(err.Error())
	}
	return nil
}

// EncodeResults is like [Encode], and gives each field of a nested tagged struct a dotted key of its own.
func EncodeResults(v any) (map[string]string, error) {
	flat, err := Encode(v)
	value := reflect.Indirect(reflect.ValueOf(v))
	if err != nil || value.Kind() != reflect.Struct {
		return flat, err
	}
	fields, _ := Fields(value.Type())
	for _, field := range fields {
		item := reflect.Indirect(value.FieldByIndex(field.index))
		if item.Kind() != reflect.Struct || !isTagged(item.Type()) || field.asJSON || flat[field.Key] == "" {
			continue
		}
		inner, err := EncodeResults(item.Interface())
		if err != nil {
			return nil, err
		}
		delete(flat, field.Key)
		for key, text := range inner {
			flat[field.Key+"."+key] = text
		}
	}
	return flat, nil
}
