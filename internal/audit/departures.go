package audit

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// builtInLike finds the built-in suite to compare with: the one of that name, or of that order of GPUs, or the default.
func builtInLike(suite *plan.Suite) []byte {
	if data, ok := manifests.BuiltIn(suite.Name); ok {
		return data
	}
	if order := suite.Expect(); order != nil {
		for _, name := range manifests.BuiltInNames() {
			data, _ := manifests.BuiltIn(name)
			if other, _, err := manifests.ParseSuite(data); err == nil && other.Expect != nil && order.GPU != nil && reflect.DeepEqual(other.Expect.GPU, order.GPU) {
				return data
			}
		}
	}
	data, _ := manifests.BuiltIn(manifests.DefaultSuite)
	return data
}

// departures lists where a suite differs from a reference, but for its words.
func departures(suite, reference *plan.Suite) ([]string, error) {
	a, b := suite.Resolved(), reference.Resolved()
	var theirs, ours map[string]any
	if err := yaml.Unmarshal(a, &theirs); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(b, &ours); err != nil {
		return nil, err
	}
	// An edited row changes what every share means, and is the easiest to overlook, so rows come first.
	rows := depart("hardware", theirs["hardware"], ours["hardware"])
	delete(theirs, "hardware")
	delete(ours, "hardware")
	return append(rows, depart("", theirs, ours)...), nil
}

func depart(path string, theirs, ours any) []string {
	a, aHasParts := parts(theirs)
	b, bHasParts := parts(ours)
	_, aIsList := theirs.([]any)
	_, bIsList := ours.([]any)
	var lines []string
	switch {
	case reflect.DeepEqual(theirs, ours):
	case aHasParts && bHasParts, theirs == nil && bIsList && bHasParts, ours == nil && aIsList && aHasParts:
		for _, key := range keysOf(a, b) {
			if key != "name" && key != "description" && key != "source" {
				lines = append(lines, depart(strings.TrimPrefix(path+" > "+key, " > "), a[key], b[key])...)
			}
		}
	case theirs == nil && bHasParts:
		lines = []string{path + ": left out"}
	case ours == nil && aHasParts:
		lines = []string{path + ": added"}
	default:
		lines = []string{fmt.Sprintf("%s: %s, not %s", path, scalar(theirs), scalar(ours))}
	}
	return lines
}

// parts gives a mapping, or a list of mappings by what each is about, so that one that is left out moves no other.
func parts(value any) (map[string]any, bool) {
	list, isList := value.([]any)
	if !isList {
		mapping, ok := value.(map[string]any)
		return mapping, ok
	}
	named := map[string]any{}
	for _, item := range list {
		mapping, ok := item.(map[string]any)
		if !ok {
			return nil, false
		}
		var words []string
		for _, key := range []string{"id", "name", "generation", "entry", "benchmark", "metric", "link", "where", "gpu", "type"} {
			if labels, ok := mapping[key].(map[string]any); ok {
				for _, label := range keysOf(labels, nil) {
					words = append(words, fmt.Sprint(label, "=", labels[label]))
				}
			} else if mapping[key] != nil {
				words = append(words, fmt.Sprint(mapping[key]))
			}
		}
		// The brackets keep an entry that is called "source" from passing for words.
		name := "[" + strings.Join(words, " ") + "]"
		for n, first := 2, name; named[name] != nil; n++ {
			name = fmt.Sprint(first, " ", n)
		}
		named[name] = mapping
	}
	return named, true
}

func scalar(value any) string {
	if value == nil {
		return "unset"
	}
	return text.Clip(fmt.Sprint(value), 120)
}
