package train

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

func defaults() *Params {
	p, _ := Definition().New().(*Params)
	return p
}

// recorded gives a real H200's output of all phases on one rank, and the step that asks for it.
func recorded(t testing.TB) (*Params, record.Step, string) {
	data, err := os.ReadFile("testdata/h200.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	p := defaults()
	p.Duration = manifests.Duration(500e6)
	gpu := record.GPU{UUID: "GPU-00000000-0000-0000-0000-000000000000", PCI: record.PCIDevice{Address: "0000:01:00.0"}}
	process, _ := p.process(&record.Fingerprint{GPUs: []record.GPU{gpu}}, p.Phases, 1)
	return p, p.step("", p.Phases, 0, process), string(data)
}

func TestARealH200(t *testing.T) {
	p, step, log := recorded(t)
	r := p.Read(step, []bench.Output{{Stdout: log}})
	var rates []int
	for _, m := range r.Measurements {
		if m.Metric == "rate" && m.Labels[labelPhase] == phaseAlone {
			rates = append(rates, int(m.Value))
		}
	}
	exacts := p.Exacts(step, r.Facts)
	if len(r.Problems) > 0 || !slices.Equal(rates, []int{573, 599, 507}) ||
		len(exacts) != 1 || !strings.HasPrefix(exacts[0].Digest, "d7fbd31c") {
		t.Errorf("it has the rates %v and the digests %v, with %+v", rates, exacts, r.Problems)
	}
}

func TestNoLineCanBeLeftOut(t *testing.T) {
	p, step, log := recorded(t)
	lines := slices.Collect(strings.Lines(log))
	for i := range lines {
		r := p.Read(step, []bench.Output{{Stdout: strings.Join(slices.Delete(slices.Clone(lines), i, i+1), "")}})
		if r.Status() != record.Incomplete {
			t.Errorf("without line %d it is %s", i+1, r.Status())
		}
	}
}

func TestNodesOfOneGPUAreHeldToEachOthersDigests(t *testing.T) {
	p, one, log := recorded(t)
	one.Processes[0], _ = p.process(&record.Fingerprint{GPUs: []record.GPU{{UUID: one.Processes[0].Devices.GPUs[0].UUID}}},
		[]string{phaseDigest}, 1)
	odd := strings.ReplaceAll(log, "d7fbd31c", "00000000")
	for name, c := range map[string]struct {
		logs       []string
		lastDriver string
		named      []string
	}{
		"all agree":         {logs: []string{log, log, log}},
		"one is odd":        {logs: []string{log, odd, log}, named: []string{"1"}},
		"two that differ":   {logs: []string{log, odd}, named: []string{""}},
		"a driver differs":  {logs: []string{log, log, odd}, lastDriver: "595.10.01"},
		"a PyTorch differs": {logs: []string{log, log, strings.ReplaceAll(odd, `"torch":"2.`, `"torch":"3.`)}},
	} {
		var step record.Step
		var nodes []bench.Node
		var outputs []bench.Output
		for i, log := range c.logs {
			process := one.Processes[0]
			process.Node = strconv.Itoa(i)
			step.Processes, outputs = append(step.Processes, process), append(outputs, bench.Output{Stdout: log})
			nodes = append(nodes, bench.Node{Name: process.Node, Host: &record.Fingerprint{}})
		}
		nodes[len(nodes)-1].Host.NVIDIA.Version = c.lastDriver
		r := p.ReadGroup(nodes, step, outputs)
		var named []string
		for _, problem := range r.Problems {
			named = append(named, problem.Labels[bench.LabelNode])
		}
		if !slices.Equal(named, c.named) || named != nil && r.Status() != record.Incomplete {
			t.Errorf("%s: the problems are %+v", name, r.Problems)
		}
	}
}

func TestAnOldPyTorchIsIncompleteWithItsFix(t *testing.T) {
	p, step, _ := recorded(t)
	r := p.Read(step, []bench.Output{{Stdout: `{"event":"error","code":"old_torch","message":"PyTorch 2.4 is too old"}`}})
	if len(r.Problems) != 1 || r.Status() != record.Incomplete || !strings.Contains(r.Problems[0].Fix, "images pack") {
		t.Errorf("the problems are %+v", r.Problems)
	}
}

func TestBadParameters(t *testing.T) {
	for key, edit := range map[string]func(*Params){
		"device":       func(p *Params) { p.Device = "tpu" },
		"ranks":        func(p *Params) { p.Ranks = 2 },
		"models":       func(p *Params) { p.Device, p.Models = "cpu", []string{"llama3-8b"} },
		"phases":       func(p *Params) { p.Phases = nil },
		"sequence":     func(p *Params) { p.Sequence = 100 },
		"layers":       func(p *Params) { p.Layers = -1 },
		"digest_steps": func(p *Params) { p.DigestSteps = 1 },
	} {
		p := defaults()
		edit(p)
		if err := p.Check(); err == nil || !strings.HasPrefix(err.Error(), key) {
			t.Errorf("%s: the error is %v", key, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	p, step, log := recorded(f)
	f.Add(log)
	f.Fuzz(func(t *testing.T, log string) {
		if r := p.Read(step, []bench.Output{{Stdout: log}}); r.Status() == record.Pass && len(r.Measurements) == 0 {
			t.Error("it passes with no figure")
		}
	})
}
