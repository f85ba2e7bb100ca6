package soak

import (
	"encoding/json"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

// line holds the fields of all the program's events.
type line struct {
	Event      string `json:"event"`
	UUID       string `json:"uuid"`
	CUDADriver string `json:"cuda_driver"`
	CuBLASLt   string `json:"cublaslt"`

	Type    string `json:"type"`
	M       int    `json:"m"`
	N       int    `json:"n"`
	K       int    `json:"k"`
	Checked int64  `json:"checked"`

	tally
}

// tally is the count of all that was done so far.
type tally struct {
	Seconds       float64 `json:"seconds"`
	Products      int64   `json:"products"`
	Compared      int64   `json:"compared"`
	WrongProducts *int64  `json:"wrong_products"`
	Wrong         *int64  `json:"wrong"`
}

// wrongProducts is at least 1 if anything in the tally is wrong.
func (t tally) wrongProducts() int64 {
	switch {
	case t.WrongProducts != nil && *t.WrongProducts != 0:
		return max(*t.WrongProducts, 1)
	case t.Wrong != nil && *t.Wrong != 0:
		return 1
	}
	return 0
}

// rate is that of the work between two tallies, in 10¹² operations a second, for the shape of a start line.
func (l line) rate(from, to tally) float64 {
	work := 2 * float64(l.M) * float64(l.N) * float64(l.K) * float64(to.Products-from.Products)
	return work / (to.Seconds - from.Seconds) / 1e12
}

func (l line) hasShape() bool { return min(l.M, l.N, l.K) > 0 }

// Watch implements bench.Watcher.
func (p *Params) Watch() func(string) bench.Pulse {
	var start line
	var last tally
	var pulse bench.Pulse
	return func(text string) bench.Pulse {
		var l line
		if json.Unmarshal([]byte(text), &l) != nil {
			return pulse
		}
		switch {
		case l.Event == "start":
			start = l
		case l.Event == "fault": // of a load on the host
			pulse.Wrong++
		case l.Event == "progress" && start.hasShape() &&
			l.Seconds >= last.Seconds+0.001 && l.Products >= last.Products:
			pulse.Rate = &manifests.Quantity{Value: start.rate(last, l.tally), Unit: bench.RateUnit(p.Type)}
			last = l.tally
		}
		pulse.Wrong = max(pulse.Wrong, l.wrongProducts())
		if pulse.Wrong > 0 {
			pulse.Rate = nil
		}
		return pulse
	}
}
