package cable

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// flaps reports an InfiniBand link that went down or trained again by its adapter's count alone. The rule for the
// kernel's counters reports the rest. A fabric manager, `perfquery -R` or an editor can clear those.
func flaps(c *rule.Check) {
	for _, t := range tracks(c) {
		if t.Port.Port.LinkLayer != record.InfiniBand {
			continue
		}
		rise := func(read func(*end) *uint64) uint64 {
			find := func(f *record.Fingerprint) *end {
				for i, look := range c.Looks {
					if look.Fingerprint == f {
						return t.seen[i]
					}
				}
				return nil
			}
			return rule.Follow(c, find, read).Rose
		}
		var symptoms []rule.Symptom
		for _, count := range []struct {
			name string
			read func(*end) *uint64
		}{
			{"link_downed", func(e *end) *uint64 { return rule.Value(e.Errors).Downs }},
			{"link_error_recovery", func(e *end) *uint64 { return rule.Value(e.Errors).Recoveries }},
		} {
			ofKernel := func(e *end) *uint64 { return new(e.Port.Port.Counters[count.name]) }
			if n := rise(count.read); n > 0 && rise(ofKernel) == 0 {
				symptoms = append(symptoms, rule.Symptom{
					Status: record.Fail, Code: codeErrors, Fix: rule.FixCable,
					Phrase: record.Say("its adapter counted %d more of %s during the run, "+
						"which the kernel's counter does not show", n, count.name),
				})
			}
		}
		t.report(c, symptoms)
	}
}
