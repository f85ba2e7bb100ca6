package audit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// builtInLike finds the built-in suite to compare with: the one of that name, or of that order of GPUs, or the default.
func builtInLike(suite *plan.Suite) []byte {
	if data, ok := manifests.BuiltIn(suite.Name); ok {
		return data
	}
	if order := suite.Expect(); order != nil && order.GPU != nil {
		for _, name := range manifests.BuiltInNames() {
			data, _ := manifests.BuiltIn(name)
			other, _, err := manifests.ParseSuite(data)
			if err == nil && other.Expect != nil && reflect.DeepEqual(other.Expect.GPU, order.GPU) {
				return data
			}
		}
	}
	data, _ := manifests.BuiltIn(manifests.DefaultSuite)
	return data
}

// departure is one place in which a suite differs from a reference.
type departure struct {
	path []string
	how  string
}

func (d departure) String() string { return strings.Join(d.path, " > ") + ": " + d.how }

// How a whole mapping can differ.
const (
	leftOut = "left out"
	added   = "added"
)

func describe(departures []departure) []string {
	lines := make([]string, len(departures))
	for i, d := range departures {
		lines[i] = d.String()
	}
	return lines
}

// departures lists where a suite differs from a reference, apart from names and descriptions.
func departures(suite, reference *plan.Suite) ([]departure, error) {
	a, b := suite.Resolved(), reference.Resolved()
	var theirs, ours map[string]any
	if err := yaml.Unmarshal(a, &theirs); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(b, &ours); err != nil {
		return nil, err
	}
	// An edited row changes what every share means, and is the easiest to overlook, so rows come first.
	rows := depart([]string{"hardware"}, theirs["hardware"], ours["hardware"])
	delete(theirs, "hardware")
	delete(ours, "hardware")
	return append(rows, depart(nil, theirs, ours)...), nil
}

func depart(path []string, theirs, ours any) []departure {
	a, aHasParts := parts(theirs)
	b, bHasParts := parts(ours)
	_, aIsList := theirs.([]any)
	_, bIsList := ours.([]any)
	var lines []departure
	switch {
	case reflect.DeepEqual(theirs, ours):
	case aHasParts && bHasParts, theirs == nil && bIsList && bHasParts, ours == nil && aIsList && aHasParts:
		for _, key := range text.Keys(a, b) {
			if key != "name" && key != "description" && key != "source" {
				lines = append(lines, depart(append(slices.Clip(path), key), a[key], b[key])...)
			}
		}
	case theirs == nil && bHasParts:
		lines = []departure{{path, leftOut}}
	case ours == nil && aHasParts:
		lines = []departure{{path, added}}
	default:
		lines = []departure{{path, scalar(theirs) + ", not " + scalar(ours)}}
	}
	return lines
}

// parts gives a mapping, or a list of mappings keyed by what each is about, so that a
// missing item does not shift the rest.
func parts(value any) (map[string]any, bool) {
	list, isList := value.([]any)
	if !isList {
		mapping, ok := value.(map[string]any)
		return mapping, ok
	}
	naming := []string{"id", "name", "generation", "entry", "benchmark", "metric", "link", "where", "gpu", "type"}
	named := map[string]any{}
	for _, item := range list {
		mapping, ok := item.(map[string]any)
		if !ok {
			return nil, false
		}
		var words []string
		for _, key := range naming {
			if labels, ok := mapping[key].(map[string]any); ok {
				for _, label := range text.Keys(labels, nil) {
					words = append(words, fmt.Sprint(label, "=", labels[label]))
				}
			} else if mapping[key] != nil {
				words = append(words, fmt.Sprint(mapping[key]))
			}
		}
		// The brackets keep an entry that is called "source" from being skipped as a description.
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

// nodeDepartures lists each departure once, and says which nodes have it unless all do.
func nodeDepartures(places []evidence.Place, audits []*Assessment) []string {
	const most = 1000
	var lines []string
	holders, all := map[string][]string{}, 0
	for i, at := range places {
		if at.Earlier {
			break
		}
		all++
		for _, line := range audits[i].Departures {
			holders[line] = append(holders[line], at.Node)
			if len(holders[line]) == 1 && len(lines) < most {
				lines = append(lines, line)
			}
		}
	}
	for i, line := range lines {
		if have := holders[line]; len(have) < all {
			lines[i] += fmt.Sprintf(" (on %s, from %s)", text.Count(len(have), "node"), have[0])
		}
	}
	return lines
}

// clusterDepartures lists the departures that bear on cross-node tests. Each node's audit has told its own.
func clusterDepartures(own *evidence.Delivery, reference *plan.Suite) ([]string, error) {
	all, err := departures(own.Suite, reference)
	return describe(slices.DeleteFunc(all, func(d departure) bool {
		switch d.path[0] {
		case "cluster":
			return false
		case "hardware":
			// A repaired node, or one that those tests missed, may have a part whose row they never needed.
			return len(own.Cluster.Series) == 0 || d.how == leftOut || d.how == added
		}
		return true
	})), err
}
