package gemm

import (
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// digest sums up one GPU's INT8 product. That is exact, so it depends on the seed and the shape alone.
type digest struct {
	gpu, value string
	shape      shape
}

func (d digest) labels() record.Labels {
	return record.Labels{bench.LabelGPU: d.gpu, labelType: integerType}
}

var digestForm = regexp.MustCompile(`^[0-9a-f]{16}$`)

func (r *gpuReader) takeDigest(l line) {
	if l.Type != integerType || !slices.Contains(r.types(), integerType) ||
		!digestForm.MatchString(l.Digest) || r.digest != nil {
		r.Add(record.Incomplete, nil, "the output has a digest, %q, that cannot be read or was not asked for", l.Digest)
		return
	}
	if l.wrong() {
		r.AddWrong(record.Labels{labelType: integerType},
			"wrong arithmetic: %d of %d sampled elements of its INT8 product differ from the CPU's", *l.Wrong, l.Checked)
	}
	r.digest = &digest{gpu: r.gpu(), value: l.Digest, shape: l.shape()}
	r.Fact(r.digest.fact(), l.Digest)
}

func (d digest) fact() string { return "digest " + d.labels().String() }

// Digest implements bench.Digester.
func (*Params) Digest(facts map[string]string, gpu string) string {
	return facts[digest{gpu: gpu}.fact()]
}

// compareDigests fails the GPUs that differ from the largest group, or all of them if no one group is the largest.
func compareDigests(r *bench.Reading, digests []digest) {
	var values []string
	for _, d := range digests {
		if d.shape != digests[0].shape {
			r.Add(record.Incomplete, d.labels(),
				"its digest is of a %s product and another GPU's of %s, so they cannot be compared",
				d.shape, digests[0].shape)
			return
		}
		values = append(values, d.value)
	}
	usual, votes := bench.Majority(values)
	for _, d := range digests {
		switch {
		case votes == 0:
			r.AddCoded(record.Fail, record.ReasonWrongResult, d.labels(),
				"Run again, or run a soak, to see which GPU fails its own check.",
				"wrong arithmetic on this GPU or another: its INT8 product has the digest %s, "+
					"and the %d GPUs have no majority",
				d.value, len(digests))
		case d.value != usual:
			r.AddWrong(d.labels(), "wrong arithmetic: its INT8 product has the digest %s, where %d other GPUs have %s",
				d.value, votes, usual)
		default:
			continue
		}
		r.Measurements = slices.DeleteFunc(r.Measurements, func(m record.Measurement) bool {
			return m.Labels[bench.LabelGPU] == d.gpu && m.Labels[labelType] == integerType
		})
	}
}
