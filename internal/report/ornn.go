package report

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Ornn holds the scores of ornn-bench (Ornn-AI/ornn-benchmarking, scoring.py), worked out from our figures.
type Ornn struct {
	Inference *float64 `json:"ornn_i,omitempty"`
	Training  *float64 `json:"ornn_t,omitempty"`
	// Grade is Premium, Standard or Below, and empty unless there are both scores.
	Grade string `json:"grade,omitempty"`

	// The inputs. FP8 and BF16 are those of the slowest GPU, which has the node's score.
	BW   *float64 `json:"bw_gbps,omitempty"`
	FP8  *float64 `json:"fp8_tflops,omitempty"`
	BF16 *float64 `json:"bf16_tflops,omitempty"`
	AR   *float64 `json:"ar_gbps,omitempty"`
}

func ornnOf(entries []plan.Entry, gpus []record.GPU, measurements []record.Measurement) *Ornn {
	benchmarks := map[string]bench.Standardized{}
	for _, entry := range entries {
		benchmarks[entry.Name], _ = entry.Benchmark.(bench.Standardized)
	}
	type product struct {
		kind bench.Standard
		gpu  string
	}
	var copies, reduces []float64
	products := map[product]float64{}
	for _, m := range measurements {
		if benchmarks[m.Benchmark] == nil {
			continue
		}
		switch kind := benchmarks[m.Benchmark].Standard(m); kind {
		case bench.LocalCopy:
			copies = append(copies, m.Value)
		case bench.FP8Product, bench.BF16Product:
			key := product{kind, m.Labels[bench.LabelGPU]}
			products[key] = max(products[key], m.Value)
		case bench.AllReduce:
			reduces = append(reduces, m.Value)
		}
	}
	// Without every GPU's figure the slowest is not known.
	slowest := func(kind bench.Standard) (least *float64) {
		for _, gpu := range gpus {
			if rate, ok := products[product{kind, gpu.PCI.Address}]; !ok {
				return nil
			} else if least == nil || rate < *least {
				least = &rate
			}
		}
		return least
	}
	o := &Ornn{FP8: slowest(bench.FP8Product), BF16: slowest(bench.BF16Product)}
	if len(copies) > 0 {
		o.BW = new(slices.Max(copies))
	}
	if len(reduces) > 0 {
		o.AR = new(0.0)
		for _, rate := range reduces {
			*o.AR += rate / float64(len(reduces))
		}
	}
	if o.BW != nil && o.FP8 != nil {
		o.Inference = new(bench.Round(55*(*o.BW/2039.5) + 45*(*o.FP8/1782.6)))
	}
	if o.BF16 != nil && o.AR != nil {
		o.Training = new(bench.Round(55*(*o.BF16/891.3) + 45*(*o.AR/148.32)))
	}
	if o.Inference == nil && o.Training == nil {
		return nil
	} else if o.Inference != nil && o.Training != nil {
		o.Grade = ornnGrade(*o.Inference, *o.Training)
	}
	return o
}

func ornnGrade(inference, training float64) string {
	switch composite, least := (inference+training)/2, min(inference, training); {
	case composite >= 90 && least >= 80:
		return "Premium"
	case composite >= 70 && least >= 60:
		return "Standard"
	default:
		return "Below"
	}
}

func (l locale) ornnLine(o *Ornn) text.Table {
	if o == nil {
		return nil
	}
	scores := text.Join(", ", text.Known("Ornn-I %.1f", o.Inference), text.Known("Ornn-T %.1f", o.Training), o.Grade)
	return text.Table{{l.say("%s (for information only)", scores)}}
}

func (l locale) ornnSection(o *Ornn) section {
	table := grid{Class: "pairs"}
	if o.Inference != nil {
		table.pair(fmt.Sprintf("Ornn-I %.1f", *o.Inference), l.say(
			"55 × BW / 2039.5 + 45 × FP8 / 1782.6. BW is the highest device_local_copy of nvbandwidth, %s GB/s. "+
				"For FP8 stands the slowest GPU's best sustained fp8 rate in gemm, %s TFLOPS.",
			figure(*o.BW), figure(*o.FP8)))
	}
	if o.Training != nil {
		table.pair(fmt.Sprintf("Ornn-T %.1f", *o.Training), l.say(
			"55 × BF16 / 891.3 + 45 × AR / 148.32. For BF16 stands the slowest GPU's best sustained bf16 rate in "+
				"gemm, %s TFLOPS. For AR stands the out-of-place busbw of the 1 GiB all_reduce in nccl-tests, %s GB/s.",
			figure(*o.BF16), figure(*o.AR)))
	}
	if o.Grade != "" {
		table.pair(l.say("Grade"), o.Grade)
	}
	return section{ID: "ornn", Title: l.say("Ornn scores, for information"), Grids: []grid{table},
		Note: l.say("They never decide the verdict: a machine with a faulty part can still score well.")}
}
