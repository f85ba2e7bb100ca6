package report

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Headline is the verdict in one sentence, for a reader who may not be the customer. a must not be trimmed.
func Headline(a *audit.Assessment) string {
	if a.Exit == audit.ExitBreach {
		return AuditHeadline(a)
	}
	return sentence(a, locale{}.whoseLimits(a))
}

// sentence joins the verdict, the words for whose limits decided it, and what the bundle claims.
func sentence(a *audit.Assessment, limits string) string {
	verdict := string(a.Verdict)
	if passesOnOlderEvidence(a) {
		verdict += " on older evidence,"
	}
	return text.Join("; ", verdict+" "+limits, locale{}.claim(a))
}

func passesOnOlderEvidence(a *audit.Assessment) bool {
	return a.Verdict == record.VerdictPass && a.OnOlderEvidence()
}

func (l locale) whoseLimits(a *audit.Assessment) string {
	switch {
	case a.Limits == audit.OfChallenge:
		return l.say("by the limits of the customer's challenge")
	case a.Limits != audit.OfSuite:
		return text.Join("; ", l.say("by the vendor's own limits, since no customer's challenge or suite applies"),
			l.departures(a))
	case a.Delivery != nil:
		return l.say("by the limits of the customer's suite %s", a.Delivery.Suite.Name)
	default:
		return l.say("by the limits of the customer's suite %s", a.Servers[0].Evidence.Suite.Name)
	}
}

func (l locale) departures(a *audit.Assessment) string {
	switch n := len(a.Departures); n {
	case 0:
		return ""
	case 1:
		return l.say("they depart from the built-in ones in 1 place")
	default:
		return l.say("they depart from the built-in ones in %d places", n)
	}
}

// claim tells the sealed verdict, if it is another. That accuses nobody, since a false claim is a breach.
func (l locale) claim(a *audit.Assessment) string {
	claimed := l.status(statusOf(a.Claimed))
	switch {
	case a.Claimed == a.Verdict:
		return ""
	case a.Older != nil && a.Older.Regraded:
		return l.say("sealed as %s under older rules; today %s", claimed, l.status(statusOf(a.Verdict)))
	default:
		return l.say("the bundle claims %s under its own suite", claimed)
	}
}

// standing tells how the verdict relates to the sealed one, and what an earlier release did not record or find.
func (l locale) standing(r *Report) (lines []string) {
	if claim := l.claim(r.assessment); claim != "" {
		lines = append(lines, l.say("Note: %s.", claim))
	}
	if r.Older == nil {
		return lines
	}
	var lacking, found []string
	for _, what := range r.Older.Lacking {
		lacking = append(lacking, l.say("Lacking: %s", l.tell(what, r.Older.Phrases[what])))
	}
	for _, told := range l.statements(r.Older.NewFindings) {
		message := text.Join(": ", l.status(told.status), told.subject, text.Clip(told.message, 300))
		found = append(found, l.say("New under today's rules: %s", message))
	}
	return slices.Concat(lines, l.firstLines(lacking), l.firstLines(found))
}

func (l locale) firstLines(lines []string) []string {
	if more := len(lines) - shownFindings; more > 1 {
		return append(lines[:shownFindings], l.say("%d more are in the JSON report.", more))
	}
	return lines
}

// untested counts the servers on which no GPU was tested, and all servers.
func untested(a *audit.Assessment) (n, all int) {
	if gpus := a.Coverage.Untested(audit.KindGPU); gpus != nil {
		n = max(gpus.Nodes, 1)
	}
	return n, max(len(a.Nodes), 1)
}

// Caveat is what a list of bundles adds to the verdict, such as "no GPU was tested". It may be empty.
func Caveat(a *audit.Assessment) string {
	if passesOnOlderEvidence(a) {
		return text.Join("; ", "on older evidence", locale{}.caveat(a))
	}
	return locale{}.caveat(a)
}

func (l locale) caveat(a *audit.Assessment) string {
	var remarks []string
	if n, all := untested(a); n == all {
		remarks = append(remarks, l.say("no GPU was tested"))
	} else if n > 0 {
		remarks = append(remarks, l.say("no GPU was tested on %s", l.nodeCount(n)))
	}
	if a.Summary != nil && len(a.Summary.Steps) == 0 {
		remarks = append(remarks, l.say("nothing was tested across nodes"))
	}
	warned := slices.ContainsFunc(a.Results.Findings, func(f record.Finding) bool { return f.Status == record.Warn }) ||
		slices.ContainsFunc(a.Nodes, func(n delivery.Node) bool { return n.Warnings > 0 })
	if a.Verdict == record.VerdictPass && warned {
		remarks = append(remarks, l.say("with warnings"))
	}
	return strings.Join(remarks, "; ")
}

