package plausible

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// linkAccount is what a session shows of a GPU's PCIe link. A link may slow down when idle, and a faulty one at any
// time. Samples are far more frequent than readings, so they must show every state that the readings keep finding.
type linkAccount struct {
	// lowest has the least generation and the least width in any sample.
	lowest  rule.Link
	samples int
	// read counts the links of the readings that were taken while samples were.
	read map[rule.Link]int
	// filled is the greatest share of the sampled link that a copy reached.
	filled float64
}

func (l *linkAccount) addSamples(buckets []record.Bucket) {
	for i := range buckets {
		if b := &buckets[i]; b.PCIeGeneration != nil && b.PCIeWidth != nil {
			low := rule.Link{Generation: int(b.PCIeGeneration.Min), Width: int(b.PCIeWidth.Min)}
			l.lowest = cmp.Or(l.lowest, low)
			l.lowest = rule.Link{Generation: min(l.lowest.Generation, low.Generation), Width: min(l.lowest.Width, low.Width)}
			l.samples += b.PCIeWidth.Samples
		}
	}
}

func (l *linkAccount) addReadings(s sampled) {
	// A stalled sampler may have missed what the readings saw.
	if float64(count(s.buckets)) < s.Seconds() {
		return
	}
	if l.read == nil {
		l.read = map[rule.Link]int{}
	}
	// The first two come just outside the samples, when the link may idle at one of the slowest generations.
	const edges, idleGeneration = 2, 2
	for i, r := range append([]record.Reading{*s.From, *s.To}, s.Between...) {
		if r.PCIeGeneration != nil && r.PCIeWidth != nil && (i >= edges || *r.PCIeGeneration > idleGeneration) {
			l.read[rule.Link{Generation: *r.PCIeGeneration, Width: *r.PCIeWidth}]++
		}
	}
}

// concludeLink finds samples that always have a better link than the readings, or than the kernel and the copies.
func (t *tracked) concludeLink() {
	l, below := t.link, 0
	for link, readings := range l.read {
		if link.Below(l.lowest) {
			below += readings
		}
	}
	if below >= rule.FewSamples {
		t.breach(LinkDisagrees, "all its %d samples show PCIe %d x%d or better, and %d readings among them show less",
			l.samples, l.lowest.Generation, l.lowest.Width, below)
		return
	}
	// A guest's bus is made up, and a GPU whose driver is unloaded may power its lanes down.
	width := rule.Value(t.opening.PCI.Link.Width)
	if width == 0 || width != rule.Value(t.closing.PCI.Link.Width) || width >= l.lowest.Width ||
		!rule.Is(t.opening.Persistence, true) || rule.Virtual(t.host) || t.host.Laptop() {
		return
	}
	if l.filled > 0 && l.filled <= bench.Slack*float64(width)/float64(l.lowest.Width) {
		t.breach(LinkDisagrees, "all its samples show x%d or more; both fingerprints show x%d, and its copies fit that",
			l.lowest.Width, width)
	}
}

// fills notes how much of a GPU's PCIe link a measured rate took.
func (a *attempt) fills(address string, share float64) {
	for _, t := range a.tracked {
		if t.opening.PCI.Address == address {
			t.link.filled = max(t.link.filled, share)
		}
	}
}
