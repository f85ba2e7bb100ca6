package infer

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bench/torch"
)

// Work is what native/workloads/infer.py serves to each sequence. With it, no log's own count of its work is trusted.
type Work struct {
	Model     string `json:"model"`
	Layers    int    `json:"layers"`
	Prompt    int    `json:"prompt"`
	NewTokens int    `json:"new_tokens"`
}

// Work gives what the parameters ask for.
func (p *Params) Work() Work {
	if p.OnCPU() {
		return Work{"tiny", cmp.Or(p.Layers, 2), 16, 8}
	}
	return Work{"llama3-8b", cmp.Or(p.Layers, 32), 512, 128}
}

// weights counts those of the layers, and those of the output. The embedding is only looked up.
func (w Work) weights() (layers, output float64) {
	shape := torch.ShapeOf(w.Model)
	output = shape.Vocabulary * shape.Hidden
	return shape.Weights(float64(w.Layers)) - 2*output, output
}

// WeightBytes is what one step of decoding reads, apart from the cache.
func (w Work) WeightBytes() float64 {
	layers, output := w.weights()
	return 2 * (layers + output)
}

// PrefillOperations is the work of one prompt. Only its last token reaches the output, and causal attention counts as half.
func (w Work) PrefillOperations() float64 {
	layers, output := w.weights()
	prompt := float64(w.Prompt)
	return 2 * (prompt*(layers+float64(w.Layers)*torch.ShapeOf(w.Model).Hidden*prompt) + output)
}
