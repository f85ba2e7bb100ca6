// Package train plans and reads the training of Llama-shaped models in native/workloads:
// a check for silent corruption, each GPU alone, and all GPUs of a node or a group together.
package train

import (
	"cmp"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

const (
	name = "train"

	phaseDigest  = "digest"
	phaseAlone   = "alone"
	phaseSharded = "sharded"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       name,
		Revision:   1,
		BoundSince: 1,
		Summary:    "Trains language models on each GPU and on all together, and checks that training repeats bit for bit",
		New: func() bench.Benchmark {
			return &Params{
				On: torch.OnGPUs(), Phases: []string{phaseDigest, phaseAlone, phaseSharded},
				Duration: manifests.Duration(6 * time.Second), DigestSteps: 32, Seed: 1,
			}
		},
		Image: torch.Image(),
		Replayable: &bench.Replayable{
			Typed: []string{"ranks", "layers", "sequence", "duration", "digest_steps", "seed"},
			Words: []string{"device", "phases", "models"},
		},
		Headlines: []bench.Headline{{Metric: "rate", Remarks: []bench.Remark{
			{Metric: "tokens", Format: ", %s tokens/s"},
			{Metric: "rate_share", Format: ", %s%% of GEMM"},
			{Metric: "step_spread", Format: ", steps vary by %s%%", Decimals: 1},
		}}},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters. Models, Layers and Sequence are fitted to the device where they are zero.
type Params struct {
	torch.On `yaml:",inline"`
	Phases   []string `yaml:"phases"`
	Models   []string `yaml:"models,omitempty"`
	Layers   int      `yaml:"layers,omitempty"`
	// Sequence is the number of tokens that each rank takes in a step.
	Sequence int `yaml:"sequence,omitempty"`
	// Duration holds for each model in each timed phase.
	Duration    manifests.Duration `yaml:"duration"`
	DigestSteps int                `yaml:"digest_steps"`
	// Seed feeds the weights and tokens in place of the run's own, which differs from node to node. With one seed, the digests of a
	// delivery compare, even those of nodes that were tested apart or after a repair.
	Seed int `yaml:"seed"`

	fabric torch.Fabric
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if err := p.CheckDevice(); err != nil {
		return err
	}
	if p.Sequence%8 != 0 {
		return bench.Invalid("sequence", "%d is not a multiple of 8: try %d", p.Sequence, max(p.Sequence/8, 1)*8)
	}
	return cmp.Or(
		bench.SomeOf("phases", p.Phases, phaseDigest, phaseAlone, phaseSharded),
		bench.SomeOf("models", p.models(), p.knownModels()...),
		bench.InRange("layers", cmp.Or(p.Layers, 1), 1, 128),
		bench.InRange("sequence", p.sequence(), 8, 1<<17),
		bench.InRange("duration", p.Duration, manifests.Duration(100*time.Millisecond), manifests.Duration(time.Hour)),
		bench.InRange("digest_steps", p.DigestSteps, 4, 1024),
		bench.InRange("seed", p.Seed, 0, 1<<31-1),
	)
}

// SetOrder implements bench.OrderAware.
func (p *Params) SetOrder(order *manifests.Expect) { p.fabric.SetOrder(order) }

func (p *Params) knownModels() []string {
	if p.OnCPU() {
		return []string{"tiny", "tiny-moe"}
	}
	return []string{"llama3-8b", "llama3-70b", "moe-8x7b"}
}

func (p *Params) models() []string {
	if len(p.Models) > 0 {
		return p.Models
	}
	return p.knownModels()
}

func (p *Params) sequence() int {
	if p.OnCPU() {
		return cmp.Or(p.Sequence, 32)
	}
	if p.OnNPU() {
		return cmp.Or(p.Sequence, npuSequence)
	}
	return cmp.Or(p.Sequence, 8192)
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	phases := p.Phases
	if len(p.DevicesIn(host)) == 1 {
		phases = slices.DeleteFunc(slices.Clone(phases), func(phase string) bool { return phase == phaseSharded })
	}
	if len(phases) == 0 {
		return bench.Cannot("Add alone to its phases.", "the host has one device, so no model can be sharded")
	}
	process, problems := p.process(host, phases, seed)
	if problems != nil {
		return bench.Plan{Problems: problems}
	}
	return bench.Plan{Steps: []record.Step{p.step("Model training", phases, 0, process)}}
}

func (p *Params) process(host *record.Fingerprint, phases []string, runSeed uint64) (record.Process, []bench.Problem) {
	command := []string{
		name, "--phases", strings.Join(phases, ","), "--models", strings.Join(p.models(), ","),
		"--sequence", strconv.Itoa(p.sequence()), "--seconds", torch.Seconds(p.Duration),
		"--digest-steps", strconv.Itoa(p.DigestSteps), binding.RunSeedFlag, strconv.FormatUint(runSeed, 10),
	}
	if p.Layers > 0 {
		command = append(command, "--layers", strconv.Itoa(p.Layers))
	}
	process, problems := p.Together(host, uint64(p.Seed), command...) //nolint:gosec // Check bounds it
	process.Env = map[string]string{"NCCL_IB_DISABLE": "1"}
	return process, problems
}

// step takes the seconds that the processes need to meet.
func (p *Params) step(title string, phases []string, meeting float64, processes ...record.Process) record.Step {
	// An H100 makes a model's weights and warms up within the first, and does a step of the digest within the second.
	const setUp, digestStep = 4, 0.06
	expect := torch.StartSeconds + meeting
	for _, phase := range phases {
		if phase == phaseDigest {
			expect += setUp + 2*digestStep*float64(p.DigestSteps)
		} else {
			expect += float64(len(p.models())) * (setUp + p.Duration.Seconds())
		}
	}
	// Over PCIe or Ethernet, a sharded step may take a minute, and each model takes at least five.
	slack := 300.0
	if slices.Contains(phases, phaseSharded) {
		slack += 300 * float64(len(p.models()))
	}
	expect = bench.Round(expect)
	return record.Step{Title: title, ExpectSeconds: expect, DeadlineSeconds: 3*expect + slack, Processes: processes}
}
