package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// Movement is what became of a figure.
type Movement string

// The movements. A figure with no better direction is Worse whichever way it leaves its tolerance.
const (
	Within  Movement = "within"
	Better  Movement = "better"
	Worse   Movement = "worse"
	Missing Movement = "missing"
	New     Movement = "new"
)

// Figure is one measurement in both runs. A is nil if it is New, and B if it is Missing.
type Figure struct {
	Benchmark string `json:"benchmark"`
	Metric    string `json:"metric"`
	// Labels name devices by their places in A, unless the figure is New.
	Labels    record.Labels `json:"labels"`
	Unit      string        `json:"unit"`
	A         *float64      `json:"a"`
	B         *float64      `json:"b"`
	Tolerance Tolerance     `json:"tolerance"`
	Movement  Movement      `json:"movement"`
}

// figures pairs the measurements, and follows a device to its new place.
func figures(a, b Run, hardware Hardware) []Figure {
	usesA, usesB := usesOf(a.Evidence.Suite.Entries), usesOf(b.Evidence.Suite.Entries)
	key := func(use string, m record.Measurement, labels record.Labels) string {
		return fmt.Sprintf("%q %q", []string{use, m.Benchmark, m.Metric, m.Unit}, map[string]string(labels))
	}
	waiting, paired := map[string][]int{}, map[int]bool{}
	for i, m := range b.Results.Measurements {
		k := key(usesB[m.Benchmark].name, m, m.Labels)
		waiting[k] = append(waiting[k], i)
	}
	all := []Figure{}
	for _, m := range a.Results.Measurements {
		labels, same := hardware.follow(m.Labels)
		f := Figure{
			Benchmark: m.Benchmark, Metric: m.Metric, Labels: m.Labels, Unit: m.Unit, A: &m.Value, Movement: Missing,
		}
		f.Tolerance = usesA[m.Benchmark].tolerance(m, same)
		if k := key(usesA[m.Benchmark].name, m, labels); labels != nil && len(waiting[k]) > 0 {
			i := waiting[k][0]
			waiting[k], paired[i] = waiting[k][1:], true
			f.B = new(b.Results.Measurements[i].Value)
			f.Movement = f.Tolerance.judge(*f.A, *f.B)
		}
		all = append(all, f)
	}
	for i, m := range b.Results.Measurements {
		if !paired[i] {
			tolerance := usesB[m.Benchmark].tolerance(m, false)
			all = append(all, Figure{
				Benchmark: m.Benchmark, Metric: m.Metric, Labels: m.Labels, Unit: m.Unit, B: &m.Value,
				Tolerance: tolerance, Movement: New,
			})
		}
	}
	return all
}

// Digest is one GPU's exact INT8 product in both runs. B is empty if it was not computed again.
type Digest struct {
	Step string `json:"step"`
	GPU  string `json:"gpu"`
	// NPU is a physical ID. GPU is then empty.
	NPU string `json:"npu,omitempty"`
	A   string `json:"a"`
	B   string `json:"b"`
}

// Device names the GPU or the NPU.
func (d Digest) Device() string {
	if d.NPU != "" {
		return "NPU " + d.NPU
	}
	return bench.GPUName(d.GPU)
}

// Digests pairs the digests of a's GPUs with b's. They must be equal if the runs have one suite and seed.
func Digests(a, b Run, hardware Hardware) []Digest {
	again := map[string]facts{}
	for _, step := range b.Results.Steps {
		again[step.ID] = step.Facts
	}
	digests := []Digest{}
	for _, step := range a.Results.Steps {
		digester, ok := a.Evidence.Suite.Benchmark(step.Benchmark).(bench.Digester)
		if !ok {
			continue
		}
		for _, p := range hardware.Parts {
			if p.Kind != GPU || p.A == nil || digester.Digest(step.Facts, p.A.Place) == "" {
				continue
			}
			d := Digest{Step: step.ID, GPU: p.A.Place, A: digester.Digest(step.Facts, p.A.Place)}
			if p.B != nil {
				d.B = digester.Digest(again[step.ID], p.B.Place)
			}
			digests = append(digests, d)
		}
	}
	return digests
}

// LikeDigests pairs the digests that only like devices share. It leaves out, and counts, those that b's device
// made as another model, or under another driver or image.
func LikeDigests(a, b Run, hardware Hardware) (digests []Digest, unlike int) {
	places := map[string]string{}
	for _, p := range hardware.Parts {
		if p.Kind == GPU && p.A != nil && p.B != nil {
			places[p.A.Place] = p.B.Place
		}
	}
	again := b.Exacts
	for _, exact := range a.Exacts {
		labels, gpu := exact.Labels, exact.Labels[bench.LabelGPU]
		if gpu != "" {
			labels = record.Labels{bench.LabelGPU: places[gpu]}
		}
		d := Digest{Step: exact.Step, GPU: cmp.Or(gpu, labels.String()), A: exact.Digest}
		if d.NPU = labels[bench.LabelNPU]; d.NPU != "" {
			d.GPU = ""
		}
		i := slices.IndexFunc(again, func(other evidence.Exact) bool {
			return other.Step == exact.Step && maps.Equal(other.Labels, labels)
		})
		if i >= 0 && again[i].Like != exact.Like {
			unlike++
			continue
		} else if i >= 0 {
			d.B = again[i].Digest
		}
		digests = append(digests, d)
	}
	return digests, unlike
}
