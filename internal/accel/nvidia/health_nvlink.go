package nvidia

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const fixNVLink = "Reset the GPUs and restart the fabric manager. " +
	"If it comes back, reseat or replace the GPU or its baseboard."

func nvlinks(c *rule.Check, gpu record.GPU) {
	find := sameGPU(gpu)
	own, peers := 0, 0
	for _, look := range c.Looks {
		for _, g := range look.GPUs {
			if g.PCI.Address == gpu.PCI.Address {
				own = max(own, g.ActiveNVLinks())
			} else if g.PCI.Device == gpu.PCI.Device {
				peers = max(peers, g.ActiveNVLinks())
			}
		}
	}
	rated := rule.Value(rule.Value(c.Hardware.GPU(gpu.PCI)).NVLink)
	want := own
	switch {
	case own == 0 && (len(c.Host.GPUs) == 1 || fabricDown(c) || rule.Is(gpu.MIG, true)):
		return // it has no partner, or a setting holds the links down and another rule reports that
	case linksLeadNowhere(c):
	case rated.Bridge && 3*own > 2*rule.Value(rated.Links):
		want = max(own, peers, rule.Value(rated.Links)) // a card takes up to three bridges, so all of them are fitted
	case rated.Links == nil || rated.Bridge:
		// A card without a bridge is no fault, but one with fewer links than its peers is.
		if own > 0 || rated.Links == nil && (switched(c.Host) || gpu.Fabric != nil) {
			want = max(own, peers)
		}
	case *rated.Links > 0 && own+peers == 0 && (len(gpu.NVLinks) == 0 || rule.Virtual(c.Host)):
		c.Unread(record.Say("NVLinks"), gpu.PCI.Address)
	case own+peers > 0 && max(own, peers) <= meshShare(c, gpu, *rated.Links):
		want = meshShare(c, gpu, *rated.Links)
	case architecture(gpu) == 7 && own > 0:
		want = max(own, peers) // boards of four leave some of a V100's links unwired
	default:
		want = *rated.Links
	}
	if low := rule.Ever(c, find, func(g *record.GPU) bool { return g.ActiveNVLinks() < want }); low != nil {
		c.Fault(record.Fail, "nvlink-down", ofGPU(gpu),
			record.Say("only %d of its %d NVLinks are up", low.ActiveNVLinks(), want), fixNVLink)
	}
}

// meshShare is how many links lead to the other GPUs of a guest that has two or three of a board of four, or else 0.
// Such a board has no NVSwitch, and a third of a GPU's links lead to each of the others.
func meshShare(c *rule.Check, gpu record.GPU, links int) int {
	const others = 3
	have := len(c.Host.GPUs) - 1
	if !rule.Virtual(c.Host) || switched(c.Host) || gpu.Fabric != nil || architecture(gpu) < 8 || have >= others {
		return 0
	}
	return links * have / others
}

func nvlinkErrors(c *rule.Check, gpu record.GPU) {
	find, counters, rates := sameGPU(gpu), nvlinkCounters(), nvlinkRates()
	var symptoms []rule.Symptom
	for _, link := range gpu.NVLinks {
		same := func(host *record.Fingerprint) *record.NVLink {
			links := rule.Value(find(host)).NVLinks
			for i := range links {
				if links[i].Index == link.Index && links[i].Active {
					return &links[i]
				}
			}
			return nil
		}
		errors := func(l *record.NVLink) rule.Counts { return l.Errors }
		found := rule.CountersDuring(c, counters, same, errors, readCounts(c, gpu, &link))
		for _, look := range c.Looks {
			found = append(found, c.Readings(rates, rule.Value(same(look.Fingerprint)).BitErrorRates)...)
		}
		for _, s := range found {
			s.Phrase = record.Say("on NVLink %d, %s", link.Index, s.Phrase)
			symptoms = append(symptoms, s)
		}
		lostCounter := func(l *record.NVLink) bool {
			for name := range link.Errors {
				if _, known := l.Errors[name]; !known {
					return true
				}
			}
			return false
		}
		if link.Active && len(link.Errors) == 0 && !desktop(gpu) || rule.Ever(c, same, lostCounter) != nil {
			c.Unread(record.Say("NVLink error counters"), gpu.PCI.Address)
		}
	}
	c.Report(ofGPU(gpu), symptoms)
}