// Verdict is the verdict in English, with its caveats.
func Verdict(a *audit.Assessment) string { return locale{}.verdict(a) }

// verdict never says a bare PASS of a run that tested no GPU, has warnings, or lacks today's records.
func (l locale) verdict(a *audit.Assessment) string {
	if a.Exit == audit.ExitBreach {
		return l.say("REJECTED")
	}
	word := l.status(statusOf(a.Verdict))
	if passesOnOlderEvidence(a) {
		word = l.say("PASS on older evidence")
	}
	if caveat := l.caveat(a); caveat != "" {
		return l.say("%s (%s)", word, caveat)
	}
	return word
}

// banner is the top of a report, which every format shows.
type banner struct {
	// Status is the verdict's. Tone is the answer's, which also heeds the replays and the customer's decision.
	Status, Tone record.Status
	// Verdict is the word, Covers what it covers, and Answer what to do.
	Verdict, Covers, Answer string
	// Why says what was found. Reasons say what stands in the way, and whose limits decided.
	Why, Reasons []string
}

func (l locale) banner(r *Report) banner {
	a := r.assessment
	b := banner{Status: statusOf(a.Verdict), Verdict: l.verdict(a), Covers: l.covers(a)}
	b.Tone = b.Status.Worse(r.replayStatus())
	withoutGPU, all := untested(a)
	switch {
	case r.rejected():
		b.Status, b.Answer = record.Fail, l.say("Do not accept: the evidence fails its audit, so it gives no verdict.")
		b.Tone, b.Reasons = record.Fail, append(l.breaches(a), l.decisionReasons(a)...)
		return b
	case a.Verdict == record.VerdictFail:
		b.Answer = l.say("Do not accept.")
	case b.Tone == record.Fail:
		b.Answer = l.say("Do not accept: the replay did not reproduce the result.")
	case a.Verdict != record.VerdictPass:
		b.Answer = l.say("Do not accept yet: part of the test is missing.")
	case a.Decision == countersign.Reject:
		b.Tone, b.Answer = record.Warn, l.say("The tests passed, but the customer has rejected the delivery.")
	case b.Tone != record.Pass:
		b.Answer = l.say("Do not accept yet: the replay is incomplete.")
	case len(a.Unread) > 0:
		b.Tone, b.Answer = record.Warn, l.say("The tests passed, but a countersignature cannot be read.")
	case withoutGPU == all:
		b.Answer = l.say("Every check passed, but this run says nothing of any GPU.")
	case r.cluster != nil:
		b.Answer = l.say("Accept: every node passed the suite %s.", r.Suite)
	default:
		b.Answer = l.say("Accept: the host passed the suite %s.", r.Suite)
	}
	b.Why = l.why(r)
	b.Reasons = slices.Concat(l.obstacles(r), l.firstLines(l.repairLines(a)), l.replayResults(r), l.decisionReasons(a),
		[]string{l.say("Graded %s.", l.whoseLimits(a))}, l.standing(r))
	return b
}

// obstacles say which nodes and parts stand in the way.
func (l locale) obstacles(r *Report) []string {
	if r.cluster != nil {
		return l.nodesInTheWay(r.cluster)
	}
	return slices.Concat(l.acrossNodes(r), l.partsInTheWay(r))
}

// breaches gives the first few of each kind.
func (l locale) breaches(a *audit.Assessment) (lines []string) {
	for _, check := range a.Checks {
		if check.Status != audit.Breached {
			continue
		}
		check.Remarks = slices.DeleteFunc(slices.Clone(check.Remarks), func(r audit.Remark) bool {
			return r.Status != audit.Breached
		})
		for i, remark := range check.Remarks {
			check.Remarks[i].Message = l.tell(remark.Message, remark.Phrase)
		}
		for _, line := range checkLines(check) {
			lines = append(lines, l.say("Breach of %s: %s", l.word(check.Name), l.word(line)))
		}
	}
	return lines
}
