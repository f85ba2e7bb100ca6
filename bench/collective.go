package bench

import (
	"math"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// LabelCollective names a collective as nccl-tests does, such as "all_reduce".
const LabelCollective = "collective"

// LeastJudgedMessage is the smallest message whose time is set by the links, and not by latency.
const LeastJudgedMessage = 128 << 20

// BusFactor is a collective's bus bandwidth as a multiple of its size over its time, as nccl-tests defines it.
// It is 0 for a collective that is not known.
func BusFactor(collective string, ranks int) float64 {
	share := float64(ranks-1) / float64(ranks)
	switch collective {
	case "all_reduce":
		return 2 * share
	case "all_gather", "reduce_scatter", "alltoall", "gather", "scatter":
		return share
	case "broadcast", "reduce", "sendrecv":
		return 1
	}
	return 0
}

// ForMessage lowers the level of a collective's links to allow 25 µs for each rank,
// which counts for much where messages are short or links are fast.
func (l Level) ForMessage(size, ranks float64) Level {
	l.Percent = math.Round(10*l.Percent*size/(size+25e-6*ranks*l.Reference*1e9)) / 10
	l.NoPeers = true
	return l
}

// OneAcross refuses several collectives in an entry between nodes. Of the defaults, the first runs there.
func OneAcross(chosen, defaults []string) error {
	if len(chosen) > 1 && !slices.Equal(chosen, defaults) {
		return Invalid("collectives",
			"an entry runs one collective across nodes, and this one names %d: give each an entry of its own",
			len(chosen))
	}
	return nil
}

// SweepFigures lists each metric of each collective at each size.
func SweepFigures(metrics []Metric, collectives []string, sizes []int64) (figures []Figure) {
	for _, collective := range collectives {
		for _, size := range sizes {
			labels := record.Labels{LabelCollective: collective, LabelSize: strconv.FormatInt(size, 10)}
			for _, metric := range metrics {
				figures = append(figures, Figure{Metric: metric.Name, Labels: labels})
			}
		}
	}
	return figures
}
