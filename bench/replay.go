package bench

import "github.com/gpu-acceptance/appliance/bundles/record"

// Replayable lists the parameters that a replay may take from a bundle, by keys such as "sweep.m".
// Any other parameter comes from the customer's own suite or not at all.
type Replayable struct {
	// Typed are numbers, sizes, durations and switches.
	Typed []string
	// Words are text, and are taken only if they can be neither a flag, a path nor shell syntax.
	Words []string
	// Patterns are words with * and ?, which are only ever matched against the host's ports.
	Patterns []string
	// Local are paths or the contents of files. Only their defaults are taken.
	Local []string
}

// Shape is the size and algorithm of one type of matrix product.
type Shape struct {
	Type string `yaml:"type"`
	// GPU is a PCI address. Empty means every GPU that has no line of its own.
	GPU string `yaml:"gpu,omitempty"`
	M   int    `yaml:"m"`
	N   int    `yaml:"n"`
	K   int    `yaml:"k"`
	// Algorithm is the library's configuration. For cuBLASLt that is nine whole numbers joined by dots.
	Algorithm string `yaml:"algorithm"`
}

// Tuner is a Benchmark in which each GPU chooses its own shapes. A replay repeats those choices.
type Tuner interface {
	// Tuned gives the shapes that the facts of a finished step record.
	Tuned(facts map[string]string) ([]Shape, error)
	// Shapes gives a copy of those that the parameters fix.
	Shapes() []Shape
	// WithShapes gives a copy of the parameters that fixes these shapes instead.
	WithShapes(shapes []Shape) Benchmark
}

// Exact is one device's digest of work in floating point. Only devices of one model share it,
// and only under one driver and image.
type Exact struct {
	Labels record.Labels
	Digest string
	// Work says what was computed, and Software what the program said of its libraries.
	Work, Software string
}

// Repeater is a Benchmark whose work gives the same bits on like devices, in a delivery and in a replay.
type Repeater interface {
	// Exacts gives them from the facts of a step.
	Exacts(step record.Step, facts map[string]string) []Exact
}

// Majority gives the digest that more devices have than any other, and how many. That is 0 if two are level.
func Majority(digests []string) (usual string, votes int) {
	counts, most := map[string]int{}, 0
	for _, digest := range digests {
		counts[digest]++
		if n := counts[digest]; n > most {
			usual, votes, most = digest, n, n
		} else if n == most {
			usual, votes = "", 0
		}
	}
	return usual, votes
}

// Digester is a Benchmark with an exact result, which a replay must reproduce bit for bit.
type Digester interface {
	// Digest gives that of the GPU at a PCI address from a step's facts, or "".
	Digest(facts map[string]string, gpu string) string
}
