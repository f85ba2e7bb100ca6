package plan

import (
	"encoding/json"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/manifests"
)

type schema = manifests.Schema

// Schema gives the JSON Schema of a suite file. It is draft 7, which editors know best.
func Schema() ([]byte, error) {
	definitions := schema{}
	definitions["entry"] = entrySchema(all.Benchmarks(), definitions)
	definitions["cluster-entry"] = entrySchema(all.Cluster(), definitions)
	suite := manifests.SchemaOf(manifests.Suite{}, definitions, map[string]schema{
		"Suite.benchmarks": manifests.OneOrMore(schema{"$ref": "#/definitions/entry"}),
		"Suite.cluster":    manifests.OneOrMore(schema{"$ref": "#/definitions/cluster-entry"}),
		"Suite.extends": manifests.OneOrMore(schema{
			"type": "string", "description": "A built-in suite, or a file beside this one",
			"examples": manifests.BuiltInNames(),
		}),
	})
	data, err := json.MarshalIndent(schema{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "appliance suite", "definitions": definitions,
		"allOf": []schema{suite}, "required": []string{"name"},
		"anyOf": []schema{{"required": []string{"benchmarks"}}, {"required": []string{"extends"}}},
	}, "", " ")
	return append(data, '\n'), err
}

func entrySchema(benchmarks []bench.Definition, definitions schema) schema {
	var names []string
	var cases []schema
	for _, definition := range benchmarks {
		benchmark := definition.New()
		keys := schema{"with": manifests.SchemaOf(benchmark, definitions, nil)}
		if metrics := gradedMetrics(benchmark.Metrics()); len(metrics) > 0 {
			metric := schema{"metric": schema{"enum": metrics}}
			keys["limits"] = schema{"properties": metric, "items": schema{"properties": metric}}
		}
		names = append(names, definition.Name)
		cases = append(cases, schema{
			"if":   schema{"properties": schema{"use": schema{"const": definition.Name}}, "required": []string{"use"}},
			"then": schema{"description": definition.Summary, "properties": keys},
		})
	}
	entry := manifests.SchemaOf(manifests.Entry{}, definitions, map[string]schema{
		"Entry.when": manifests.OneOrMore(schema{"enum": hardwareKinds()}),
	})
	return schema{"allOf": append([]schema{entry, {"properties": schema{"use": schema{"enum": names}}}}, cases...)}
}

func gradedMetrics(metrics []bench.Metric) []string {
	var names []string
	for _, metric := range metrics {
		if metric.Ungraded == "" && !slices.Contains(names, metric.Name) {
			names = append(names, metric.Name)
		}
	}
	return names
}
