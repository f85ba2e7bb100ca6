package plan

import (
	"bytes"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
)

// Shapes holds fixed shapes and algorithms, by the name of their entry.
type Shapes map[string][]bench.Shape

// WithShapes returns the suite with single GPUs' shapes fixed, wherever it would have those GPUs tune their own.
func (s *Suite) WithShapes(shapes Shapes) (*Suite, error) {
	if len(shapes) == 0 {
		return s, nil
	}
	return Load(s.shaped(shapes).Resolved())
}

// Repeats reports whether the suite asks the same of a node as base does, but for what WithShapes adds.
func (s *Suite) Repeats(base *Suite) bool {
	shapes := Shapes{}
	for _, entry := range s.Entries {
		if tuner, ok := entry.Benchmark.(bench.Tuner); ok {
			shapes[entry.Name] = tuner.Shapes()
		}
	}
	return bytes.Equal(s.NodePart(), base.shaped(shapes).NodePart())
}

// shaped gives a suite that can only be written out: it has no entries.
func (s *Suite) shaped(shapes Shapes) *Suite {
	written := s.resolved
	written.Benchmarks = slices.Clone(written.Benchmarks)
	for i, entry := range s.Entries {
		tuner, ok := entry.Benchmark.(bench.Tuner)
		if !ok {
			continue
		}
		fixed := tuner.Shapes()
		for _, f := range shapes[entry.Name] {
			settled := func(own bench.Shape) bool { return own.Type == f.Type && (own.GPU == "" || own.GPU == f.GPU) }
			if f.GPU != "" && !slices.ContainsFunc(fixed, settled) {
				fixed = append(fixed, f)
			}
		}
		written.Benchmarks[i].With = tuner.WithShapes(fixed)
	}
	return &Suite{resolved: written, text: written.YAML()}
}
