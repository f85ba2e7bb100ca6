package report

import (
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// decisionLines gives a line for each decision, and under it its remark and exceptions.
// It also tells of a decision that does not stand, so that a rejection is never hidden.
func (l locale) decisionLines(all []countersign.Evaluated, unread []string) (lines []string) {
	for _, c := range all {
		if c.Decision == "" {
			continue
		}
		lines = append(lines, l.decision(c)...)
		for i, exception := range c.Exceptions {
			lines = append(lines, "  "+l.say("exception %d: %s", i+1, exception))
		}
	}
	return append(lines, l.unreadLines(unread)...)
}

// decision gives the line of one decision, and that of its remark.
func (l locale) decision(c countersign.Evaluated) []string {
	who, when := c.Fingerprint, c.Time.UTC().Format(time.DateTime)
	if c.Authentic() {
		who = c.Name + " " + who
	}
	line := l.say("accepted by %s, %s UTC", who, when)
	if c.Decision == countersign.Reject {
		line = l.say("REJECTED by %s, %s UTC", who, when)
	}
	if doubt := l.whyDecisionLapses(c); doubt != "" {
		line = l.say("does not stand, since %s: %s", doubt, line)
	}
	if c.Remark == "" {
		return []string{line}
	}
	return []string{line, "  " + l.say("remark: %s", c.Remark)}
}

func (l locale) unreadLines(unread []string) (lines []string) {
	for _, why := range unread {
		lines = append(lines, l.say("a countersignature, which may be a rejection, cannot be read: %s", why))
	}
	return lines
}

// whyDecisionLapses is empty for a decision that stands.
func (l locale) whyDecisionLapses(c countersign.Evaluated) string {
	switch c.Standing {
	case countersign.Counts, countersign.Rejects:
		return ""
	case countersign.Replaced:
		return l.say("the same key made a later decision")
	case countersign.Overruled:
		return l.say("another key of the customer rejects the delivery")
	case countersign.OtherBundle:
		return l.say("it is about another bundle")
	case countersign.BundleKey:
		return l.say("its key also signed the bundle")
	default:
		return l.say("its key is not trusted as a customer's")
	}
}

// decisionReasons are the decisions as lines of a banner.
func (l locale) decisionReasons(a *audit.Assessment) []string {
	lines := l.decisionLines(a.Countersignatures, a.Unread)
	for i, line := range lines {
		lines[i] = l.say("Decision: %s", strings.TrimSpace(line))
	}
	return lines
}

// DecisionRows gives the decisions among the countersignatures as rows of a table, under one heading.
func DecisionRows(all []countersign.Evaluated, unread []string) text.Table {
	return locale{}.decisionRows(all, unread)
}

func (l locale) decisionRows(all []countersign.Evaluated, unread []string) (rows text.Table) {
	heading := l.say("Decision")
	for _, line := range l.decisionLines(all, unread) {
		rows.Add(heading, line)
		heading = ""
	}
	return rows
}
