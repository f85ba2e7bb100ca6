package disk

import (
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// floor holds a drive to its peers, and to a rate that any drive of its kind reaches. Its link gives no floor:
// healthy drives fill anything from a tenth of it to all of it.
func floor(m record.Measurement, in bench.Scene) bench.Level {
	level := bench.Level{NoPeers: true}
	drive := in.Host.Disk(m.Labels[bench.LabelDisk])
	if drive == nil || in.Virtual || in.Host.Laptop() {
		return level
	}
	if rates := peers(m, *drive, in); len(rates) > 1 {
		// Of two in the middle the better counts, so that a bad half cannot drag the median down.
		slices.Sort(rates)
		level.Reference, level.Percent, level.Basis = rates[len(rates)/2], 40, record.BasisPeers
		// Other programs may be reading it, and the fingerprint does not say which drives share a SAS or SATA adapter.
		level.Unsure = drive.InUse || drive.PCI == nil
	}
	least := leastRate(drive.Kind(), m.Metric)
	if drive.InUse {
		least /= 10
	}
	if m.Value >= level.Value() && least > level.Value() {
		return bench.Level{Reference: least, Percent: 100, Basis: record.BasisAbsolute, Unsure: true, NoPeers: true}
	}
	return level
}

// leastRate keeps drives that are all equally slow from passing as each other's peers. It is not calibrated.
func leastRate(kind, metric string) float64 {
	gbps, iops := 0.02, 30.0
	switch kind {
	case record.DriveNVMe:
		gbps, iops = 0.2, 5000
	case record.DriveSSD:
		gbps, iops = 0.05, 1000
	}
	if metric == random().Name {
		return iops
	}
	return gbps
}

// peers gives the rates of the drives that are like this one, its own among them.
// Blank blocks are read faster than data, so peers must have found about as much of it.
func peers(m record.Measurement, drive record.Disk, in bench.Scene) (rates []float64) {
	const sameShare = 20
	if in.Run == nil || drive.Model == "" {
		return nil
	}
	all, shares := in.Run.Measured(name), map[string]float64{}
	for _, other := range all {
		if other.Step == m.Step && other.Labels[labelTest] == m.Metric {
			shares[other.Labels[bench.LabelDisk]] = other.Value
		}
	}
	kind := bench.DriveKind(in.Host, drive)
	for _, other := range all {
		peer := in.Host.Disk(other.Labels[bench.LabelDisk])
		if other.Step == m.Step && other.Metric == m.Metric && peer != nil &&
			math.Abs(shares[peer.Name]-shares[drive.Name]) <= sameShare && bench.DriveKind(in.Host, *peer) == kind {
			rates = append(rates, other.Value)
		}
	}
	return rates
}

// Rating implements bench.Rater. A drive that is in use has none, since other programs take a share of its link.
func (*Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	drive := in.Host.Disk(m.Labels[bench.LabelDisk])
	if drive == nil || drive.PCI == nil || drive.InUse || in.Virtual || in.Host.Laptop() {
		return nil
	}
	if rate := in.PCIe(*drive.PCI); rate > 0 {
		return &bench.Rating{Value: rate, Source: "its PCIe link"}
	}
	return nil
}

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(metric string, _ record.Labels) bench.Suspects {
	topic := record.Say("sequential reads")
	if metric == random().Name {
		topic = record.Say("random reads")
	}
	return bench.Suspects{Area: bench.AreaOther, Topic: topic}
}

// Examine implements bench.Examiner. A switch or an adapter may hide a drive's real link, so the widest counts.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
	for _, m := range a.Measured(sequential().Name) {
		if m.Labels[bench.LabelDisk] == p.Name {
			a.Under(p.Name, "sequential", m.Value, bench.Ceiling{Value: 128, Unit: m.Unit, Of: "PCIe 6 x16"})
		}
	}
}
