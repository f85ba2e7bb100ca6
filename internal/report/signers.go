package report

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// exceptions numbers those of the decisions that stand. They are the customer's words, and are never shortened.
func (l locale) exceptions(a *audit.Assessment) (lines []string) {
	for _, c := range a.Countersignatures {
		if c.Standing != countersign.Counts && c.Standing != countersign.Rejects {
			continue
		}
		for _, exception := range c.Exceptions {
			lines = append(lines, fmt.Sprintf("%d. %s", len(lines)+1, exception))
		}
	}
	return lines
}

// key names a key as the reader knows it.
func (l locale) key(s keys.Signer) string {
	if s.Name == "" {
		return l.say("%s (not yet trusted)", s.Fingerprint)
	}
	return l.say("%s (%s)", text.Clip(s.Name, 80), s.Fingerprint)
}

// signers lists the keys behind the bundle, its challenge, and the countersignatures that count or that reject it.
func (l locale) signers(a *audit.Assessment) []string {
	lines := []string{l.say("Bundle: %s", l.key(*a.Signer))}
	if a.ChallengeID != "" {
		lines = append(lines, l.say("Challenge: %s", l.key(a.ChallengeSigner)))
	}
	for _, c := range a.Countersignatures {
		if c.Counts || c.Decision == countersign.Reject {
			lines = append(lines, l.countersignature(c))
		}
	}
	return lines
}

// rejections tells every one, whether or not it stands.
func (l locale) rejections(a *audit.Assessment) (lines []string) {
	for _, c := range a.Countersignatures {
		if c.Decision == countersign.Reject {
			lines = append(lines, l.countersignature(c))
		}
	}
	return lines
}

func (l locale) countersignature(c countersign.Evaluated) string {
	who, when := l.key(keys.Signer{Name: c.Name, Fingerprint: c.Fingerprint}), day(c.Time)
	var said string
	switch {
	case c.Standing == countersign.Replaced:
		said = l.say("Rejected on %s, and decided anew since: %s", when, who)
	case c.Standing == countersign.OtherBundle:
		said = l.say("Rejected another bundle, %.12s, on %s: %s", c.Bundle, when, who)
	case !c.Authentic():
		said = l.say("Rejected on %s by a key that is not a trusted customer's: %s", when, who)
	case c.Decision == countersign.Reject:
		said = l.say("REJECTED by the customer on %s: %s", when, who)
	case c.Decision == countersign.Accept:
		said = l.say("Accepted by the customer on %s: %s", when, who)
	case c.Role == keys.Witness:
		said = l.say("Witnessed on %s: %s", when, who)
	default:
		said = l.say("Countersigned by the customer on %s: %s", when, who)
	}
	if c.Remark != "" {
		return l.say("%s, with the remark “%s”", said, c.Remark)
	}
	return said
}
