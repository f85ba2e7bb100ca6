package ascend

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// up counts the links that have any lane.
func (h *HCCS) up() (links int) {
	for _, link := range rule.Value(h).Links {
		links += min(link.Lanes, 1)
	}
	return links
}

// hccsLinks goes by the driver's verdict and by the other NPUs, since a board may leave links unused.
func (h history) hccsLinks(c *rule.Check, npu record.NPU) {
	if rule.Virtual(c.Host) {
		return // a host cuts the links to the NPUs of other guests
	}
	var mostLinks, mostLanes int
	for _, statuses := range h {
		for _, s := range statuses {
			hccs := rule.Value(s).HCCS
			mostLinks = max(mostLinks, hccs.up())
			for _, link := range rule.Value(hccs).Links {
				mostLanes = max(mostLanes, link.Lanes)
			}
		}
	}
	board := boardSize(c.Host)
	var symptoms []rule.Symptom
	fail := func(phrase *record.Phrase) {
		symptoms = append(symptoms, rule.Symptom{Status: record.Fail, Code: "hccs-link", Fix: fixHCCS, Phrase: phrase})
	}
	for _, look := range c.Looks {
		own := rule.Value(h[look.Fingerprint][npu.ID]).HCCS
		if own == nil || mostLinks == 0 && (board == 0 || !hasHCCS(npu)) {
			continue // cards have no links
		}
		want := mostLinks
		if board == modules && npu.PCI.Device == "d802" && hasHCCS(npu) {
			want = modules - 1 // one to each of the others
		}
		// An NPU that is gone or cut off takes one link from each of the others. It is blamed, and they are not.
		lost := max(board, len(c.Host.NPUs)) - len(look.NPUs)
		for _, s := range h[look.Fingerprint] {
			if hccs := rule.Value(s).HCCS; hccs != nil && hccs.up() == 0 {
				lost++
			}
		}
		switch up := own.up(); {
		case up > 0 && lost > 0 && want-up <= lost:
		case up < want:
			fail(record.Say("%d of its %d HCCS links are up", up, want))
		case !own.OK:
			fail(record.Say("its driver finds a fault on its HCCS links"))
		}
		if i := slices.IndexFunc(own.Links, func(l Link) bool { return l.Lanes > 0 && l.Lanes < mostLanes }); i >= 0 {
			fail(record.Say("its HCCS link %d has %d of %d lanes", i, own.Links[i].Lanes, mostLanes))
		}
	}
	c.Report(ofNPU(npu), symptoms)
	if hasHCCS(npu) && (board > 0 || mostLinks > 0) {
		h.needs(c, npu, record.Say("HCCS links"), func(s *Status) bool {
			return s.HCCS == nil || slices.ContainsFunc(s.HCCS.Links, func(l Link) bool { return !counted(l.Counts, countCRC) })
		})
	}
}

func (h history) hccsErrors(c *rule.Check, npu record.NPU) {
	var symptoms []rule.Symptom
	for i := range rule.Value(rule.Value(h[c.Host][npu.ID]).HCCS).Links {
		for _, s := range rule.Counters(c, hccsCounters(), h.of(npu), func(s *Status) rule.Counts {
			if links := rule.Value(s.HCCS).Links; i < len(links) {
				return links[i].Counts
			}
			return nil
		}) {
			s.Phrase = record.Say("on HCCS link %s, %s", strconv.Itoa(i), s.Phrase)
			symptoms = append(symptoms, s)
		}
	}
	c.Report(ofNPU(npu), symptoms)
}
