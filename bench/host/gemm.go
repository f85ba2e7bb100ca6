package host

import (
	"cmp"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	// tileSide is that of the tiles in which the program makes and checks the product.
	tileSide = 64
	defaultN = 1024
	// labelVector names the instruction set: avx512, avx2, neon or portable.
	labelVector = "vector"
	factThreads = "threads"
)

// GEMM describes host-gemm.
func GEMM() bench.Definition {
	return bench.Definition{
		Name:       "host-gemm",
		Revision:   2,
		BoundSince: 2,
		Summary:    "FP64 matrix product on the vector units of each core, with every element checked",
		New: func() bench.Benchmark {
			return &GEMMParams{N: defaultN, Duration: manifests.Duration(2 * time.Second)}
		},
		Replayable: &bench.Replayable{Typed: []string{"n", "duration"}},
		Chinese:    chinese,
	}
}

// GEMMParams are the parameters of host-gemm.
type GEMMParams struct {
	N        int                `yaml:"n"`
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *GEMMParams) Check() error {
	err := cmp.Or(bench.InRange("n", p.N, tileSide, 8192), checkDuration(p.Duration))
	if err == nil && p.N%tileSide != 0 {
		return bench.Invalid("n", "%d is not a multiple of %d: try %d", p.N, tileSide, p.N/tileSide*tileSide)
	}
	return err
}

func sustained() bench.Metric {
	return bench.Metric{
		Name: "sustained", Unit: manifests.TFLOPS,
		Informational: "other programs may share the CPUs, so the cores are judged by their own running time",
		Tolerance:     bench.RateWithin(25, 30),
	}
}

func coreRate() bench.Metric {
	return bench.Metric{
		Name: "core_rate", Unit: manifests.TFLOPS, Labels: []string{bench.LabelSocket, labelVector},
		Tolerance: bench.RateWithin(25, 30),
	}
}

func slowestCore() bench.Metric {
	return bench.Metric{
		Name: "slowest_core", Unit: manifests.Percent, Labels: []string{bench.LabelSocket},
		Tolerance: bench.Advisory(bench.Higher, 25, 0),
	}
}

// Metrics implements bench.Benchmark.
func (p *GEMMParams) Metrics() []bench.Metric {
	rate, slowest := coreRate(), slowestCore()
	rate.Floor, slowest.Floor = &bench.Floor{Since: 2, Of: p.coreFloor}, &bench.Floor{Since: 2, Of: p.slowestFloor}
	return []bench.Metric{sustained(), rate, slowest}
}

// Needs implements bench.Benchmark.
func (p *GEMMParams) Needs() bench.Needs {
	return bench.Needs{Image: "host", Programs: []string{"appliance"}}
}

// Plan implements bench.Benchmark.
func (p *GEMMParams) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	planned := plan("Host FP64 GEMM", p.Duration.Seconds(), process("gemm", p.Duration, seed, "--n", strconv.Itoa(p.N)))
	binding.Identify(host, planned.Steps[0].Processes)
	// One whole product is always made: allow for a machine that does 1 GFLOPS.
	planned.Steps[0].DeadlineSeconds += float64(2 * int64(p.N) * int64(p.N) * int64(p.N) / 1e9)
	return planned
}

// Read implements bench.Benchmark.
func (p *GEMMParams) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(_ record.Process, output bench.Output) bench.Reading {
		return p.read(output, func(r *bench.Reading, setup, l line) {
			r.Fact(factThreads, strconv.Itoa(setup.Threads))
			r.Measure(sustained(), l.teraOperations()*float64(l.Tiles)/l.Seconds, nil)
			// Revision 1 says nothing of vectors or cores.
			if setup.Vector != "" {
				r.Fact(labelVector, setup.Vector)
				measureCores(r, l)
			}
		})
	})
}

// read gives measure only a product that was made and checked in full, on every thread.
func (p *GEMMParams) read(output bench.Output, measure func(r *bench.Reading, setup, l line)) bench.Reading {
	whole := func(r *bench.Reading, setup, l line) {
		switch across := int64(p.N / tileSide); {
		case l.N != p.N || l.Tile != tileSide:
			r.Add(record.Incomplete, nil,
				"it ran N = %d in tiles of %d, not the N = %d that was asked for", l.N, l.Tile, p.N)
		case l.Checked != l.Tiles || l.Tiles < across*across:
			r.Add(record.Incomplete, nil, "the product was not made and checked in full")
		case (setup.Vector != "" || l.CPUs != nil) && !l.addsUp(setup):
			r.Add(record.Incomplete, nil, "the threads' own results do not add up to the product's")
		default:
			measure(r, setup, l)
		}
	}
	r, _ := readRows(output, p.Duration,
		row{what: "the matrix product", unit: "tiles", measure: whole, blame: blameCores})
	return r
}

// teraOperations is the work of one tile.
func (l line) teraOperations() float64 { return 2 * tileSide * tileSide * float64(l.N) / 1e12 }

func (l line) addsUp(setup line) bool {
	var tiles int64
	for _, t := range l.CPUs {
		if tiles += t.Tiles; t.Tiles < 1 || t.Wrong != 0 {
			return false
		}
	}
	return setup.Vector != "" && len(l.CPUs) == setup.Threads && tiles == l.Tiles
}

// Derive implements bench.Deriver. A core that the appliance may not use could be the faulty one.
func (p *GEMMParams) Derive(_ record.Step, setting bench.Setting, r *bench.Reading) {
	tested, _ := strconv.Atoi(r.Facts[factThreads])
	if all := setting.Host.CPU.Threads; r.Facts[labelVector] != "" && all != nil && tested < *all {
		r.AddFix(record.Warn, nil, "Start the appliance with all CPUs allowed: check taskset, cpusets and isolcpus.",
			"only %d of the host's %d CPUs were tested", tested, *all)
	}
}
