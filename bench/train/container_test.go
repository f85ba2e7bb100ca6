package train

import (
	"os"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// inContainer reads what an H200 printed under `appliance run`.
func inContainer(t *testing.T, p *Params, file string) bench.Reading {
	log, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	gpu := record.GPU{UUID: "GPU-00000000-0000-0000-0000-000000000000", PCI: record.PCIDevice{Address: "0000:01:00.0"}}
	step := p.Plan(&record.Fingerprint{GPUs: []record.GPU{gpu}}, 0).Steps[0]
	return p.Read(step, []bench.Output{{Stdout: string(log)}})
}

func TestTheDefaultsOnARealH200(t *testing.T) {
	r := inContainer(t, defaults(), "h200-run.jsonl")
	var rates []int
	for _, m := range r.Measurements {
		if m.Metric == "rate" {
			rates = append(rates, int(m.Value))
		}
	}
	if len(r.Problems) > 0 || !slices.Equal(rates, []int{584, 609, 520}) {
		t.Errorf("it has the rates %v, with %+v", rates, r.Problems)
	}
}

func TestABitFlipOnARealH200(t *testing.T) {
	p := defaults()
	p.Phases, p.Seed = []string{phaseDigest}, 13
	r := inContainer(t, p, "h200-flip.jsonl")
	if len(r.Problems) != 1 || r.Status() != record.Fail || r.Problems[0].Labels[bench.LabelGPU] != "0000:01:00.0" {
		t.Errorf("the problems are %+v", r.Problems)
	}
}
