package ascend

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// history has the statuses of each fingerprint that holds any, decoded once.
type history map[*record.Fingerprint]Statuses

// of finds one NPU's status. It is nil where the NPU is gone, or the fingerprint is older than the source.
func (h history) of(npu record.NPU) func(*record.Fingerprint) *Status {
	return func(host *record.Fingerprint) *Status { return h[host][npu.ID] }
}

func statusRules(c *rule.Check) {
	h := history{}
	for _, look := range c.Looks {
		h[look.Fingerprint] = StatusesOf(look.Fingerprint)
	}
	eachNPU(h.faults, h.memory, h.hccsLinks, h.hccsErrors, h.portErrors, h.optics)(c)
	h.unjudgedOptics(c)
}

// needs reports a reading that the NPU lacked at any time.
func (h history) needs(c *rule.Check, npu record.NPU, what *record.Phrase, lacks func(*Status) bool) {
	if rule.Ever(c, h.of(npu), lacks) != nil {
		c.Unread(what, strconv.Itoa(npu.ID))
	}
}

func (h history) faults(c *rule.Check, npu record.NPU) {
	var symptoms []rule.Symptom
	for _, look := range c.Looks {
		for _, code := range rule.Value(h[look.Fingerprint][npu.ID]).Faults {
			symptoms = append(symptoms, faultSymptom(code))
		}
	}
	c.Report(ofNPU(npu), symptoms)
	h.needs(c, npu, record.Say("NPU fault codes"), func(s *Status) bool { return s.Faults == nil })
}

func (h history) memory(c *rule.Check, npu record.NPU) {
	c.Report(ofNPU(npu), rule.Counters(c, memoryCounters(), h.of(npu), func(s *Status) rule.Counts { return s.Memory }))
	h.needs(c, npu, record.Say("ECC counters"), func(s *Status) bool {
		return !counted(s.Memory, countLifeUncorrected) || !counted(s.Memory, pagesUncorrected)
	})
}

// portErrors leaves a port with no link to the rule that reports that.
func (h history) portErrors(c *rule.Check, npu record.NPU) {
	if !rule.Is(npu.LinkUp, true) {
		return
	}
	c.Report(ofNPU(npu), rule.Counters(c, portCounters(), h.of(npu), func(s *Status) rule.Counts { return s.Port }))
	h.needs(c, npu, record.Say("NPU port counters"), func(s *Status) bool {
		return !counted(s.Port, countLinkUps) || !counted(s.Port, countBadPackets)
	})
}

// optics reports the worst look. Of two alike, that is the later, when the server was warm.
func (h history) optics(c *rule.Check, npu record.NPU) {
	if !rule.Is(npu.LinkUp, true) {
		return
	}
	var worst []rule.Symptom
	fails := func(s rule.Symptom) bool { return s.Status == record.Fail }
	for _, look := range c.Looks {
		module := rule.Value(rule.Value(h[look.Fingerprint][npu.ID]).Module)
		if now := module.Symptoms(); slices.ContainsFunc(now, fails) || now != nil && !slices.ContainsFunc(worst, fails) {
			worst = now
		}
	}
	c.Report(ofNPU(npu), worst)
	h.needs(c, npu, record.Say("NPU optics"), func(s *Status) bool { return s.Module == nil })
}

// unjudgedOptics only notes them, since hccn_tool tells no copper cable from an optic that gives no readings.
func (h history) unjudgedOptics(c *rule.Check) {
	var ids []string
	for _, npu := range c.Host.NPUs {
		unjudged := func(s *Status) bool { return s.Module != nil && !s.Module.Judged() }
		if rule.Is(npu.LinkUp, true) && rule.Ever(c, h.of(npu), unjudged) != nil {
			ids = append(ids, strconv.Itoa(npu.ID))
		}
	}
	if ids != nil {
		c.Add(record.Note, "", "cable-unread", nil, record.Say(
			"The light at the ports of these NPUs was not judged: %s. Their modules are copper, or give no power or no limits for it.",
			rule.Brief(ids)), "")
	}
}

// heat goes by the samples, of which an older bundle has none.
func heat(c *rule.Check, npu record.NPU) {
	watch := rule.Value(c.Sensors[npu.SensorKey()])
	if watch.Worked && watch.Core == (rule.Peak{}) {
		c.Unread(record.Say("NPU temperatures"), strconv.Itoa(npu.ID))
	}
	c.Report(ofNPU(npu), c.Readings(sensors(), map[string]float64{"temperature_c": watch.Core.Held()}))
}
