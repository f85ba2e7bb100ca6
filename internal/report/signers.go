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

// signers lists the keys behind the bundle, its challenge, and the countersignatures that count and carry no decision.
func (l locale) signers(a *audit.Assessment) []string {
	lines := []string{l.say("Bundle: %s", l.key(*a.Signer))}
	if a.ChallengeID != "" {
		lines = append(lines, l.say("Challenge: %s", l.key(a.ChallengeSigner)))
	}
	for _, c := range a.Countersignatures {
		if !c.Counts || c.Decision != "" {
			continue
		}
		who := l.key(keys.Signer{Name: c.Name, Fingerprint: c.Fingerprint})
		said := l.say("Countersigned by the customer on %s: %s", day(c.Time), who)
		if c.Role == keys.Witness {
			said = l.say("Witnessed on %s: %s", day(c.Time), who)
		}
		if c.Remark != "" {
			said = l.say("%s, with the remark “%s”", said, c.Remark)
		}
		lines = append(lines, said)
	}
	return lines
}

// decisions has every decision that the audit shows, but leaves the exceptions to their own clause.
func (l locale) decisions(a *audit.Assessment) (lines []string) {
	for _, c := range a.Countersignatures {
		if c.Decision != "" {
			lines = append(lines, l.decision(c)...)
		}
	}
	return append(lines, l.unreadLines(a.Unread)...)
}
