package plan

import (
	"bytes"
	"slices"

	"github.com/gpu-acceptance/appliance/bench/gemm"
)

// Shapes holds GEMM's fixed shapes and algorithms, by the name of their entry.
type Shapes map[string][]gemm.Fixed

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
		if params, ok := entry.Benchmark.(*gemm.Params); ok {
			shapes[entry.Name] = params.Fixed
		}
	}
	return bytes.Equal(s.NodePart(), base.shaped(shapes).NodePart())
}

// shaped gives a suite that is good only for writing out.
func (s *Suite) shaped(shapes Shapes) *Suite {
	written := s.resolved
	written.Benchmarks = slices.Clone(written.Benchmarks)
	for i, entry := range s.Entries {
		params, ok := entry.Benchmark.(*gemm.Params)
		if !ok {
			continue
		}
		shaped := *params
		shaped.Fixed = slices.Clone(params.Fixed)
		for _, f := range shapes[entry.Name] {
			settled := func(own gemm.Fixed) bool { return own.Type == f.Type && (own.GPU == "" || own.GPU == f.GPU) }
			if f.GPU != "" && !slices.ContainsFunc(shaped.Fixed, settled) {
				shaped.Fixed = append(shaped.Fixed, f)
			}
		}
		written.Benchmarks[i].With = &shaped
	}
	return &Suite{resolved: written}
}
