// Package dmi plans and reads ascend-dmi, Huawei's own test of Ascend NPUs.
package dmi

import (
	"cmp"
	_ "embed"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Name is that of the benchmark, its program and its image.
const Name = "ascend-dmi"

//go:embed zh.json
var chinese string

// The tests.
const (
	testCompute   = "compute"
	testMemory    = "d2d"
	testToDevice  = "h2d"
	testToHost    = "d2h"
	testPeer      = "p2p"
	testDiagnosis = "diagnosis"
)

const (
	labelTest      = "test"
	labelType      = "type"
	labelItem      = "item"
	labelDirection = "direction"
	// labelDies counts the dies that a rate adds up, and labelPath marks a pair on one module.
	labelDies = "dies"
	labelPath = "path"

	oneWay, bothWays = "one-way", "both-ways"
)

func allTests() []string {
	return []string{testCompute, testMemory, testToDevice, testToHost, testPeer, testDiagnosis}
}

func allTypes() []string { return []string{"fp16", "bf16", "int8", "fp32", "hf32"} }

// harmlessItems lists the items of the diagnosis that only read or apply load. The others can
// leave a voltage wrong, drop a card or put test patterns on a port, so no suite can name them.
func harmlessItems() []string {
	return []string{"driver", "cann", "device", "hbm", "network", "signalQuality", "aiflops", "bandwidth"}
}

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:     Name,
		Revision: 1,
		Summary:  "Each Ascend NPU's compute, memory, host link and HCCS links, and Huawei's diagnosis",
		New: func() bench.Benchmark {
			return &Params{Tests: allTests(), Types: []string{"fp16", "int8"}, Items: harmlessItems()[:4]}
		},
		Tool: new(Tool()),
		Image: &bench.Image{
			Name: Name, Purpose: "Huawei's test of Ascend NPUs", Architectures: bench.BothArchitectures(),
			Programs: []string{Name, "bash"},
			With:     []string{"/usr/local/Ascend/toolbox", "/usr/local/Ascend/ascend-toolkit"},
			Path:     []string{"/usr/local/Ascend/toolbox/latest/Ascend-DMI/bin"},
		},
		Replayable: &bench.Replayable{Words: []string{"tests", "types", "items"}},
		Chinese:    chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	Tests []string `yaml:"tests"`
	// Types are those of the compute test, and Items those of the diagnosis.
	Types []string `yaml:"types"`
	Items []string `yaml:"items"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return cmp.Or(
		bench.SomeOf("tests", p.Tests, allTests()...),
		bench.SomeOf("types", p.Types, allTypes()...),
		bench.SomeOf("items", p.Items, harmlessItems()...),
	)
}

// Needs implements bench.Benchmark.
func (*Params) Needs() bench.Needs { return bench.Needs{Image: Name, Programs: []string{Name, "bash"}} }

// Metrics implements bench.Benchmark.
func (*Params) Metrics() []bench.Metric {
	return []bench.Metric{rate(), power(), bandwidth(), passed()}
}

// LabelValues implements bench.Labelled.
func (p *Params) LabelValues() map[string][]string {
	return map[string][]string{labelType: p.Types, labelTest: p.Tests, labelDirection: {oneWay, bothWays}}
}

func rate() bench.Metric {
	units := map[string]string{}
	for _, kind := range allTypes() {
		units[kind] = bench.RateUnit(kind)
	}
	return bench.Metric{
		Name: "rate", Unit: manifests.TFLOPS, Units: units, UnitLabel: labelType,
		Labels: []string{bench.LabelNPU, labelType, labelDies},
		Floor:  &bench.Floor{Since: 1, Of: rateFloor}, Rated: theoretical, Tolerance: bench.RateWithin(3, 5),
	}
}

func power() bench.Metric {
	return bench.Metric{
		Name: "power", Unit: "W", Labels: rate().Labels,
		Informational: "it depends on the cooling and on the chip, and the rate is what counts",
		Tolerance:     bench.Advisory(bench.Neither, 20, 0),
	}
}

func bandwidth() bench.Metric {
	return bench.Metric{
		Name: "bandwidth", Unit: manifests.GBps,
		Labels: []string{bench.LabelNPU, bench.LabelPeerNPU, labelTest, labelDirection, labelPath},
		Floor:  &bench.Floor{Since: 1, Of: bandwidthFloor}, Rated: theoretical,
		Tolerance: bench.RateWithin(5, 7).Except(withHost, bench.RateWithin(10, 15)),
	}
}

func passed() bench.Metric {
	return bench.Metric{
		Name: "passed", Labels: []string{bench.LabelNPU, labelItem},
		Informational: "a test that does not pass is a finding by itself",
		Tolerance:     bench.RateWithin(0, 0),
	}
}
