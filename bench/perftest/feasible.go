package perftest

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Figures implements bench.Listed.
func (p *Params) Figures(across bool) (figures []bench.Figure) {
	for _, test := range p.Tests {
		for _, size := range p.sizes(test) {
			labels := record.Labels{labelTest: test, bench.LabelSize: strconv.FormatInt(size, 10)}
			if across {
				labels[labelPath] = "pair"
			}
			if isLatency(test) {
				figures = append(figures, bench.Figure{Metric: latency("").Name, Labels: labels},
					bench.Figure{Metric: latency("_p99").Name, Labels: labels})
				continue
			}
			for _, direction := range p.Directions {
				figures = append(figures, bench.Figure{
					Metric: bandwidth().Name, Labels: labels.With(record.Labels{labelDirection: direction}),
				})
			}
		}
	}
	return figures
}

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(timeout manifests.Duration) error {
	if len(p.Ports) > 0 && !slices.ContainsFunc(p.Ports, func(port string) bool {
		return !slices.Contains(p.Except, port)
	}) {
		return bench.Invalid("except", "it leaves out every port that ports names: remove one of the two")
	}
	if slices.ContainsFunc(p.Tests, p.timed) {
		return bench.FitsTimeout(p.Duration, timeout)
	}
	return nil
}

// CheckAcross implements bench.AcrossChecker.
func (p *LeafParams) CheckAcross(manifests.Duration) error {
	mayBeInfiniBand := func(ports manifests.ExpectPorts) bool { return ports.Link != record.Ethernet }
	if p.Required && len(p.Ports) == 0 && p.order != nil && len(p.order.RDMA) > 0 &&
		!slices.ContainsFunc(p.order.RDMA, mayBeInfiniBand) {
		return bench.Invalid("required",
			"the order has only Ethernet ports, and Ethernet switches cannot be asked: remove the key")
	}
	return nil
}
