package test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

const schemaFile = "../docs/suite.schema.json"

func TestPublishedSchemaIsCurrent(t *testing.T) {
	got, err := plan.Schema()
	if err == nil && *update {
		err = os.WriteFile(schemaFile, got, 0o644)
	}
	if want, _ := os.ReadFile(schemaFile); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is out of date (%v): run go test ./test -run PublishedSchema -update", schemaFile, err)
	}
}

func schemaValidator(t *testing.T) func(suite string) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	return func(suite string) error {
		var value any
		if err := yaml.Unmarshal([]byte(suite), &value); err != nil {
			return err
		}
		return schema.Validate(value)
	}
}

// checkSuite does what `appliance suites check` does with a file.
func checkSuite(suite string) (*plan.Suite, error) {
	root, err := manifests.OpenSuite("order.yaml", func(string) ([]byte, error) { return []byte(suite), nil })
	if err != nil {
		return nil, err
	}
	return plan.Check(root)
}

// suiteExamples gives the built-in suites, and each suite or list of entries in the docs.
func suiteExamples(t *testing.T) map[string][]string {
	t.Helper()
	examples := map[string][]string{}
	for _, pattern := range []string{"../manifests/suites/*.yaml", "../*.md", "../docs/*.md", "../docs/*/*.md",
		"../docs/*/*/*.md"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if filepath.Ext(path) == ".yaml" {
				examples[path] = []string{string(data)}
			}
			for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(data), -1) {
				suite := block[1]
				if strings.HasPrefix(strings.TrimSpace(suite), "- use:") {
					suite = "benchmarks:\n" + suite
				}
				if !regexp.MustCompile(`(?m)^(benchmarks|extends):`).MatchString(suite) {
					continue
				}
				if !regexp.MustCompile(`(?m)^name:`).MatchString(suite) {
					suite = "name: example\n" + suite
				}
				examples[path] = append(examples[path], suite)
			}
		}
	}
	return examples
}

func TestSchemaAndCheckAcceptEveryExample(t *testing.T) {
	validate, examples := schemaValidator(t), suiteExamples(t)
	if len(examples) < 12 {
		t.Fatalf("only %d files have examples", len(examples))
	}
	for path, suites := range examples {
		for _, written := range suites {
			suite, err := checkSuite(written)
			if err == nil {
				err = validate(written)
			}
			if err == nil {
				err = validate(string(suite.Resolved()))
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", path, err, written)
			}
		}
	}
}

func TestWrongSuitesGetTheRightHint(t *testing.T) {
	validate := schemaValidator(t)
	for _, c := range []struct {
		entry, want   string
		schemaRefuses bool
	}{
		{"{use: gem}", "did you mean gemm?", true},
		{"{use: gemm, limts: []}", "did you mean limits?", true},
		{"{use: gemm, when: gpus}", "did you mean gpu?", true},
		{"{use: gemm, with: {duraton: 1s}}", "did you mean duration?", true},
		{"{use: gemm, with: {m: 2.7}}", "not a whole number", true},
		{"{use: gemm, limits: [{metric: sustianed, min: 1 TFLOPS}]}", "did you mean sustained?", true},
		{"{use: gemm, limits: {metric: sustained, mni: 1 TFLOPS}}", "did you mean min?", true},
		{"{use: gemm, limits: {metric: peak, min: 1 TFLOPS}}", "takes no limit", true},
		{"{use: gemm, limits: {metric: sustained, where: {typ: bf16}, min: 1 TFLOPS}}", "did you mean type?", false},
		{"{use: gemm, limits: {metric: sustained, where: {type: fp8}, min: 1 TFLOPS}}",
			`column 67: unknown type "fp8": use one of fp16, bf16`, false},
		{"{use: nccl-tests, limits: {metric: busbw, where: {collective: allreduce}, min: 1 GB/s}}",
			"did you mean all_reduce?", false},
		{"{use: memory, limits: {metric: bandwidth, where: {kernel: traid}, min: 1 GB/s}}",
			"did you mean triad?", false},
		{"{use: perftest-cuda, limits: {metric: bandwidth, where: {direction: oneway}, min: 1 Gb/s}}",
			"did you mean one-way?", false},
		{"{use: nvbandwidth, limits: {metric: bandwidth, where: {test: host_to_device_ce}, min: 1 GB/s}}",
			"unknown test", false},
		{"{use: perftest, limits: {metric: bandwidth, min: 45 GB/s}}",
			"wrong kind of unit here: give it in Gb/s", false},
		{"{use: nccl-tests, limits: {metric: busbw, min: 400 Gb/s}}",
			"wrong kind of unit here: give it in GB/s", false},
		{"{use: gemm, with: {types: int8}, limits: {metric: sustained, min: 1 TFLOPS}}",
			"wrong kind of unit here: give it in TOPS", false},
		{"{use: soak, limits: {metric: max_temperature, max: 85 W}}", "wrong kind of unit", false},
	} {
		suite := "name: x\nbenchmarks: " + c.entry
		if _, err := checkSuite(suite); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.entry, err, c.want)
		}
		if err := validate(suite); (err != nil) != c.schemaRefuses {
			t.Errorf("%s: the schema says %v", c.entry, err)
		}
	}
}
