package audit

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// Assessment is all that is known of one bundle. Every command, page and document shows it, and none decides anything.
type Assessment struct {
	// Path is for the caller to fill in.
	Path   string       `json:"path,omitempty"`
	ID     string       `json:"id,omitempty"`
	Signer *keys.Signer `json:"signer,omitempty"`
	Host   string       `json:"host,omitempty"`
	Serial string       `json:"serial,omitempty"`
	Suite  string       `json:"suite,omitempty"`
	Checks []Check      `json:"checks"`

	Limits Limits `json:"limits,omitempty"`
	// Departures are where the bundle's suite differs from the one that Reference names.
	Reference  string   `json:"reference,omitempty"`
	Departures []string `json:"departures,omitempty"`
	// ChallengeID and ChallengeSigner are those of the challenge that the bundle is held to, if there is one.
	ChallengeID     string      `json:"-"`
	ChallengeSigner keys.Signer `json:"-"`
	// Amendments are those of the challenge that the bundle is held to, the oldest first.
	Amendments []challenge.SignedAmendment `json:"amendments,omitempty"`
	// Older is nil unless a release with older revisions than this one's made some of the evidence.
	Older *Older `json:"older,omitempty"`

	// Verdict is worked out from the raw output. It is empty after a breach, since that output proves nothing.
	Verdict record.Verdict `json:"verdict,omitempty"`
	Claimed record.Verdict `json:"claimed_verdict,omitempty"`
	// Coverage is what the verdict covers. It is nil after a breach.
	Coverage *Coverage `json:"coverage,omitempty"`
	// TPM says what ties the evidence to its machines. It is nil after a breach.
	TPM *TPM `json:"tpm,omitempty"`
	// Findings are the warnings and worse, the worst first.
	Findings []record.Finding `json:"findings,omitempty"`
	// Exit is 4 after a breach, and else 0, 1 or 3 for PASS, FAIL or INCOMPLETE.
	Exit int `json:"exit"`

	// Countersignatures are all that the reader has, whether or not they count. None changes the verdict.
	Countersignatures []countersign.Evaluated `json:"countersignatures,omitempty"`
	// Decision is the one that stands among those of trusted customers. It is empty if there is none.
	Decision countersign.Decision `json:"decision,omitempty"`
	// Unread is Options.Unread. Such a file may be a rejection.
	Unread []string `json:"unread_countersignatures,omitempty"`

	// Kind and Nodes are set for a cluster alone.
	Kind  bundles.Kind    `json:"kind,omitempty"`
	Nodes []delivery.Node `json:"nodes,omitempty"`
	// Repairs are a cluster's, the oldest first.
	Repairs []delivery.Repair `json:"repairs,omitempty"`

	// Results are those of the whole, under the limits that decided.
	Results record.Results `json:"-"`
	// Servers has one for each node's bundle, in the order of Delivery.Places. A single server is a delivery of one.
	Servers []*Server `json:"-"`
	// Delivery and Summary are set for a cluster alone, under the limits that decided.
	// Delivery reads from the open bundle.
	Delivery *evidence.Delivery `json:"-"`
	Summary  *delivery.Summary  `json:"-"`
	// Own and OwnSummary are the same under the bundle's own suite, which is what a replay repeats.
	Own        *evidence.Delivery `json:"-"`
	OwnSummary *delivery.Summary  `json:"-"`
	// Stranger is the first node whose signer is not trusted, or nil. It has only its Place and Signer.
	Stranger *Server `json:"-"`

	challenged bool
	marks      []plausible.Marks
}

// Server is one server's own run, under the limits that decided.
type Server struct {
	// Place says where in a cluster its bundle is. Of a single server it has only the ID, and the host name as Node.
	evidence.Place
	Signer keys.Signer
	// Host is the first fingerprint.
	Host    *record.Fingerprint
	Claimed record.Verdict
	Older   *Older
	TPM     *TPM
	// A cluster keeps only the verdict and the parts of Results, and no Evidence, once Options.Visit has returned.
	Results  record.Results
	Evidence *evidence.Node
	// KernelErrors are the findings of error lines that no rule knows. A cluster keeps them, since they blame no part.
	KernelErrors []record.Finding
	// Own and OwnResults are the same under the bundle's own suite, which is what a replay repeats.
	Own        *evidence.Node
	OwnResults record.Results
	// Alone is the assessment of a cluster's node by itself. It is only there for Options.Visit.
	Alone *Assessment

	// What the summary of a cluster needs, under the node's own limits and under those that decided.
	own, decided *delivery.Tested
	coverage     *Coverage
}

// Limits says whose limits decided.
type Limits string

// The sources of limits.
const (
	OfVendor    Limits = "vendor"
	OfSuite     Limits = "suite"
	OfChallenge Limits = "challenge"
)

// ExitBreach is the exit status for evidence that is damaged, inconsistent or not signed by a trusted key.
const ExitBreach = 4

func newAssessment() *Assessment {
	a := &Assessment{}
	for _, name := range []string{Integrity, Signer, Order, Recomputation, Plausibility} {
		a.Checks = append(a.Checks, Check{Name: name, Status: Unchecked})
	}
	return a
}

// Check returns the check of the given name.
func (a *Assessment) Check(name string) *Check {
	return &a.Checks[slices.IndexFunc(a.Checks, func(c Check) bool { return c.Name == name })]
}

// Breach gives the first breach of the named checks, or of any check if none is named. It is nil if there is none.
func (a *Assessment) Breach(checks ...string) *Remark {
	for _, check := range a.Checks {
		i := slices.IndexFunc(check.Remarks, func(r Remark) bool { return r.Status == Breached })
		if i >= 0 && (len(checks) == 0 || slices.Contains(checks, check.Name)) {
			return &check.Remarks[i]
		}
	}
	return nil
}

// Trim drops all that the audit's own text and JSON do not show, so that many assessments take little memory.
func (a *Assessment) Trim() {
	a.Results = record.Results{Verdict: a.Results.Verdict, Parts: a.Results.Parts}
	a.Servers, a.Delivery, a.Summary, a.Own, a.OwnSummary = nil, nil, nil, nil, nil
}

// conclude sets the verdict and exit status. A check that was not made counts as a breach.
func (a *Assessment) conclude() *Assessment {
	if slices.ContainsFunc(a.Checks, func(c Check) bool { return c.Status == Breached || c.Status == Unchecked }) {
		a.Verdict, a.Exit, a.Nodes, a.Coverage = "", ExitBreach, nil, nil
		a.Repairs, a.TPM = nil, nil
		return a
	}
	a.Verdict = a.Results.Verdict
	switch a.Verdict {
	case record.VerdictPass:
		a.Exit = 0
	case record.VerdictFail:
		a.Exit = 1
	default:
		a.Exit = 3
	}
	return a
}

// Exit is the worst exit status of several audits: a breach, then FAIL, then INCOMPLETE.
func Exit(all []*Assessment) int {
	for _, exit := range []int{ExitBreach, 1, 3} {
		if slices.ContainsFunc(all, func(a *Assessment) bool { return a.Exit == exit }) {
			return exit
		}
	}
	return 0
}
