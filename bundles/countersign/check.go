package countersign

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// Standing says what a countersignature is worth to its reader.
type Standing string

// The standings. The first four are those of a trusted key's countersignature of this bundle.
const (
	Counts Standing = "counts"
	// Rejects is a rejection that stands.
	Rejects Standing = "rejects"
	// Replaced is a decision after which the same key made another.
	Replaced Standing = "replaced"
	// Overruled is a customer's countersignature that would count, but for a rejection that stands.
	Overruled Standing = "overruled"

	OtherBundle Standing = "other-bundle"
	BundleKey   Standing = "bundle-key"
	Untrusted   Standing = "untrusted"
	OtherRole   Standing = "other-role"
)

// Evaluated is a countersignature, and whether it counts for a bundle.
type Evaluated struct {
	Statement
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
	// Name is the name of the trusted key, or empty if the key is not trusted.
	Name     string   `json:"name,omitempty"`
	Counts   bool     `json:"counts"`
	Standing Standing `json:"standing"`
	// Why says why it does not count.
	Why string `json:"why,omitempty"`
}

// Authentic reports whether it is for this bundle, by a key that is trusted in the role that it claims.
func (e Evaluated) Authentic() bool {
	return slices.Contains([]Standing{Counts, Rejects, Replaced, Overruled}, e.Standing)
}

// Check evaluates countersignatures for the bundle with this ID and signer's fingerprint. One counts if it names
// that bundle, and its key is trusted in the role that it claims and is not the bundle's. A rejection never counts,
// and while it stands no other customer's does. The error names a required role for which none counts.
func Check(id, signer string, all []*Signed, trusted []keys.Trusted, required ...keys.Role) ([]Evaluated, error) {
	var evaluated []Evaluated
	for _, s := range all {
		evaluated = append(evaluated, evaluate(id, signer, s, trusted))
	}
	settle(evaluated)
	var reasons []string
	for _, e := range evaluated {
		if !e.Counts {
			reasons = append(reasons, fmt.Sprintf(". That of %s does not count: %s", e.Fingerprint, e.Why))
		}
	}
	for _, role := range required {
		if role == keys.Customer && Decided(evaluated) == Reject {
			return evaluated, fmt.Errorf("a trusted %s has rejected the delivery, and a rejection never counts", role)
		}
		if !slices.ContainsFunc(evaluated, func(e Evaluated) bool { return e.Counts && e.Role == role }) {
			return evaluated, fmt.Errorf("no trusted %s has countersigned the bundle%s",
				role, strings.Join(reasons, ""))
		}
	}
	return evaluated, nil
}

// evaluate looks at one countersignature by itself.
func evaluate(id, signer string, s *Signed, trusted []keys.Trusted) Evaluated {
	known, ok := keys.Find(trusted, s.Signer)
	e := Evaluated{Statement: s.Statement, ID: s.ID, Fingerprint: s.Signer.Fingerprint(), Name: known.Name}
	switch {
	case s.Bundle != id:
		e.discount(OtherBundle, "it is for another bundle, "+s.Bundle)
	case e.Fingerprint == signer:
		e.discount(BundleKey, "its key is the one that signed the bundle")
	case !ok:
		e.discount(Untrusted, "its key is not trusted; if its holder confirms it, run: "+
			"appliance keys trust FILE --name NAME --role "+string(s.Role))
	case known.Role != s.Role:
		e.discount(OtherRole, fmt.Sprintf("its key is trusted as %s, not as %s", known.Role, s.Role))
	case s.Decision == Reject:
		e.discount(Rejects, "it is a rejection")
	default:
		e.Counts, e.Standing = true, Counts
	}
	return e
}

// settle holds the customers' countersignatures against each other.
func settle(all []Evaluated) {
	for i, e := range all {
		if e.Authentic() && slices.ContainsFunc(all, func(o Evaluated) bool { return o.Authentic() && o.replaces(e) }) {
			all[i].discount(Replaced, "a later decision by the same key replaces it")
		}
	}
	rejected := Decided(all) == Reject
	for i, e := range all {
		if rejected && e.Counts && e.Role == keys.Customer {
			all[i].discount(Overruled, "a trusted customer's rejection stands")
		}
	}
}

func (e *Evaluated) discount(standing Standing, why string) {
	e.Counts, e.Standing, e.Why = false, standing, why
}
