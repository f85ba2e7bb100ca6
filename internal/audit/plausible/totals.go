package plausible

import (
	"math"
	"path"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// compareReadings holds the attempt's samples against the readings of its session.
func (a *attempt) compareReadings() {
	for _, t := range a.tracked {
		// Grading has read the file, and a step with no GPU has none.
		t.compare(string(record.DirOf(a.Step.ID, a.Number)), a.samples(t.opening.UUID), a.Seconds,
			Breach{Step: a.Step.ID, Attempt: a.Number})
	}
}

// compareAcross does the same for the samples that were taken during the tests between nodes.
func (c *checker) compareAcross(session record.Session, gpus []*tracked) {
	buckets, _ := c.TelemetryAcross(session) // grading reports an error
	byGPU := record.ByGPU(buckets)
	for _, t := range gpus {
		t.compare(path.Dir(record.SensorsMember(session.Before)), byGPU[t.opening.UUID], session.Across.Seconds, Breach{})
	}
}

// sampled is one GPU's telemetry, with the readings around it.
type sampled struct {
	*tracked
	record.Stretch
	buckets []record.Bucket
	// place has the step and the attempt.
	place Breach
}

func (s sampled) remark(code, format string, args ...any) Breach {
	b := s.tracked.remark(code, format, args...)
	b.Step, b.Attempt = s.place.Step, s.place.Attempt
	return b
}

func (t *tracked) compare(folder string, buckets []record.Bucket, seconds *float64, place Breach) {
	if len(buckets) == 0 || seconds == nil || t.broken {
		return
	}
	stretch, enclosed := t.sampled[folder]
	s := sampled{t, stretch, buckets, place}
	// A card that boosts past its rating has no clock that it is known to hold, and a coarse power sensor.
	row := t.hardware.GPU(t.opening.PCI)
	steady := row != nil && !row.BoostsPastRated && t.opening.MaxSMClockMHz != nil
	if steady {
		s.clocks()
	}
	t.link.addSamples(buckets)
	// A reading that came late does not enclose the same time.
	if !enclosed || math.Abs(s.Seconds()-*seconds) > 1+0.02**seconds {
		return
	}
	t.link.addReadings(s)
	if steady {
		s.throttling()
		s.power()
	}
}

// violation is a reason for throttling whose time the driver sums up.
type violation struct {
	reason uint64
	name   *record.Phrase
	// shown are the bits of which any accounts for that time, since the strongest reason may hide the others.
	shown uint64
}

func violations() [4]violation {
	const grave = record.ThrottleSoftwareThermal | record.ThrottleHardwareThermal |
		record.ThrottlePowerBrake | record.ThrottleHardwareSlowdown
	return [...]violation{
		{record.ThrottleHardwareThermal, record.Say("the hardware's thermal limit"), grave},
		{record.ThrottlePowerBrake, record.Say("the power brake"), grave},
		{record.ThrottleSoftwareThermal, record.Say("the driver's thermal limit"), grave},
		{record.ThrottlePowerCap, record.Say("the power cap"), grave | record.ThrottlePowerCap},
	}
}

const (
	// sampleSeconds is the time between two samples.
	sampleSeconds = 0.5
	// leastSlowed is how many samples it takes to contradict a violation time.
	leastSlowed = 8
)

// throttling finds throttle bits that two other sources contradict: the violation time, and the samples' own clocks.
func (s sampled) throttling() {
	for _, v := range s.violations {
		if s.Throttled(v.reason) < s.Seconds()/4 ||
			v.reason == record.ThrottleSoftwareThermal && !nvidia.TimesHeatApart(s.readings) {
			continue
		}
		var set, read, slowed int
		for i := range s.buckets {
			b := &s.buckets[i]
			shown, told := b.Throttled(v.shown)
			set, read = set+shown, read+told
			if s.slowedBy(v.reason, b) {
				slowed += told - shown
			}
		}
		// It may have throttled for all of the time in which the sampler stalled.
		seen := min(float64(read)*sampleSeconds, s.Seconds())
		share := min((s.Throttled(v.reason)-(s.Seconds()-seen))/seen, 0.9)
		due := share * float64(read)
		// A reason may come in short pulses, which every sample can miss by chance.
		byChance := math.Pow(1-share, float64(read-leastSlowed*set)) > 1e-6
		if slowed >= leastSlowed && share >= 0.25 && float64(slowed) >= due/2 && float64(set) <= due/8 && !byChance {
			s.Breaches = append(s.Breaches, s.remark(ThrottleHidden,
				"by the driver's count, %s held its clocks down for %.1f of %.1f s; they are down in %d samples, "+
					"and %d of all %d give that reason", v.name, s.Throttled(v.reason), s.Seconds(), slowed, set, read))
			return
		}
	}
}

// slowedBy reports whether the other sensors show what the reason would cause.
// Some drivers count the time of their own two limits even while those hold nothing down.
func (s sampled) slowedBy(reason uint64, b *record.Bucket) bool {
	switch {
	case !worksUnder(b, 0.95*float64(*s.opening.MaxSMClockMHz)):
		return false
	case reason == record.ThrottlePowerCap:
		limit := s.opening.PowerLimitWatts
		return limit != nil && rule.Value(b.PowerWatts).Mean >= 0.9**limit
	case reason == record.ThrottleSoftwareThermal:
		return nvidia.NearThermalLimit(rule.Value(b.TemperatureC).Mean, rule.Value(b.MemoryTempC).Mean)
	}
	return true
}

func worksUnder(b *record.Bucket, mhz float64) bool {
	return b.SMClockMHz != nil && b.UtilisationPct != nil && b.UtilisationPct.Mean >= 50 && b.SMClockMHz.Mean < mhz
}

// clocks notes clocks that stay far down for no reason at all. The driver may not name every cause, so it accuses nobody.
// It gives none for clocks that were locked, so they are held against the highest that the session has shown.
func (s sampled) clocks() {
	for i := range s.buckets {
		s.highestMHz = max(s.highestMHz, rule.Value(s.buckets[i].SMClockMHz).Max)
	}
	unexplained, low := 0, 0.8*min(s.highestMHz, float64(*s.opening.MaxSMClockMHz))
	for i := range s.buckets {
		if b := &s.buckets[i]; worksUnder(b, low) && b.Throttle[0] == b.Samples {
			unexplained += b.Samples
		}
	}
	if unexplained >= 2*leastSlowed && 2*unexplained > count(s.buckets) {
		s.Notes = append(s.Notes, s.remark(Unwatched,
			"in %d of its samples it works at under 80%% of its highest clock, and they give no reason", unexplained))
	}
}

// energyAccount is what a session shows of a GPU's power against its energy counter.
type energyAccount struct {
	agreed  bool
	differs *Breach
}

// power compares the mean of the sampled power with the energy that the driver counted.
func (s sampled) power() {
	const leastSeconds = 10
	from, to, limit := s.From.EnergyJoules, s.To.EnergyJoules, rule.Value(s.opening.PowerLimitWatts)
	if s.Seconds() < leastSeconds || from == nil || to == nil || *to <= *from || limit == 0 {
		return
	}
	sum, samples, lowest, highest := 0.0, 0.0, math.Inf(1), 0.0
	for i := range s.buckets {
		if r := s.buckets[i].PowerWatts; r != nil {
			sum, samples = sum+r.Mean*float64(r.Samples), samples+float64(r.Samples)
			lowest, highest = min(lowest, r.Min), max(highest, r.Max)
		}
	}
	mean, counted := sum/samples, (*to-*from)/s.Seconds()
	// A sensor that is stuck, or gives what no GPU can draw, is a fault and no forgery.
	if samples*sampleSeconds < 0.9*s.Seconds() || lowest == highest || max(highest, counted) > 2*limit {
		return
	}
	switch gap := math.Abs(mean - counted); {
	case gap <= 0.1*counted:
		s.energy.agreed = true
	case counted > mean && s.host.OS.Arch == "arm64": // on a Grace module it may count the CPU, which works only at times
	case gap > 0.4*limit && s.energy.differs == nil:
		s.energy.differs = new(s.remark(PowerDisagrees,
			"its samples average %.0f W over %.1f s, and its energy counter gives %.0f W", mean, s.Seconds(), counted))
	}
}

// concludeEnergy accuses only where the counter was seen to work. On some GPUs it covers a whole module, or runs slow.
func (t *tracked) concludeEnergy() {
	switch differs := t.energy.differs; {
	case differs == nil:
	case t.energy.agreed:
		t.Breaches = append(t.Breaches, *differs)
	default:
		differs.Code = NotChecked
		t.Notes = append(t.Notes, *differs)
	}
}
