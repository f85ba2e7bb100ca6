package sim

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// driver sums up what the GPUs do in a session, as NVIDIA's does, and takes the readings that a run would.
type driver struct {
	random *rand.Rand
	gpus   []*metered
	rows   [][]string
	// begun is when the present samples began, and due when the next periodic reading is.
	begun, due float64
}

// metered is one GPU's state.
type metered struct {
	UUID, address string
	// sample is the latest, and holds from the time until on.
	sample        record.Sample
	until, joules float64
	seconds       map[uint64]float64
	counts        record.Reading
}

// newDriver takes the opening readings, and gives the host's GPUs their totals.
func newDriver(host *record.Fingerprint, seed uint64) *driver {
	d := &driver{random: rand.New(rand.NewPCG(seed, 0)), rows: [][]string{record.ReadingHeader()}} //nolint:gosec // noise
	for i := range host.GPUs {
		gpu := &host.GPUs[i]
		g := &metered{UUID: gpu.UUID, address: gpu.PCI.Address, joules: *cmp.Or(gpu.Totals.EnergyJoules, new(2e5)), seconds: map[uint64]float64{}}
		for _, reason := range timedReasons() {
			g.seconds[reason] = *cmp.Or(gpu.Totals.Throttled(reason), new(0.0))
		}
		g.sample = record.Sample{PCIeGeneration: gpu.PCI.Link.Generation, PCIeWidth: gpu.PCI.Link.Width}
		g.counts.SetErrors(gpu.ErrorCounts())
		gpu.Totals = g.totals()
		d.gpus = append(d.gpus, g)
	}
	d.readAll(0.07, record.SessionOpens, "")
	return d
}

func timedReasons() [4]uint64 {
	return [...]uint64{
		record.ThrottlePowerCap, record.ThrottleSoftwareThermal, record.ThrottleHardwareThermal, record.ThrottlePowerBrake,
	}
}

func (g *metered) totals() record.Totals {
	seconds := func(reason uint64) *float64 { return milliseconds(g.seconds[reason]) }
	return record.Totals{
		EnergyJoules: new(math.Floor(g.joules)), PowerCapSeconds: seconds(record.ThrottlePowerCap),
		SoftwareThermalSeconds: seconds(record.ThrottleSoftwareThermal),
		HardwareThermalSeconds: seconds(record.ThrottleHardwareThermal),
		PowerBrakeSeconds:      seconds(record.ThrottlePowerBrake),
	}
}

// advance counts up to a time. The energy is up to 3% off the sampled power, which is more than an H200's was.
func (d *driver) advance(g *metered, to float64) {
	span := max(to-g.until, 0)
	g.until += span
	g.joules += span * *cmp.Or(g.sample.PowerWatts, new(idle().Watts)) * (0.97 + 0.06*d.random.Float64())
	for _, reason := range timedReasons() {
		if mask := g.sample.Throttle; mask != nil && *mask&reason != 0 {
			g.seconds[reason] += span
		}
	}
}

func (d *driver) read(g *metered, at float64, occasion record.Occasion, folder string) record.Reading {
	// The real counters move every 100 ms, and a reading takes a few.
	d.advance(g, at-0.1*d.random.Float64())
	r := record.Reading{
		Seconds: at + 0.01*d.random.Float64(), GPU: g.UUID, Occasion: occasion, Detail: folder, Totals: g.totals(),
		PCIeGeneration: g.sample.PCIeGeneration, PCIeWidth: g.sample.PCIeWidth, Listening: true,
	}
	if folder == "" {
		r.Counters, r.Errors = g.counts.Counters, g.counts.Errors
	}
	return r
}

func (d *driver) readAll(at float64, occasion record.Occasion, folder string) {
	for _, g := range d.gpus {
		d.rows = append(d.rows, d.read(g, at, occasion, folder).Row())
	}
	if folder == "" {
		d.due = at + nvidia.ReadingPeriod(kit.Span(at)).Seconds()
	}
}

// begin and end enclose the samples of a folder. They begin at a time of the session.
func (d *driver) begin(at float64, folder string) {
	d.begun = at
	d.readAll(at, record.SamplesBegin, folder)
}

func (d *driver) end(length float64, folder string) {
	d.readAll(d.begun+length, record.SamplesEnd, folder)
	for _, g := range d.gpus {
		g.sample.PowerWatts, g.sample.Throttle = nil, nil
	}
}

// take is told of each sample of the ith GPU.
func (d *driver) take(i int, sample record.Sample) {
	at := d.begun + sample.Seconds
	if at >= d.due {
		d.readAll(at, record.Periodic, "")
	}
	d.advance(d.gpus[i], at)
	d.gpus[i].sample = sample
}

var xidForm = regexp.MustCompile(`NVRM: Xid \(PCI:([0-9a-f:]+)\): (\d+)`)

// close raises the Xids that the kernel logged, takes the closing readings, and gives the closing host its totals.
func (d *driver) close(t testing.TB, m Members, before int, at float64, host *record.Fingerprint, logged []string) {
	if len(d.gpus) == 0 {
		return
	}
	for _, g := range d.gpus {
		var xids []int
		for _, line := range logged {
			if match := xidForm.FindStringSubmatch(line); match != nil && match[1] == record.SlotOf(g.address) {
				if xid, _ := strconv.Atoi(match[2]); !slices.Contains(xids, xid) {
					xids = append(xids, xid)
					event := record.Reading{Seconds: at, GPU: g.UUID, Occasion: record.NewXid, Listening: true, Xids: xids}
					d.rows = append(d.rows, event.Row())
				}
			}
		}
		r := record.Reading{Seconds: at, GPU: g.UUID, Occasion: record.NoAnswer, Detail: "the GPU has fallen off the bus"}
		if gpu := host.GPU(g.UUID); gpu != nil {
			g.counts.SetErrors(gpu.ErrorCounts())
			r = d.read(g, at, record.SessionCloses, "")
			gpu.Totals = r.Totals
		}
		r.Xids = xids
		d.rows = append(d.rows, r.Row())
	}
	var out bytes.Buffer
	must(t, csv.NewWriter(&out).WriteAll(d.rows))
	m[record.CountersMember(before)] = out.Bytes()
}

// Track writes the readings of a session that a test has put together, as its two fingerprints have them.
func (m Members) Track(t testing.TB, before int) {
	t.Helper()
	var opening, closing record.Fingerprint
	must(t, json.Unmarshal(m[record.FingerprintMember(before)], &opening))
	must(t, json.Unmarshal(m[record.FingerprintMember(before+1)], &closing))
	newDriver(&opening, 0).close(t, m, before, 0.1, &closing, nil)
}
