package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// certificate is the one A4 page that both sides sign. What they put their names to is there in both languages.
type certificate struct {
	Title, Verdict, Answer both
	Subject                string
	Tone                   record.Status
	Why                    []string
	Cautions               []both
	// Annex has the clauses that the page has no room for.
	Clauses, Annex []clause
	// Roomy is true if the page has room for larger print.
	Roomy       bool
	AnnexTitle  both
	Declaration both
	// Decisions are the boxes to tick, Parties those who sign, and Blanks what each fills in.
	Decisions, Parties, Blanks []both
	Conditions                 both
	Footer, BundleID           string
}

// both is a text in the report's language, and in the other one.
type both struct{ Text, Other string }

// clause is one row of the certificate.
type clause struct {
	ID    string
	Label both
	Lines []string
	// Items follow the lines in Columns across the whole page, in small print if they are Dense.
	Items   []item
	Columns int
	Dense   bool
}

// item is a server or a device. A device has no status.
type item struct {
	Status       record.Status
	Name, Serial string
}

// Mark is the symbol of the item's status.
func (i item) Mark() string {
	if i.Status == "" {
		return ""
	}
	return symbol(i.Status)
}

// bilingual is the report's locale, with the other one.
type bilingual struct {
	locale
	other locale
}

func (b bilingual) twice(format string) both { return both{b.word(format), b.other.word(format)} }

// certified gives the report whose certificate opens this one's page, or nil.
// Under the vendor's own limits there is only a replay to certify.
func (r *Report) certified() *Report {
	if r.rejected() || r.Limits == audit.OfVendor && len(r.Replays) == 0 || r.Limits == "" || r.ofNode {
		return nil
	}
	return cmp.Or(r.original, r)
}

// certificateOf gives the certificate that opens a report's page, or nil.
func certificateOf(l locale, opened *Report) (*certificate, error) {
	r := opened.certified()
	if r == nil {
		return nil, nil
	}
	other, err := localeOf(map[string]string{English: Chinese, Chinese: English}[l.lang])
	if err != nil {
		return nil, err
	}
	b, a := bilingual{l, other}, r.assessment
	own, theirs := l.banner(r), other.banner(r)
	c := &certificate{
		Title: b.twice("Acceptance certificate"), AnnexTitle: b.twice("Annex to the certificate"),
		Subject: l.subject(r), Tone: own.Tone, Why: own.Why, BundleID: a.ID,
		Verdict: both{symbol(own.Status) + " " + own.Verdict, theirs.Verdict}, Answer: both{own.Answer, theirs.Answer},
		Clauses: []clause{
			{ID: "delivery", Label: b.twice("Delivery"), Lines: l.deliveryLines(r)},
			{ID: "criteria", Label: b.twice("Criteria"), Lines: l.criteria(r)},
			{ID: "covers", Label: b.twice("Covers"), Lines: []string{own.Covers}},
			b.servers(r),
			b.orNone(clause{ID: "repairs", Label: b.twice("Repairs"), Lines: l.repairLines(a)}),
			b.orNone(clause{ID: "decision", Label: b.twice("Decision"), Lines: l.decisions(a)}),
			b.orNone(clause{ID: "exceptions", Label: b.twice("Exceptions"), Lines: l.exceptions(a)}),
			b.orNone(clause{ID: "replay", Label: b.twice("Replay"), Lines: l.replayLines(r)}),
			{ID: "bundle", Label: b.twice("Bundle ID"), Lines: []string{a.ID}},
			{ID: "signers", Label: b.twice("Signers"), Lines: l.signers(a)},
		},
		Footer: l.say("The bundle is signed, and this page is not. " +
			"To check the page, make it again from the bundle with appliance report."),
	}
	if opened.original != nil || r.Limits == audit.OfVendor {
		c.Title = b.twice("Replay certificate")
	}
	if opened.original != nil {
		c.Footer = l.say("The pages that follow are the replay's own report. " +
			"To check this page, make it again with appliance report BUNDLE --replay FILE.")
	}
	translated := other.cautions(r)
	for i, caution := range l.cautions(r) {
		c.Cautions = append(c.Cautions, both{caution, translated[i]})
	}
	b.addSignOff(c, a)
	l.fit(c)
	return c, nil
}

func (b bilingual) orNone(c clause) clause {
	if len(c.Lines) == 0 {
		c.Lines = []string{b.say("None on record.")}
	}
	return c
}

// addSignOff ticks the decision that the customer has countersigned, if there is one.
func (b bilingual) addSignOff(c *certificate, a *audit.Assessment) {
	c.Declaration = b.twice("We confirm that this is the test result of the delivery named above. " +
		"The customer's decision and exceptions do not change the verdict.")
	// A file that cannot be read may be a later rejection.
	accepted := a.Decision == countersign.Accept && len(a.Unread) == 0
	excepted := len(b.exceptions(a)) > 0
	c.Decisions = []both{b.twice("Accepted"), b.twice("Accepted with exceptions"), b.twice("Rejected")}
	for i, ticked := range []bool{accepted && !excepted, accepted && excepted, a.Decision == countersign.Reject} {
		c.Decisions[i].Text = map[bool]string{false: "□ ", true: "■ "}[ticked] + c.Decisions[i].Text
	}
	c.Conditions = b.twice("Contract number and remarks")
	c.Parties = []both{b.twice("Supplier"), b.twice("Customer")}
	c.Blanks = []both{b.twice("Name and company"), b.twice("Signature and seal"), b.twice("Date")}
}

