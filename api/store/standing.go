package store

// A stored bundle stays listed when the trusted keys or the limits change. This file says how it then stands.

import (
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Pending is the Reason of a listed bundle that waits to be audited again.
const Pending = "pending"

// Word is the verdict, or what is shown in its place.
func (e Entry) Word() string {
	switch e.Reason {
	case "":
		return string(e.Verdict)
	case Pending:
		return "PENDING"
	}
	return "REJECTED"
}

// intact reports whether the file is still the bundle that was stored.
func (r *Refusal) intact() bool { return r.Reason == Untrusted || r.Reason == Breach }

// withoutVerdict keeps what the bundle is found by, and drops all that its last audit concluded.
func (it item) withoutVerdict(reason, headline string) *item {
	it.Reason, it.Headline = reason, text.Clip(headline, 4*longestFact)
	it.Verdict, it.Limits, it.Caveat, it.Covers, it.Why = "", "", "", "", ""
	return &it
}

// waiting is the item until its next audit. It has no basis, so that audit is still due after a restart.
func (it *item) waiting() *item {
	next := it.withoutVerdict(Pending, "the program, the limits or the trusted keys changed, so it is audited again")
	next.Basis = ""
	return next
}

// rejected is the item after an audit under p has refused it.
func (it *item) rejected(refusal *Refusal, p *policy) *item {
	next := it.withoutVerdict(refusal.Reason, refusal.Detail)
	next.Basis = p.basis
	next.noteSigners(refusal)
	return next
}

// noteSigners keeps the keys on whose standing a refusal rests, so that trusting one brings a new audit.
func (it *item) noteSigners(refusal *Refusal) {
	a := refusal.Audit
	if a == nil || a.Signer == nil {
		return
	}
	it.Signer, it.NodeSigners = *a.Signer, nodeSigners(a)
	if a.Stranger != nil {
		it.NodeSigners = []keys.Signer{a.Stranger.Signer}
	}
}
