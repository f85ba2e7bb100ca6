package replay

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

var (
	wordForm    = regexp.MustCompile(`^(\w[\w.:-]{0,127})?$`)
	patternForm = regexp.MustCompile(`^[\w*?][\w*?.:-]{0,127}$`)
)

// leaves adds every single value of a benchmark's parameters to found, under keys such as "sweep.m".
func leaves(key string, v reflect.Value, found map[string][]reflect.Value) map[string][]reflect.Value {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if !v.IsNil() {
			leaves(key, v.Elem(), found)
		}
	case kind == reflect.Slice:
		for i := range v.Len() {
			leaves(key, v.Index(i), found)
		}
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[manifests.Quantity]():
		for field, value := range v.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.IsExported() || field.Anonymous {
				if name == "" && !field.Anonymous {
					name = field.Name
				}
				leaves(strings.Trim(key+"."+name, "."), value, found)
			}
		}
	default:
		found[key] = append(found[key], v)
	}
	return found
}

// admits reports whether a parameter's value may be taken from a bundle, beyond the benchmark's own check.
func admits(rules *bench.Replayable, key string, v reflect.Value, defaults []reflect.Value) bool {
	isText := v.Kind() == reflect.String
	switch {
	case slices.Contains(rules.Typed, key):
		return v.CanInt() || v.CanUint() || v.CanFloat() || v.Kind() == reflect.Bool ||
			v.Type() == reflect.TypeFor[manifests.Quantity]()
	case slices.Contains(rules.Words, key):
		return isText && wordForm.MatchString(v.String())
	case slices.Contains(rules.Patterns, key):
		return isText && patternForm.MatchString(v.String())
	case slices.Contains(rules.Local, key):
		return isText && len(defaults) == 1 && v.String() == defaults[0].String()
	default:
		return false
	}
}

// checkParameters refuses a benchmark that has anything but listed parameters with harmless values.
func checkParameters(use string, rules *bench.Replayable, b, defaults bench.Benchmark) error {
	if rules == nil {
		return fmt.Errorf("a %s step is never taken from a bundle", use)
	}
	given := leaves("", reflect.ValueOf(b), map[string][]reflect.Value{})
	usual := leaves("", reflect.ValueOf(defaults), map[string][]reflect.Value{})
	for _, key := range slices.Sorted(maps.Keys(given)) {
		for _, value := range given[key] {
			if !admits(rules, key, value, usual[key]) {
				return fmt.Errorf("its %s, %q, is not taken from a bundle", key, text.Clip(fmt.Sprint(value), 80))
			}
		}
	}
	return nil
}

func method(entry plan.Entry) []byte {
	return manifests.Suite{Benchmarks: []manifests.Entry{{Use: entry.Definition.Name, With: entry.Benchmark}}}.YAML()
}

// checkSuite looks at every entry, since one that the vendor's host left out may fit this one.
// ordered are the customer's own suites, and may be nil.
func checkSuite(suite *plan.Suite, ordered ...*plan.Suite) error {
	own, fix := &plan.Suite{}, "If you ordered it, give your own --challenge or --suite"
	for _, order := range ordered {
		if order != nil {
			own.Entries, own.Cluster = append(own.Entries, order.Entries...), append(own.Cluster, order.Cluster...)
			fix = "Your suite has no entry of this name with the same parameters"
		}
	}
	if err := checkEntries(suite.Entries, own.Entries); err != nil {
		return fmt.Errorf("%w. %s", err, fix)
	}
	if err := checkEntries(suite.Cluster, own.Cluster); err != nil {
		return fmt.Errorf("cluster %w. %s", err, fix)
	}
	return nil
}

func checkEntries(entries, own []plan.Entry) error {
	for _, entry := range entries {
		if slices.ContainsFunc(own, func(ours plan.Entry) bool {
			return ours.Name == entry.Name && bytes.Equal(method(ours), method(entry))
		}) {
			continue
		}
		definition := entry.Definition
		err := checkParameters(definition.Name, definition.Replayable, entry.Benchmark, definition.New())
		if err != nil {
			return fmt.Errorf("entry %s: %w", entry.Name, err)
		}
	}
	return nil
}