// cautions stand beside the verdict, where they cannot be overlooked or move to the annex.
func (l locale) cautions(r *Report) (lines []string) {
	a := r.assessment
	if r.Limits == audit.OfVendor {
		lines = append(lines, l.say("The limits are the vendor's own, not the customer's."))
	}
	if len(a.Coverage.FloorsChanged) > 0 {
		lines = append(lines, l.say("The suite moves or waives floors, which no healthy machine is under."))
	}
	lines = append(lines, l.retries(a)...)
	if slices.ContainsFunc(r.Replays, Replay.elsewhere) {
		lines = append(lines, l.say("A replay that is not on the same hardware does not prove that this delivery was tested."))
	}
	return lines
}

// subject names what a report is of.
func (l locale) subject(r *Report) string {
	if r.cluster != nil {
		return l.nodeCount(len(r.cluster.Nodes))
	}
	return r.Host.Hostname
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// deliveryLines say what was tested, and when.
func (l locale) deliveryLines(r *Report) []string {
	var products, models, days []string
	for _, server := range r.assessment.Servers {
		if server.Earlier {
			continue
		}
		host := server.Host
		products = append(products, text.Join(" ", host.System.Vendor, host.System.Product))
		for _, part := range vendors.Parts(host) {
			models = append(models, text.Join(" ", part.Brand, part.Model))
		}
		days = append(days, day(host.Taken))
	}
	for _, session := range r.sessions() {
		days = append(days, day(session.Started))
	}
	if len(products) == 0 {
		return []string{l.say("No server was tested.")}
	}
	when := slices.Min(days)
	if last := slices.Max(days); last != when {
		when = l.say("%s to %s", when, last)
	}
	lines := []string{l.say("%s, with %s. Tested %s (UTC).",
		text.Clip(tally(products), 200), cmp.Or(text.Clip(tally(models), 200), l.say("no GPU or NPU")), when)}
	replays := r.Run.Replays
	if r.cluster != nil {
		replays = r.cluster.Run.Replays
	}
	if replays != nil {
		lines = append(lines, l.say("This run is a replay of the bundle %s.", text.Clip(replays.ID, 64)))
	}
	return lines
}

// criteria say whose limits decided, and how the customer has amended them.
func (l locale) criteria(r *Report) []string {
	a := r.assessment
	basis := l.say("With no challenge, nothing proves when or on which server the tests ran.")
	if a.ChallengeID != "" {
		basis = l.say("Challenge %.16s, suite %s.", a.ChallengeID, text.Clip(r.Suite, 80))
	}
	lines := []string{l.say("%s %s", l.say("Graded %s.", l.whoseLimits(a)), basis)}
	for _, amendment := range a.Amendments {
		var changes []string
		for _, swap := range amendment.Swaps {
			changes = append(changes, l.say("serial %s → %s", swap.Old, swap.New))
		}
		if !amendment.NotAfter.IsZero() {
			changes = append(changes, l.say("window extended to %s", day(amendment.NotAfter)))
		}
		lines = append(lines, l.say("Amended on %s: %s.", day(amendment.Time), l.list(changes)))
	}
	return append(lines, l.standing(r)...)
}

// servers lists each with its serial. One server leaves room for those of its accelerators.
func (b bilingual) servers(r *Report) clause {
	serial := func(s string) string { return cmp.Or(text.Clip(s, 80), b.say("(no serial read)")) }
	c := clause{ID: "servers", Label: b.twice("Servers")}
	if r.cluster == nil {
		c.Lines = []string{b.say("%s, serial %s", text.Clip(r.Host.Hostname, 80), serial(r.Host.System.Serial))}
		for _, part := range vendors.Parts(r.Host) {
			c.Items = append(c.Items, item{Name: part.Title(), Serial: serial(part.Serial)})
		}
		return c
	}
	var counts []string
	for _, status := range []record.Status{record.Pass, record.Warn, record.Incomplete, record.Fail} {
		name := b.status(status)
		if status == record.Warn {
			name = b.say("%s (%s)", b.status(record.Pass), b.say("with warnings"))
		}
		if n := len(r.cluster.with(status)); n > 0 {
			counts = append(counts, fmt.Sprintf("%s %s %d", symbol(status), name, n))
		}
	}
	c.Lines = []string{b.say("%s. Each with its serial:", strings.Join(counts, ", "))}
	for _, node := range r.cluster.Nodes {
		c.Items = append(c.Items, item{node.Status, text.Clip(node.Name, 80), serial(node.Serial)})
	}
	return c
}
