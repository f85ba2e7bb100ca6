package manifests

import (
	"flag"
	"fmt"
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLimitsOnInput(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	indented := ""
	for i := range 40 {
		indented += strings.Repeat(" ", i) + "k:\n"
	}
	for text, want := range map[string]string{
		strings.Repeat("#", MaxFileBytes+1):  "limit of 1 MiB",
		strings.Repeat("[", 20_000):          "limit of 32 deep",
		strings.Repeat("- ", 20_000) + "x":   "limit of 32 deep",
		strings.Repeat("- a\n", 200_000):     "YAML tokens",
		indented:                             "limit of 32 deep",
		bomb:                                 "with its aliases written out",
		"a: &a [*a]":                         "*a has no &a",
		"a: &a [x]\nb: &a [*a]\nc: *a\n":     "limit of 32 deep",
		"name: a\n---\nname: b\n":            "line 3, column 5: a second document",
		"name: !!binary aGk=\n":              "tags are not read",
		"# only a comment\n":                 "empty",
		"name: a\nbenchmarks:\n\t- use: x\n": "line 3",
	} {
		if _, err := ParseYAML([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAliasesAndMerges(t *testing.T) {
	suite, _, err := ParseSuite([]byte("name: a\nbenchmarks:\n  - &base {use: gemm, timeout: 1m, when: gpu}\n  - {<<: *base, name: b, timeout: 2m}\n"))
	if err != nil {
		t.Fatal(err)
	}
	if second := suite.Benchmarks[1]; second.Use != "gemm" || second.Timeout.Seconds() != 120 || second.When[0] != "gpu" {
		t.Errorf("the merged entry is %+v", second)
	}
}

func TestAnyTextReadsBack(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	awkward := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-:#&*!|>'"%@ \n\t\\,\[\]{}?<~a0.]{0,6}`), rapid.SampledFrom([]string{"null", "No", "1e3", "0x10", "<<"}))
	rapid.Check(t, func(t *rapid.T) {
		where := rapid.MapOfN(awkward, awkward, 1, 8).Draw(t, "where")
		item := awkward.Draw(t, "item")
		written := Suite{Format: 1, Name: "a", Benchmarks: []Entry{{Use: "x", When: []string{item}, Limits: []Limit{{Metric: "m", Where: where}}}}}
		read, _, err := ParseSuite(written.YAML())
		if err != nil || read.Benchmarks[0].When[0] != item || !maps.Equal(read.Benchmarks[0].Limits[0].Where, where) {
			t.Fatalf("%s read back as %+v (%v)", written.YAML(), read, err)
		}
	})
}
