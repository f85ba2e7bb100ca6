package torch

// Shape is a model's size, as native/workloads/shapes.py has it. With it, no log's own count of its work is trusted.
type Shape struct {
	Hidden, FeedForward, KeysAndValues, Vocabulary float64
	// Experts is 0 in a dense model. Two of them work on each token.
	Experts float64
}

// ShapeOf gives that of a model.
func ShapeOf(model string) Shape {
	return map[string]Shape{
		"llama3-8b":  {4096, 14336, 2048, 128256, 0},
		"llama3-70b": {8192, 28672, 2048, 128256, 0},
		"moe-8x7b":   {4096, 14336, 2048, 32000, 8},
		"tiny":       {64, 128, 64, 256, 0},
		"tiny-moe":   {64, 128, 64, 256, 4},
	}[model]
}

func (s Shape) layerWeights(feedForwards float64) float64 {
	return s.Hidden * (2*s.Hidden + s.KeysAndValues + s.Experts + feedForwards*3*s.FeedForward)
}

// Weights counts all matrix weights, with the embedding and the output layer.
func (s Shape) Weights(layers float64) float64 {
	return layers*s.layerWeights(max(s.Experts, 1)) + 2*s.Vocabulary*s.Hidden
}

// Operations counts those for one token, forward and backward. Causal attention counts as half.
func (s Shape) Operations(layers, sequence float64) float64 {
	active := 1.0
	if s.Experts > 0 {
		active = 2
	}
	return 6 * (layers*s.layerWeights(active) + s.Vocabulary*s.Hidden + layers*s.Hidden*sequence)
}
