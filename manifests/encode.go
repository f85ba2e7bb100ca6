package manifests

import (
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// YAML writes the suite out so that ParseSuite reads back the same. The YAML
// library's encoder does not promise that for every string.
func (s Suite) YAML() []byte {
	return []byte(strings.Join(block(reflect.ValueOf(s)), "\n") + "\n")
}

// block gives the lines of a struct, a map, or a list of those.
func block(v reflect.Value) []string {
	var lines []string
	pair := func(key string, value reflect.Value) {
		if line, ok := inline(value); ok {
			lines = append(lines, key+": "+line)
			return
		}
		inner := block(value)
		if len(inner) == 0 {
			lines = append(lines, key+": {}")
			return
		}
		lines = append(lines, key+":")
		for _, line := range inner {
			lines = append(lines, "  "+line)
		}
	}
	switch v = concrete(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			marker := "- "
			for _, line := range block(v.Index(i)) {
				lines, marker = append(lines, marker+line), "  "
			}
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			pair(quote(key.String()), v.MapIndex(key))
		}
	default:
		for _, f := range fields(v) {
			collection := f.value.Kind() == reflect.Slice || f.value.Kind() == reflect.Map
			empty := f.value.IsZero() || collection && f.value.Len() == 0
			if concrete(f.value).IsValid() && (!empty || !f.omitEmpty) {
				pair(f.name, f.value)
			}
		}
	}
	return lines
}

// inline writes a scalar, or a list of scalars.
func inline(v reflect.Value) (string, bool) {
	v = concrete(v)
	if marshaler, ok := v.Interface().(encoding.TextMarshaler); ok {
		text, _ := marshaler.MarshalText()
		return quote(string(text)), true
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		return "", false
	case reflect.Slice:
		items := make([]string, v.Len())
		for i := range items {
			var ok bool
			if items[i], ok = inline(v.Index(i)); !ok {
				return "", false
			}
		}
		return "[" + strings.Join(items, ", ") + "]", true
	case reflect.String:
		return quote(v.String()), true
	default:
		return fmt.Sprint(v.Interface()), true
	}
}

func concrete(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	return v
}

var (
	plainScalar = regexp.MustCompile(`^([A-Za-z][\w./-]*|\d[\d.]*( [A-Za-z/]+|[hms][\d.hms]*))$`)
	specialWord = regexp.MustCompile(`^(?i:null|true|false|yes|no|on|off)$`)
)

func quote(s string) string {
	if plainScalar.MatchString(s) && !specialWord.MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}
