package app

import (
	"fmt"
	"io"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// maxLog bounds the memory that a log takes, which is a few times its size.
const maxLog = 256 << 20

// ParsedTools names the tools whose logs Parse reads.
func ParsedTools() (names []string) {
	for _, tool := range all.Tools() {
		names = append(names, tool.Name)
	}
	return names
}

// Parse reads a benchmark's log that was made elsewhere. The reading's lists are never nil.
func Parse(tool string, in Input) (bench.Reading, error) {
	names := ParsedTools()
	if err := manifests.Choose("tool", &tool, names...); err != nil {
		return bench.Reading{}, err
	}
	log, err := readLog(in)
	if err != nil {
		return bench.Reading{}, err
	}
	reading := all.Tools()[slices.Index(names, tool)].Parse(bench.Lines(text.Decode(log)))
	if len(reading.Measurements) == 0 && reading.Status().Verdict() == record.VerdictPass {
		reading.Add(record.Incomplete, nil, "the log holds no result of %s", tool)
	}
	reading.Measurements = append([]record.Measurement{}, reading.Measurements...)
	reading.Problems = append([]bench.Problem{}, reading.Problems...)
	return reading, nil
}

// readLog refuses a file by its size. A pipe has none, and is read up to the limit.
func readLog(in Input) ([]byte, error) {
	source, err := in.open()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	tooLarge := fmt.Errorf("%s is over the limit of %s: split it between runs", in.File, manifests.Size(maxLog))
	if in.size() > maxLog {
		return nil, tooLarge
	}
	// Blocks are joined only once the log is known to fit, since a growing buffer takes three times its size.
	var blocks [][]byte
	for total := 0; total <= maxLog; {
		block, err := io.ReadAll(io.LimitReader(source, 1<<20))
		if err != nil || len(block) == 0 {
			return slices.Concat(blocks...), err
		}
		blocks, total = append(blocks, block), total+len(block)
	}
	return nil, tooLarge
}
