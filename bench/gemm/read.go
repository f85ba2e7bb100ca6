package gemm

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// line holds the fields of all the program's events.
type line struct {
	UUID       string `json:"uuid"`
	CUDADriver string `json:"cuda_driver"`
	CuBLASLt   string `json:"cublaslt"`

	Type          string    `json:"type"`
	M             int       `json:"m"`
	N             int       `json:"n"`
	K             int       `json:"k"`
	Transposes    string    `json:"transposes"`
	Accumulator   string    `json:"accumulator"`
	Configuration string    `json:"configuration"`
	Inputs        string    `json:"inputs"`
	Products      int64     `json:"products"`
	Seconds       float64   `json:"seconds"`
	ClockMHz      float64   `json:"clock_mhz"`
	Samples       []float64 `json:"samples"`
	Checked       int64     `json:"checked"`
	Wrong         *int64    `json:"wrong"`
	Digest        string    `json:"digest"`
}

func (l line) shape() shape { return shape{l.M, l.N, l.K} }

func (l line) choice() string {
	return Fixed{M: l.M, N: l.N, K: l.K, Algorithm: l.Configuration}.choice()
}

func (l line) wrong() bool { return l.Wrong != nil && *l.Wrong != 0 }

// rate is worked out from the work and the time, in TFLOPS or TOPS.
func (l line) rate() float64 {
	operations := 2 * float64(l.M) * float64(l.N) * float64(l.K) * float64(l.Products)
	return operations / l.Seconds / 1e12
}

// account is a product, and what the output says of it.
type account struct {
	product
	result, peak *line
	unsupported  bool
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	var digests []digest
	r := bench.ReadEach(step, outputs, func(process record.Process, output bench.Output) bench.Reading {
		reader := gpuReader{Params: p, process: process}
		reader.read(output.Stdout)
		// Leave out the digest of a GPU whose own INT8 check failed, so that it cannot tie with a good GPU's.
		failed := slices.ContainsFunc(reader.Problems, func(p bench.Problem) bool {
			return p.Status == record.Fail && p.Labels[labelType] == integerType
		})
		if reader.digest != nil && !failed {
			digests = append(digests, *reader.digest)
		}
		return reader.Reading
	})
	compareDigests(&r, digests)
	return r
}

// gpuReader reads the output of one GPU.
type gpuReader struct {
	*Params
	bench.Reading
	process  record.Process
	accounts []account
	digest   *digest
}

func (r *gpuReader) gpu() string { return r.process.Labels[bench.LabelGPU] }

func (r *gpuReader) read(stdout string) {
	for _, product := range r.products(r.gpu()) {
		r.accounts = append(r.accounts, account{product: product})
	}
	var uuid string
	var unsupported []line
	bench.ReadEvents(&r.Reading, stdout, func(event string, l line) {
		switch event {
		case "device":
			uuid = l.UUID
			r.Fact("cuda_driver", l.CUDADriver)
			r.Fact("cublaslt", l.CuBLASLt)
		case "result":
			r.takeResult(l)
		case "peak":
			r.takePeak(l)
		case "digest":
			r.takeDigest(l)
		case "unsupported":
			unsupported = append(unsupported, l)
		}
	})
	for _, l := range unsupported {
		r.takeUnsupported(l)
	}
	for _, a := range r.accounts {
		r.settle(a)
	}
	r.checkCoverage()
	bench.LocateWrongSM(&r.Reading, stdout)

	asked := r.process.Devices.GPUs
	if slices.ContainsFunc(r.accounts, account.answered) && (len(asked) != 1 || asked[0].UUID != uuid) {
		r.Measurements, r.Facts, r.digest = nil, nil, nil
		r.Add(record.Incomplete, nil, "the program ran on GPU %q, which is not the one that it was given", uuid)
	}
}

func (a account) answered() bool { return a.result != nil || a.unsupported }

// find returns the account that a result or a peak belongs to. Outside a sweep a type has only one.
func (r *gpuReader) find(l line) *account {
	i := slices.IndexFunc(r.accounts, func(a account) bool {
		return a.kind == l.Type &&
			(r.Sweep == nil || a.shape == l.shape() && a.transposes == l.Transposes && a.accumulator == l.Accumulator)
	})
	if i < 0 {
		return nil
	}
	return &r.accounts[i]
}

func (r *gpuReader) takeResult(l line) {
	if a := r.find(l); a != nil && a.result == nil {
		a.result = &l
		return
	}
	r.Add(record.Incomplete, nil, "the output has a result for %q that was not asked for", l.Type)
	if l.wrong() {
		r.failWrong(l, nil)
	}
}

func (r *gpuReader) takePeak(l line) {
	if a := r.find(l); a != nil && a.result != nil && a.peak == nil {
		a.peak = &l
		return
	}
	r.Add(record.Incomplete, nil, "the output has a peak for %q that belongs to no result", l.Type)
}

// takeUnsupported deals with a whole type or, if the line has a shape, with one combination.
func (r *gpuReader) takeUnsupported(l line) {
	whole, taken := r.Sweep == nil || l.shape() == shape{}, false
	for i := range r.accounts {
		a := &r.accounts[i]
		same := a.shape == l.shape() && a.transposes == l.Transposes &&
			(l.Accumulator == "" || l.Accumulator == a.accumulator)
		if a.kind == l.Type && !a.answered() && (whole || same && !taken) {
			a.unsupported, taken = true, true
		}
	}
	if !taken {
		r.Add(record.Incomplete, nil,
			"the output calls %q unsupported, which was not asked for or has its answer already", l.Type)
	}
}

func (r *gpuReader) settle(a account) {
	switch {
	case a.result != nil:
		r.readResult(a)
	case !a.unsupported:
		r.Add(record.Incomplete, a.labels, "there is no result")
	case r.all() && r.Sweep != nil:
		r.Add(record.Note, a.labels, "cuBLASLt has no such %s matrix product on this GPU", a.kind)
	case r.all():
		r.Add(record.Note, a.labels, "this GPU has no %s matrix product", a.kind)
	case r.Sweep != nil:
		r.Add(record.Incomplete, a.labels,
			"cuBLASLt has no such %s matrix product on this GPU: take it out of the sweep", a.kind)
	default:
		r.Add(record.Incomplete, a.labels,
			"this GPU has no %s matrix product: take it out of the suite's types", a.kind)
	}
	if a.unsupported && a.algorithm != "" && r.all() {
		r.Add(record.Incomplete, a.labels, "the suite fixes an algorithm for it: take that out of fixed")
	}
}

func (r *gpuReader) checkCoverage() {
	if len(r.Measurements) == 0 && r.Status().Verdict() == record.VerdictPass {
		r.Add(record.Incomplete, nil, "no type at all was measured")
	}
	integers := slices.ContainsFunc(r.Measurements, func(m record.Measurement) bool {
		return m.Labels[labelType] == integerType
	})
	if integers && r.digest == nil {
		r.Add(record.Incomplete, record.Labels{labelType: integerType}, "there is no digest of the INT8 product")
	}
}
