// Package manifests reads suites and holds the built-in ones, and the hardware table.
package manifests

import (
	"embed"
	"io/fs"
	"strings"
)

// suiteFormat is the newest suite format that this release reads.
const suiteFormat = 1

// Suite says what to run and which limits to hold it to.
type Suite struct {
	Format      int    `yaml:"format"`
	Name        string `yaml:"name"`
	Description string `yaml:"description,omitempty"`
	// Extends and Drop are for OpenSuite, which applies them. They are empty in a parsed suite.
	Extends []string `yaml:"extends,omitempty"`
	Drop    []string `yaml:"drop,omitempty"`
	// Expect is what was ordered.
	Expect     *Expect `yaml:"expect,omitempty"`
	Benchmarks []Entry `yaml:"benchmarks"`
	// Cluster lists what runs across nodes, once each has run Benchmarks. A run on one host ignores it.
	Cluster []Entry `yaml:"cluster,omitempty"`
	// TableLimits holds every entry to the limits in the hardware table's rows.
	TableLimits bool `yaml:"table_limits,omitempty"`
	// Retries is how often a step that only missed a speed limit is run again.
	Retries *int `yaml:"retries,omitempty"`
	// Baseline is written by run --baseline.
	Baseline *Baseline `yaml:"baseline,omitempty"`
	// Hardware adds rows to the hardware table. In a bundle it holds all the rows that grading may use.
	Hardware Hardware `yaml:"hardware,omitempty"`
}

// Entry is one use of a benchmark.
type Entry struct {
	Use string `yaml:"use"`
	// Name tells apart two uses of one benchmark. It defaults to Use.
	Name string `yaml:"name,omitempty"`
	// When lists hardware without which the entry is left out.
	When []string `yaml:"when,omitempty"`
	// Timeout replaces the deadline of each of the entry's steps.
	Timeout Duration `yaml:"timeout,omitempty"`
	// Duration makes a cluster entry a burn-in, which runs for so long. Slice is the length of each of its steps.
	Duration *Duration `yaml:"duration,omitempty"`
	Slice    *Duration `yaml:"slice,omitempty"`
	// With is a Node as parsed, and the benchmark's own parameters once resolved.
	With   any     `yaml:"with,omitempty"`
	Limits []Limit `yaml:"limits,omitempty"`
	// Floors changes floors, which otherwise hold beside the limits.
	Floors []Floor `yaml:"floors,omitempty"`
	// TableLimits overrides the suite's.
	TableLimits *bool `yaml:"table_limits,omitempty"`
}

// ParseSuite checks a suite's shape and returns it with the places of its
// values. Package plan checks the benchmarks' parameters and limits.
// It reads no other file, and so refuses a suite that extends another.
func ParseSuite(data []byte) (Suite, Node, error) {
	root, err := ParseYAML(data)
	if err != nil {
		return Suite{Format: suiteFormat}, root, err
	}
	return DecodeSuite(root)
}

// decodeShape checks the keys and the types of their values.
func decodeShape(root Node) (Suite, error) {
	suite := Suite{Format: suiteFormat}
	// The format comes first, since a newer one may have keys that are unknown here.
	format := root.At("format")
	if format.kind == scalar && format.Decode(&suite.Format) == nil && suite.Format != suiteFormat {
		return suite, format.Errorf("this release reads suite format %d, not %d: use a newer appliance",
			suiteFormat, suite.Format)
	}
	err := root.Decode(&suite)
	return suite, err
}

// DecodeSuite is ParseSuite for what OpenSuite returns.
func DecodeSuite(root Node) (Suite, Node, error) {
	suite, err := decodeShape(root)
	switch {
	case err != nil:
		return suite, root, err
	case root.has("extends"):
		return suite, root, root.At("extends").Errorf("this suite must stand alone, so it cannot extend another: " +
			"write it out with `appliance suites show`")
	case root.has("drop"):
		return suite, root, refuseDrop(root)
	}
	suite.Name = strings.TrimSpace(suite.Name)
	return suite, root, suite.check(root)
}

func (s *Suite) check(at Node) error {
	if s.Name == "" {
		return at.Errorf("the suite has no name: add one, such as name: my-order")
	}
	if len(s.Benchmarks) == 0 {
		return at.Errorf("the suite runs nothing: add a list of benchmarks, such as benchmarks: [{use: gemm}]")
	}
	if err := s.Expect.check(at.At("expect")); err != nil {
		return err
	}
	return s.Hardware.check(at.At("hardware"))
}

//go:embed suites/*.yaml
var builtIn embed.FS

// DefaultSuite fits itself to the hardware that it finds.
const DefaultSuite = "auto"

// BuiltInNames lists the built-in suites.
func BuiltInNames() []string {
	files, _ := fs.ReadDir(builtIn, "suites")
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}

// BuiltIn returns the text of a built-in suite, with what it inherits written out.
func BuiltIn(name string) ([]byte, bool) {
	data, ok := builtInText(name)
	if root, err := ParseYAML(data); err != nil || !root.has("extends") {
		return data, ok
	}
	root, err := OpenSuite(name, func(string) ([]byte, error) { return nil, fs.ErrNotExist })
	return encode(root), err == nil
}

func builtInText(name string) ([]byte, bool) {
	data, err := builtIn.ReadFile("suites/" + strings.ToLower(name) + ".yaml")
	return data, err == nil
}
