package cable

import (
	"math"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Errors are a link's counts of wrong bits, since they were last cleared.
type Errors struct {
	// Speed is "400G" or "IB-NDR".
	Speed   string  `json:"speed"`
	Gbps    float64 `json:"gbps"`
	Minutes float64 `json:"minutes"`
	// Raw has each lane's errors before forward error correction (FEC), and Effective those that FEC left.
	// Symbol has those that InfiniBand's retransmission left too.
	Raw       []uint64 `json:"raw,omitempty"`
	Effective uint64   `json:"effective"`
	Symbol    *uint64  `json:"symbol,omitempty"`
	// Downs is how often the link went down, and Recoveries how often it trained again and stayed up.
	Downs      *uint64 `json:"downs,omitempty"`
	Recoveries *uint64 `json:"recoveries,omitempty"`
}

// The error rates, in the order in which a bit meets them.
const (
	rawRate = iota
	effectiveRate
	symbolRate
	rates
)

// tally is the errors of one kind in some bits. With no bits, nothing is known.
type tally struct{ errors, bits float64 }

// window is what a link counted between two readings.
type window struct {
	of      [rates]tally
	minutes float64
}

func (w *window) add(other window) {
	w.minutes += other.minutes
	for i, t := range other.of {
		w.of[i] = tally{w.of[i].errors + t.errors, w.of[i].bits + t.bits}
	}
}

const (
	// clockStep is the step of the adapter's clock, in minutes. A window is taken to be that much longer than it says.
	clockStep = 0.1
	// readingSlack is how many minutes a reading may be apart from its fingerprint's uptime.
	readingSlack = 2
)

// since subtracts an earlier reading, taken some minutes ago. If the counters were cleared meanwhile,
// it gives what they have counted since.
func (e *Errors) since(before *Errors, elapsed float64) (w window, cleared bool) {
	cleared = e.Minutes < before.Minutes || e.Minutes+readingSlack < elapsed || e.Effective < before.Effective ||
		e.Symbol != nil && *e.Symbol < rule.Value(before.Symbol)
	if cleared {
		before = &Errors{Raw: make([]uint64, len(e.Raw)), Symbol: new(uint64)}
	}
	w.minutes = e.Minutes - before.Minutes + clockStep
	bits := w.minutes * 60 * e.Gbps * 1e9
	w.of[effectiveRate] = tally{float64(e.Effective - before.Effective), bits}
	if e.Symbol != nil && before.Symbol != nil {
		w.of[symbolRate] = tally{float64(*e.Symbol - *before.Symbol), bits}
	}
	if len(e.Raw) > 0 && len(e.Raw) == len(before.Raw) {
		w.of[rawRate].bits = bits
		for lane, count := range e.Raw {
			w.of[rawRate].errors += float64(count - min(count, before.Raw[lane]))
		}
	}
	return w, cleared
}

// elapsed gives the minutes between two fingerprints of one boot, or 0 if they do not say.
func elapsed(before, after *record.Fingerprint) float64 {
	if before.UptimeSeconds == nil || after.UptimeSeconds == nil {
		return 0
	}
	return (*after.UptimeSeconds - *before.UptimeSeconds) / 60
}

func (t tally) rate() float64 { return t.errors / t.bits }

// atLeast is the rate that the link is shown to reach, with 99.9% confidence: the lower bound of a Poisson count, by
// Wilson and Hilferty's formula. A block that FEC cannot correct has 16 wrong symbols or more, so 16 errors are one event.
func (t tally) atLeast() float64 {
	const burst, z = 16, 3.09
	events := t.errors / burst
	if events < 1 {
		return 0
	}
	return t.rate() * math.Pow(max(1-1/(9*events)-z/(3*math.Sqrt(events)), 0), 3)
}

// limit has the rates above which a link warns and fails. With no fail, it only warns.
type limit struct{ warn, fail float64 }

// limitsOf gives OCI's limits for Ethernet and UFM's for NDR. Nobody publishes any for other speeds of
// InfiniBand, so there they only warn. An order's own limits replace them.
func limitsOf(speed string, ordered bool, want *manifests.ExpectCable) [rates]limit {
	limits := [rates]limit{rawRate: {warn: 1e-5}, effectiveRate: {warn: 5e-12}, symbolRate: {warn: 5e-15}}
	switch {
	case speed == "IB-NDR":
		limits[effectiveRate].fail, limits[symbolRate].fail = 1e-11, 1e-14
	case !strings.HasPrefix(speed, "IB-"):
		// IEEE 802.3 allows 2.4e-4 before RS(544,514). A link in use may come near that, and a new one may not.
		limits[rawRate].fail, limits[effectiveRate] = 2.4e-4, limit{1e-12, 1e-12}
		if ordered {
			limits[rawRate].fail = 1e-5
		}
	}
	if want != nil {
		for i, most := range [rates]*float64{want.RawBER, want.EffectiveBER, want.SymbolBER} {
			if most != nil {
				limits[i] = limit{*most, *most}
			}
		}
	}
	return limits
}

const (
	codeErrors = "cable-errors"
	fixUnsure  = "Run the burn-in suite, which counts for longer. If the errors go on, clean or replace the cable."
)

// symptom grades one rate of a window. lossy says that each error is a lost packet.
func (w window) symptom(i int, l limit, lossy bool) rule.Symptom {
	t := w.of[i]
	if t.bits == 0 || t.errors == 0 {
		return rule.Symptom{}
	}
	what := [rates]*record.Phrase{
		record.Say("raw bit error rate"), record.Say("effective bit error rate"), record.Say("symbol error rate"),
	}[i]
	seen := record.Say("its %s was %.1e (errors: %.0f in %.1f min)", what, t.rate(), t.errors, w.minutes)
	s := rule.Symptom{Status: record.Warn, Code: codeErrors, Fix: rule.FixCable}
	switch {
	case l.fail > 0 && t.atLeast() > l.fail:
		s.Status, s.Phrase = record.Fail, record.Say("%s, over the limit of %g", seen, l.fail)
	case t.atLeast() > l.warn:
		s.Phrase = record.Say("%s, over the warning level of %g", seen, l.warn)
	case l.fail > 0 && t.rate() > l.fail:
		s.Fix, s.Phrase = fixUnsure, record.Say("%s, too few errors to show that it is over the limit of %g", seen, l.fail)
	case lossy:
		s.Fix, s.Phrase = fixUnsure, record.Say("%s, and a sound link has none", seen)
	default:
		return rule.Symptom{}
	}
	return s
}
